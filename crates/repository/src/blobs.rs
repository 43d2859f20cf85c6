//! Reads blobs. Each is checked against its id, and any whole copy of it will do.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use bytes::Bytes;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use store::{Error, ErrorKind, Result};

use crate::ids::{BlobId, BlobKind, Location, PackId};
use crate::index::{Effort, Index};
use crate::pack;
use crate::tasks::compute;
use crate::vault::{Vault, is_damage};

/// Once several small blobs have been read from so much of a pack, all of it is fetched.
const WINDOW: u32 = 512 << 10;
const SMALL: u32 = 64 << 10;
const READS_BEFORE_A_WINDOW: u32 = 8;
const WINDOWS_KEPT: usize = 48;
/// A prune may move the blob while the packs are scanned, so the last look is for what is new again.
const EFFORTS: [Effort; 3] = [Effort::WhatIsNew, Effort::AllPacks, Effort::WhatIsNew];

type Window = (PackId, u32);

pub(crate) struct Blobs {
    vault: Arc<Vault>,
    pub index: Index,
    /// Packs that are there, and that could not be read.
    suspects: Mutex<BTreeMap<PackId, Error>>,
    /// Some blob was found nowhere.
    pub has_lost: AtomicBool,
    windows: Cache<Window, Bytes>,
    reads: Cache<Window, Arc<AtomicU32>>,
}

impl Blobs {
    pub fn new(vault: Arc<Vault>) -> Blobs {
        let (index, windows, reads) =
            (Index::new(vault.clone()), Cache::new(WINDOWS_KEPT), Cache::new(8 * WINDOWS_KEPT));
        Blobs { vault, index, suspects: Mutex::default(), has_lost: false.into(), windows, reads }
    }

    pub fn suspect(&self, pack: PackId, error: &Error) {
        if error.kind != ErrorKind::NotFound {
            self.suspects.lock().entry(pack).or_insert_with(|| error.clone());
        }
    }

    pub fn is_suspect(&self, pack: PackId) -> bool {
        self.suspects.lock().contains_key(&pack)
    }

    pub fn suspects(&self) -> BTreeMap<PackId, Error> {
        self.suspects.lock().clone()
    }

    pub async fn read(&self, kind: BlobKind, id: BlobId) -> Result<Bytes> {
        let (mut tried, mut failure, mut efforts) = (Vec::new(), None::<Error>, EFFORTS.iter());
        loop {
            let mut locations = self.index.find(id).await?;
            locations.retain(|at| !tried.contains(at));
            locations.sort_by_key(|at| self.is_suspect(at.pack));
            for at in locations {
                match self.read_at(kind, id, at).await {
                    Err(error) if is_damage(&error) => {
                        failure = failure.filter(|it| it.kind != ErrorKind::NotFound).or(Some(error))
                    }
                    read => return read,
                }
                tried.push(at);
                efforts = EFFORTS.iter();
            }
            let Some(effort) = efforts.next() else { break };
            Box::pin(self.index.search(*effort)).await?;
        }
        self.index.give_up().await;
        self.has_lost.store(true, Relaxed);
        let missing =
            |place| Error { kind: ErrorKind::Corrupt, place, cause: "a pack that is needed is missing".into() };
        Err(match failure {
            Some(error) if error.kind == ErrorKind::NotFound => missing(error.place),
            Some(error) => error,
            None => missing(Some(self.vault.url(pack::PACKS))),
        })
    }

    pub async fn read_at(&self, kind: BlobKind, id: BlobId, at: Location) -> Result<Bytes> {
        let read = async {
            let (sealed, vault) = (self.fetch(at).await?, self.vault.clone());
            compute(sealed.len(), move || open(&vault, kind, id, at, sealed)).await
        };
        read.await.map(Bytes::from).inspect_err(|error| _ = is_damage(error).then(|| self.suspect(at.pack, error)))
    }

    pub async fn is_a_page(&self, id: BlobId, at: Location) -> bool {
        self.fetch(at).await.is_ok_and(|sealed| open(&self.vault, BlobKind::Page, id, at, sealed).is_ok())
    }

    async fn fetch(&self, at: Location) -> Result<Vec<u8>> {
        let read = async |start: u32, length: u32| {
            let range = u64::from(start)..u64::from(start) + u64::from(length.max(1));
            self.vault.depot.read(&pack::name(at.pack), Some(range)).await
        };
        let window = (at.pack, at.offset / WINDOW * WINDOW);
        if at.length <= SMALL && (self.windows.contains_key(&window) || self.is_busy(window)) {
            let whole = self.windows.get_or_insert_async(&window, async {
                let bytes = read(window.1, WINDOW + SMALL).await;
                self.reads.remove(&window);
                bytes.map(Bytes::from)
            });
            // The trouble may be with another part of the window.
            if let Ok(whole) = whole.await {
                let rest = whole.get((at.offset - window.1) as usize..).unwrap_or_default();
                return Ok(rest[..rest.len().min(at.length as usize)].into());
            }
        }
        read(at.offset, at.length).await
    }

    fn is_busy(&self, window: Window) -> bool {
        let reads = self.reads.get_or_insert_with(&window, || Ok::<_, ()>(Arc::default()));
        reads.is_ok_and(|reads| reads.fetch_add(1, Relaxed) >= READS_BEFORE_A_WINDOW)
    }
}

/// The id is checked too, because anyone who makes backups has the key that seals.
pub(crate) fn open(vault: &Vault, kind: BlobKind, id: BlobId, at: Location, sealed: Vec<u8>) -> Result<Vec<u8>> {
    let bytes = vault.sealer.open(&id.0, sealed).filter(|bytes| vault.sealer.id(kind, bytes) == id);
    bytes.ok_or_else(|| vault.damaged(&pack::name(at.pack)))
}
