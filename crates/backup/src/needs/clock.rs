//! How far another clock is from this host's. The ages of restore points are counted across both.

use std::fmt::Display;

use store::Time;

use super::{Finding, Need};

/// A DataNode's last heartbeat, which stands for the NameNode's time, is a few seconds old.
const NOTICEABLE: u128 = 30;
/// Kerberos refuses more.
const TOO_FAR: u128 = 300;
const FIX: &str = "set both clocks by NTP";

/// `theirs` was read at some moment between `before` and `after`, which are this host's.
pub(super) fn compare(whose: impl Display, theirs: Time, [before, after]: [Time; 2]) -> Finding {
    let seconds = (theirs.0 - theirs.0.max(before.0).min(after.0)) / Time::SECOND;
    let (apart, way) = (seconds.unsigned_abs(), if seconds > 0 { "ahead of" } else { "behind" });
    let text = format!("the clock of {whose} is {apart} s {way} this host's");
    match apart {
        ..NOTICEABLE => Need::Clock.fine(format!("the clock of {whose} is within {NOTICEABLE} s of this host's")),
        NOTICEABLE..TOO_FAR => Need::Clock.note(text, FIX),
        _ => Need::Clock.failed(text, FIX),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::needs::Verdict::*;

    #[test]
    fn the_time_that_an_answer_took_is_no_skew() {
        let at = |seconds| Time(seconds * Time::SECOND);
        for (theirs, verdict) in [(1050, Fine), (971, Fine), (970, Note), (1129, Fine), (1399, Note), (1400, Failed)] {
            assert_eq!(compare("it", at(theirs), [at(1000), at(1100)]).verdict, verdict, "{theirs}");
        }
        assert_eq!(compare("it", at(0), [at(1000), at(1100)]).text, "the clock of it is 1000 s behind this host's");
    }
}
