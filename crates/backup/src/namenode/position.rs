//! How far the stored edits reach, and whether a NameNode's log is still the one that they came from.
//!
//! A restored NameNode issues transaction ids again. It begins a new segment where it was cut, so a segment that still
//! has its bounds and its first records has not been cut, and nor has any before it.

use std::ops::RangeInclusive;

use metadata::edits::{Batch, Deed};
use metadata::{Log, Segment};
use serde::{Deserialize, Serialize};

/// Of a segment, which cannot be fetched from the middle.
const RECORDS_COMPARED: u64 = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Position {
    pub last: u64,
    segment: Prefix,
    /// Of the last segment with any change in it. All idle ones look alike.
    pub witness: Option<Prefix>,
    /// From here on, records only begin and end segments.
    idle_from: u64,
}

/// The first records of a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Prefix {
    pub start: u64,
    pub last: u64,
    digest: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// If the witness is the same too, where the log still has it.
    Fits,
    /// The JournalNodes that answer cannot tell yet.
    Unsure,
    /// The log no longer has what follows the stored edits.
    Lacks(RangeInclusive<u64>),
    Differs,
}

impl Prefix {
    fn at(start: u64) -> Prefix {
        Prefix { start, last: start - 1, digest: 0 }
    }
}

impl Position {
    /// Before a segment that begins with this transaction.
    pub fn before(first: u64) -> Position {
        Position { last: first - 1, segment: Prefix::at(first), witness: None, idle_from: first }
    }

    pub fn pass(&mut self, batch: &Batch) {
        for edit in batch.edits() {
            let deed = edit.deed();
            if deed == Deed::BeginSegment {
                self.segment = Prefix::at(edit.txid);
            }
            let segment = &mut self.segment;
            if edit.txid - segment.start < RECORDS_COMPARED || edit.layout.is_of_hadoop1() {
                // Like FNV-1a, but a whole checksum at a time.
                segment.digest = (segment.digest ^ u64::from(edit.checksum())).wrapping_mul(0x100_0000_01b3);
                segment.last = edit.txid;
            }
            let is_a_change = !matches!(deed, Deed::BeginSegment | Deed::EndSegment);
            if is_a_change || self.witness.is_some_and(|witness| witness.start == segment.start) {
                (self.witness, self.idle_from) = (Some(*segment), edit.txid + 1);
            }
            self.last = edit.txid;
        }
    }

    /// `checkpoint` is that of the NameNodes' newest image, or of any that is known.
    pub fn standing(&self, log: &Log, checkpoint: u64) -> Standing {
        let last = self.last;
        let (known, later) = log.segments.split_at(log.segments.partition_point(|it| it.start <= last));
        let goes_on_from = later.first().map_or(checkpoint + 1, |it| it.start);
        let is_short = known.last().is_none_or(|it| it.end < last);
        if log.reach.max(checkpoint) < last || !known.iter().all(|segment| self.fits(segment)) {
            return Standing::Differs;
        } else if is_short && known.last().is_some_and(|it| it.is_open) {
            return Standing::Unsure;
        } else if is_short && goes_on_from <= last {
            return Standing::Differs;
        }
        let behind_the_image = (log.end().max(last) < checkpoint).then(|| log.end().max(last) + 1..=checkpoint);
        log.gap_from(last + 1).or(behind_the_image).map_or(Standing::Fits, Standing::Lacks)
    }

    fn fits(&self, &Segment { start, end, is_open, .. }: &Segment) -> bool {
        match self.witness.map_or(self.idle_from, |witness| witness.start) {
            from if start < from => end < from,
            _ if start >= self.idle_from => start == self.last || end <= (start + 1).min(self.last),
            from => start == from && (end.min(self.last) + 1 == self.idle_from || is_open && end < self.last),
        }
    }
}

#[cfg(test)]
mod tests {
    use metadata::edits::{Layout, Reader, segment_that_allocates};

    use super::*;

    /// Segments with so many changes, from transaction 1.
    fn stored(changes: &[usize]) -> Position {
        let mut position = Position::before(1);
        for count in changes {
            let (bytes, last) = segment_that_allocates(Layout(-67), position.last + 1, &vec![7; *count]);
            position.pass(&Reader::new(position.last + 1, Some(last)).feed(Some(&bytes)).unwrap().unwrap());
        }
        position
    }

    fn log(bounds: &[(u64, u64)], is_last_open: bool) -> Log {
        let mut segments =
            Vec::from_iter(bounds.iter().map(|&(start, end)| Segment { start, end, is_open: false, sources: vec![] }));
        segments.last_mut().into_iter().for_each(|last| last.is_open = is_last_open);
        Log { reach: segments.last().map_or(0, |last| last.end), segments }
    }

    #[test]
    fn a_log_that_was_cut_anywhere_and_has_grown_again_does_not_fit() {
        let position = stored(&[3, 2, 0, 0]);
        let standing = |bounds: &[_], checkpoint| position.standing(&log(bounds, false), checkpoint);
        assert_eq!((position.last, position.witness.map(|it| it.start)), (13, Some(6)));
        assert_eq!(standing(&[(1, 5), (6, 9), (10, 11), (12, 13), (14, 20)], 0), Standing::Fits);
        assert_eq!(standing(&[(12, 13)], 11), Standing::Fits);
        assert_eq!(standing(&[(14, 20)], 13), Standing::Fits);
        assert_eq!(standing(&[], 13), Standing::Fits);
        for cut in [
            &[(1, 5), (6, 9)][..],
            &[(1, 3), (4, 9), (10, 11), (12, 13)],
            &[(1, 5), (6, 7), (8, 9), (10, 11), (12, 13)],
            &[(1, 5), (6, 9), (10, 13), (14, 15)],
            &[(1, 5), (6, 9), (10, 11), (12, 20)],
        ] {
            assert_eq!(standing(cut, 0), Standing::Differs, "{cut:?}");
        }
        assert_eq!(standing(&[(21, 30)], 20), Standing::Lacks(14..=20));
        assert_eq!(standing(&[], 20), Standing::Lacks(14..=20));
        assert_eq!(standing(&[(12, 13), (14, 15), (19, 30)], 0), Standing::Lacks(16..=18));
    }

    #[test]
    fn journalnodes_that_lag_are_not_taken_for_another_history() {
        let lagging = Log { reach: 5, ..log(&[(1, 3)], true) };
        assert_eq!(stored(&[3]).standing(&lagging, 0), Standing::Unsure);
        assert_eq!(stored(&[3]).standing(&log(&[(1, 3)], true), 0), Standing::Differs);
    }
}
