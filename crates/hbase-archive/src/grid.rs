//! Where chunks begin, and what they are called.
//!
//! A chunk begins whenever the zone's clocks show a multiple of its length, or jump over one. So the chunks cover all
//! time once, and a day's chunk has 23 or 25 hours when the clocks change.

use std::fmt;
use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::{Offset, TimeZone};
use jiff::{SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

/// From its start to just before its end.
pub type Span = Range<i64>;

const DAY: i64 = 86_400;
/// Lengths count from the first Monday of 1970, so that weeks begin on Mondays.
const ORIGIN: i64 = 4 * DAY;
/// In the year 8970. Nothing later has a chunk, which keeps all of this within the calendar.
const LAST_SECOND: i64 = 7000 * 365 * DAY;
const LONGEST_IN_YEARS: i64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Length {
    Seconds(std::num::NonZeroU32),
    Months(std::num::NonZeroU8),
}

#[derive(Clone, Debug)]
pub struct Grid {
    pub zone: TimeZone,
    pub length: Length,
}

pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub fn timestamp(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or(if millis < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

fn at(second: i64) -> Timestamp {
    timestamp(second * 1000)
}

impl Length {
    pub const HOUR: Length = Length::Seconds(std::num::NonZeroU32::new(3600).unwrap());

    pub(crate) const DAY: Length = Length::Seconds(std::num::NonZeroU32::new(DAY as u32).unwrap());

    /// Nothing unless it is whole seconds, or whole months.
    pub fn of(span: jiff::Span) -> Option<Length> {
        let months = 12 * i64::from(span.get_years()) + i64::from(span.get_months());
        let rest = span.years(0).months(0).to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        match (months, rest.as_secs(), rest.subsec_nanos()) {
            (0, seconds, 0) if seconds <= LONGEST_IN_YEARS * 365 * DAY => {
                Some(Length::Seconds(u32::try_from(seconds).ok()?.try_into().ok()?))
            }
            (months, 0, 0) => Some(Length::Months(u8::try_from(months).ok()?.try_into().ok()?)),
            _ => None,
        }
    }

    /// At the most, if the clocks do not change.
    pub fn millis(self) -> i64 {
        1000 * match self {
            Length::Seconds(seconds) => seconds.get().into(),
            Length::Months(months) => i64::from(months.get()) * 31 * DAY,
        }
    }

    /// The multiple at or before a time on the wall clock, and the next.
    fn around(self, local: i64) -> Range<i64> {
        match self {
            Length::Seconds(length) => {
                let floor = local - (local - ORIGIN).rem_euclid(length.get().into());
                floor..floor + i64::from(length.get())
            }
            Length::Months(length) => {
                let (date, length) = (Offset::UTC.to_datetime(at(local)).date(), i32::from(length.get()));
                let month = 12 * i32::from(date.year()) + i32::from(date.month() - 1);
                let first_of = |month: i32| {
                    let date = Date::new((month / 12) as i16, (month % 12 + 1) as i8, 1).unwrap_or(Date::MAX);
                    Offset::UTC.to_timestamp(date.at(0, 0, 0, 0)).unwrap_or(Timestamp::MAX).as_second()
                };
                first_of(month - month % length)..first_of(month - month % length + length)
            }
        }
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = match self {
            Length::Months(months) => return write!(f, "{months}mo"),
            Length::Seconds(seconds) => i64::from(seconds.get()),
        };
        let unit = [(DAY, "d"), (3600, "h"), (60, "min")].into_iter().find(|(unit, _)| seconds % unit == 0);
        let (unit, name) = unit.unwrap_or((1, "s"));
        write!(f, "{}{name}", seconds / unit)
    }
}

impl Grid {
    fn offset(&self, second: i64) -> i64 {
        self.zone.to_offset(at(second)).seconds().into()
    }

    /// The chunk around a second, if the clocks never changed.
    fn unchanged(&self, second: i64) -> Range<i64> {
        let offset = self.offset(second);
        let local = self.length.around(second + offset);
        local.start - offset..local.end - offset
    }

    fn begins_at(&self, change: i64) -> bool {
        let (before, after) = (self.offset(change - 1), self.offset(change));
        self.length.around(change + after).start >= change + before.min(after)
    }

    /// The start of the chunk that has this time.
    pub(crate) fn floor(&self, time: i64) -> i64 {
        let mut second = time.div_euclid(1000).clamp(-LAST_SECOND, LAST_SECOND);
        loop {
            let start = self.unchanged(second).start;
            match self.zone.preceding(at(second + 1)).next().map(|it| it.timestamp().as_second()) {
                Some(change) if change > start && self.begins_at(change) => return change * 1000,
                Some(change) if change > start => second = change - 1,
                _ => return start * 1000,
            }
        }
    }

    /// The end of the chunk that has this time.
    pub(crate) fn after(&self, time: i64) -> i64 {
        let mut second = time.div_euclid(1000).clamp(-LAST_SECOND, LAST_SECOND);
        loop {
            let end = self.unchanged(second).end;
            match self.zone.following(at(second)).next().map(|it| it.timestamp().as_second()) {
                Some(change) if change <= end && self.begins_at(change) => return change * 1000,
                Some(change) if change <= end => second = change,
                _ => return end * 1000,
            }
        }
    }

    fn format(&self, time: i64, format: &str) -> String {
        timestamp(time).to_zoned_datetime(self.zone.clone()).strftime(format).to_string()
    }

    /// A time that the clocks showed twice has its offset after it.
    fn label(&self, time: i64) -> String {
        let is_ambiguous = self.zone.to_ambiguous_timestamp(self.zone.to_datetime(timestamp(time))).is_ambiguous();
        self.format(time, if is_ambiguous { "%Y-%m-%d-%H-%M-%S%z" } else { "%Y-%m-%d-%H-%M-%S" })
    }

    pub fn name(&self, span: &Span) -> String {
        format!("{}TO{}", self.label(span.start), self.label(span.end))
    }

    /// Of a chunk's first file, or of its `late`th file of late cells.
    pub(crate) fn path(&self, span: &Span, late: u32) -> String {
        let late = if late > 0 { format!(".late-{late}") } else { String::new() };
        format!("{}/{}{late}.tar.gz", self.format(span.start, "%Y-%m-%d"), self.name(span))
    }

    /// For people.
    pub fn moment(&self, time: i64) -> String {
        self.format(time, "%Y-%m-%d %H:%M:%S %Z")
    }

    pub fn describe(&self, span: &Span) -> String {
        format!("{} to {}", self.moment(span.start), self.moment(span.end))
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::collections::HashSet;

    use super::*;

    pub const NEW_YORK: &str = "EST5EDT,M3.2.0,M11.1.0";
    /// Changes at 2:00, at midnight either way, by half an hour, and never.
    const ZONES: [&str; 6] = [
        NEW_YORK,
        "CST5CDT,M3.2.0/0,M11.1.0/1",
        "<-03>3<-02>,M10.3.0/0,M2.3.0/0",
        "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0",
        "<+0545>-5:45",
        "UTC0",
    ];

    pub fn grid(zone: &str, length: &str) -> Grid {
        Grid { zone: TimeZone::posix(zone).unwrap(), length: Length::of(length.parse().unwrap()).unwrap() }
    }

    pub fn time(text: &str) -> i64 {
        text.parse::<Timestamp>().unwrap().as_millisecond()
    }

    pub fn any_grid(random: &mut fastrand::Rng) -> Grid {
        let odd = format!("{}s", random.u32(1..200_000));
        let length =
            random.choice(["1min", "20min", "30min", "1h", "90min", "2h", "7h", "1d", "1w", "1mo", &odd]).unwrap();
        grid(random.choice(ZONES).unwrap(), length)
    }

    #[test]
    fn chunks_neither_overlap_collide_nor_leave_gaps() {
        for seed in 0..400 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (grid, sometime) = (any_grid(random), random.i64(0..2_000_000_000_000));
            let change = grid.zone.following(timestamp(sometime)).next().map(|it| it.timestamp().as_millisecond());
            let (mut start, mut paths) =
                (grid.floor(change.unwrap_or(sometime) - 65 * grid.length.millis()), HashSet::new());
            for _ in 0..130 {
                let span = start..grid.after(start);
                assert!(!span.is_empty() && span.end - span.start <= grid.length.millis() + 3_600_000, "seed {seed}");
                for inside in [span.start, random.i64(span.clone()), span.end - 1] {
                    assert_eq!(grid.floor(inside)..grid.after(inside), span, "seed {seed}");
                }
                assert!(paths.insert(grid.path(&span, 0)), "seed {seed}");
                start = span.end;
            }
        }
    }

    #[test]
    fn names_follow_the_wall_clock() {
        let path = |zone, length, inside| {
            let grid = grid(zone, length);
            grid.path(&(grid.floor(time(inside))..grid.after(time(inside))), 0)
        };
        for (zone, length, inside, expected) in [
            ("UTC0", "1h", "2021-01-02T07:30Z", "2021-01-02/2021-01-02-07-00-00TO2021-01-02-08-00-00"),
            ("IST-5:30", "1h", "2021-01-02T19:00Z", "2021-01-03/2021-01-03-00-00-00TO2021-01-03-01-00-00"),
            ("UTC0", "1w", "2021-01-02T07:30Z", "2020-12-28/2020-12-28-00-00-00TO2021-01-04-00-00-00"),
            ("UTC0", "3mo", "2021-05-02T07:30Z", "2021-04-01/2021-04-01-00-00-00TO2021-07-01-00-00-00"),
            (NEW_YORK, "1h", "2021-03-14T06:30Z", "2021-03-14/2021-03-14-01-00-00TO2021-03-14-03-00-00"),
            (NEW_YORK, "1h", "2021-11-07T05:30Z", "2021-11-07/2021-11-07-01-00-00-0400TO2021-11-07-01-00-00-0500"),
            (NEW_YORK, "1d", "2021-11-08T04:30Z", "2021-11-07/2021-11-07-00-00-00TO2021-11-08-00-00-00"),
        ] {
            assert_eq!(path(zone, length, inside), format!("{expected}.tar.gz"));
        }
    }
}
