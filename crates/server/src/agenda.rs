//! When one task of a job is next due: at a slot, because it is owed, or to try again.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::{elapsed, later};
use crate::run::{Run, Verdict};
use crate::schedule::Schedule;

const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// Each of these tries leaves a point, so they cannot go on for ever.
const MOST_RETRIES_WITH_A_POINT: u32 = 3;
const OVERRUNS_TO_FLAG: u32 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Agenda {
    /// When its schedule was first seen.
    pub anchor: Option<Timestamp>,
    /// No slot up to this time is still to be run. It moves when a run ends, so one that is killed is made again.
    pub served: Timestamp,
    /// Since when a run has been wanted for a reason other than a slot.
    pub owed: Option<Timestamp>,
    retry: Option<Timestamp>,
    /// These two count runs in a row.
    failures: u32,
    overruns: u32,
}

impl Agenda {
    /// Takes in a schedule that is new, and a clock that has been set back.
    pub fn settle(&mut self, schedule: Option<&Schedule>, now: Timestamp) {
        if let Some(schedule) = schedule.filter(|_| self.anchor.is_none()) {
            let earlier = schedule.before(now, now).filter(|_| schedule.starts_at_once());
            (self.anchor, self.served) = (Some(now), earlier.unwrap_or(now));
        }
        self.anchor = schedule.and(self.anchor);
        self.served = self.served.min(now);
        self.owed = self.owed.map(|since| since.min(now));
        self.retry = self.retry.map(|time| time.min(later(now, LONGEST_PAUSE)));
    }

    /// The first slot that has not been served.
    pub fn slot(&self, schedule: &Schedule) -> Option<Timestamp> {
        schedule.after(self.anchor?, self.served)
    }

    /// When it is due whatever the schedule says.
    pub fn extra(&self) -> Option<Timestamp> {
        self.owed.into_iter().chain(self.retry).min()
    }

    pub fn next(&self, schedule: Option<&Schedule>) -> Option<Timestamp> {
        schedule.and_then(|schedule| self.slot(schedule)).into_iter().chain(self.extra()).min()
    }

    /// The run has dealt with every slot up to `served`, however many that are.
    pub fn finish(&mut self, run: &Run, served: Timestamp, schedule: Option<&Schedule>, first_pause: Duration) {
        if run.verdict == Verdict::Interrupted {
            return;
        }
        let took = Duration::from_secs_f64(run.seconds);
        self.served = self.served.max(served);
        self.owed = self.owed.filter(|since| *since > run.began);
        self.failures = if run.has_failed() { self.failures.saturating_add(1) } else { 0 };
        let gives_up = self.failures > MOST_RETRIES_WITH_A_POINT && run.point.is_some();
        let retry = later(run.began, took + pause(first_pause, self.failures));
        self.retry = (run.has_failed() && !gives_up).then_some(retry);
        let has_overrun = schedule.and_then(|it| self.interval_at(it, run.began)).is_some_and(|length| took > length);
        self.overruns = if has_overrun { self.overruns.saturating_add(1) } else { 0 };
    }

    pub fn is_overrunning(&self) -> bool {
        self.overruns >= OVERRUNS_TO_FLAG
    }

    fn interval_at(&self, schedule: &Schedule, time: Timestamp) -> Option<Duration> {
        Some(elapsed(schedule.until(self.anchor?, time)?, schedule.after(self.anchor?, time)?))
    }
}

/// After this many failures in a row.
pub(crate) fn pause(first: Duration, failures: u32) -> Duration {
    first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(LONGEST_PAUSE)
}
