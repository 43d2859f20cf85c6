//! A file that is being written, in any store.

use std::ops::Range;

use async_trait::async_trait;

use crate::{Entry, Error, ErrorKind, Pieces, Result, WholeCrc};

/// What a new file is to be like. The store's defaults stand in for what is left out, or what it cannot do.
#[derive(Clone, Debug, Default)]
pub struct Blueprint {
    pub size: u64,
    pub mode: u16,
    pub block_size: Option<u64>,
    pub replication: Option<u16>,
    /// Without one, it is laid out as its directory says.
    pub erasure_policy: Option<Box<str>>,
    /// One write may cover all of it. It is for a writer that has one stream, and for a file that a snapshot may catch
    /// half written: HDFS cannot join parts that one holds.
    pub is_one_part: bool,
}

/// A new file, written in parts that may run together.
#[async_trait]
pub trait Upload: Send + Sync {
    /// The file as it was created.
    fn entry(&self) -> &Entry;

    /// It is not the entry's if the file had to be begun again.
    fn inode(&self) -> u64 {
        self.entry().id
    }

    fn part_size(&self) -> u64;

    /// The bytes that the write of one part holds at a time, beyond what any stream does.
    fn stripe_memory(&self) -> u64 {
        0
    }

    /// `range` begins at a multiple of the part size. A part that failed may be written again.
    /// An empty file has one empty part.
    async fn write_part(&self, range: Range<u64>, pieces: Pieces) -> Result<()>;

    /// What lets another process write the part at this offset, through [`crate::Store::join_upload`].
    fn ticket(&self, _offset: u64) -> Option<Vec<u8>> {
        None
    }

    /// For an upload that was joined, once its part is written. Returns the receipt for [`Upload::take_in`].
    async fn hand_in(&self) -> Result<Vec<u8>> {
        Err(Error::new(ErrorKind::Unsupported, "it cannot be shared"))
    }

    fn take_in(&self, _offset: u64, _receipt: &[u8]) -> Result<()> {
        Ok(())
    }

    /// The checksum of all the parts, from an upload that cannot be read back before it is finished.
    fn written(&self) -> Option<WholeCrc> {
        None
    }

    /// The file is then whole, and on disk.
    async fn finish(&self) -> Result<()>;

    /// Removes what was written.
    async fn abort(&self) -> Result<()>;
}

/// The ranges that [`Upload::write_part`] takes for a file of this length.
pub fn part_ranges(length: u64, part_size: u64) -> impl Iterator<Item = Range<u64>> {
    (0..length.max(1)).step_by(part_size as usize).map(move |start| start..length.min(start.saturating_add(part_size)))
}

/// For a write whose pieces were more or fewer than it was promised.
pub(crate) fn miscounted(got: u64, length: u64) -> Error {
    Error::new(ErrorKind::Other, format!("it got {got} bytes of {length}"))
}

/// Encodes a ticket or a receipt.
pub(crate) fn to_slip(contents: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_stdvec(contents).expect("it has a known length")
}

pub(crate) fn from_slip<T: serde::de::DeserializeOwned>(slip: &[u8]) -> Result<T> {
    postcard::from_bytes(slip).map_err(|error| Error::new(ErrorKind::Other, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_a_file_and_an_empty_file_has_one() {
        let parts = |length, size| Vec::from_iter(part_ranges(length, size).map(|part| (part.start, part.end)));
        assert_eq!(parts(0, 4), [(0, 0)]);
        assert_eq!(parts(8, 4), [(0, 4), (4, 8)]);
        assert_eq!(parts(9, 4), [(0, 4), (4, 8), (8, 9)]);
        assert_eq!(parts(9, u64::MAX), [(0, 9)]);
    }
}
