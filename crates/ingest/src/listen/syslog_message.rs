//! Makes of a syslog message, by RFC 3164 or RFC 5424, the event that Flume makes of it.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::event::Batch;

const STATUS: &str = "flume.syslog.status";
const MONTHS: [&[u8]; 12] =
    [b"jan", b"feb", b"mar", b"apr", b"may", b"jun", b"jul", b"aug", b"sep", b"oct", b"nov", b"dec"];

#[derive(Debug, PartialEq)]
struct Message<'a> {
    priority: u8,
    has_version: bool,
    time: Timestamp,
    host: &'a [u8],
    /// All that follows the host.
    body: &'a [u8],
}

/// One that cannot be read is kept whole, and marked. A blank one is left out.
pub fn add(batch: &mut Batch, mut text: &[u8], is_whole: bool, zone: &TimeZone) {
    while is_whole && let [rest @ .., b'\n' | b'\r' | 0] = text {
        text = rest;
    }
    if text.is_empty() {
        return;
    }
    let Some(Message { priority, has_version, time, host, body }) = parse(text, Timestamp::now(), zone) else {
        return batch.add(&[(STATUS, if is_whole { &b"Invalid"[..] } else { b"Incomplete" })], text);
    };
    let numbers =
        [priority.into(), (priority / 8).into(), (priority % 8).into(), time.as_millisecond()].map(|it| it.to_string());
    let names = ["Priority", "Facility", "Severity", "timestamp"];
    let mut headers = Vec::from_iter(names.into_iter().zip(numbers.iter().map(String::as_bytes)));
    headers.push(("host", host));
    headers.extend(has_version.then_some(("Version", &b"1"[..])));
    headers.extend((!is_whole).then_some((STATUS, &b"Incomplete"[..])));
    batch.add(&headers, body);
}

fn parse<'a>(text: &'a [u8], now: Timestamp, zone: &TimeZone) -> Option<Message<'a>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).strip_prefix(b"<")?;
    let digits = text.iter().take(4).position(|byte| *byte == b'>')?;
    let (priority, after) = (number(&text[..digits]).filter(|it| *it < 192)?, &text[digits + 1..]);
    let (has_version, mut rest) = after.strip_prefix(b"1 ").map_or((false, after), |rest| (true, rest));
    let time = match word(&mut rest) {
        b"-" => now,
        month if let Some(month) = MONTHS.iter().position(|it| it.eq_ignore_ascii_case(month)) => {
            nearest(month as i8 + 1, number(word(&mut rest))?, word(&mut rest), now, zone)?
        }
        whole => str::from_utf8(whole).ok()?.parse().ok()?,
    };
    let host = Some(word(&mut rest)).filter(|host| !host.is_empty() && str::from_utf8(host).is_ok())?;
    Some(Message { priority, has_version, time, host, body: rest })
}

/// Takes the space after it too.
fn word<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let mut words = text.trim_ascii_start().splitn(2, |byte| *byte == b' ');
    let word = words.next().unwrap_or_default();
    *text = words.next().unwrap_or_default();
    word
}

fn number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// RFC 3164 gives no year and no zone.
fn nearest(month: i8, day: i8, time: &[u8], now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let (time, year) = (number::<jiff::civil::Time>(time)?, zone.to_datetime(now).year());
    let in_year =
        |year| zone.to_timestamp(DateTime::from_parts(jiff::civil::Date::new(year, month, day).ok()?, time)).ok();
    (year - 1..=year + 1).filter_map(in_year).min_by_key(|time| time.as_second().abs_diff(now.as_second()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<String> {
        let (now, zone) = ("2027-01-01T00:00:05Z".parse().unwrap(), TimeZone::get("Asia/Tokyo").unwrap());
        let Message { priority, has_version, time, host, body } = parse(text.as_bytes(), now, &zone)?;
        Some(format!("{priority}|{has_version}|{time}|{}|{}", host.escape_ascii(), body.escape_ascii()))
    }

    #[test]
    fn both_forms_are_read_and_a_date_gets_the_nearest_year() {
        for (text, expected) in [
            ("<34>Dec 31 23:59:59 a su[12]:  text", "34|false|2026-12-31T14:59:59Z|a|su[12]:  text"),
            ("<0>Jan  2 09:00:00 a", "0|false|2027-01-02T00:00:00Z|a|"),
            (
                "<165>1 2026-10-11T22:14:15.003-07:00 b app 77 - - text",
                "165|true|2026-10-12T05:14:15.003Z|b|app 77 - - text",
            ),
            ("<13>1 - - app", "13|true|2027-01-01T00:00:05Z|-|app"),
        ] {
            assert_eq!(read(text).as_deref(), Some(expected));
        }
        for text in
            ["text", "<>", "<999>Jan 1 00:00:00 a b", "<1>Feb 30 00:00:00 a b", "<1>su: text", "<1>Jan 1 00:00:00"]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
