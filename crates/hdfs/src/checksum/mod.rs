//! Bytes that travel with their CRCs.

mod align;
mod file;
mod piece;

pub(crate) use align::Aligner;
pub(crate) use file::{Blocks, FileChecksum, Recorder, Tally};
pub use piece::Piece;

use crate::messages::ChecksumScheme;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Crc32 = 1,
    Crc32c = 2,
}

/// One big-endian CRC for each `chunk` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scheme {
    pub algorithm: Algorithm,
    pub chunk: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("bytes do not match their checksum")]
pub struct Mismatch;

impl Scheme {
    pub const DEFAULT: Scheme = Scheme { algorithm: Algorithm::Crc32c, chunk: 512 };

    /// Nothing for data that was stored without checksums.
    pub(crate) fn from_wire(algorithm: i32, chunk: u32) -> Option<Scheme> {
        let algorithm = [Algorithm::Crc32, Algorithm::Crc32c].into_iter().find(|known| *known as i32 == algorithm)?;
        (chunk > 0).then_some(Scheme { algorithm, chunk: chunk as usize })
    }

    pub(crate) fn to_wire(self) -> ChecksumScheme {
        ChecksumScheme { algorithm: self.algorithm as i32, chunk: self.chunk as u32 }
    }

    fn sums(self, data: &[u8]) -> impl Iterator<Item = [u8; 4]> {
        let crc = match self.algorithm {
            Algorithm::Crc32 => crc_fast::crc32_iso_hdlc,
            Algorithm::Crc32c => crc_fast::crc32_iscsi,
        };
        data.chunks(self.chunk).map(move |chunk| crc(chunk).to_be_bytes())
    }

    fn sums_length(self, data_length: usize) -> usize {
        data_length.div_ceil(self.chunk) * 4
    }
}

/// The CRC32C of a run of bytes, however they are cut into blocks and chunks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WholeCrc {
    pub crc: u32,
    pub length: u64,
}

impl WholeCrc {
    pub fn followed_by(self, next: WholeCrc) -> WholeCrc {
        let algorithm = crc_fast::CrcAlgorithm::Crc32Iscsi;
        let crc = crc_fast::checksum_combine(algorithm, self.crc.into(), next.crc.into(), next.length) as u32;
        WholeCrc { crc, length: self.length + next.length }
    }

    pub async fn of<E>(pieces: impl futures_util::Stream<Item = Result<Piece, E>>) -> Result<WholeCrc, E> {
        use futures_util::TryStreamExt;
        let mut pieces = std::pin::pin!(pieces);
        let mut digest = crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc32Iscsi);
        while let Some(piece) = pieces.try_next().await? {
            digest.update(piece.data());
        }
        Ok(WholeCrc { crc: digest.finalize() as u32, length: digest.get_amount() })
    }
}
