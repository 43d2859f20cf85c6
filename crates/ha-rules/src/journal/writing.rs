//! The life of a segment under one writer: started, appended to, finalized.

use std::io;

use metadata::edits::Layout;

use super::segments::{Extent, finalized_path, unfinished_path};
use super::{COMMITS_UNWRITTEN, Disk, Error, File, Journal, Result, Stamp, WRITER, disk, scan};
use crate::rule::Rule;

/// What readers take for the end of the log. It goes a page at a time: a longer write makes the kernel cache the file in
/// large units, and each sync then costs twice the CPU.
const FILLING: [u8; 4096] = [0xFF; 4096];

pub(super) struct Open<F> {
    file: F,
    pub start: u64,
    layout: Layout,
    next: u64,
    length: u64,
    filled: u64,
}

impl<F: File> Open<F> {
    pub(super) fn extent(&self) -> Extent {
        Extent { end: (self.next > self.start).then(|| self.next - 1), length: self.length, is_damaged: false }
    }

    fn append(&mut self, bytes: &[u8], filling: u64) -> io::Result<()> {
        let length = self.length + bytes.len() as u64;
        while self.filled < length.next_multiple_of(filling) {
            let page = &FILLING[..FILLING.len().min(filling as usize)];
            self.file.write(self.filled, page)?;
            self.filled += page.len() as u64;
        }
        self.file.write(self.length, bytes)?;
        // Java leaves this out for edits that a majority already has. That majority may then shrink unseen.
        if Rule::EditsAreSynced.holds() {
            self.file.sync()?;
        }
        self.length = length;
        Ok(())
    }
}

impl<D: Disk> Journal<D> {
    /// A NameNode before Hadoop 2.4 names no layout.
    pub fn start_segment(&mut self, stamp: Stamp, start: u64, layout: Option<Layout>) -> Result<()> {
        self.admit(stamp)?;
        self.close_segment();
        let layout = layout.unwrap_or(self.storage()?.layout);
        if !(1..i64::MAX.cast_unsigned()).contains(&start) || !scan::is_readable(layout) {
            return Err(Error::Refused(format!("no segment of layout {} can start at {start}", layout.0)));
        }
        // A writer sends a segment's first edit alone, so one that was never committed has no more than that.
        if let Some(existing) = self.segment_at(start)?.filter(|it| it.is_finalized || it.end > start) {
            return Err(Error::Refused(format!("a new segment would replace {existing}")));
        }
        self.refuse_damage(start)?;
        if self.at.writer != stamp.epoch {
            self.write_epoch(WRITER, stamp.epoch)?;
            self.at.writer = stamp.epoch;
        }
        self.forget_acceptance(start)?;
        self.extents.remove(&start);
        let path = unfinished_path(start);
        let mut open = Open { file: self.disk.create(&path)?, start, layout, next: start, length: 0, filled: 0 };
        open.append(&layout.header(), self.options.filling)?;
        disk::sync_name(&self.disk, &path)?;
        self.open = Some(open);
        Ok(())
    }

    pub fn append(&mut self, stamp: Stamp, segment: u64, first: u64, count: u32, records: &[u8]) -> Result<()> {
        self.check(stamp)?;
        self.write_committed(COMMITS_UNWRITTEN)?;
        if stamp.epoch != self.at.writer {
            let (epoch, writer) = (stamp.epoch, self.at.writer);
            return Err(Error::Refused(format!("IPC's epoch {epoch} is not the current writer epoch {writer}")));
        } else if count == 0 {
            return Ok(());
        }
        let Some(open) = self.open.as_mut().filter(|open| open.start == segment) else {
            self.close_segment();
            return Err(Error::OutOfSync(format!("segment {segment} is not open here; the next one will be")));
        };
        if first != open.next && Rule::EditsHaveNoGaps.holds() {
            return Err(Error::OutOfSync(format!("edit {first} comes where {} should", open.next)));
        }
        // What could not be read back would be taken for a torn tail.
        let lengths = scan::lengths(open.layout, records, first).filter(|all| all.len() == count as usize);
        let lengths = lengths.ok_or_else(|| Error::Refused(format!("the {count} edits from {first} are damaged")))?;
        open.append(records, self.options.filling)?;
        open.next = first + u64::from(count);
        self.at.highest = open.next - 1;
        if let Some(capacity) = self.options.recent {
            self.recent.add(open.layout, first, records, &lengths, capacity);
        }
        Ok(())
    }

    pub fn finalize(&mut self, stamp: Stamp, start: u64, end: u64) -> Result<()> {
        self.admit(stamp)?;
        if self.open.as_ref().is_some_and(|open| open.start == start) {
            self.close_segment();
        }
        let found = self.segment_at(start)?;
        let found = found.ok_or_else(|| Error::OutOfSync(format!("no segment to finalize starts at {start}")))?;
        if found.end != end && Rule::FinalizingChecksTheEnd.holds() {
            return Err(Error::OutOfSync(format!("{found} cannot be finalized to end at {end}")));
        }
        if !found.is_finalized {
            let (path, length) = (unfinished_path(start), self.extent(start)?.length);
            let file = self.existing(&path)?;
            file.truncate(length)?;
            file.sync()?;
            disk::rename(&self.disk, &path, &finalized_path(start, end))?;
            self.extents.remove(&start);
        }
        Ok(self.forget_acceptance(start)?)
    }

    /// Nothing is ever added to it again.
    pub(super) fn close_segment(&mut self) {
        if let Some(open) = self.open.take() {
            self.extents.insert(open.start, open.extent());
        }
    }
}
