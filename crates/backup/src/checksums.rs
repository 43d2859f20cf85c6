//! The CRC32C of each version of each file, found by its inode, so that a rename changes nothing.
//!
//! Stored, they are the line `howdah checksums 1`, and then for each version its inode, size, time in milliseconds and
//! CRC, as big-endian numbers of 8, 8, 8 and 4 bytes.

use bytes::Buf;
use copy::Bandwidth;
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use store::{Detail, Entry, ErrorKind, Place, Result, Time, WholeCrc};

pub(crate) const HEADER: &[u8] = b"howdah checksums 1\n";
pub(crate) const RECORD: usize = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Version {
    pub id: u64,
    pub size: u64,
    pub millis: i64,
}

/// Sorted.
#[derive(Default)]
pub struct Checksums(Vec<(Version, u32)>);

impl Version {
    pub fn new(id: u64, size: u64, modified: Time) -> Version {
        Version { id, size, millis: modified.in_units(Time::MILLISECOND) as i64 }
    }

    pub fn of(entry: &Entry) -> Version {
        Version::new(entry.id, entry.size, entry.modified)
    }

    pub fn record(self, crc: u32) -> Vec<u8> {
        [&self.id.to_be_bytes()[..], &self.size.to_be_bytes(), &self.millis.to_be_bytes(), &crc.to_be_bytes()].concat()
    }
}

impl Checksums {
    /// Reads all the files in a directory, which may be missing.
    pub(crate) async fn load(directory: &Place) -> Result<Checksums> {
        let mut all = Vec::new();
        if directory.stat(Detail::Brief).await?.is_some() {
            let mut listing = directory.list(Detail::Brief);
            while let Some((name, entry)) = listing.next().await? {
                all.reserve(entry.size as usize / RECORD);
                read(&directory.child(&name), &entry, &mut all).await?;
            }
        }
        all.sort_unstable();
        Ok(Checksums(all))
    }

    pub(crate) fn and(mut self, more: Checksums) -> Checksums {
        self.0.extend(more.0);
        self.0.sort_unstable();
        self
    }

    pub(crate) fn get(&self, version: Version) -> Option<u32> {
        self.0.binary_search_by_key(&version, |(version, _)| *version).ok().map(|index| self.0[index].1)
    }

    /// Reads a file's bytes, and fails unless they are those of `version`. Says whether a checksum was there to tell.
    pub(crate) async fn check(&self, version: Version, file: &Place, entry: &Entry, pace: &Bandwidth) -> Result<bool> {
        let recorded = self.get(version).map(|crc| WholeCrc { crc, length: version.size });
        check(recorded, file, entry, pace).await.map(|()| recorded.is_some())
    }
}

/// The same, for a stored file that has its own checksum.
pub(crate) async fn check_against(
    stored: &dyn store::File,
    file: &Place,
    entry: &Entry,
    pace: &Bandwidth,
) -> Result<()> {
    match stored.stored_crcs(stored.length()).await?[..] {
        [(_, recorded @ Some(_))] => check(recorded, file, entry, pace).await,
        _ => Err(file.error(ErrorKind::Corrupt, "the point has no checksum for it")),
    }
}

async fn check(recorded: Option<WholeCrc>, file: &Place, entry: &Entry, pace: &Bandwidth) -> Result<()> {
    let opened = file.open(entry).await?;
    let read = WholeCrc::of(pace.pace(opened.read(0..opened.length()))).await?;
    match recorded.is_none_or(|recorded| recorded == read) {
        true => Ok(()),
        false => Err(file.error(ErrorKind::Corrupt, "its bytes are not those that were backed up")),
    }
}

async fn read(place: &Place, entry: &Entry, all: &mut Vec<(Version, u32)>) -> Result<()> {
    let unknown = || place.error(ErrorKind::Corrupt, "it is damaged, or from a later howdah; use the newest release");
    let (mut pieces, mut held, mut has_header) = (place.open(entry).await?.read(0..entry.size), Vec::new(), false);
    while let Some(piece) = pieces.try_next().await? {
        held.extend_from_slice(piece.data());
        if !has_header && held.len() >= HEADER.len() {
            has_header = held.drain(..HEADER.len()).eq(HEADER.iter().copied());
            has_header.then_some(()).ok_or_else(unknown)?;
        }
        let whole = if has_header { held.len() / RECORD * RECORD } else { 0 };
        all.extend(held[..whole].chunks(RECORD).map(parse));
        held.drain(..whole);
    }
    (has_header && held.is_empty()).then_some(()).ok_or_else(unknown)
}

pub(crate) fn parse(mut record: &[u8]) -> (Version, u32) {
    (Version { id: record.get_u64(), size: record.get_u64(), millis: record.get_i64() }, record.get_u32())
}
