//! The names of what a repository holds, as bytes and as text.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The keyed hash of a blob's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct BlobId(pub(crate) [u8; 32]);

/// The two are hashed with different keys, so a file that looks like a page is never taken for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlobKind {
    Chunk = 0,
    Page = 1,
}

/// A sequence of runs of which one goes on at a time: a source's backups, the prunes, or one restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane(pub(crate) u64);

/// A point is known by the run that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Run {
    pub lane: Lane,
    pub number: u32,
}

/// Some packs that one run wrote and indexed together. Tables have names of the same form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Batch {
    pub run: Run,
    pub nonce: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PackId {
    pub batch: Batch,
    pub number: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    pub pack: PackId,
    pub offset: u32,
    pub length: u32,
}

pub(crate) const ENTRY: usize = 62;

impl Lane {
    pub(crate) const PRUNES: Lane = Lane(0);
    const OF_A_SOURCE: u64 = 1 << 63;

    pub(crate) fn of_source(hash: u64) -> Lane {
        Lane(hash | Lane::OF_A_SOURCE)
    }

    pub(crate) fn of_reader(random: u64) -> Lane {
        Lane(random & !Lane::OF_A_SOURCE | 1)
    }

    pub(crate) fn is_a_sources(self) -> bool {
        self.0 & Lane::OF_A_SOURCE != 0
    }

    pub(crate) fn is_a_readers(self) -> bool {
        self != Lane::PRUNES && !self.is_a_sources()
    }

    /// Enough to tell a repository's sources apart in the names of their points.
    pub fn short(self) -> u32 {
        self.0 as u32
    }

    pub(crate) fn parse(text: &str) -> Option<Lane> {
        exactly(Lane(u64::from_str_radix(text, 16).ok()?), text)
    }
}

impl Run {
    pub(crate) fn parse(text: &str) -> Option<Run> {
        let (lane, number) = text.split_once('-')?;
        Run::in_lane(Lane::parse(lane)?, number)
    }

    pub(crate) fn in_lane(lane: Lane, number: &str) -> Option<Run> {
        Some(Run { lane, number: exactly(number.parse().ok()?, number)? })
    }

    pub(crate) fn under(self, directory: &str) -> String {
        format!("{directory}/{}/{}", self.lane, self.number)
    }
}

impl Batch {
    pub fn parse(text: &str) -> Option<Batch> {
        let (run, nonce) = text.rsplit_once('-')?;
        exactly(Batch { run: Run::parse(run)?, nonce: u64::from_str_radix(nonce, 16).ok()? }, text)
    }
}

impl PackId {
    pub fn in_batch(batch: Batch, number: &str) -> Option<PackId> {
        Some(PackId { batch, number: exactly(number.parse().ok()?, number)? })
    }

    pub fn parse(text: &str) -> Option<PackId> {
        let (batch, number) = text.split_once('/')?;
        PackId::in_batch(Batch::parse(batch)?, number)
    }
}

impl Location {
    /// An entry of the index. Entries sort by their blobs.
    pub fn entry(self, blob: BlobId) -> [u8; ENTRY] {
        let Location { pack: PackId { batch: Batch { run, nonce }, number }, offset, length } = self;
        let mut entry = [0; ENTRY];
        entry[..32].copy_from_slice(&blob.0);
        entry[32..40].copy_from_slice(&run.lane.0.to_be_bytes());
        entry[40..44].copy_from_slice(&run.number.to_be_bytes());
        entry[44..52].copy_from_slice(&nonce.to_be_bytes());
        entry[52..54].copy_from_slice(&number.to_be_bytes());
        entry[54..58].copy_from_slice(&offset.to_be_bytes());
        entry[58..].copy_from_slice(&length.to_be_bytes());
        entry
    }

    pub fn of(entry: &[u8; ENTRY]) -> Location {
        let run = Run { lane: Lane(number(&entry[32..40])), number: number(&entry[40..44]) as u32 };
        let pack =
            PackId { batch: Batch { run, nonce: number(&entry[44..52]) }, number: number(&entry[52..54]) as u16 };
        Location { pack, offset: number(&entry[54..58]) as u32, length: number(&entry[58..]) as u32 }
    }
}

impl BlobId {
    /// What is too short names a blob that no repository has.
    pub(crate) fn starting(bytes: &[u8]) -> BlobId {
        BlobId(bytes.first_chunk().copied().unwrap_or_default())
    }
}

/// Big-endian.
pub(crate) fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// A name that howdah would not have written just so is someone else's.
fn exactly<T: fmt::Display>(parsed: T, text: &str) -> Option<T> {
    (parsed.to_string() == text).then_some(parsed)
}

impl From<BlobId> for String {
    fn from(id: BlobId) -> String {
        hex::encode(id.0)
    }
}

impl TryFrom<String> for BlobId {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<BlobId, Self::Error> {
        hex::FromHex::from_hex(text).map(BlobId)
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.lane, self.number)
    }
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}", self.run, self.nonce)
    }
}

impl fmt::Display for PackId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.batch, self.number)
    }
}
