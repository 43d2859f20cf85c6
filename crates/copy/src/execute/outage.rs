//! Tells servers that stumble from servers that will not come back.

use std::time::Duration;

use tokio::time::Instant;

/// Long enough for a DataNode to restart.
const PATIENCE: Duration = Duration::from_secs(30);
/// Each try can blame one server, and a hung one uses up all patience in a single try.
const LEAST_TRIES: u32 = 4;
/// After one part has waited in vain for its source, others do not wait for this long.
const IMPATIENT_FOR: Duration = Duration::from_secs(300);

/// Tries that failed one after another, with no success between.
#[derive(Default)]
pub(super) struct Streak {
    tries: u32,
    since: Option<Instant>,
}

impl Streak {
    fn is_hopeless(&self, now: Instant) -> bool {
        self.tries >= LEAST_TRIES && self.since.is_some_and(|since| now - since >= PATIENCE)
    }
}

#[derive(Default)]
pub(super) struct Outage {
    /// Of all parts: any DataNode can take any block, so what fails for long for one will fail for all.
    writes: Streak,
    gave_up_reading: Option<Instant>,
}

/// What was known when a try began. Tries that ran together count as one.
pub(super) struct Try(u32);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    TryAgain,
    FailTheFile,
    EndTheRun,
}

impl Outage {
    pub fn begin(&self) -> Try {
        Try(self.writes.tries)
    }

    pub fn succeeded(&mut self) {
        self.writes = Streak::default();
    }

    /// `part` is the streak of the one part that was being written.
    pub fn write_failed(&mut self, Try(before): Try, part: &mut Streak, now: Instant) -> Verdict {
        self.writes.tries += u32::from(before == self.writes.tries);
        self.writes.since.get_or_insert(now);
        if self.writes.is_hopeless(now) { Verdict::EndTheRun } else { judge(part, now) }
    }

    pub fn read_failed(&mut self, part: &mut Streak, now: Instant) -> Verdict {
        if judge(part, now) == Verdict::FailTheFile {
            self.gave_up_reading = Some(now);
            return Verdict::FailTheFile;
        }
        // One try asks every replica, so a second is enough to get past a cut connection.
        let is_impatient = self.gave_up_reading.is_some_and(|when| now - when < IMPATIENT_FOR);
        if is_impatient && part.tries > 1 { Verdict::FailTheFile } else { Verdict::TryAgain }
    }
}

fn judge(part: &mut Streak, now: Instant) -> Verdict {
    part.tries += 1;
    part.since.get_or_insert(now);
    if part.is_hopeless(now) { Verdict::FailTheFile } else { Verdict::TryAgain }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    /// The verdicts on one part's tries, which fail at these seconds.
    fn writes(outage: &mut Outage, start: Instant, seconds: &[u64], others_succeed: bool) -> Vec<Verdict> {
        let mut part = Streak::default();
        let fail = |second: &u64| {
            if others_succeed {
                outage.succeeded();
            }
            outage.write_failed(outage.begin(), &mut part, start + Duration::from_secs(*second))
        };
        seconds.iter().map(fail).collect()
    }

    #[test]
    fn giving_up_takes_both_several_tries_and_some_time() {
        let verdicts =
            |seconds, others_succeed| writes(&mut Outage::default(), Instant::now(), seconds, others_succeed);
        assert_eq!(verdicts(&[0, 1, 2, 3, 30], false), [TryAgain, TryAgain, TryAgain, TryAgain, EndTheRun]);
        assert_eq!(verdicts(&[75, 150, 225, 300], false), [TryAgain, TryAgain, TryAgain, EndTheRun]);
        assert_eq!(verdicts(&[75, 150, 225, 300], true), [TryAgain, TryAgain, TryAgain, FailTheFile]);
    }

    #[test]
    fn tries_that_ran_together_count_as_one() {
        let (mut outage, start) = (Outage::default(), Instant::now());
        let tries: Vec<_> = (0..50).map(|second| (outage.begin(), start + Duration::from_secs(second))).collect();
        for (began, failed) in tries {
            assert_eq!(outage.write_failed(began, &mut Streak::default(), failed), TryAgain);
        }
    }

    #[test]
    fn only_the_first_unreadable_file_is_waited_for() {
        let (mut outage, start) = (Outage::default(), Instant::now());
        let mut reads = |seconds: &[u64]| {
            let mut part = Streak::default();
            seconds.iter().map(|it| outage.read_failed(&mut part, start + Duration::from_secs(*it))).collect::<Vec<_>>()
        };
        assert_eq!(reads(&[0, 1, 2, 30]), [TryAgain, TryAgain, TryAgain, FailTheFile]);
        assert_eq!(reads(&[31, 31]), [TryAgain, FailTheFile]);
        assert_eq!(reads(&[400, 400]), [TryAgain, TryAgain]);
    }
}
