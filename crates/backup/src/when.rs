//! Times and lengths of time, as people type them.

use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::{Span, SpanRelativeTo, Timestamp, ZonedDateTime};

const DATES: [&str; 7] = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"];
const TIMES: [&str; 4] = ["%H:%M", "%H:%M:%S%.f", "%I:%M%p", "%I%p"];
const EXAMPLES: &str = "write it as \"2027-01-03 14:00\", \"yesterday 14:00\", \"3 hours ago\" or 2027-01-03T14:00Z";

/// Without a zone it is in that of `now`. A day alone stands for its end, and a whole second for its last moment.
pub fn moment(text: &str, now: &ZonedDateTime) -> Result<Timestamp, String> {
    let moment = exact_moment(text.trim(), now, Time::MAX)?;
    let last_moment = if moment.subsec_nanosecond() == 0 { 999_999_999 } else { moment.subsec_nanosecond() };
    Timestamp::new(moment.as_second(), last_moment).map_err(|error| error.to_string())
}

/// For the ends of a range, where a day alone stands for its start.
pub fn beginning(text: &str, now: &ZonedDateTime) -> Result<Timestamp, String> {
    exact_moment(text.trim(), now, Time::MIN)
}

fn exact_moment(text: &str, now: &ZonedDateTime, of_a_day_alone: Time) -> Result<Timestamp, String> {
    let lower = text.to_lowercase();
    if lower == "now" || lower.ends_with(" ago") {
        let span = if lower == "now" { Ok(Span::new()) } else { lower.parse::<Span>() };
        return span.and_then(|span| now.checked_add(span)).map(|it| it.timestamp()).map_err(|_| EXAMPLES.into());
    }
    if let Ok(time) = text.parse::<Timestamp>().or(text.parse::<ZonedDateTime>().map(|it| it.timestamp())) {
        return Ok(time);
    }
    let named = text.rsplit_once(' ').and_then(|(rest, name)| Some((rest, zone_called(name)?)));
    let (text, zone) = named.unwrap_or((text, now.time_zone().clone()));
    let (date, time) = date_and_time(text, now.timestamp().to_zoned_datetime(zone.clone()).date())
        .ok_or_else(|| format!("{text:?} is no time, or its day and month could be either way round; {EXAMPLES}"))?;
    let civil = date.to_datetime(time.unwrap_or(of_a_day_alone));
    let ambiguous =
        |_| format!("the clocks changed at {civil}, so it came twice or never; add an offset, such as +01:00");
    zone.to_ambiguous_timestamp(civil).unambiguous().map_err(ambiguous)
}

/// Short names, such as EST, mean different things in different places.
fn zone_called(name: &str) -> Option<jiff::tz::TimeZone> {
    match name.to_lowercase().as_str() {
        "utc" | "gmt" | "z" => Some(jiff::tz::TimeZone::UTC),
        _ if name.contains('/') => jiff::tz::db().get(name).ok(),
        _ => jiff::fmt::temporal::DateTimeParser::new()
            .parse_time_zone(name)
            .ok()
            .filter(|_| name.starts_with(['+', '-'])),
    }
}

fn date_and_time(text: &str, today: Date) -> Option<(Date, Option<Time>)> {
    if let Ok(pieces) = Pieces::parse(text) {
        return Some((pieces.date(), pieces.time()));
    }
    let text = text.to_lowercase().replace(',', " ").replace(" at ", " ").replace(" am", "am").replace(" pm", "pm");
    let mut words: Vec<_> = text.split_whitespace().collect();
    let time = words.last().and_then(|word| time_of_day(word));
    words.truncate(words.len() - usize::from(time.is_some()));
    let date = match words.join(" ").as_str() {
        "" if time.is_some() => today,
        "today" => today,
        "yesterday" => today.yesterday().ok()?,
        // A year of two digits could be a day.
        date => DATES.iter().find_map(|format| Date::strptime(format, date).ok()).filter(|date| date.year() > 1000)?,
    };
    Some((date, time))
}

pub fn time_of_day(text: &str) -> Option<Time> {
    TIMES.iter().find_map(|format| Time::strptime(format, text.replace(' ', "")).ok())
}

/// Such as `36h`, `30d` or `2 weeks`. Its days and months are the calendar's.
pub fn span(text: &str) -> Result<Span, String> {
    if text.trim().ends_with('M') || text.trim().ends_with('m') {
        return Err(format!("{text:?} could be minutes or months; write min or mo"));
    }
    text.trim().to_lowercase().parse().ok().filter(|span: &Span| span.is_positive()).ok_or_else(|| no_length(text))
}

fn no_length(text: &str) -> String {
    format!("{text:?} is no length of time; write it as 36h, 30d, 2w, 6mo or 1y")
}

/// A month has 31 days and a year 366, so that nothing is let go early.
pub fn length(text: &str) -> Result<Duration, String> {
    let (span, unclear) = (span(text)?, || no_length(text));

    let days = 366 * i64::from(span.get_years()) + 31 * i64::from(span.get_months());
    let rest = span.years(0).months(0).to_duration(SpanRelativeTo::days_are_24_hours()).map_err(|_| unclear())?;
    let whole = Duration::try_from(rest + jiff::SignedDuration::from_hours(24 * days));
    whole.ok().filter(|length| !length.is_zero()).ok_or_else(unclear)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = "2027-01-04T03:00+01:00".parse::<Timestamp>().unwrap().to_zoned_datetime(zone);
        moment(text, &now).map(|time| time.strftime("%F %T").to_string())
    }

    #[test]
    fn one_moment_can_be_written_in_many_ways() {
        for text in [
            "2027-01-03 14:00",
            " 2027-01-03T14:00:00 ",
            "2027-1-3 14:00",
            "2027/01/03 14:00",
            "3 Jan 2027 2pm",
            "January 3, 2027 at 2:00 PM",
            "Yesterday 14:00",
            "13 hours ago",
            "2027-01-03T13:00Z",
            "2027-01-03 13:00 UTC",
            "2027-01-03 08:00 -05:00",
            "20270103T130000Z",
        ] {
            assert_eq!(read(text).as_deref(), Ok("2027-01-03 13:00:00"), "{text}");
        }
        assert_eq!(read("yesterday"), read("2027-01-03"));
        assert_eq!(read("yesterday").unwrap(), "2027-01-03 22:59:59");
    }

    #[test]
    fn what_could_mean_two_moments_says_why() {
        for (text, words) in
            [("03/01/2027", "either way"), ("03/01/27", "either way"), ("2026-10-25 02:30", "twice"), ("", "no time")]
        {
            assert!(read(text).unwrap_err().contains(words), "{text}");
        }
    }

    #[test]
    fn a_length_of_time_needs_a_unit_that_is_clear() {
        let hours = |text| length(text).map(|length| length.as_secs() / 3600).ok();
        assert_eq!(["26h", "1d 2h", "26 Hours", "1560min"].map(hours), [Some(26); 4]);
        assert_eq!(["2w", "1mo", "1y"].map(hours), [14, 31, 366].map(|days| Some(days * 24)));
        assert_eq!(["6m", "30", "0d", "-1d", ""].map(hours), [None; 5]);
    }
}
