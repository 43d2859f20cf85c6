//! Keeps S3's Object Lock on all that a point needs.

use std::collections::BTreeSet;
use std::time::Duration;

use store::{ObjectLock, Result, Time};

use crate::Repository;
use crate::ids::{BlobId, PackId, Run};
use crate::index::IdSet;
use crate::keys::KEYS;
use crate::open::MARKER;
use crate::pack::{self, Presence};
use crate::runs::{OUTCOMES, RUNS};
use crate::spares::SPARES;
use crate::vault::for_all;

#[derive(Clone, Copy)]
pub(crate) struct Locking {
    seconds: i64,
    is_governance: bool,
}

pub(crate) fn now() -> i64 {
    Time::now().in_units(Time::SECOND) as i64
}

impl Locking {
    pub fn for_a_point(self) -> ObjectLock {
        ObjectLock { until: now().saturating_add(self.seconds), is_governance: self.is_governance }
    }

    /// Packs are locked for a quarter longer, so that most runs need not lock the old ones again.
    pub fn for_packs(self) -> ObjectLock {
        Locking { seconds: self.seconds.saturating_add(self.seconds / 4), ..self }.for_a_point()
    }
}

impl Repository {
    /// What was asked for, or else the bucket's default, which shows on the claim that the run has just written.
    pub(crate) async fn locking(&self, run: Run, asked: Option<Duration>) -> Result<Option<Locking>> {
        let (depot, claim) = (&self.vault.depot, run.under(RUNS));
        let usual = depot.lock_of(&claim).await?;
        let seconds = asked.map(|it| it.as_secs().min(i64::MAX as u64) as i64).or(usual.map(|it| it.until - now()));
        let is_governance = usual.is_some_and(|it| it.is_governance);
        if asked.is_some() && usual.is_none() {
            // A bucket or credentials that cannot lock are found out before any data is sent.
            depot.lock(&claim, ObjectLock { until: now() + 60, is_governance }).await?;
        }
        Ok(seconds.map(|seconds| Locking { seconds, is_governance }))
    }

    /// All that have a copy of one of the blobs.
    pub(crate) async fn packs_with(&self, blobs: &IdSet) -> Result<BTreeSet<PackId>> {
        let (mut packs, presence, ids) = (BTreeSet::new(), Presence::new(&self.vault), blobs.sorted()?);
        for id in ids.iter() {
            for at in self.blobs.index.find(BlobId(id?)).await? {
                if !packs.contains(&at.pack) && presence.has(at.pack).await? {
                    packs.insert(at.pack);
                }
            }
        }
        Ok(packs)
    }

    /// The marker and the keys too.
    pub(crate) async fn lock_packs(&self, packs: BTreeSet<PackId>, lock: ObjectLock) -> Result<()> {
        let spare = self.vault.names(SPARES).await?.into_iter().map(|name| format!("{SPARES}/{name}"));
        let keys = self.vault.names(KEYS).await?.into_iter().map(|key| format!("{KEYS}/{key}"));
        let marker = self.vault.names("").await?.into_iter().filter(|name| name == MARKER);
        let names = Vec::from_iter(packs.into_iter().map(pack::name).chain(keys).chain(marker).chain(spare));
        for_all(names, |name| async move { self.vault.depot.lock(&name, lock).await }).await.map(drop)
    }

    /// Without the right to read locks, nothing looks locked. The marker is locked for as long as any pack.
    pub(crate) async fn check_locks_show(&self) -> Result<()> {
        if self.vault.top.store.objects().is_none() || self.locked_until(MARKER).await?.is_some() {
            return Ok(());
        }
        let mut records = self.points().await?.into_iter().filter_map(|point| point.record.ok());
        match records.any(|record| record.locked_until > Some(now())) {
            true => Err(self.vault.top.refusal("it has locked points, and no lock shows; allow s3:GetObjectRetention")),
            false => Ok(()),
        }
    }

    /// In seconds since 1970, if that is still to come.
    pub async fn point_locked_until(&self, run: Run) -> Result<Option<i64>> {
        self.locked_until(&run.under(OUTCOMES)).await
    }

    pub(crate) async fn locked_until(&self, name: &str) -> Result<Option<i64>> {
        let lock = crate::vault::if_present(self.vault.depot.lock_of(name).await)?.flatten();
        Ok(lock.map(|lock| lock.until).filter(|until| *until > now()))
    }
}
