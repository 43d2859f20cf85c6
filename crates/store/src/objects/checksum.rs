//! Checksums of whole objects and parts: those that go with a write, and those that a read is held to.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use crc_fast::{CrcAlgorithm, Digest};
use futures_util::TryStreamExt;
use md5::{Digest as _, Md5};
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Pieces, Result, WholeCrc};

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

/// The bytes of one request. A checksum goes in a header, so they are all held before any is sent.
#[derive(Default)]
pub(super) struct Body {
    pub chunks: Vec<Bytes>,
    pub crc: WholeCrc,
    md5: Option<String>,
}

impl Body {
    /// For bytes that howdah composes.
    pub fn own(bytes: impl Into<Bytes>) -> Body {
        let bytes = bytes.into();
        let crc = WholeCrc { crc: crc_fast::crc32_iscsi(&bytes), length: bytes.len() as u64 };
        Body { chunks: vec![bytes], crc, md5: None }
    }

    pub async fn gather(mut pieces: Pieces, length: u64, with_md5: bool) -> Result<Body> {
        let (mut chunks, mut crc, mut md5) = (Vec::new(), Algorithm::Crc32c.digest(), with_md5.then(Md5::new));
        while let Some(piece) = pieces.try_next().await? {
            crc.update(piece.data());
            md5.iter_mut().for_each(|md5| md5.update(piece.data()));
            piece.verify().map_err(|mismatch| Error::new(ErrorKind::Other, mismatch))?;
            chunks.push(piece.data().clone());
        }
        if crc.get_amount() != length {
            return Err(Error::new(ErrorKind::Other, format!("it got {} bytes of {length}", crc.get_amount())));
        }
        let md5 = md5.map(|md5| BASE64_STANDARD.encode(md5.finalize()));
        Ok(Body { chunks, crc: WholeCrc { crc: crc.finalize() as u32, length }, md5 })
    }

    /// Gives it checksums that are not those of its bytes.
    pub fn spoil(&mut self) {
        (self.crc.crc, self.md5) = (!self.crc.crc, Some(BASE64_STANDARD.encode([0; 16])));
    }

    pub fn md5(&self) -> String {
        let compute = || BASE64_STANDARD.encode(self.chunks.iter().fold(Md5::new(), Md5::chain_update).finalize());
        self.md5.clone().unwrap_or_else(compute)
    }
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
