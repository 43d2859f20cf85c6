//! Deletes condemned packs. One goes only when each blob in it is unmarked, or has been read whole from a pack that
//! stays, or has been written anew. Its own trailer says what is in it, since anyone who backs up can add to the index.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use store::{ErrorKind, ObjectLock, Result};

use super::Prune;
use super::condemn::{AWAITED, Verdict};
use crate::ids::{BlobId, BlobKind, PackId, Run};
use crate::index::IdSet;
use crate::notices::CONDEMNED;
use crate::object_lock::now;
use crate::pack::{self, Packed, Presence};
use crate::vault::{for_all, is_damage};
use crate::writer::Writer;

const BLOBS_AT_ONCE: usize = 8;
const TRAILERS_AHEAD: usize = 16;

struct Rescue<'a> {
    prune: &'a Prune<'a>,
    condemned: BTreeSet<PackId>,
    presence: Presence,
    writer: Writer,
    safe: IdSet,
}

impl Prune<'_> {
    pub(super) async fn sweep(&mut self, run: Run, verdicts: &[Verdict]) -> Result<()> {
        let (repository, vault) = (self.repository, &self.repository.vault);
        let condemned = BTreeSet::from_iter(verdicts.iter().flat_map(|it| &it.packs).copied());
        let batches = BTreeSet::from_iter(condemned.iter().map(|pack| pack.batch));
        let mut packs = pack::list_in(vault, batches.iter().copied().collect()).await?;
        packs.retain(|pack, _| condemned.contains(pack));
        let waiting = packs.extract_if(.., |pack, _| !verdicts.iter().any(|it| it.is_ripe && it.packs.contains(pack)));
        self.freed.bytes_waiting = waiting.map(|(_, size)| size).sum();

        let (presence, writer) = (Presence::settled(vault), Writer::new(repository, run, condemned.clone()));
        let rescue = Rescue { prune: self, condemned, presence, writer, safe: IdSet::default() };
        let stuck = rescue.empty(&packs).await?;
        let written = rescue.writer.finish().await?;
        if let Some(until) = self.locked_until.filter(|until| *until > now() && !written.used.is_empty()) {
            let is_governance = vault.depot.lock_of(crate::open::MARKER).await?.is_some_and(|it| it.is_governance);
            repository.lock_packs(written.used, ObjectLock { until, is_governance }).await?;
        }

        packs.retain(|pack, _| !stuck.contains(pack));
        vault.remove_all(Vec::from_iter(packs.keys().map(|pack| pack::name(*pack)))).await?;
        (self.freed.bytes_deleted, self.freed.bytes_repacked) = (packs.values().sum(), written.bytes);
        let cleared = for_all(batches, |batch| async move {
            vault.depot.settle(&pack::directory(batch)).await?;
            vault.depot.remove_directory(&pack::directory(batch)).await
        });
        cleared.await?;
        for Verdict { name, .. } in verdicts.iter().filter(|it| it.is_ripe && it.packs.is_disjoint(&stuck)) {
            vault.remove_all([format!("{AWAITED}/{name}"), format!("{CONDEMNED}/{name}")]).await?;
        }
        Ok(())
    }
}

impl Rescue<'_> {
    /// Returns the packs that have to stay, because they have the last copy of something, though a damaged one.
    async fn empty(&self, packs: &BTreeMap<PackId, u64>) -> Result<BTreeSet<PackId>> {
        let (vault, mut stuck, mut unreadable) = (&self.prune.repository.vault, BTreeSet::new(), BTreeSet::new());
        let read = |(pack, size)| async move { (pack, pack::contents(vault, pack, size).await) };
        let mut trailers = stream::iter(packs.clone()).map(read).buffered(TRAILERS_AHEAD).boxed();
        while let Some((pack, contents)) = trailers.next().await {
            match contents {
                Ok(blobs) => stuck.extend(self.save_all(blobs).await?),
                Err(error) if error.kind == ErrorKind::NotFound => {}
                Err(error) if error.kind == ErrorKind::Corrupt => _ = unreadable.insert(pack),
                Err(error) => return Err(error),
            }
        }
        if !unreadable.is_empty() {
            stuck.extend(self.save_all(self.indexed_in(&unreadable).await?).await?);
        }
        for pack in &stuck {
            tracing::warn!(
                "{} is kept, since it has damaged data that a point needs; `howdah verify --all` names it",
                vault.url(&pack::name(*pack))
            );
        }
        Ok(stuck)
    }

    /// The marked blobs that the index finds in these packs. It does not know their kinds.
    async fn indexed_in(&self, packs: &BTreeSet<PackId>) -> Result<Vec<Packed>> {
        let (blobs, marked, mut found) = (&self.prune.repository.blobs, self.prune.marks.whole.sorted()?, Vec::new());
        for id in marked.iter() {
            let id = BlobId(id?);
            let copies = blobs.index.find(id).await?;
            for at in copies.iter().filter(|at| packs.contains(&at.pack)) {
                let mut kind = BlobKind::Chunk;
                for copy in &copies {
                    if blobs.is_a_page(id, *copy).await {
                        kind = BlobKind::Page;
                    }
                }
                found.push(Packed { kind, id, at: *at });
            }
        }
        Ok(found)
    }

    async fn save_all(&self, blobs: Vec<Packed>) -> Result<Vec<PackId>> {
        let saved = stream::iter(blobs)
            .map(|blob| async move { Ok::<_, store::Error>((!self.save(&blob).await?).then_some(blob.at.pack)) });
        Ok(saved.buffered(BLOBS_AT_ONCE).try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    /// Returns whether this copy of it can go.
    async fn save(&self, &Packed { kind, id, at }: &Packed) -> Result<bool> {
        if !self.prune.marks.whole.has(&id)? || self.safe.has(&id)? {
            return Ok(true);
        }
        let blobs = &self.prune.repository.blobs;
        let mut copies =
            Vec::from_iter([at].into_iter().chain(blobs.index.find(id).await?.into_iter().filter(|it| *it != at)));
        copies.sort_by_key(|copy| self.condemned.contains(&copy.pack));
        for copy in copies {
            let stays = !self.condemned.contains(&copy.pack);
            if stays && !self.presence.has(copy.pack).await? {
                continue;
            }
            match blobs.read_at(kind, id, copy).await {
                Ok(_) if stays => {}
                Ok(bytes) => self.writer.put_anew(kind, vec![(id, bytes)]).await?,
                Err(error) if is_damage(&error) => continue,
                Err(error) => return Err(error),
            }
            return self.safe.insert(id.0).map(|()| true);
        }
        Ok(false)
    }
}
