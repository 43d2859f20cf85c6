//! Where each blob is. The index is only a guide: the packs are the truth, and what it lacks is read from their trailers.

mod pile;
mod stored;
mod table;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use store::{Error, ErrorKind, Result};
use tokio::time::Instant;

pub(crate) use self::pile::IdSet;
use self::pile::Pile;
use self::stored::INDEX;
pub(crate) use self::stored::{Coverage, Stored};
pub(crate) use self::table::Table;
use crate::ids::{Batch, BlobId, ENTRY, Location, PackId};
use crate::pack;
use crate::vault::{Vault, for_all, is_damage};

/// Heads are read from the largest down, since those replace the others.
const HEADS_AT_ONCE: usize = 16;
/// Once a blob has proved to be lost, others are likely to, and looking again for each would take long.
const REST_AFTER_A_LOSS: Duration = Duration::from_secs(5);

type Tables = Arc<Vec<Arc<Stored>>>;

pub(crate) struct Index {
    vault: Arc<Vault>,
    /// Nothing until they are first needed.
    tables: Mutex<Option<Tables>>,
    from_trailers: Pile<ENTRY>,
    broken: Mutex<BTreeMap<Batch, Error>>,
    search: tokio::sync::Mutex<Search>,
}

/// What has been done to find blobs that the tables lack.
#[derive(Default)]
struct Search {
    scanned: BTreeSet<PackId>,
    /// Batches that no table covers, and whose runs have ended.
    adopted: BTreeSet<Batch>,
    last_began: Option<Instant>,
    has_scanned_all: bool,
    has_given_up: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// New tables, and the packs that none covers.
    WhatIsNew,
    /// Every pack, in case a table is wrong.
    AllPacks,
}

impl Index {
    pub fn new(vault: Arc<Vault>) -> Index {
        let (tables, from_trailers, broken, search) = Default::default();
        Index { vault, tables, from_trailers, broken, search }
    }

    async fn tables(&self) -> Result<Tables> {
        if let Some(tables) = self.tables.lock().clone() {
            return Ok(tables);
        }
        let _alone = self.search.lock().await;
        let loaded = self.tables.lock().clone();
        if let Some(tables) = loaded { Ok(tables) } else { self.load().await }
    }

    /// In order. A location may be out of date.
    pub async fn find(&self, id: BlobId) -> Result<Vec<Location>> {
        let mut tables = self.tables().await?;
        while !tables.iter().all(|it| it.is_ready_for(&id)) {
            tables = Box::pin(self.fetch(&tables, Some(id))).await?;
        }
        let mut found = Vec::new();
        self.from_trailers.find(&id, &mut found)?;
        tables.iter().try_for_each(|it| it.table.find(&id, &mut found))?;
        found.sort_unstable();
        found.dedup();
        Ok(found.iter().map(Location::of).collect())
    }

    /// Returns the same tables, or others if one of them cannot be read.
    async fn fetch(&self, tables: &Tables, id: Option<BlobId>) -> Result<Tables> {
        let fetched = for_all(tables.iter().cloned(), |table| async move {
            table
                .fetch(&self.vault, id)
                .await
                .map(|()| true)
                .or_else(|error| self.set_aside(table.name, error).map(|()| false))
        });
        if !fetched.await?.contains(&false) {
            return Ok(tables.clone());
        }
        let mut search = self.search.lock().await;
        let now = self.tables.lock().clone().unwrap_or_default();
        if now.iter().any(|it| self.broken.lock().contains_key(&it.name)) {
            self.catch_up(&mut search, |_| true).await?;
        }
        Ok(self.tables.lock().clone().unwrap_or_default())
    }

    pub fn set_aside(&self, table: Batch, error: Error) -> Result<()> {
        if !is_damage(&error) {
            return Err(error);
        }
        self.broken.lock().entry(table).or_insert(error);
        Ok(())
    }

    async fn load(&self) -> Result<Tables> {
        let known = self.tables.lock().clone().unwrap_or_default();
        let known = BTreeMap::from_iter(known.iter().map(|it| (it.name, it.clone())));
        let listed = self.vault.depot.list(INDEX).await?;
        let mut heads = Vec::from_iter(listed.iter().filter_map(|it| Some((it.size?, Batch::parse(&it.name)?))));
        heads.sort();
        let (mut tables, mut replaced) = (Vec::new(), BTreeSet::<Batch>::new());
        while !heads.is_empty() {
            let names = std::iter::from_fn(|| heads.pop()).map(|(_, name)| name);
            let names = names.filter(|name| !replaced.contains(name) && !self.broken.lock().contains_key(name));
            let names = Vec::from_iter(names.take(HEADS_AT_ONCE).map(|name| (name, known.get(&name).cloned())));
            let opened = for_all(names, |(name, known)| async move {
                match known {
                    Some(known) => Ok(Some(known)),
                    None => match Stored::open(&self.vault, name).await {
                        Ok(table) => Ok(Some(Arc::new(table))),
                        Err(error) => self.set_aside(name, error).map(|()| None),
                    },
                }
            });
            for table in opened.await?.into_iter().flatten() {
                replaced.extend(&table.covers.replaces);
                tables.push(table);
            }
        }
        tables.retain(|it| !replaced.contains(&it.name));
        Ok(self.tables.lock().insert(Arc::new(tables)).clone())
    }

    /// Reads the tables anew, and the trailers of the `wanted` batches that none covers. Returns those batches.
    async fn catch_up(&self, search: &mut Search, wanted: impl Fn(&Batch) -> bool) -> Result<Vec<Batch>> {
        let mut batches = pack::batches(&self.vault).await?;
        let tables = self.load().await?;
        let covered = BTreeSet::from_iter(tables.iter().flat_map(|it| &it.covers.batches));
        batches.retain(|batch| !covered.contains(batch) && wanted(batch));
        self.scan(search, pack::list_in(&self.vault, batches.clone()).await?).await.map(|()| batches)
    }

    /// For a run that writes: takes in what killed runs have stored, and what lost tables had.
    pub async fn adopt(&self, has_ended: impl Fn(&Batch) -> bool) -> Result<()> {
        let mut search = self.search.lock().await;
        let batches = self.catch_up(&mut search, has_ended).await?;
        search.adopted.extend(batches);
        Ok(())
    }

    async fn scan(&self, search: &mut Search, mut packs: BTreeMap<PackId, u64>) -> Result<()> {
        packs.retain(|pack, _| !search.scanned.contains(pack));
        let scanned = for_all(packs, |(pack, size)| async move {
            match pack::contents(&self.vault, pack, size).await {
                Ok(blobs) => blobs.iter().try_for_each(|blob| self.from_trailers.insert(blob.at.entry(blob.id)))?,
                Err(error) if error.kind == ErrorKind::NotFound => {}
                Err(error) if is_damage(&error) => tracing::warn!("a pack is passed over: {error}"),
                Err(error) => return Err(error),
            }
            Ok(pack)
        });
        let scanned = scanned.await?;
        search.scanned.extend(scanned);
        Ok(())
    }

    /// For a blob that is not where the index says. Many that ask together share one search.
    pub async fn search(&self, effort: Effort) -> Result<()> {
        let asked = Instant::now();
        let mut search = self.search.lock().await;
        let is_resting = search.has_given_up && search.last_began.is_some_and(|it| it.elapsed() < REST_AFTER_A_LOSS);
        match effort {
            Effort::WhatIsNew if is_resting || search.last_began.is_some_and(|began| began > asked) => {}
            Effort::WhatIsNew => {
                let began = Instant::now();
                self.catch_up(&mut search, |_| true).await?;
                search.last_began = Some(began);
            }
            Effort::AllPacks if search.has_scanned_all => {}
            Effort::AllPacks => {
                self.scan(&mut search, pack::list_all(&self.vault).await?).await?;
                search.has_scanned_all = true;
            }
        }
        Ok(())
    }

    pub async fn give_up(&self) {
        self.search.lock().await.has_given_up = true;
    }
}
