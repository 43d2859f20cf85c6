//! Cuts a file into chunks: where its last version was cut for as long as the bytes are the same, so that an append adds
//! only its tail; and after that where the bytes say, so that an insertion changes only the chunks around it.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use fastcdc::v2020::{MASKS, cut_gear};
use store::{Error, ErrorKind, Piece, Result, WholeCrc};

use crate::ids::{BlobId, BlobKind};
use crate::tree::Link;
use crate::vault::Vault;

const SHORTEST: usize = 768 << 10;
pub(super) const LONGEST: usize = 4 << 20;
const EVEN: usize = 512 << 10;
/// After the shortest length, one place in a million ends a chunk.
const MASK: u64 = MASKS[20];

pub(super) struct Gear {
    plain: Vec<u64>,
    shifted: Vec<u64>,
    shortest: usize,
    longest: usize,
}

pub(super) struct Cutter {
    vault: Arc<Vault>,
    gear: Arc<Gear>,
    /// The chunks of the last version that have yet to be met.
    guide: VecDeque<Link>,
    has_strayed: bool,
    /// What is not yet in a chunk.
    rest: Bytes,
    digest: crc_fast::Digest,
    pub links: Vec<Link>,
}

impl Gear {
    pub fn new(vault: &Vault) -> Gear {
        let plain = vault.sealer.gear();
        Gear { shifted: plain.iter().map(|number| number << 1).collect(), plain, shortest: SHORTEST, longest: LONGEST }
    }

    /// For files that are written once, and share nothing with others. Far less of each is in memory.
    pub fn even(vault: &Vault) -> Gear {
        Gear { shortest: EVEN, longest: EVEN, ..Gear::new(vault) }
    }
}

impl Cutter {
    pub fn new(vault: &Arc<Vault>, gear: &Arc<Gear>, guide: Vec<Link>) -> Cutter {
        let digest = crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc32Iscsi);
        let (vault, gear, guide) = (vault.clone(), gear.clone(), guide.into());
        Cutter { vault, gear, guide, has_strayed: false, rest: Bytes::new(), digest, links: Vec::new() }
    }

    pub fn anew(&self) -> Cutter {
        Cutter::new(&self.vault, &self.gear, Vec::new())
    }

    /// Whether, with so many more bytes, it has enough to cut a chunk for sure.
    pub fn is_due_with(&self, more: usize) -> bool {
        self.held() + more >= self.gear.longest + self.gear.longest / 4
    }

    pub fn held(&self) -> usize {
        self.rest.len()
    }

    /// For one that has cut nothing, and whose work others do. The last version is then taken to have been followed.
    pub fn take_guide(&mut self) -> VecDeque<Link> {
        std::mem::take(&mut self.guide)
    }

    /// Whether the last version is the beginning of this one.
    pub fn has_followed(&self) -> bool {
        !self.has_strayed && self.guide.is_empty()
    }

    pub fn crc(&self) -> WholeCrc {
        WholeCrc { crc: self.digest.finalize() as u32, length: self.digest.get_amount() }
    }

    /// The pieces' CRCs are checked after the ids are computed, and against the same copy, so they vouch for the ids.
    pub fn feed(&mut self, pieces: Vec<Piece>, is_last: bool) -> Result<Vec<(BlobId, Bytes)>> {
        let mut start = self.rest.len();
        let joined = Bytes::from(
            Vec::from_iter([&self.rest].into_iter().chain(pieces.iter().map(Piece::data)).map(|it| &it[..])).concat(),
        );
        let chunks = self.cut(joined.clone(), is_last);
        for piece in pieces {
            let copy = joined.slice(start..start + piece.len());
            Piece::verified(copy, piece.sums().clone(), piece.scheme())
                .map_err(|it| Error::new(ErrorKind::Other, it))?;
            start += piece.len();
        }
        Ok(chunks)
    }

    pub fn cut(&mut self, mut bytes: Bytes, is_last: bool) -> Vec<(BlobId, Bytes)> {
        let mut chunks = Vec::new();
        while let Some(length) = self.next_length(&bytes, is_last) {
            let id = self.vault.sealer.id(BlobKind::Chunk, &bytes[..length]);
            if self.guide.pop_front().is_some_and(|old| old.id() != id) {
                self.stray();
                continue;
            }
            self.digest.update(&bytes[..length]);
            self.links.push(Link::to_chunk(id, length));
            chunks.push((id, bytes.split_to(length)));
        }
        self.rest = bytes;
        chunks
    }

    pub fn stray(&mut self) {
        self.guide.clear();
        self.has_strayed = true;
    }

    /// Nothing if it takes more bytes to tell.
    fn next_length(&mut self, bytes: &[u8], is_last: bool) -> Option<usize> {
        match self.guide.front().map(|old| old.bytes as usize) {
            Some(length @ 1..=LONGEST) if length <= bytes.len() => return Some(length),
            Some(1..=LONGEST) if !is_last => return None,
            Some(_) => self.stray(),
            None => {}
        }
        let Gear { ref plain, ref shifted, shortest, longest } = *self.gear;
        let (_, length) =
            cut_gear(bytes, shortest, shortest, longest, MASK, MASK, MASK << 1, MASK << 1, plain, shifted);
        (length > 0 && (length < bytes.len() || length == longest || is_last)).then_some(length)
    }
}
