//! The slots of a cron expression or an interval, in a time zone.

use std::fmt;
use std::time::Duration;

use backup::when;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, TimestampRound, Unit};

const EXAMPLES: &str = "write it as \"0 2 * * *\", \"@daily\" or \"every 15min\"";

#[derive(Clone)]
pub struct Schedule {
    text: String,
    rule: Rule,
    pub(crate) zone: TimeZone,
}

#[derive(Clone)]
enum Rule {
    Cron(Box<Cron>),
    /// Days and longer units go by the calendar, so they keep their time of day. The length is only near.
    Every(Span, Duration),
}

impl Schedule {
    pub fn parse(text: &str, zone: TimeZone) -> Result<Schedule, String> {
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        let lower = text.to_lowercase();
        let rule = match lower.trim_start_matches('@') {
            word @ ("hourly" | "daily" | "weekly" | "monthly" | "yearly") => cron(&format!("@{word}"))?,
            rest if rest.starts_with("every ") => interval(&rest["every ".len()..])?,
            rest if rest.split(' ').count() < 5 && !lower.starts_with('@') => interval(rest)?,
            _ => cron(&lower)?,
        };
        let schedule = Schedule { text, rule, zone };
        let now = Timestamp::now();
        match schedule.after(now, now) {
            Some(_) => Ok(schedule),
            None => Err(format!("{:?} never comes; check its day and month", schedule.text)),
        }
    }

    /// From one slot to the next, among the next few hundred.
    pub fn longest_wait(&self) -> Option<Duration> {
        let now = Timestamp::now();
        let slots =
            Vec::from_iter(std::iter::successors(self.after(now, now), |slot| self.after(now, *slot)).take(400));
        slots.windows(2).map(|pair| pair[1].duration_since(pair[0]).unsigned_abs()).max()
    }

    /// An interval has a slot at the moment that it is counted from.
    pub(crate) fn starts_at_once(&self) -> bool {
        matches!(self.rule, Rule::Every(..))
    }

    /// The first slot after `time`. An interval counts from `anchor`.
    pub(crate) fn after(&self, anchor: Timestamp, time: Timestamp) -> Option<Timestamp> {
        match &self.rule {
            Rule::Cron(cron) => Some(cron.find_next_occurrence(&self.second_of(time)?, false).ok()?.timestamp()),
            Rule::Every(span, length) => self.step(anchor, *span, self.steps(anchor, (*span, *length), time)? + 1),
        }
    }

    /// The last slot at or before `time`.
    pub(crate) fn until(&self, anchor: Timestamp, time: Timestamp) -> Option<Timestamp> {
        match &self.rule {
            Rule::Cron(cron) => Some(cron.find_previous_occurrence(&self.second_of(time)?, true).ok()?.timestamp()),
            Rule::Every(span, length) => self.step(anchor, *span, self.steps(anchor, (*span, *length), time)?),
        }
    }

    pub(crate) fn before(&self, anchor: Timestamp, time: Timestamp) -> Option<Timestamp> {
        self.until(anchor, time.checked_sub(Duration::from_nanos(1)).ok()?)
    }

    fn second_of(&self, time: Timestamp) -> Option<jiff::ZonedDateTime> {
        let down = TimestampRound::new().smallest(Unit::Second).mode(jiff::RoundMode::Floor);
        Some(time.round(down).ok()?.to_zoned_datetime(self.zone.clone()))
    }

    fn step(&self, anchor: Timestamp, span: Span, count: i64) -> Option<Timestamp> {
        Some(anchor.to_zoned_datetime(self.zone.clone()).checked_add(span.checked_mul(count).ok()?).ok()?.timestamp())
    }

    /// How many whole steps lead from `anchor` to `time`.
    fn steps(&self, anchor: Timestamp, (span, length): (Span, Duration), time: Timestamp) -> Option<i64> {
        let mut count = (time.duration_since(anchor).as_secs_f64() / length.as_secs_f64()) as i64;
        while self.step(anchor, span, count)? > time {
            count -= 1;
        }
        while self.step(anchor, span, count + 1)? <= time {
            count += 1;
        }
        Some(count)
    }
}

/// As Vixie cron does, a fixed time of day comes once when the clocks change, and a wildcard goes by the clock.
fn cron(text: &str) -> Result<Rule, String> {
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true).build();
    let cron = parser.parse(text).map_err(|error| format!("{text:?} is no schedule ({error}); {EXAMPLES}"))?;
    Ok(Rule::Cron(Box::new(cron)))
}

fn interval(text: &str) -> Result<Rule, String> {
    let is_a_bare_unit = text.starts_with(|first: char| first.is_ascii_alphabetic());
    let text = if is_a_bare_unit { format!("1 {text}") } else { text.into() };
    let unclear = || format!("{text:?} is no schedule; {EXAMPLES}");
    text.parse::<Span>().map_err(|_| unclear())?;
    let (span, length) = (when::span(&text)?, when::length(&text)?);

    (length >= Duration::from_millis(100)).then_some(Rule::Every(span, length)).ok_or_else(unclear)
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.rule, self.zone.iana_name()) {
            (Rule::Cron(_), Some(zone)) => write!(f, "{} ({zone})", self.text),
            _ => f.write_str(&self.text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In 2027 its clocks go from 02:00 to 03:00 on 28 March, and from 03:00 to 02:00 on 31 October.
    fn berlin() -> TimeZone {
        TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()
    }

    fn at(text: &str) -> Timestamp {
        format!("2027-{text}").parse().unwrap()
    }

    fn slots(text: &str, from: &str, count: usize) -> Vec<String> {
        let (schedule, anchor) = (Schedule::parse(text, berlin()).unwrap(), at(from));
        let slots = std::iter::successors(schedule.after(anchor, anchor), |last| schedule.after(anchor, *last));
        Vec::from_iter(
            slots.take(count).map(|slot| slot.to_zoned_datetime(berlin()).strftime("%d %H:%M%z").to_string()),
        )
    }

    #[test]
    fn a_time_of_day_comes_once_when_the_clocks_change() {
        assert_eq!(slots("30 2 * * *", "03-27 00:00Z", 3), ["27 02:30+0100", "28 03:00+0200", "29 02:30+0200"]);
        assert_eq!(slots("30 2 * * *", "10-30 00:00Z", 3), ["30 02:30+0200", "31 02:30+0200", "01 02:30+0100"]);
        assert_eq!(slots("30 2,14 * * *", "03-28 00:00Z", 2), ["28 03:00+0200", "28 14:30+0200"]);
        assert_eq!(slots("30 2,14 * * *", "10-30 23:00Z", 2), ["31 02:30+0200", "31 14:30+0100"]);
    }

    #[test]
    fn an_hourly_job_has_neither_a_gap_nor_a_crowd_when_the_clocks_change() {
        for text in ["0 * * * *", "every 1h"] {
            assert_eq!(slots(text, "03-27 23:00Z", 2), ["28 01:00+0100", "28 03:00+0200"]);
            assert_eq!(slots(text, "10-30 23:00Z", 3), ["31 02:00+0200", "31 02:00+0100", "31 03:00+0100"]);
        }
    }

    #[test]
    fn an_interval_of_days_keeps_its_time_of_day_and_one_of_hours_its_length() {
        assert_eq!(slots("every 1d", "03-27 01:30Z", 2), ["28 03:30+0200", "29 02:30+0200"]);
        assert_eq!(slots("every 24h", "03-27 01:30Z", 2), ["28 03:30+0200", "29 03:30+0200"]);
    }

    #[test]
    fn looking_back_finds_the_slots_that_looking_ahead_did() {
        for text in ["30 2 * * *", "*/20 * * * *", "30 2,14 * * *", "every 7h", "every 1d", "every 1mo"] {
            let (schedule, anchor) = (Schedule::parse(text, berlin()).unwrap(), at("01-31 01:30Z"));
            for mut slot in ["03-27 20:00Z", "10-30 20:00Z"].map(|from| schedule.after(anchor, at(from)).unwrap()) {
                for _ in 0..40 {
                    let next = schedule.after(anchor, slot).unwrap();
                    assert_eq!(schedule.until(anchor, next), Some(next), "{text}");
                    assert_eq!(schedule.before(anchor, next), Some(slot), "{text}, before {next}");
                    slot = next;
                }
            }
        }
    }

    #[test]
    fn a_schedule_can_be_typed_in_many_ways() {
        let of = |text| slots(text, "01-03 23:00Z", 3);
        for text in ["@daily", "Daily", " 0  0 * * *\t", "0 0 0 * * ?", "every day", "Every 1 Day", "1d", "@every 24h"]
        {
            assert_eq!(of(text), of("0 0 * * *"), "{text}");
        }
        assert_eq!(of("0 6 * * Sun"), of("0 6 * * 0"));
        for (text, words) in [
            ("0 2 * *", "no schedule"),
            ("0 25 * * *", "no schedule"),
            ("", "no schedule"),
            ("every 15m", "min or mo"),
            ("every 0s", "no length"),
            ("0 0 30 2 *", "never"),
        ] {
            let error = Schedule::parse(text, berlin()).err().unwrap();
            assert!(error.contains(words), "{text}: {error}");
        }
    }
}
