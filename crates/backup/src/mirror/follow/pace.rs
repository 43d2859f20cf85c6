//! How long to rest between two reads of the source's log, and when to give that up for a diff.

use std::time::{Duration, Instant};

use store::{Error, ErrorKind, Result};

pub(super) const SHORTEST_POLL: Duration = Duration::from_millis(200);
const LONGEST_POLL: Duration = Duration::from_secs(5);
/// A call can have the NameNode read a whole segment of its log. It gets this many times as long to rest.
const REST_AFTER_A_POLL: u32 = 3;
const LONGEST_STALL: Duration = Duration::from_secs(10);
/// After this long without reaching the end of the log, a diff is the shorter way there.
const LONGEST_CHASE: Duration = Duration::from_secs(60);

/// What one read has come to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    TheEnd,
    Further,
    NoFurther,
}

pub(super) struct Pace {
    advanced: Instant,
    chase_began: Instant,
    took_before: Duration,
}

impl Pace {
    pub fn new(now: Instant) -> Pace {
        Pace { advanced: now, chase_began: now, took_before: Duration::ZERO }
    }

    pub fn rest_after(&mut self, reach: Reach, took: Duration, now: Instant) -> Result<Duration> {
        if reach != Reach::NoFurther {
            self.advanced = now;
        } else if now - self.advanced > LONGEST_STALL {
            return Err(Error::new(ErrorKind::Unavailable, "the NameNode cannot read its own edits; see its log"));
        }
        if reach == Reach::TheEnd {
            self.chase_began = now;
        } else if now - self.chase_began > LONGEST_CHASE {
            return Err(Error::new(ErrorKind::Changed, "there are too many to read"));
        }
        // One slow call is a hiccup.
        let rest = took.min(std::mem::replace(&mut self.took_before, took)) * REST_AFTER_A_POLL;
        let hurries = reach == Reach::Further && rest <= SHORTEST_POLL;
        Ok(if hurries { Duration::ZERO } else { rest.clamp(SHORTEST_POLL, LONGEST_POLL) })
    }

    /// It is the copying that is behind, and a diff would not help that.
    pub fn waited_for_copies(&mut self, now: Instant) {
        self.chase_began = now;
    }
}

#[cfg(test)]
mod tests {
    use super::Reach::*;
    use super::*;

    #[test]
    fn a_namenode_that_is_slow_twice_gets_a_rest_even_from_a_reader_that_is_behind() {
        let now = Instant::now();
        let mut pace = Pace::new(now);
        let reads = [(Further, 1), (Further, 900), (Further, 500), (Further, 9000), (Further, 9000), (TheEnd, 1)];
        let rests = reads.map(|(reach, took)| pace.rest_after(reach, Duration::from_millis(took), now).unwrap());
        assert_eq!(rests.map(|rest| rest.as_millis()), [0, 0, 1500, 1500, 5000, 200]);
    }

    #[test]
    fn a_long_chase_or_a_stall_ends_in_a_diff_unless_the_copies_are_the_cause() {
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        let failure =
            |pace: &mut Pace, reach, second| Some(pace.rest_after(reach, Duration::ZERO, at(second)).err()?.kind);
        let pace = &mut Pace::new(start);
        assert_eq!(
            [(Further, 60), (TheEnd, 61), (Further, 121)].map(|(it, second)| failure(pace, it, second)),
            [None; 3]
        );
        pace.waited_for_copies(at(150));
        assert_eq!([210, 211].map(|second| failure(pace, Further, second)), [None, Some(ErrorKind::Changed)]);
        let pace = &mut Pace::new(start);
        assert_eq!([10, 11].map(|second| failure(pace, NoFurther, second)), [None, Some(ErrorKind::Unavailable)]);
    }
}
