//! Stores the blobs that a repository lacks: in packs, in batches, each batch followed by its table.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use store::{Error, ErrorKind, Result};
use tokio::task::JoinSet;

use crate::Repository;
use crate::blobs::Blobs;
use crate::ids::{Batch, BlobId, BlobKind, ENTRY, Location, PackId, Run};
use crate::index::{Coverage, Table};
use crate::pack::{self, OpenPack, Presence};
use crate::tasks::{compute, joined};
use crate::vault::{Vault, for_all};

const UPLOADS_AT_ONCE: usize = 3;
/// One request lists them.
const PACKS_IN_A_BATCH: usize = 998;
/// Packs of pages are smaller, because they go out of date sooner.
const SHARES: [usize; 2] = [1, 4];

pub(crate) struct Writer {
    pub vault: Arc<Vault>,
    blobs: Arc<Blobs>,
    run: Run,
    condemned: BTreeSet<PackId>,
    presence: Presence,
    /// The blobs of the batch that is being written.
    fresh: Mutex<HashMap<BlobId, Location>>,
    /// All that it has written, or has found a blob in.
    used: Mutex<BTreeSet<PackId>>,
    output: tokio::sync::Mutex<Output>,
    /// After one, nothing that it has been given can be relied on.
    pub failure: OnceLock<Error>,
}

struct Output {
    batch: Batch,
    packs_begun: usize,
    /// By kind.
    open: [Option<OpenPack>; 2],
    /// Each gives its buffer back. The allocator is slow to use such large ones again.
    uploads: JoinSet<Result<Vec<u8>>>,
    spare: Vec<u8>,
    blobs: u64,
    bytes: u64,
    /// What workers have stored, for the next table.
    taken_in: (Vec<[u8; ENTRY]>, BTreeSet<Batch>),
}

/// What a worker's writer has on disk, and has left to its master's to index.
#[derive(Serialize, Deserialize)]
pub(crate) struct Delivery {
    entries: Vec<u8>,
    used: Vec<String>,
    bytes: u64,
}

pub(crate) struct Written {
    pub bytes: u64,
    pub used: BTreeSet<PackId>,
}

impl Writer {
    /// `condemned` must have been read after the run began.
    pub fn new(repository: &Repository, run: Run, condemned: BTreeSet<PackId>) -> Writer {
        let (vault, blobs) = (repository.vault.clone(), repository.blobs.clone());
        let (batch, uploads) = (vault.new_batch(run), JoinSet::new());
        let (packs_begun, open, spare, bytes, taken_in) = Default::default();
        let output = Output { batch, packs_begun, open, uploads, spare, blobs: 0, bytes, taken_in }.into();
        let (fresh, used, failure) = Default::default();
        Writer { presence: Presence::new(&vault), vault, blobs, run, condemned, fresh, used, output, failure }
    }

    fn noting<T>(&self, outcome: Result<T>) -> Result<T> {
        let outcome = outcome.inspect_err(|error| _ = self.failure.set(error.clone()));
        self.failure.get().cloned().map_or(outcome, Err)
    }

    /// Whether the blob is in a pack that exists, is not known to be damaged, and stays at least until this run ends.
    pub async fn holds(&self, id: BlobId) -> Result<bool> {
        if self.fresh.lock().contains_key(&id) {
            return Ok(true);
        }
        for Location { pack, .. } in self.noting(self.blobs.index.find(id).await)? {
            let is_fit = !self.condemned.contains(&pack) && !self.blobs.is_suspect(pack);
            if is_fit && (self.used.lock().contains(&pack) || self.noting(self.presence.has(pack).await)?) {
                self.used.lock().insert(pack);
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub async fn put_page(&self, bytes: Vec<u8>) -> Result<BlobId> {
        let id = self.vault.sealer.id(BlobKind::Page, &bytes);
        self.put(BlobKind::Page, vec![(id, bytes.into())]).await.map(|()| id)
    }

    /// Those that are new are stored side by side.
    pub async fn put(&self, kind: BlobKind, blobs: Vec<(BlobId, Bytes)>) -> Result<()> {
        let held = for_all(Vec::from_iter(blobs.iter().map(|(id, _)| *id)), |id| self.holds(id)).await?;
        self.put_anew(
            kind,
            blobs.into_iter().zip(held).filter_map(|(blob, is_held)| (!is_held).then_some(blob)).collect(),
        )
        .await
    }

    /// Whatever the index says of other copies.
    pub async fn put_anew(&self, kind: BlobKind, blobs: Vec<(BlobId, Bytes)>) -> Result<()> {
        if blobs.is_empty() {
            return Ok(());
        }
        let (vault, size) = (self.vault.clone(), blobs.iter().map(|(_, bytes)| bytes.len()).sum());
        let seal = move |(id, bytes): (BlobId, Bytes)| Ok((id, vault.sealer.seal(&id.0, &bytes)?));
        let stored = async { self.append(kind, compute(size, || blobs.into_iter().map(seal).collect()).await?).await };
        self.noting(stored.await)
    }

    async fn append(&self, kind: BlobKind, sealed: Vec<(BlobId, Vec<u8>)>) -> Result<()> {
        let (output, full) = (&mut *self.output.lock().await, self.vault.tuning.pack_size / SHARES[kind as usize]);
        for (id, sealed) in sealed {
            if self.fresh.lock().contains_key(&id) {
                continue;
            }
            let pack = output.open[kind as usize].get_or_insert_with(|| {
                output.packs_begun += 1;
                let is_fit = (full..4 * full).contains(&output.spare.capacity());
                let buffer =
                    if is_fit { std::mem::take(&mut output.spare) } else { Vec::with_capacity(full + full / 3) };
                OpenPack::new(PackId { batch: output.batch, number: output.packs_begun as u16 }, buffer)
            });
            self.fresh.lock().insert(id, pack.push(kind, id, &sealed));
            output.blobs += 1;
            if pack.len() >= full {
                self.upload(output, kind, true).await?;
            }
            if output.packs_begun >= PACKS_IN_A_BATCH || self.fresh.lock().len() >= self.vault.tuning.blobs_in_a_batch {
                Box::pin(self.end_batch(output)).await?;
            }
        }
        Ok(())
    }

    async fn upload(&self, output: &mut Output, kind: BlobKind, is_full: bool) -> Result<()> {
        let done = match output.uploads.len() >= UPLOADS_AT_ONCE {
            true => output.uploads.join_next().await,
            false => output.uploads.try_join_next(),
        };
        output.spare = done.map(joined).transpose()?.unwrap_or_default();
        let Some(pack) = output.open[kind as usize].take() else { return Ok(()) };
        self.used.lock().insert(pack.id);
        let (vault, name, bytes) = (self.vault.clone(), pack::name(pack.id), pack.close(&self.vault, is_full)?);
        output.bytes += bytes.len() as u64;
        output.uploads.spawn(async move {
            let bytes = Bytes::from(bytes);
            vault
                .depot
                .add(&name, bytes.clone())
                .await
                .map(|()| bytes.try_into_mut().map(Vec::from).unwrap_or_default())
        });
        Ok(())
    }

    async fn flush(&self, output: &mut Output) -> Result<()> {
        self.upload(output, BlobKind::Chunk, false).await?;
        self.upload(output, BlobKind::Page, false).await?;
        while let Some(uploaded) = output.uploads.join_next().await {
            joined(uploaded)?;
        }
        Ok(())
    }

    async fn end_batch(&self, output: &mut Output) -> Result<()> {
        self.flush(output).await?;
        let mut entries = Vec::from_iter(self.fresh.lock().iter().map(|(id, at)| at.entry(*id)));
        let (of_workers, mut batches) = std::mem::take(&mut output.taken_in);
        batches.extend((!entries.is_empty()).then_some(output.batch));
        entries.extend(of_workers);
        if !entries.is_empty() {
            entries.sort_unstable();
            let covers = Coverage { batches, ..Coverage::default() };
            self.blobs
                .index
                .publish(self.run, Arc::new(Table::of_sorted(entries.into_iter().map(Ok))?), covers)
                .await?;
            self.fresh.lock().clear();
            (output.batch, output.packs_begun) = (self.vault.new_batch(self.run), 0);
            self.blobs.index.compact(self.run, output.blobs).await?;
        }
        Ok(())
    }

    /// A table for each of a worker's tasks would be far too many.
    pub async fn deliver(&self) -> Result<Delivery> {
        self.save_progress().await?;
        let bytes = self.output.lock().await.bytes;
        let entries = self.fresh.lock().iter().flat_map(|(id, at)| at.entry(*id)).collect();
        Ok(Delivery { entries, used: self.used.lock().iter().map(PackId::to_string).collect(), bytes })
    }

    pub async fn take_in(&self, Delivery { entries, used, bytes }: Delivery) -> Result<()> {
        self.used.lock().extend(used.iter().filter_map(|pack| PackId::parse(pack)));
        let (output, entries) = (&mut *self.output.lock().await, entries.as_chunks::<ENTRY>().0);
        output.taken_in.0.extend(entries);
        output.taken_in.1.extend(entries.iter().map(|entry| Location::of(entry).pack.batch));
        (output.blobs, output.bytes) = (output.blobs + entries.len() as u64, output.bytes + bytes);
        if output.taken_in.0.len() < self.vault.tuning.blobs_in_a_batch {
            return Ok(());
        }
        self.noting(Box::pin(self.end_batch(output)).await)
    }

    /// For a run that stops early: what is in packs need not be sent again.
    pub async fn save_progress(&self) -> Result<()> {
        self.noting(Ok(()))?;
        self.flush(&mut *self.output.lock().await).await
    }

    /// Every blob that it was given, or that it has said that it holds, is then on disk.
    pub async fn finish(&self) -> Result<Written> {
        self.noting(Ok(()))?;
        let output = &mut *self.output.lock().await;
        self.end_batch(output).await?;
        let (used, now) = (self.used.lock().clone(), &Presence::settled(&self.vault));
        let confirmed = for_all(used.clone(), |pack| async move {
            let cause = "someone has removed it during this run; run again";
            let gone = || Error::new(ErrorKind::Changed, cause).at(self.vault.url(&pack::name(pack)));
            now.has(pack).await?.then_some(()).ok_or_else(gone)
        });
        confirmed.await.map(|_| Written { bytes: output.bytes, used })
    }
}
