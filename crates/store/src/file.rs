//! A file that is open for reading, in any store.

use std::ops::Range;

use async_trait::async_trait;
use futures_util::stream::BoxStream;

use crate::{BlockDigest, Piece, Result, WholeCrc};

pub type Pieces = BoxStream<'static, Result<Piece>>;

/// One version of a file.
#[async_trait]
pub trait File: Send + Sync {
    fn length(&self) -> u64;

    fn is_open(&self) -> bool {
        false
    }

    /// Whether it may grow with no sign of that in its listing, not even that it is open.
    fn grows_unseen(&self) -> bool {
        false
    }

    /// From a store that can tell: it differs once any byte has been written anew, whatever the size and time are then.
    fn stamp(&self) -> Option<u64> {
        None
    }

    /// Gives exactly these bytes, or an error.
    fn read(&self, range: Range<u64>) -> Pieces;

    /// One of the reads that together cover the file, without overlap; it may be repeated. A store that has a checksum
    /// of the whole file only checks them all as the last one ends, so nothing may be published before then.
    fn read_part(&self, range: Range<u64>) -> Pieces {
        self.read(range)
    }

    /// Equal where two openings give the same bytes. Only a file that has one may be read in parts by several processes.
    fn mark(&self) -> Option<String> {
        None
    }

    /// For a part that has been read: what it adds to the store's checksum of the whole file.
    fn part_checksum(&self, _range: Range<u64>) -> Option<u64> {
        None
    }

    /// Counts a part that another process has read. It fails as the last read would have.
    fn count_part(&self, _range: Range<u64>, _checksum: Option<u64>) -> Result<()> {
        Ok(())
    }

    /// The names and addresses of the hosts that have the bytes at this offset.
    fn hosts(&self, _offset: u64) -> Vec<String> {
        Vec::new()
    }

    /// Whether parts should be read one after another, in order, because the store cannot skip bytes.
    fn is_sequential(&self) -> bool {
        false
    }

    /// The bytes that one read holds at a time, beyond what any stream does.
    fn stripe_memory(&self) -> u64 {
        0
    }

    /// How the first `length` bytes are cut into blocks, if the store keeps a digest for each.
    fn block_lengths(&self, _length: u64) -> Option<Vec<u64>> {
        None
    }

    async fn block_digests(&self, _length: u64) -> Result<Option<Vec<BlockDigest>>> {
        Ok(None)
    }

    /// Ranges that cover the first `length` bytes, each with its CRC if that is known without reading.
    async fn stored_crcs(&self, length: u64) -> Result<Vec<(Range<u64>, Option<WholeCrc>)>> {
        Ok(vec![(0..length, None)])
    }

    /// Adds `length` bytes and syncs them. If it fails, the file may have gained some of the first of them.
    async fn append(&self, pieces: Pieces, length: u64) -> Result<()>;
}
