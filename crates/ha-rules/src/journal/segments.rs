//! The segments in the directory: finding, listing and purging them.

use std::collections::BTreeMap;
use std::{fmt, io};

use metadata::{segment_name, segment_range};

use super::{Disk, Error, File, Journal, Result, Stamp, disk, scan};
use crate::rule::Rule;

const UNFINISHED: &str = "edits_inprogress_";

/// One with at least one edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: u64,
    pub end: u64,
    pub is_finalized: bool,
}

/// What an unfinished segment's file holds.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub end: Option<u64>,
    pub length: u64,
    /// Committed edits lie behind a flaw, so `end` says too little of what this node has acknowledged.
    pub is_damaged: bool,
}

/// The first `length` bytes of the file never change.
pub struct Download<F> {
    pub name: String,
    pub file: F,
    pub length: u64,
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.is_finalized { "finalized" } else { "unfinished" };
        write!(f, "the {state} segment {}-{}", self.start, self.end)
    }
}

pub(super) fn unfinished_path(start: u64) -> String {
    format!("current/{UNFINISHED}{start:019}")
}

pub(super) fn finalized_path(start: u64, end: u64) -> String {
    format!("current/{}", segment_name(&(start..=end)))
}

/// Its start, and the suffix of one that is set aside.
pub(super) fn unfinished(name: &str) -> Option<(u64, &str)> {
    let (digits, suffix) = name.strip_prefix(UNFINISHED)?.split_at_checked(19)?;
    Some((digits.parse().ok()?, suffix))
}

impl<D: Disk> Journal<D> {
    pub(super) fn names(&self) -> io::Result<Vec<String>> {
        self.disk.list("current")?.ok_or_else(|| disk::invalid("current", "is gone"))
    }

    pub(super) fn existing(&self, path: &str) -> io::Result<D::File> {
        self.disk.open(path)?.ok_or_else(|| disk::invalid(path, "is gone"))
    }

    /// Each segment's start, and its end if it is finalized. Java's syncer may leave both kinds with one start.
    pub(super) fn listing(&self) -> Result<BTreeMap<u64, Option<u64>>> {
        let mut listing = BTreeMap::new();
        for name in self.names()? {
            if let Some((start, "")) = unfinished(&name) {
                listing.entry(start).or_insert(None);
            } else if let Some((start, end)) = segment_range(&name).map(|range| range.into_inner())
                && let Some(Some(other)) = listing.insert(start, Some(end))
            {
                let problem = format!("segments {start}-{end} and {start}-{other} contradict each other");
                return Err(Error::Refused(problem + "; keep the one that the other JournalNodes have"));
            }
        }
        Ok(listing)
    }

    pub(super) fn extent(&mut self, start: u64) -> Result<Extent> {
        let open = self.open.as_ref().filter(|open| open.start == start);
        if let Some(extent) = open.map(|open| open.extent()).or_else(|| self.extents.get(&start).copied()) {
            return Ok(extent);
        }
        let extent = self.settle(start)?;
        self.extents.insert(start, extent);
        Ok(extent)
    }

    /// Makes an earlier run's file hold just what will be said of it. Java would count records behind a torn one.
    fn settle(&self, start: u64) -> Result<Extent> {
        let path = unfinished_path(start);
        let file = self.existing(&path)?;
        let sync = || if Rule::WhatIsFoundIsSynced.holds() { file.sync() } else { Ok(()) };
        sync()?;
        file.forget_cached()?;
        let scan = scan::scan(&file, start, u64::MAX)?;
        let mut extent =
            Extent { end: (scan.next > start).then(|| scan.next - 1), length: scan.length, is_damaged: false };
        if let Some(debris) = scan.debris(&file, self.storage()?.layout)? {
            extent.is_damaged = debris.goes_on || debris.has_records && self.at.committed >= Some(scan.next);
            if extent.is_damaged {
                tracing::warn!("{path} is damaged at edit {}, and counts in no recovery", scan.next);
                return Ok(extent);
            }
            tracing::warn!("{path} is torn at edit {}; the rest is moved to {path}.torn", scan.next);
            disk::replace(&self.disk, &format!("{path}.torn"), &debris.bytes)?;
        }
        file.truncate(extent.length)?;
        sync()?;
        Ok(extent)
    }

    /// Whether it would refuse to take part in a recovery.
    pub fn is_damaged(&self) -> bool {
        self.open.is_none()
            && self
                .extents
                .last_key_value()
                .is_some_and(|(start, it)| it.is_damaged && it.end.unwrap_or(*start) >= self.at.highest)
    }

    pub(super) fn refuse_damage(&self, start: u64) -> Result<()> {
        match self.extents.get(&start).is_some_and(|extent| extent.is_damaged) {
            true => Err(Error::Refused(format!("segment {start} is damaged here; the other JournalNodes must serve"))),
            false => Ok(()),
        }
    }

    fn described(&mut self, start: u64, finalized_end: Option<u64>) -> Result<Option<Segment>> {
        let end = if finalized_end.is_some() { finalized_end } else { self.extent(start)?.end };
        Ok(end.map(|end| Segment { start, end, is_finalized: finalized_end.is_some() }))
    }

    pub(super) fn segment_at(&mut self, start: u64) -> Result<Option<Segment>> {
        self.listing()?.get(&start).map_or(Ok(None), |end| self.described(start, *end))
    }

    /// Sets the empty ones after it aside, and notes the highest edit. No segment may be open.
    pub(super) fn find_last_segment(&mut self) -> Result<Option<u64>> {
        for (start, end) in self.listing()?.into_iter().rev() {
            let segment = self.described(start, end)?;
            if segment.is_some() || self.refuse_damage(start).is_err() {
                self.at.highest = segment.map_or(start.saturating_sub(1), |it| it.end);
                return Ok(Some(start));
            }
            self.set_aside(start, "empty")?;
        }
        self.at.highest = 0;
        Ok(None)
    }

    pub(super) fn set_aside(&mut self, start: u64, suffix: &str) -> io::Result<()> {
        self.forget_acceptance(start)?;
        self.extents.remove(&start);
        let path = unfinished_path(start);
        disk::rename(&self.disk, &path, &format!("{path}.{suffix}"))
    }

    /// The segments that reach `since`. An unfinished one that others follow is stale: a majority has it finalized.
    pub fn manifest(&mut self, since: u64, with_the_unfinished: bool) -> Result<Vec<Segment>> {
        self.storage()?;
        let (listing, mut segments) = (self.listing()?, Vec::new());
        let last = listing.keys().next_back().filter(|_| with_the_unfinished);
        for (start, end) in listing.iter().filter(|(start, end)| end.is_some() || Some(*start) == last) {
            segments.extend(self.described(*start, *end)?.filter(|segment| segment.end >= since));
        }
        Ok(segments)
    }

    /// Of an unfinished segment, the edits that are on disk.
    pub fn download(&mut self, start: u64, may_be_unfinished: bool) -> Result<Option<Download<D::File>>> {
        self.storage()?;
        let (path, length) = match self.listing()?.get(&start) {
            Some(Some(end)) => (finalized_path(start, *end), None),
            Some(None) if may_be_unfinished => (unfinished_path(start), Some(self.extent(start)?.length)),
            _ => return Ok(None),
        };
        let file = self.existing(&path)?;
        let length = length.map_or_else(|| file.length(), Ok)?;
        Ok(Some(Download { name: path.trim_start_matches("current/").into(), file, length }))
    }

    /// Unlike Java it keeps the last segment while that is unfinished: its later edits may be in no image.
    pub fn purge(&mut self, stamp: Stamp, keep_from: u64) -> Result<()> {
        self.admit(stamp)?;
        let listing = self.listing()?;
        let kept = listing.last_key_value().filter(|(_, end)| end.is_none()).map(|(start, _)| *start);
        let is_stale = |start| Some(start) != kept && self.open.as_ref().is_none_or(|open| open.start != start);
        let mut stale = Vec::new();
        for name in self.names()? {
            let finalized_end = segment_range(name.split('.').next().unwrap_or_default()).map(|range| *range.end());
            match unfinished(&name) {
                Some((start, "")) => stale.extend(Some(start).filter(|start| is_stale(*start))),
                other if other.map(|(start, _)| start).or(finalized_end).is_some_and(|it| it < keep_from) => {
                    self.disk.remove(&format!("current/{name}"))?;
                }
                _ => {}
            }
        }
        stale.into_iter().try_for_each(|start| self.set_aside(start, "stale"))?;
        self.forget_acceptances(|start| start < keep_from && Some(start) != kept)?;
        self.purged_below = self.purged_below.max(keep_from);
        Ok(())
    }

    /// For the rollback of a rolling upgrade.
    pub fn discard_from(&mut self, first: u64) -> Result<()> {
        self.storage()?;
        if first == 0 || self.listing()?.range(..first).any(|(_, end)| *end >= Some(first)) {
            return Err(Error::Refused(format!("edit {first} is not the first of a segment")));
        }
        self.close_segment();
        self.forget_acceptances(|start| start >= first)?;
        let start_of = |name: &str| match unfinished(name) {
            Some((start, suffix)) => suffix.is_empty().then_some(start),
            None => segment_range(name).map(|range| *range.start()),
        };
        for name in self.names()?.into_iter().filter(|name| start_of(name) >= Some(first)) {
            disk::rename(&self.disk, &format!("current/{name}"), &format!("current/{name}.trash"))?;
        }
        (self.extents, self.recent) = Default::default();
        self.at.committed = Some(first - 1);
        self.write_committed(0)?;
        self.find_last_segment().map(drop)
    }
}
