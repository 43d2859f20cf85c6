//! The newest point of each hour, day, week, month or year that has one.

use jiff::Timestamp;
use jiff::tz::TimeZone;

#[derive(Clone, Copy)]
pub(super) enum Period {
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl Period {
    /// `times` are newest first.
    pub fn newest_of_each(self, times: &[Timestamp], zone: &TimeZone) -> impl Iterator<Item = usize> {
        let name = move |index: usize| times[index].to_zoned_datetime(zone.clone()).strftime(self.format()).to_string();
        (0..times.len()).filter(move |index| *index == 0 || name(*index) != name(index - 1))
    }

    fn format(self) -> &'static str {
        match self {
            // The hour that comes twice in autumn is two hours.
            Period::Hour => "%F %H %z",
            Period::Day => "%F",
            Period::Week => "%G %V",
            Period::Month => "%Y %m",
            Period::Year => "%Y",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_are_those_of_the_calendar_in_the_zone() {
        let times =
            ["2027-01-04T00:30Z", "2027-01-03T23:30Z", "2027-01-03T23:10Z", "2027-01-01T12:00Z", "2026-12-28T12:00Z"];
        let times = times.map(|text| text.parse::<Timestamp>().unwrap());
        let east = TimeZone::fixed(jiff::tz::offset(2));
        for (period, zone, expected) in [
            (Period::Hour, TimeZone::UTC, &[0, 1, 3, 4][..]),
            (Period::Day, TimeZone::UTC, &[0, 1, 3, 4]),
            (Period::Day, east, &[0, 3, 4]),
            (Period::Week, TimeZone::UTC, &[0, 1]),
            (Period::Month, TimeZone::UTC, &[0, 4]),
            (Period::Year, TimeZone::UTC, &[0, 4]),
        ] {
            assert_eq!(Vec::from_iter(period.newest_of_each(&times, &zone)), expected);
        }
    }
}
