//! Where a record ends. It is an opcode, since Hadoop 2.4 a length, then a transaction id, a body and a CRC-32.

use crc_fast::{CrcAlgorithm, Digest};

use super::meaning::{ALLOCATE_BLOCK_ID, END_SEGMENT, START_SEGMENT};
use super::{Edit, Layout, hadoop1};

/// In place of an opcode, it ends the log.
pub(super) const END: u8 = 0xFF;
/// Well over a NameNode's own limit, `dfs.namenode.max.op.size`, which is 50 MiB unless it was raised.
pub(super) const LONGEST_RECORD: usize = 256 << 20;
const CRC: usize = 4;
const TXID: usize = 8;

pub enum Frame {
    Whole(usize),
    /// It takes more bytes to tell.
    Partial,
    Damaged,
}

fn crc(bytes: &[u8]) -> u32 {
    crc_fast::checksum(CrcAlgorithm::Crc32IsoHdlc, bytes) as u32
}

fn before_the_txid(layout: Layout) -> usize {
    if layout.has_lengths() { 5 } else { 1 }
}

/// Of the record that `bytes` begin with. `are_all` says that no more follow.
pub fn frame(layout: Layout, bytes: &[u8], are_all: bool) -> Frame {
    if layout.is_of_hadoop1() {
        return hadoop1::frame(bytes);
    } else if !layout.has_lengths() {
        return frame_by_crc(bytes, are_all);
    }
    let Some([_, length @ ..]) = bytes.first_chunk::<5>() else { return Frame::Partial };
    // It counts itself and the transaction id, and neither the opcode nor the CRC.
    let length = 1 + u32::from_be_bytes(*length) as usize + CRC;
    if !(5 + TXID + CRC..=LONGEST_RECORD).contains(&length) {
        return Frame::Damaged;
    }
    match bytes.get(..length).and_then(<[u8]>::split_last_chunk) {
        Some((record, stored)) if crc(record) == u32::from_be_bytes(*stored) => Frame::Whole(length),
        Some(_) => Frame::Damaged,
        None => Frame::Partial,
    }
}

/// Without a length, a record ends where a CRC of it is followed by the next transaction or by the end of the log.
fn frame_by_crc(bytes: &[u8], are_all: bool) -> Frame {
    let Some([_, txid @ ..]) = bytes.first_chunk::<{ 1 + TXID }>() else { return Frame::Partial };
    let next = u64::from_be_bytes(*txid).wrapping_add(1).to_be_bytes();
    let mut digest = Digest::new(CrcAlgorithm::Crc32IsoHdlc);
    for length in 1 + TXID + CRC..=bytes.len() {
        let (record, rest) = bytes.split_at(length);
        let may_end = match rest {
            [END, ..] => true,
            [_, after @ ..] if after.len() >= TXID => after.starts_with(&next),
            _ if are_all => true,
            _ => break,
        };
        if may_end {
            digest.update(&record[digest.get_amount() as usize..length - CRC]);
            if record.ends_with(&(digest.finalize() as u32).to_be_bytes()) {
                return Frame::Whole(length);
            }
        }
    }
    if are_all { Frame::Damaged } else { Frame::Partial }
}

/// What the record that `bytes` begin with says that it is. Its CRC is not checked.
pub fn written_txid(layout: Layout, bytes: &[u8]) -> Option<u64> {
    Some(u64::from_be_bytes(*bytes.get(before_the_txid(layout)..)?.first_chunk()?))
}

impl<'a> Edit<'a> {
    pub(super) fn opcode(&self) -> u8 {
        self.bytes[0]
    }

    /// What the record itself says that it is.
    pub(super) fn written_txid(&self) -> u64 {
        written_txid(self.layout, self.bytes).filter(|_| !self.layout.is_of_hadoop1()).unwrap_or(self.txid)
    }

    pub(super) fn body(&self) -> &'a [u8] {
        match self.layout.is_of_hadoop1() {
            true => &self.bytes[1..],
            false => &self.bytes[before_the_txid(self.layout) + TXID..self.bytes.len() - CRC],
        }
    }

    pub fn checksum(&self) -> u32 {
        let stored = self.bytes.last_chunk().filter(|_| !self.layout.is_of_hadoop1());
        stored.map_or_else(|| crc(self.bytes), |it| u32::from_be_bytes(*it))
    }
}

pub fn record(layout: Layout, opcode: u8, txid: u64, body: &[u8]) -> Vec<u8> {
    let length = ((4 + TXID + body.len()) as u32).to_be_bytes();
    let record = [&[opcode], &length[..before_the_txid(layout) - 1], &txid.to_be_bytes(), body].concat();
    [&record[..], &crc(&record).to_be_bytes()].concat()
}

/// A whole segment after which a NameNode goes on from these block ids, and its last transaction.
pub fn segment_that_allocates(layout: Layout, first: u64, blocks: &[i64]) -> (Vec<u8>, u64) {
    let allocations = blocks.iter().map(|block| (ALLOCATE_BLOCK_ID, block.to_be_bytes().to_vec()));
    let all = [(START_SEGMENT, Vec::new())].into_iter().chain(allocations).chain([(END_SEGMENT, Vec::new())]);
    let records = all.zip(first..).flat_map(|((opcode, body), txid)| record(layout, opcode, txid, &body));
    (layout.header().into_iter().chain(records).collect(), first + blocks.len() as u64 + 1)
}
