//! Paths with Flume's escapes for times, headers and this host.

use std::fmt::Write;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::names::escaped;

const LONGEST_VALUE: usize = 100;
/// The last name of a pattern is a prefix, which the rest of a file's name follows.
const LONGEST_NAME: usize = 160;

/// Each of Flume's letters, as `strftime` writes it.
const TIMES: [(char, &str); 21] = [
    ('a', "%a"),
    ('A', "%A"),
    ('b', "%b"),
    ('B', "%B"),
    ('c', "%a %b %-d %H:%M:%S %Y"),
    ('d', "%d"),
    ('D', "%m/%d/%y"),
    ('e', "%-d"),
    ('H', "%H"),
    ('I', "%I"),
    ('j', "%j"),
    ('k', "%-H"),
    ('l', "%-I"),
    ('m', "%m"),
    ('M', "%M"),
    ('n', "%-m"),
    ('p', "%p"),
    ('S', "%S"),
    ('y', "%y"),
    ('Y', "%Y"),
    ('z', "%z"),
];

#[derive(Clone)]
pub struct Clock {
    pub zone: TimeZone,
    /// In seconds: up to 60, or whole minutes up to an hour, or whole hours up to a day.
    pub round: i64,
}

#[derive(Clone)]
pub struct Pattern {
    parts: Vec<Part>,
    pub(crate) clock: Clock,
}

#[derive(Clone)]
enum Part {
    Text(String),
    Time(&'static str),
    Seconds,
    Milliseconds,
    Header(String),
}

impl Clock {
    pub fn can_round_to(seconds: i64) -> bool {
        [(1, 60), (60, 60), (3600, 24)]
            .iter()
            .any(|(unit, most)| seconds % unit == 0 && (1..=*most).contains(&(seconds / unit)))
    }

    /// As in Flume, the count begins again with each minute, hour or day.
    fn rounded(&self, time: Timestamp) -> Timestamp {
        let local = self.zone.to_offset(time).seconds();
        let period = [60, 3600].into_iter().find(|period| self.round <= *period).unwrap_or(86_400);
        let excess = (time.as_second() + i64::from(local)).rem_euclid(period) % self.round;
        let earlier = Timestamp::from_second(time.as_second() - excess).unwrap_or(time);
        // The clocks may have changed in between.
        let shift = i64::from(local - self.zone.to_offset(earlier).seconds());
        Timestamp::from_second(earlier.as_second() + shift).unwrap_or(time)
    }
}

impl Pattern {
    /// The part of a URL that is the same for every event, and the pattern under it.
    pub fn split(url: &str) -> Result<(&str, &str), String> {
        let Some(escape) = url.find('%') else { return Ok((url, "")) };
        match url[..escape].rfind('/') {
            Some(slash) if url[..=slash].ends_with("://") => {
                Err("an escape cannot choose the cluster; name one".into())
            }
            Some(slash) => Ok((&url[..=slash], url[slash + 1..].trim_end_matches('/'))),
            None => Ok((".", url.trim_end_matches('/'))),
        }
    }

    pub fn parse(text: &str, clock: &Clock) -> Result<Pattern, String> {
        if text.split('/').any(|name| matches!(name, "." | "..")) {
            return Err("write the path without `.` and `..`".into());
        }
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once('%') {
            let (part, after) = Part::parse(after)?;
            parts.extend([Part::Text(before.into()), part]);
            rest = after;
        }
        parts.push(Part::Text(rest.into()));
        Ok(Pattern { parts, clock: clock.clone() })
    }

    pub(crate) fn headers(&self) -> impl Iterator<Item = &String> {
        self.parts.iter().filter_map(|part| if let Part::Header(name) = part { Some(name) } else { None })
    }

    /// Times in one span of this many milliseconds give one path.
    pub(crate) fn grain(&self) -> i64 {
        let grain = |part: &Part| match part {
            Part::Text(_) | Part::Header(_) => i64::MAX,
            Part::Milliseconds => 1,
            _ => 1000,
        };
        self.parts.iter().map(grain).min().unwrap_or(i64::MAX)
    }

    /// Names joined by slashes, of which none is empty, hidden, `.` or `..`.
    pub(crate) fn render<'a>(&self, milliseconds: i64, header: impl Fn(&str) -> &'a [u8]) -> String {
        let rounded = self.clock.rounded(Timestamp::from_millisecond(milliseconds).unwrap_or_default());
        let (time, mut path) = (rounded.to_zoned_datetime(self.clock.zone.clone()), String::new());
        for part in &self.parts {
            let _ = match part {
                Part::Text(text) => path.write_str(text),
                Part::Time(format) => {
                    // `strftime` refuses two digits for a year that they do not tell.
                    let format = format.replace("%y", &format!("{:02}", time.year() % 100));
                    write!(path, "{}", time.strftime(&format))
                }
                Part::Seconds => write!(path, "{}", rounded.as_second()),
                Part::Milliseconds => write!(path, "{milliseconds}"),
                Part::Header(name) => {
                    // Azure takes a backslash for a slash, and Hadoop's jobs skip a name that begins with `_`.
                    let value = escaped(header(name), &['/', '\\', '%'], LONGEST_VALUE);
                    match value.strip_prefix('_').filter(|_| path.is_empty() || path.ends_with('/')) {
                        Some(rest) => write!(path, "%5F{rest}"),
                        None => path.write_str(&value),
                    }
                }
            };
        }
        let shown = |name: &str| match name.strip_prefix('.') {
            Some(rest) => format!("%2E{}", escaped(rest.as_bytes(), &[], LONGEST_NAME)),
            None => escaped(name.as_bytes(), &[], LONGEST_NAME),
        };
        Vec::from_iter(path.split('/').filter(|name| !name.is_empty()).map(shown)).join("/")
    }
}

impl Part {
    /// Of what follows a percent sign. Returns the rest too.
    fn parse(text: &str) -> Result<(Part, &str), String> {
        let unknown = || {
            let start = String::from_iter(text.chars().take(12));
            format!(
                "%{start} does not begin with an escape; write one such as %Y or %{{host}}, or %% for a percent sign"
            )
        };
        let letter = text.chars().next().ok_or_else(unknown)?;
        let rest = &text[letter.len_utf8()..];
        let inside = |end| rest.split_once(end).filter(|(name, _)| !name.is_empty()).ok_or_else(unknown);
        Ok(match letter {
            '%' => (Part::Text("%".into()), rest),
            's' => (Part::Seconds, rest),
            't' => (Part::Milliseconds, rest),
            '{' => inside('}').map(|(name, rest)| (Part::Header(name.into()), rest))?,
            '[' => inside(']').and_then(|(name, rest)| Ok((Part::Text(of_this_host(name)?), rest)))?,
            _ => (Part::Time(TIMES.iter().find(|(known, _)| *known == letter).ok_or_else(unknown)?.1), rest),
        })
    }
}

fn of_this_host(what: &str) -> Result<String, String> {
    let unknown = |error: std::io::Error| format!("%[{what}] is unknown ({error}); write it out");
    let name = dns_lookup::get_hostname().map_err(unknown)?;
    let address = || dns_lookup::lookup_host(&name)?.min().ok_or(std::io::ErrorKind::NotFound.into());
    match &*what.to_lowercase() {
        "localhost" => Ok(name),
        "ip" => Ok(address().map_err(unknown)?.to_string()),
        "fqdn" => Ok(dns_lookup::lookup_addr(&address().map_err(unknown)?).unwrap_or(name)),
        _ => Err(format!("%[{what}] is no escape; write %[localhost], %[IP] or %[FQDN]")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(pattern: &str, round: i64, time: &str, header: &[u8]) -> String {
        let clock = Clock { zone: TimeZone::get("Asia/Tokyo").unwrap(), round };
        let time = time.parse::<Timestamp>().unwrap().as_millisecond();
        Pattern::parse(pattern, &clock).unwrap().render(time, |_| header)
    }

    #[test]
    fn times_are_written_as_flume_writes_them() {
        let at = |pattern, round| render(pattern, round, "2027-01-01T17:38:09.250+09:00", b"");
        assert_eq!(at("%Y %y %m %n %b %B %d %e %j %a %A", 1), "2027 27 01 1 Jan January 01 1 001 Fri Friday");
        assert_eq!(at("%H %k %I %l %p %M %S %z %%/%D", 1), "17 17 05 5 PM 38 09 +0900 %/01/01/27");
        assert_eq!(at("%c", 1), "Fri Jan 1 17%3A38%3A09 2027");
        assert_eq!(at("%H%M%S %s %t", 7 * 60), "173500 1798792500 1798792689250");
        assert_eq!([5, 60, 3600, 6 * 3600].map(|round| at("%H%M%S", round)), ["173805", "173800", "170000", "120000"]);
    }

    #[test]
    fn no_header_leads_out_or_hides_a_file() {
        for (header, path) in [
            ("x/../../up", "a/x%2F..%2F..%2Fup/b"),
            ("..", "a/%2E./b"),
            (".snapshot", "a/%2Esnapshot/b"),
            ("_temporary", "a/%5Ftemporary/b"),
            ("", "a/b"),
            ("::1", "a/%3A%3A1/b"),
        ] {
            assert_eq!(render("a/%{host}/b", 1, "2027-01-01T00:00Z", header.as_bytes()), path);
        }
        assert_eq!(render(".%{a}.", 1, "2027-01-01T00:00Z", b""), "%2E.");
    }

    #[test]
    fn mistakes_are_refused() {
        let clock = Clock { zone: TimeZone::UTC, round: 1 };
        for text in ["%q", "a%", "%{host", "%{}", "%[where]", "%Y/../x"] {
            assert!(Pattern::parse(text, &clock).is_err(), "{text}");
        }
        assert_eq!(Pattern::split("hdfs://a/logs/day=%Y/%m/"), Ok(("hdfs://a/logs/", "day=%Y/%m")));
        assert!(Pattern::split("hdfs://%{cluster}/logs").is_err());
    }
}
