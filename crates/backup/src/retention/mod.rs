//! Which points a policy keeps. Points are taken in the order in which they were made, and no rule asks what time it is.

mod periods;
mod within;

use std::num::NonZeroU32;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::periods::Period;

/// Each rule keeps some points, and a point that any rule keeps stays. With no rule, all stay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub last: Option<NonZeroU32>,
    pub hourly: Option<NonZeroU32>,
    pub daily: Option<NonZeroU32>,
    pub weekly: Option<NonZeroU32>,
    pub monthly: Option<NonZeroU32>,
    pub yearly: Option<NonZeroU32>,
    pub within: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Retention {
    pub points: Policy,
    pub source_snapshots: Policy,
    /// Where days begin.
    pub zone: TimeZone,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub time: Timestamp,
    pub is_complete: bool,
    pub is_pinned: bool,
}

impl Retention {
    pub fn keep_all(&mut self) {
        (self.points, self.source_snapshots) = Default::default();
    }

    pub fn keeps_all(&self) -> bool {
        self.points.keeps_all() && self.source_snapshots.keeps_all()
    }
}

impl Policy {
    pub fn keeps_all(&self) -> bool {
        *self == Policy::default()
    }

    /// For each of the candidates, which are oldest first, whether it stays.
    ///
    /// The complete ones are judged by themselves too, so that an incomplete one displaces none of them.
    pub(crate) fn decide(&self, candidates: &[Candidate], zone: &TimeZone) -> Vec<bool> {
        let mut stays: Vec<_> = candidates.iter().map(|it| it.is_pinned || self.keeps_all()).collect();
        for takes_incomplete in [false, true] {
            let newest_first = candidates.iter().enumerate().rev().filter(|(_, it)| it.is_complete || takes_incomplete);
            let (indexes, times): (Vec<_>, Vec<_>) = newest_first.map(|(index, it)| (index, it.time)).unzip();
            self.choose(&times, zone).into_iter().for_each(|chosen| stays[indexes[chosen]] = true);
        }
        stays
    }

    fn choose(&self, times: &[Timestamp], zone: &TimeZone) -> Vec<usize> {
        let count = |rule: Option<NonZeroU32>| rule.map_or(0, |count| count.get() as usize);
        let recent = self.within.map_or(0, |window| within::count(times, window));
        let mut chosen = Vec::from_iter(0..count(self.last).max(recent).max(1).min(times.len()));
        let rules = [
            (Period::Hour, self.hourly),
            (Period::Day, self.daily),
            (Period::Week, self.weekly),
            (Period::Month, self.monthly),
            (Period::Year, self.yearly),
        ];
        for (period, rule) in rules {
            chosen.extend(period.newest_of_each(times, zone).take(count(rule)));
        }
        chosen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = 86_400;

    fn complete(seconds: i64) -> Candidate {
        Candidate {
            time: Timestamp::from_second(1_800_000_000 + seconds).unwrap(),
            is_complete: true,
            is_pinned: false,
        }
    }

    fn kept(policy: Policy, candidates: &[Candidate]) -> Vec<usize> {
        policy
            .decide(candidates, &TimeZone::UTC)
            .iter()
            .enumerate()
            .filter_map(|(index, stays)| stays.then_some(index))
            .collect()
    }

    #[test]
    fn incomplete_points_displace_no_complete_one_and_pinned_ones_stay() {
        let mut points: Vec<_> = (0..8).map(|day| Candidate { is_complete: day < 4, ..complete(day * DAY) }).collect();
        points[0].is_pinned = true;
        for policy in [
            Policy { last: NonZeroU32::new(2), ..Policy::default() },
            Policy { daily: NonZeroU32::new(2), ..Policy::default() },
        ] {
            assert_eq!(kept(policy, &points), [0, 2, 3, 6, 7]);
        }
        assert_eq!(kept(Policy::default(), &points).len(), 8);
    }

    /// Prunes after each daily point, and returns the days of those that are left.
    fn simulate(policy: Policy, days: i64, error: impl Fn(i64) -> i64, mut check: impl FnMut(i64, &[i64])) {
        let mut left = Vec::new();
        for day in 0..days {
            left.push(day);
            let candidates: Vec<_> = left.iter().map(|day| complete(day * DAY + error(*day))).collect();
            left = kept(policy, &candidates).into_iter().map(|index| left[index]).collect();
            check(day, &left);
        }
    }

    #[test]
    fn a_clock_that_jumps_expires_nothing_early() {
        let week = Duration::from_secs(7 * DAY as u64 - 1);
        let policies = [
            Policy { within: Some(week), ..Policy::default() },
            Policy { daily: NonZeroU32::new(7), ..Policy::default() },
        ];
        for seed in 0..300 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (from, length, jump) = (random.i64(1..20), random.i64(1..30), random.i64(2..9000) * DAY);
            let jump = if random.bool() { jump } else { -jump };
            simulate(
                policies[random.usize(..2)],
                40,
                |day| if (from..from + length).contains(&day) { jump } else { 0 },
                |day, left| {
                    assert!(
                        ((day - 6).max(0)..=day).all(|recent| left.contains(&recent)),
                        "seed {seed}, day {day}: {left:?}"
                    );
                    assert!(left.len() <= 10, "seed {seed}, day {day}: {left:?}");
                },
            );
        }
    }
}
