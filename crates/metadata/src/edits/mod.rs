//! Edit logs: cutting one into checked records, and what a record says.

mod frames;
mod hadoop1;
mod meaning;
mod reader;

use std::ops::RangeInclusive;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use self::frames::{Frame, frame, record, segment_that_allocates, written_txid};
pub use self::meaning::{Deed, Removal};
pub use self::reader::Reader;

/// The version of the files' format. Later ones are lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout(pub i32);

/// Whole records that follow each other, and whose checksums hold.
#[derive(Clone)]
pub struct Batch {
    pub layout: Layout,
    first: u64,
    bytes: Bytes,
    /// Where each record begins, and the last one ends.
    offsets: Vec<usize>,
}

/// One record. Hadoop 1 has no transaction ids, so its records are numbered from one.
#[derive(Clone, Copy)]
pub struct Edit<'a> {
    pub txid: u64,
    pub layout: Layout,
    pub bytes: &'a [u8],
}

impl Layout {
    /// Hadoop 1 went on after 2.0 had branched off, so its numbers lie among those of 2.
    pub fn is_of_hadoop1(self) -> bool {
        matches!(self.0, -37..|-41| -44)
    }

    pub fn has_striped_blocks(self) -> bool {
        self.0 <= -64
    }

    /// Before that, block ids were random.
    pub fn has_sequential_blocks(self) -> bool {
        self.0 <= -46
    }

    pub(crate) fn has_lengths(self) -> bool {
        self.0 <= -56
    }

    /// What is a negative number of three digits at most. A web page does not begin so.
    pub fn of(bytes: [u8; 4]) -> Option<Layout> {
        Some(i32::from_be_bytes(bytes)).filter(|number| (-999..0).contains(number)).map(Layout)
    }

    /// What a log begins with.
    pub fn header(self) -> Vec<u8> {
        let flags = if self.0 <= -50 { 4 } else { 0 };
        [&self.0.to_be_bytes()[..], &[0; 4][..flags]].concat()
    }
}

impl Batch {
    /// Never empty.
    pub fn txids(&self) -> RangeInclusive<u64> {
        self.first..=self.first + self.offsets.len() as u64 - 2
    }

    pub fn bytes(&self) -> Bytes {
        self.bytes.slice(self.offsets[0]..self.offsets[self.offsets.len() - 1])
    }

    pub fn edits(&self) -> impl Iterator<Item = Edit<'_>> {
        let edit = |(at, txid): (&[usize], u64)| Edit { txid, layout: self.layout, bytes: &self.bytes[at[0]..at[1]] };
        self.offsets.windows(2).zip(self.first..).map(edit)
    }

    pub fn within(mut self, txids: &RangeInclusive<u64>) -> Option<Batch> {
        let (first, last) = (self.first.max(*txids.start()), *self.txids().end().min(txids.end()));
        (first <= last).then(|| {
            self.offsets.truncate((last - self.first) as usize + 2);
            self.offsets.drain(..(first - self.first) as usize);
            Batch { first, ..self }
        })
    }
}
