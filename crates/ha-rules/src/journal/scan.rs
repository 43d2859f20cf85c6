//! How far a segment's records go, and what lies behind them.

use std::io;

use metadata::edits::{Frame, Layout, frame, written_txid};

use super::File;

const CHUNK: usize = 256 << 10;
/// How far behind a flaw whole records are looked for.
const SEARCHED: usize = 64 << 20;

pub(super) struct Scan {
    /// The first edit that is not there.
    pub next: u64,
    /// Of the header and the edits before that.
    pub length: u64,
    layout: Option<Layout>,
}

pub(super) struct Debris {
    pub bytes: Vec<u8>,
    pub has_records: bool,
    /// It is too long for one batch, and `bytes` are only the first.
    pub goes_on: bool,
}

pub(super) fn is_readable(layout: Layout) -> bool {
    Layout::of(layout.0.to_be_bytes()).is_some() && !layout.is_of_hadoop1()
}

fn record(layout: Layout, bytes: &[u8], are_all: bool, txid: u64) -> Frame {
    match written_txid(layout, bytes) {
        Some(written) if written != txid || bytes[0] == 0xFF => Frame::Damaged,
        _ => frame(layout, bytes, are_all),
    }
}

/// Of each record, if all are whole and count up from `first`.
pub(super) fn lengths(layout: Layout, mut records: &[u8], first: u64) -> Option<Vec<usize>> {
    let mut lengths = Vec::new();
    while !records.is_empty() {
        let Frame::Whole(length) = record(layout, records, true, first + lengths.len() as u64) else { return None };
        records = &records[length..];
        lengths.push(length);
    }
    Some(lengths)
}

/// Stops at the first flaw, or after `last`.
pub(super) fn scan(file: &impl File, start: u64, last: u64) -> io::Result<Scan> {
    let (size, head) = (file.length()?, file.read(0, 8)?);
    let layout = head.first_chunk().map(|it| Layout(i32::from_be_bytes(*it)));
    let layout = layout.filter(|it| is_readable(*it) && head.starts_with(&it.header()));
    let mut scan = Scan { next: start, length: layout.map_or(0, |it| it.header().len() as u64), layout };
    let (Some(layout), mut wanted) = (layout, CHUNK) else { return Ok(scan) };
    loop {
        let bytes = file.read(scan.length, wanted)?;
        let (are_all, mut rest) = (bytes.len() < wanted || scan.length + bytes.len() as u64 >= size, &bytes[..]);
        loop {
            match record(layout, rest, are_all, scan.next) {
                _ if scan.next > last => return Ok(scan),
                Frame::Whole(length) => {
                    (scan.next, scan.length, rest) = (scan.next + 1, scan.length + length as u64, &rest[length..]);
                }
                Frame::Partial if !are_all => break,
                _ => return Ok(scan),
            }
        }
        wanted = CHUNK.max(2 * rest.len());
    }
}

impl Scan {
    /// Nothing if only filling follows. `usual` stands in for the layout of a header that cannot be read.
    pub(super) fn debris(&self, file: &impl File, usual: Layout) -> io::Result<Option<Debris>> {
        let (layout, mut bytes) = (self.layout.unwrap_or(usual), file.read(self.length, SEARCHED)?);
        let Some(last) = bytes.iter().rposition(|byte| ![0, 0xFF].contains(byte)) else { return Ok(None) };
        let is_a_later_record = |rest: &[u8]| {
            let txid = written_txid(layout, rest).filter(|txid| txid.wrapping_sub(self.next) < SEARCHED as u64);
            txid.is_some_and(|txid| matches!(record(layout, rest, true, txid), Frame::Whole(_)))
        };
        let has_records = (0..last).any(|at| is_a_later_record(&bytes[at..]));
        // A record's CRC may end in what looks like filling.
        bytes.truncate(last + 1 + size_of::<u32>());
        Ok(Some(Debris { bytes, has_records, goes_on: file.length()? > self.length + SEARCHED as u64 }))
    }
}
