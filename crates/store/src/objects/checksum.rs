//! Checksums of whole objects and parts: those that go with a write, and those that a read is held to.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use crc_fast::{CrcAlgorithm, Digest};
use serde::{Deserialize, Serialize};

use crate::WholeCrc;

/// Those whose values for adjacent ranges can be combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Algorithm {
    Crc32c,
    Crc32,
    Crc64Nvme,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Checksum {
    pub algorithm: Algorithm,
    pub value: u64,
}

impl Algorithm {
    fn parameters(self) -> CrcAlgorithm {
        match self {
            Algorithm::Crc32c => CrcAlgorithm::Crc32Iscsi,
            Algorithm::Crc32 => CrcAlgorithm::Crc32IsoHdlc,
            Algorithm::Crc64Nvme => CrcAlgorithm::Crc64Nvme,
        }
    }

    pub fn digest(self) -> Digest {
        Digest::new(self.parameters())
    }
}

impl Checksum {
    /// Nothing for a checksum of the parts' checksums, which ends in a dash and their number.
    pub fn decode(algorithm: Algorithm, base64: &str) -> Option<Checksum> {
        let bytes = BASE64_STANDARD.decode(base64).ok().filter(|bytes| matches!(bytes.len(), 4 | 8))?;
        Some(Checksum { algorithm, value: bytes.iter().fold(0, |value, byte| value << 8 | u64::from(*byte)) })
    }

    pub fn crc32c(self) -> Option<u32> {
        (self.algorithm == Algorithm::Crc32c).then_some(self.value as u32)
    }
}

pub(super) fn encode(crc: WholeCrc) -> String {
    BASE64_STANDARD.encode(crc.crc.to_be_bytes())
}

/// The checksums of the ranges of an object that have been read. The read that fills the last gap checks them all.
pub(super) struct Tally {
    stored: Checksum,
    size: u64,
    /// By where each range starts: its length and checksum. None overlap.
    ranges: BTreeMap<u64, (u64, u64)>,
    covered: u64,
}

impl Tally {
    /// The checksum of a range that was read as one.
    pub fn of(&self, range: std::ops::Range<u64>) -> Option<u64> {
        self.ranges.get(&range.start).filter(|(length, _)| range.start + length == range.end).map(|it| it.1)
    }

    pub fn new(stored: Checksum, size: u64) -> Tally {
        Tally { stored, size, ranges: BTreeMap::new(), covered: 0 }
    }

    /// False if the whole object has now been read, and is not what was stored.
    pub fn add(&mut self, start: u64, length: u64, value: u64) -> bool {
        while let Some((&other, &(other_length, _))) = self.ranges.range(..start + length).next_back()
            && other + other_length > start
        {
            self.ranges.remove(&other);
            self.covered -= other_length;
        }
        self.ranges.insert(start, (length, value));
        self.covered += length;
        let parameters = self.stored.algorithm.parameters();
        let combine = |whole, &(length, value): &(u64, u64)| match whole {
            Some(whole) => Some(crc_fast::checksum_combine(parameters, whole, value, length)),
            None => Some(value),
        };
        self.covered < self.size || self.ranges.values().fold(None, combine) == Some(self.stored.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_read_in_any_order_or_again_are_checked_once_they_cover_the_object() {
        let data: Vec<u8> = (0..100).collect();
        for algorithm in [Algorithm::Crc32c, Algorithm::Crc32, Algorithm::Crc64Nvme] {
            let sum = |start: usize, end: usize| crc_fast::checksum(algorithm.parameters(), &data[start..end]);
            let mut tally = Tally::new(Checksum { algorithm, value: sum(0, 100) }, 100);
            assert!(tally.add(0, 100, sum(0, 100)));
            assert!(tally.add(70, 30, sum(70, 100)) && tally.add(0, 30, sum(0, 30) ^ 1));
            assert!(!tally.add(30, 40, sum(30, 70)));
            assert!(!tally.add(30, 40, sum(30, 70)), "reading a sound range again mends nothing");
            assert!(tally.add(0, 30, sum(0, 30)));
        }
    }
}
