//! Segments that come from other JournalNodes.

use std::io;

use metadata::Storage;

use super::segments::{Extent, finalized_path, unfinished};
use super::{Disk, File, Journal, Result, Segment, disk, scan};

/// The directory for files on their way in.
pub const DOWNLOADS: &str = "edits.sync";

/// A synced file with exactly one segment's edits, each under its CRC.
pub struct Verified {
    pub(super) path: String,
    segment: Segment,
    length: u64,
}

impl Verified {
    /// Cuts off what follows the segment. Nothing if the file does not hold all of it.
    pub fn check(path: &str, file: &impl File, segment: Segment) -> io::Result<Option<Verified>> {
        let scan = scan::scan(file, segment.start, segment.end)?;
        if scan.next <= segment.end {
            return Ok(None);
        }
        file.truncate(scan.length)?;
        file.sync()?;
        Ok(Some(Verified { path: path.into(), segment, length: scan.length }))
    }

    pub(super) fn is(&self, segment: Segment) -> bool {
        self.segment == segment
    }

    pub(super) fn extent(&self) -> Extent {
        Extent { end: Some(self.segment.end), length: self.length, is_damaged: false }
    }
}

impl<D: Disk> Journal<D> {
    /// Those of a peer's segments that would fill a hole here. What the writer may yet finalize is left to it.
    pub fn lacking(&self, theirs: &[Segment]) -> Result<Vec<Segment>> {
        self.storage()?;
        let listing = self.listing()?;
        let is_lacking = |it: &Segment| {
            let before = listing.range(..=it.end).rev().find_map(|(_, end)| *end);
            it.is_finalized
                && (self.purged_below.max(1)..=self.at.committed.unwrap_or(0)).contains(&it.end)
                && (1..=it.end).contains(&it.start)
                && before < Some(it.start)
                && self.open.as_ref().is_none_or(|open| open.start != it.start)
                && !self.is_upgrading
        };
        Ok(theirs.iter().copied().filter(is_lacking).collect())
    }

    /// `storage` is this journal's from before the peer was asked. Returns whether the copy was still wanted.
    pub fn adopt(&mut self, storage: &Storage, copy: &Verified) -> Result<bool> {
        let Segment { start, end, .. } = copy.segment;
        if self.storage()? != storage || self.lacking(&[copy.segment])?.is_empty() {
            return Ok(false);
        }
        disk::rename(&self.disk, &copy.path, &finalized_path(start, end))?;
        self.set_twins_aside()?;
        self.at.highest = self.at.highest.max(end);
        Ok(true)
    }

    /// Java refuses to serve either of two files with one start.
    pub(super) fn set_twins_aside(&mut self) -> Result<()> {
        let listing = self.listing()?;
        for name in self.names()? {
            if let Some((start, "")) =
                unfinished(&name).filter(|(start, _)| listing.get(start).is_some_and(Option::is_some))
            {
                self.set_aside(start, "stale")?;
            }
        }
        Ok(())
    }
}
