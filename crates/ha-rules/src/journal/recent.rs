//! The newest edits, for standbys and observers that follow the open segment.

use std::collections::VecDeque;

use metadata::edits::Layout;

use super::{Disk, Error, Journal, Result};

#[derive(Default)]
pub(super) struct Recent {
    layout: Option<Layout>,
    first: u64,
    bytes: VecDeque<u8>,
    /// Where each edit begins, counted from the first byte that was ever added.
    offsets: VecDeque<usize>,
    dropped: usize,
}

impl Recent {
    pub(super) fn add(&mut self, layout: Layout, first: u64, mut records: &[u8], lengths: &[usize], capacity: usize) {
        if self.layout != Some(layout) || first != self.first + self.offsets.len() as u64 {
            *self = Recent { layout: Some(layout), first, ..Recent::default() };
        }
        for record in lengths.iter().filter_map(|length| records.split_off(..*length)) {
            // Room is made first, so that the ring does not grow past the capacity.
            while self.bytes.len() + record.len() > capacity && self.offsets.pop_front().is_some() {
                let length = self.position(0);
                self.bytes.drain(..length);
                (self.first, self.dropped) = (self.first + 1, self.dropped + length);
            }
            self.offsets.push_back(self.dropped + self.bytes.len());
            self.bytes.extend(record);
        }
    }

    fn position(&self, index: usize) -> usize {
        self.offsets.get(index).map_or(self.bytes.len(), |offset| offset - self.dropped)
    }

    fn since(&self, since: u64, most: u32) -> Option<(u32, Vec<u8>)> {
        let index = usize::try_from(since.checked_sub(self.first)?).ok().filter(|it| *it < self.offsets.len())?;
        let count = (self.offsets.len() - index).min(most as usize);
        let mut log = self.layout?.header();
        log.extend(self.bytes.range(self.position(index)..self.position(index + count)));
        Some((count as u32, log))
    }
}

impl<D: Disk> Journal<D> {
    /// How many edits there are from `since` on, up to `most`, and those as a log with its header.
    pub fn recent_edits(&self, since: u64, most: u32) -> Result<(u32, Vec<u8>)> {
        let highest = self.position()?.highest;
        if self.options.recent.is_none() {
            Err(Error::Refused("edits are not kept in memory; set dfs.ha.tail-edits.in-progress here too".into()))
        } else if since == highest + 1 {
            Ok((0, Vec::new()))
        } else if since > highest {
            Err(Error::Beyond(format!("edit {since} is asked for, and the highest here is {highest}")))
        } else {
            let missed = || {
                Error::NotRecent(format!("edit {since} is not in memory; see dfs.journalnode.edit-cache-size.bytes"))
            };
            self.recent.since(since, most).ok_or_else(missed)
        }
    }
}
