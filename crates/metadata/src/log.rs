//! Which edits are committed, and who has them.

use std::collections::BTreeMap;

use reqwest::Url;

use crate::calls::Listed;

#[derive(Clone, Debug, Default)]
pub struct Log {
    /// In order. There may be gaps between them.
    pub segments: Vec<Segment>,
    /// The last transaction that any server has heard of. It may not be committed.
    pub reach: u64,
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub start: u64,
    /// The last that is committed, which in an open one may be before its start.
    pub end: u64,
    pub is_open: bool,
    /// Each has all of it.
    pub sources: Vec<Source>,
}

#[derive(Clone, Debug)]
pub enum Source {
    NameNode(Url),
    /// With the journal's name in its query.
    JournalNode(Url),
}

impl Log {
    /// A closed segment is committed, whoever has it. Of an open one, that part is which `majority` servers have.
    pub(crate) fn of(manifests: &[(Source, Vec<Listed>)], majority: usize) -> Log {
        let mut by_start = BTreeMap::<u64, Vec<(&Source, &Listed)>>::new();
        for (source, manifest) in manifests {
            manifest.iter().for_each(|listed| by_start.entry(listed.start).or_default().push((source, listed)));
        }
        let mut log = Log::default();
        for (start, mut copies) in by_start {
            // A server that missed a recovery keeps edits that were never committed, in a segment that it takes for open.
            let is_open = copies.iter().all(|(_, listed)| listed.is_open);
            copies.retain(|(_, listed)| listed.is_open == is_open);
            copies.sort_by_key(|(_, listed)| std::cmp::Reverse(listed.end));
            let end = copies.get(if is_open { majority - 1 } else { 0 }).map_or(0, |(_, listed)| listed.end);
            let sources = copies.iter().filter(|(_, it)| it.end >= end).map(|(source, _)| (*source).clone()).collect();
            // One that is open before another has been closed on servers that did not answer, who knows where.
            log.segments.pop_if(|before| before.is_open);
            if log.end() < start {
                log.reach = copies[0].1.end;
                log.segments.push(Segment { start, end: end.max(start - 1), is_open, sources });
            }
        }
        log
    }

    pub fn end(&self) -> u64 {
        self.segments.last().map_or(0, |segment| segment.end)
    }

    pub fn has_an_open_segment(&self) -> bool {
        self.segments.last().is_some_and(|segment| segment.is_open)
    }

    /// The first transactions from this one on that are missing, though later ones are there.
    pub fn gap_from(&self, mut next: u64) -> Option<std::ops::RangeInclusive<u64>> {
        for segment in &self.segments {
            if segment.start > next {
                return Some(next..=segment.start - 1);
            }
            next = next.max(segment.end + 1);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPEN: bool = true;
    const CLOSED: bool = false;

    fn merged(manifests: &[&[(u64, u64, bool)]]) -> Vec<(u64, u64, usize)> {
        let source = Source::JournalNode("http://journal".parse().unwrap());
        let listed = |&(start, end, is_open): &(u64, u64, bool)| Listed { start, end, is_open };
        let manifests = Vec::from_iter(manifests.iter().map(|it| (source.clone(), it.iter().map(listed).collect())));
        Log::of(&manifests, 2).segments.iter().map(|it| (it.start, it.end, it.sources.len())).collect()
    }

    #[test]
    fn only_what_is_closed_or_held_by_a_majority_counts() {
        assert_eq!(merged(&[&[(1, 9, OPEN)], &[(1, 7, OPEN)], &[(1, 3, OPEN)]]), [(1, 7, 2)]);
        assert_eq!(merged(&[&[(1, 4, CLOSED), (5, 5, OPEN)], &[(1, 4, CLOSED)]]), [(1, 4, 2), (5, 4, 1)]);
        assert_eq!(merged(&[&[(1, 4, CLOSED)], &[(5, 8, CLOSED)], &[]]), [(1, 4, 1), (5, 8, 1)]);
    }

    #[test]
    fn what_a_recovery_dropped_does_not_come_back_from_a_server_that_missed_it() {
        let recovered: &[_] = &[(1, 4, CLOSED), (5, 6, OPEN)];
        assert_eq!(merged(&[&[(1, 9, OPEN)], recovered, recovered]), [(1, 4, 2), (5, 6, 2)]);
        assert_eq!(merged(&[&[(1, 9, OPEN), (5, 6, OPEN)], &[(1, 9, OPEN), (5, 6, OPEN)]]), [(5, 6, 2)]);
    }
}
