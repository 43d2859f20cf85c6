//! Finds damage, and then the points and files that it harms.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use copy::{Amount, Bandwidth, Progress};
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use store::{Error, Path, Result};
use tokio::sync::Semaphore;

use crate::ids::{BlobId, BlobKind, PackId, Run};
use crate::pack::{self, Presence};
use crate::survey::{Inspector, Survey};
use crate::tasks::compute;
use crate::tree::{Link, Node};
use crate::vault::{for_all, if_present, is_damage};
use crate::{Repository, StoredPoint, blobs};

const PACKS_AT_ONCE: usize = 3;
/// In KiB.
const BYTES_AT_ONCE: u32 = 32 << 10;
/// Of one point. There can be millions.
const MOST_HARMS_NAMED: usize = 10_000;

pub enum Scope {
    /// Every byte of every pack and table, also those that no point needs.
    Everything,
    /// The files under a path. With a number, so many of each point's are read, and the rest must be there.
    Files { points: Vec<Run>, path: Path, sample: Option<usize> },
}

#[derive(Default)]
pub struct Findings {
    pub read: Amount,
    pub damage: Vec<Damage>,
}

pub struct Damage {
    pub error: Error,
    /// Nothing if no point needs what is damaged, or there is another copy.
    pub harms: Vec<(Run, Path)>,
}

struct Check {
    repository: Arc<Repository>,
    /// Otherwise only chunks are read that are in no pack that exists and is free of suspicion.
    reads_all: bool,
    presence: Presence,
    bandwidth: Bandwidth,
    progress: Arc<Progress>,
    budget: Semaphore,
    seen: Mutex<Amount>,
    lost: Mutex<HashMap<BlobId, Error>>,
    harms: Mutex<Vec<(Path, Error)>>,
}

#[async_trait]
impl Inspector for Check {
    async fn chunk(&self, chunk: &Link) -> Result<()> {
        let (blobs, id) = (&self.repository.blobs, chunk.id());
        if let Some(error) = self.lost.lock().get(&id) {
            return Err(error.clone());
        }
        for at in if self.reads_all { Vec::new() } else { blobs.index.find(id).await? } {
            if !blobs.is_suspect(at.pack) && self.presence.has(at.pack).await? {
                return Ok(());
            }
        }
        let _admitted = self.budget.acquire_many((chunk.bytes >> 10).clamp(64, BYTES_AT_ONCE.into()) as u32).await;
        let read = blobs.read(BlobKind::Chunk, id).await;
        let length = read.inspect_err(|error| _ = self.lost.lock().insert(id, error.clone()))?.len();
        self.bandwidth.pay(length).await;
        self.progress.bytes_done.add(length as u64);
        Ok(())
    }

    fn file(&self, node: &Node) {
        let mut seen = self.seen.lock();
        *seen = seen.plus(node.amount());
        self.progress.files_done.add(self.reads_all.into());
    }

    fn harm(&self, path: &Path, _: Option<u64>, error: Error) -> Result<()> {
        let mut harms = self.harms.lock();
        if harms.len() < MOST_HARMS_NAMED {
            harms.push((path.clone(), error));
        }
        Ok(())
    }
}

type Roots = Vec<(Run, BlobId)>;

impl Repository {
    /// Harm is looked for in all of `points`. The next backups are told of the damage, if that can be written.
    pub async fn verify(
        self: &Arc<Self>,
        points: &[StoredPoint],
        scope: &Scope,
        bandwidth: &Bandwidth,
        progress: &Arc<Progress>,
    ) -> Result<Findings> {
        self.heed_damage().await?;
        let (known, tracer) = (self.suspects(), self.checker(false, bandwidth, &Arc::default()));
        let all: Roots = points.iter().filter_map(|it| Some((it.run, it.record.as_ref().ok()?.root))).collect();
        let (mut findings, mut tables, mut others) = (Findings::default(), Vec::new(), Vec::new());
        let mut harms = match scope {
            Scope::Everything => {
                (tables, others) = (self.blobs.index.check().await?, self.compare_spares().await?);
                self.scan_packs(bandwidth, progress).await?;
                let harms = self.trace(&tracer, &all, &Path::default()).await?;
                findings.read = *tracer.inspector.seen.lock();
                harms
            }
            Scope::Files { points, path, sample } => {
                let (chosen, reader) = (
                    Roots::from_iter(all.iter().copied().filter(|it| points.contains(&it.0))),
                    self.checker(true, bandwidth, progress),
                );
                let harms = match sample {
                    Some(count) => self
                        .sample(&reader, &chosen, path, *count)
                        .await
                        .and(self.trace(&tracer, &chosen, path).await)?,
                    None => self.trace(&reader, &chosen, path).await?,
                };
                findings.read = *reader.inspector.seen.lock();
                match harms.is_empty() && self.suspects() == known {
                    true => harms,
                    false => self.trace(&tracer, &all, &Path::default()).await?,
                }
            }
        };
        // A prune may have removed a point meanwhile, and then what it needed.
        for run in BTreeSet::from_iter(harms.iter().map(|(run, ..)| *run)) {
            if !self.has_point(run).await? {
                harms.retain(|(other, ..)| *other != run);
            }
        }
        let suspects =
            self.blobs.suspects().into_iter().filter(|(pack, _)| !known.contains(pack)).map(|(_, error)| error);
        let is_asked = |run| if let Scope::Files { points, .. } = scope { points.contains(run) } else { true };
        let records = points
            .iter()
            .filter(|it| is_asked(&it.run))
            .filter_map(|it| Some((it.run, Path::default(), it.record.clone().err()?)));
        findings.damage = by_object(
            harms.into_iter().chain(records),
            suspects.chain(others).chain(tables.iter().map(|(_, error)| error.clone())),
        );
        if !findings.damage.is_empty()
            && let Err(error) = self.note_damage(&known, tables.into_iter().map(|(table, _)| table).collect()).await
        {
            tracing::warn!("the next backup could not be told to store the damaged files again: {error}");
        }
        Ok(findings)
    }

    fn checker(
        self: &Arc<Self>,
        reads_all: bool,
        bandwidth: &Bandwidth,
        progress: &Arc<Progress>,
    ) -> Arc<Survey<Check>> {
        let (repository, presence, progress) = (self.clone(), Presence::new(&self.vault), progress.clone());
        let ((seen, lost, harms), budget) = (Default::default(), Semaphore::new(BYTES_AT_ONCE as usize));
        Survey::new(
            &self.pages,
            Check {
                repository,
                reads_all,
                presence,
                bandwidth: bandwidth.clone(),
                progress,
                budget,
                seen,
                lost,
                harms,
            },
        )
    }

    /// Nothing if the point lacks the path, or the way to it is damaged, which the inspector then hears of.
    async fn start_of(&self, survey: &Survey<Check>, root: BlobId, path: &Path) -> Result<Option<Node>> {
        match self.pages.find(root, path).await {
            Err(error) if is_damage(&error) => survey.inspector.harm(path, None, error).map(|()| None),
            node => node,
        }
    }

    async fn trace(&self, survey: &Arc<Survey<Check>>, roots: &Roots, path: &Path) -> Result<Vec<(Run, Path, Error)>> {
        let mut all = Vec::new();
        for (run, root) in roots.iter().rev() {
            if let Some(node) = self.start_of(survey, *root, path).await? {
                survey.inspector.progress.files_planned.add(node.amount().files);
                survey.inspector.progress.bytes_planned.add(node.amount().bytes);
                survey.node(&node, path.clone()).await?;
            }
            let harms = std::mem::take(&mut *survey.inspector.harms.lock());
            if harms.len() == MOST_HARMS_NAMED {
                tracing::warn!("of the damaged files of point {}, only {MOST_HARMS_NAMED} are named", run.number);
            }
            all.extend(harms.into_iter().map(|(path, error)| (*run, path, error)));
        }
        Ok(all)
    }

    async fn sample(&self, survey: &Arc<Survey<Check>>, roots: &Roots, path: &Path, count: usize) -> Result<()> {
        for (_, root) in roots {
            let Some(start) = &self.start_of(survey, *root, path).await? else { continue };
            let (files, mut chosen) = (start.amount().files, BTreeSet::new());
            // Floyd's way of choosing without repeats.
            for last in files.saturating_sub(count as u64)..files {
                let index = fastrand::u64(..=last);
                chosen.insert(if chosen.contains(&index) { last } else { index });
            }
            let read = for_all(chosen, |index| async move {
                match self.pages.nth_file(start.clone(), path.clone(), index).await {
                    Ok((path, node)) => survey.node(&node, path).await.map(drop),
                    // The look at all the pages that follows reports it.
                    Err(error) => is_damage(&error).then_some(()).ok_or(error),
                }
            });
            read.await?;
        }
        Ok(())
    }

    async fn scan_packs(&self, bandwidth: &Bandwidth, progress: &Progress) -> Result<()> {
        let packs = pack::list_all(&self.vault).await?;
        packs.values().for_each(|size| progress.plan(*size));
        let scans = stream::iter(packs).map(|(pack, size)| async move {
            bandwidth.pay(size as usize).await;
            match self.scan_pack(pack).await {
                Err(error) if is_damage(&error) => self.blobs.suspect(pack, &error),
                scanned => scanned?,
            }
            progress.advance(size);
            Ok(())
        });
        scans.buffer_unordered(PACKS_AT_ONCE).try_collect().await
    }

    async fn scan_pack(&self, pack: PackId) -> Result<()> {
        let Some(bytes) = if_present(self.vault.depot.read(&pack::name(pack), None).await)? else { return Ok(()) };
        let vault = self.vault.clone();
        compute(bytes.len(), move || {
            pack::parse(&vault, pack, bytes.len() as u64, &bytes)?.into_iter().try_for_each(|blob| {
                let sealed = bytes[blob.at.offset as usize..][..blob.at.length as usize].into();
                blobs::open(&vault, blob.kind, blob.id, blob.at, sealed).map(drop)
            })
        })
        .await
    }
}

fn by_object(harms: impl Iterator<Item = (Run, Path, Error)>, harmless: impl Iterator<Item = Error>) -> Vec<Damage> {
    let mut all = BTreeMap::from_iter(harmless.map(|error| (error.place.clone(), Damage { error, harms: Vec::new() })));
    for (run, path, error) in harms {
        all.entry(error.place.clone()).or_insert(Damage { error, harms: Vec::new() }).harms.push((run, path));
    }
    for Damage { harms, .. } in all.values_mut() {
        harms.sort_by(|a, b| (b.0, a.1.as_bytes()).cmp(&(a.0, b.1.as_bytes())));
        harms.dedup();
    }
    all.into_values().collect()
}
