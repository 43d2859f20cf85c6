//! A pack: sealed blobs, then a sealed trailer that names them, the trailer's length, and the version.
//!
//! The trailer has the number of blobs, then for each its id, kind and stored length, and then any padding.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use store::{Listed, Result};
use tokio::sync::OnceCell;

use crate::ids::{Batch, BlobId, BlobKind, Location, PackId, number};
use crate::seal::OVERHEAD;
use crate::vault::{VERSION, Vault, for_all};

pub(crate) const PACKS: &str = "packs";
/// What each blob adds to the trailer.
pub(crate) const ITEM: usize = 37;
const FOOTER: usize = 8;
/// An encrypted pack that is not full is a multiple of this, so that a small backup does not show its files' sizes.
const GRAIN: usize = 16 << 10;
/// Enough for most trailers.
const FIRST_READ: u64 = 32 << 10;

pub(crate) struct Packed {
    pub kind: BlobKind,
    pub id: BlobId,
    pub at: Location,
}

pub(crate) struct OpenPack {
    pub id: PackId,
    pub bytes: Vec<u8>,
    items: Vec<u8>,
}

/// Which packs exist. Each batch is listed once.
pub(crate) struct Presence {
    vault: Arc<Vault>,
    is_settled: bool,
    batches: Mutex<HashMap<Batch, Arc<OnceCell<Vec<u16>>>>>,
}

pub(crate) fn name(pack: PackId) -> String {
    format!("{PACKS}/{pack}")
}

pub(crate) fn directory(batch: Batch) -> String {
    format!("{PACKS}/{batch}")
}

/// The most that a pack has beyond its blobs and their items.
pub(crate) fn slack(vault: &Vault) -> u64 {
    (4 + OVERHEAD + FOOTER + if vault.sealer.is_encrypted { GRAIN } else { 0 }) as u64
}

impl OpenPack {
    pub fn new(id: PackId, mut buffer: Vec<u8>) -> OpenPack {
        buffer.clear();
        OpenPack { id, bytes: buffer, items: Vec::new() }
    }

    pub fn push(&mut self, kind: BlobKind, id: BlobId, sealed: &[u8]) -> Location {
        let at = Location { pack: self.id, offset: self.bytes.len() as u32, length: sealed.len() as u32 };
        self.bytes.extend_from_slice(sealed);
        self.items.extend(id.0.into_iter().chain([kind as u8]).chain(at.length.to_be_bytes()));
        at
    }

    pub fn len(&self) -> usize {
        self.bytes.len() + self.items.len()
    }

    pub fn close(mut self, vault: &Vault, is_full: bool) -> Result<Vec<u8>> {
        let mut trailer = [&((self.items.len() / ITEM) as u32).to_be_bytes(), &self.items[..]].concat();
        if vault.sealer.is_encrypted && !is_full {
            let length = self.bytes.len() + trailer.len() + OVERHEAD + FOOTER;
            trailer.resize(trailer.len() + length.next_multiple_of(GRAIN) - length, 0);
        }
        let trailer = vault.sealer.seal_raw(name(self.id).as_bytes(), trailer)?;
        // In the clear, the trailer's length would tell how much is padding, and how many blobs there are.
        let mask = vault.sealer.mask(name(self.id).as_bytes());
        self.bytes.extend_from_slice(&trailer);
        self.bytes.extend((trailer.len() as u32 ^ mask).to_be_bytes().iter().chain(VERSION));
        Ok(self.bytes)
    }
}

/// What a pack of this size says that it holds.
pub(crate) async fn contents(vault: &Vault, pack: PackId, size: u64) -> Result<Vec<Packed>> {
    let name = name(pack);
    let last = async |length: u64| match length <= size && length > 0 {
        true => vault.depot.read(&name, Some(size - length..size)).await,
        false => Err(vault.damaged(&name)),
    };
    let mut end = last(FIRST_READ.min(size)).await?;
    let length = trailer_length(vault, &name, &end).ok_or_else(|| vault.damaged(&name))? + FOOTER;
    if length > end.len() {
        end = last(length as u64).await?;
    }
    parse(vault, pack, size, &end)
}

fn trailer_length(vault: &Vault, name: &str, end: &[u8]) -> Option<usize> {
    let masked = u32::from_be_bytes(*end.strip_suffix(VERSION)?.last_chunk()?);
    Some((masked ^ vault.sealer.mask(name.as_bytes())) as usize)
}

/// `end` is the pack's last bytes, or all of them.
pub(crate) fn parse(vault: &Vault, pack: PackId, size: u64, end: &[u8]) -> Result<Vec<Packed>> {
    let name = name(pack);
    let parsed = || {
        let length = trailer_length(vault, &name, end)?;
        let trailer =
            vault.sealer.open(name.as_bytes(), end[end.len().checked_sub(length + FOOTER)?..][..length].into())?;
        let (count, items) = trailer.split_at_checked(4)?;
        let (mut all, mut offset) = (Vec::new(), 0u32);
        for item in items.get(..number(count) as usize * ITEM)?.chunks(ITEM) {
            let kind = *[BlobKind::Chunk, BlobKind::Page].get(usize::from(item[32]))?;
            let at = Location { pack, offset, length: number(&item[33..]) as u32 };
            offset = offset.checked_add(at.length)?;
            all.push(Packed { kind, id: BlobId::starting(item), at });
        }
        (u64::from(offset) + (length + FOOTER) as u64 == size).then_some(all)
    };
    parsed().ok_or_else(|| vault.damaged(&name))
}

pub(crate) async fn batches(vault: &Vault) -> Result<Vec<Batch>> {
    vault.directories(PACKS, Batch::parse).await
}

pub(crate) async fn list(vault: &Vault, batch: Batch) -> Result<BTreeMap<PackId, Listed>> {
    let listed = vault.depot.list(&directory(batch)).await?.into_iter().filter(|it| it.size.is_some());
    Ok(listed.filter_map(|it| Some((PackId::in_batch(batch, &it.name)?, it))).collect())
}

/// With their sizes.
pub(crate) async fn list_in(vault: &Vault, batches: Vec<Batch>) -> Result<BTreeMap<PackId, u64>> {
    let sizes = for_all(batches, |batch| async move {
        Ok(Vec::from_iter(list(vault, batch).await?.into_iter().map(|(pack, it)| (pack, it.size.unwrap_or(0)))))
    });
    Ok(sizes.await?.into_iter().flatten().collect())
}

pub(crate) async fn list_all(vault: &Vault) -> Result<BTreeMap<PackId, u64>> {
    list_in(vault, batches(vault).await?).await
}

impl Presence {
    pub fn new(vault: &Arc<Vault>) -> Presence {
        Presence { vault: vault.clone(), is_settled: false, batches: Mutex::default() }
    }

    /// A pack that this one has outlasts a power cut.
    pub fn settled(vault: &Arc<Vault>) -> Presence {
        Presence { is_settled: true, ..Presence::new(vault) }
    }

    pub async fn has(&self, pack: PackId) -> Result<bool> {
        let cell = self.batches.lock().entry(pack.batch).or_default().clone();
        let numbers = cell.get_or_try_init(|| async {
            let numbers = list(&self.vault, pack.batch).await?.keys().map(|it| it.number).collect();
            if self.is_settled {
                self.vault.depot.settle(&directory(pack.batch)).await?;
            }
            Ok::<_, store::Error>(numbers)
        });
        Ok(numbers.await?.binary_search(&pack.number).is_ok())
    }
}
