//! A path with dates in it, whose coming says that a slot's data is ready.

use std::fmt;
use std::time::Duration;

use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};

use crate::agenda::Agenda;
use crate::clock::later;
use crate::schedule::Schedule;

/// Data can come several slots late, so this many of the newest that wait are looked for.
const MOST_SLOTS: usize = 16;

pub struct Readiness {
    pattern: String,
    /// The dates are of this long before the slot.
    offset: Span,
    timeout: Duration,
    /// The slots are then the beginnings of the periods that the pattern names.
    implies_the_schedule: bool,
}

impl Readiness {
    /// Returns the schedule too, which unless it is given is that of the pattern's finest field.
    pub fn new(
        pattern: &str,
        (offset, timeout): (Span, Duration),
        schedule: Option<Schedule>,
        zone: TimeZone,
    ) -> Result<(Readiness, Schedule), String> {
        let start = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
        let first = strtime::format(pattern, &start)
            .map_err(|error| format!("{pattern:?} is no pattern ({error}); write %Y, %m, %d, %H, %M, and %% for %"))?;
        let periods = [
            (1.minute(), "* * * * *"),
            (1.hour(), "@hourly"),
            (1.day(), "@daily"),
            (1.week(), "0 0 * * mon"),
            (1.month(), "@monthly"),
        ];
        let differs = |period: &Span| strtime::format(pattern, &(&start + *period)).is_ok_and(|next| next != first);
        let readiness =
            Readiness { pattern: pattern.into(), offset, timeout, implies_the_schedule: schedule.is_none() };
        let schedule = match (schedule, periods.iter().find(|(period, _)| differs(period))) {
            (Some(schedule), _) => schedule,
            (None, Some((_, cron))) => Schedule::parse(cron, zone)?,
            (None, None) => return Err(format!("{pattern:?} has no date, such as %Y/%m/%d; add one, or a schedule")),
        };
        Ok((readiness, schedule))
    }

    pub(crate) fn implies_the_schedule(&self) -> bool {
        self.implies_the_schedule
    }

    /// A job that is new waits for the present period, and for the last, whose data is seldom whole before it ends.
    pub(crate) fn first_served(&self, schedule: &Schedule, now: Timestamp) -> Option<Timestamp> {
        let present = schedule.until(now, now).filter(|_| self.implies_the_schedule)?;
        schedule.before(now, schedule.before(now, present)?)
    }

    /// The slots that have come and are not served, newest first.
    pub(crate) fn waiting(&self, schedule: &Schedule, agenda: &Agenda, now: Timestamp) -> Vec<Timestamp> {
        let anchor = agenda.anchor.unwrap_or(now);
        let slots = std::iter::successors(schedule.until(anchor, now), |slot| schedule.before(anchor, *slot));
        slots.take_while(|slot| *slot > agenda.served).take(MOST_SLOTS).collect()
    }

    pub(crate) fn path(&self, schedule: &Schedule, slot: Timestamp) -> String {
        let time: ZonedDateTime = slot.to_zoned_datetime(schedule.zone.clone()).saturating_sub(self.offset);
        strtime::format(&self.pattern, &time).unwrap_or_else(|_| self.pattern.clone())
    }

    /// It counts from the slot, or from the end of a period, and never from before the job was known.
    pub(crate) fn deadline(&self, schedule: &Schedule, agenda: &Agenda, slot: Timestamp) -> Timestamp {
        let anchor = agenda.anchor.unwrap_or(slot);
        let end = schedule.after(anchor, slot).filter(|_| self.implies_the_schedule);
        later(end.unwrap_or(slot).max(anchor), self.timeout)
    }
}

impl fmt::Display for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.pattern)
    }
}
