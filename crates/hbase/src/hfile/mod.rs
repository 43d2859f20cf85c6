//! Store files, read from beginning to end. Their blocks lie end to end, so that needs no index.

mod encodings;
pub(crate) mod reader;

use crc_fast::{CrcAlgorithm, checksum};

pub use self::reader::{HFileReader, Trailer};
use crate::decoding::LARGEST_PART;

pub(crate) const HEADER: usize = 33;
pub(crate) const TRAILER_MAGIC: &[u8] = b"TRABLK\"$";
/// In versions 2 and 3.
const TRAILER_SIZES: [u64; 2] = [212, Trailer::SIZE];

/// Checks a file's own checksums as its bytes pass. They were computed by the server that wrote it.
pub struct HFileCheck {
    length: u64,
    /// Of the next block.
    offset: u64,
    held: Vec<u8>,
    /// How much of `held` is before the next block.
    passed: usize,
    is_damaged: bool,
}

/// With its header and its checksums.
#[derive(Clone, Copy)]
struct Block<'a>(&'a [u8]);

impl HFileCheck {
    pub fn new(length: u64) -> HFileCheck {
        HFileCheck { length, offset: 0, held: Vec::new(), passed: 0, is_damaged: false }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.hold(bytes);
        while self.next_block().is_some() {}
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.held.drain(..std::mem::take(&mut self.passed));
        if !self.is_damaged {
            self.held.extend_from_slice(bytes);
        }
    }

    /// Nothing until it is complete, and nothing from a damaged one on.
    fn next_block(&mut self) -> Option<Block<'_>> {
        let rest = &self.held[self.passed..];
        self.is_damaged |= rest.starts_with(TRAILER_MAGIC) && rest.len() as u64 > Trailer::SIZE;
        if self.is_damaged || rest.len() < HEADER || rest.starts_with(TRAILER_MAGIC) {
            return None;
        }
        let size = Block(rest).size();
        match rest.get(..size).map(Block) {
            Some(block) if block.is_sound() => {
                (self.passed, self.offset) = (self.passed + size, self.offset + size as u64);
                return Some(block);
            }
            None if size <= LARGEST_PART && self.offset + size as u64 <= self.length => {}
            _ => self.is_damaged = true,
        }
        None
    }

    /// Once it has had all: the offset of the first block that is damaged.
    pub fn damage(&self) -> Option<u64> {
        let rest = &self.held[self.passed..];
        let is_at_the_trailer = rest.starts_with(TRAILER_MAGIC)
            && TRAILER_SIZES.contains(&(rest.len() as u64))
            && self.offset + rest.len() as u64 == self.length;
        (self.is_damaged || !is_at_the_trailer).then_some(self.offset)
    }
}

fn number(bytes: &[u8], at: usize) -> usize {
    bytes[at..at + 4].iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

impl<'a> Block<'a> {
    fn size(self) -> usize {
        HEADER + number(self.0, 8)
    }

    /// How many of its bytes the checksums are of.
    fn covered(self) -> usize {
        number(self.0, 29)
    }

    /// As they are stored.
    fn contents(self) -> Option<&'a [u8]> {
        self.0.get(HEADER..self.covered())
    }

    fn is_sound(self) -> bool {
        let algorithm = match self.0[24] {
            0 => return true,
            1 => CrcAlgorithm::Crc32IsoHdlc,
            2 => CrcAlgorithm::Crc32Iscsi,
            _ => return false,
        };
        let chunk = number(self.0, 25);
        let is_right = |(bytes, sum)| checksum(algorithm, bytes) == number(sum, 0) as u64;
        self.0.split_at_checked(self.covered()).is_some_and(|(data, sums)| {
            chunk > 0
                && sums.len() == data.len().div_ceil(chunk) * 4
                && data.chunks(chunk).zip(sums.chunks(4)).all(is_right)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_file_is_not_held_in_memory() {
        for start in [TRAILER_MAGIC, b"DATABLK*\xf0"] {
            let mut check = HFileCheck::new(u64::MAX);
            check.feed(start);
            (0..100).for_each(|_| check.feed(&[0; 1000]));
            assert!(check.held.len() < 10_000 && check.damage() == Some(0));
        }
    }
}
