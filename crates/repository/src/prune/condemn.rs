//! Which packs are to go, and when they may.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::OptionFuture;
use store::{ErrorKind, Result, Time};

use super::Prune;
use crate::ids::{BlobId, Lane, PackId, Run};
use crate::index::Effort;
use crate::notices::{CONDEMNED, Notice};
use crate::pack::{self, Presence};
use crate::runs::{self, Claim, RUNS};
use crate::vault::{for_all, unless_present};

pub(super) const AWAITED: &str = "awaited";
/// What a killed backup has stored waits this long for the next one.
pub(super) const TIME_TO_RESUME: i128 = 7 * 24 * 3600 * Time::SECOND;

pub(super) struct Usage {
    pub size: u64,
    pub live: u64,
}

pub(super) type Doomed = BTreeMap<PackId, Usage>;

/// One notice of condemned packs.
pub(super) struct Verdict {
    pub name: String,
    pub packs: BTreeSet<PackId>,
    /// Every run that may not have seen it has ended.
    pub is_ripe: bool,
}

impl Prune<'_> {
    /// Those that are over half dead, or damaged. The index is trusted here, since a mistake costs only time.
    pub(super) async fn choose_packs(
        &mut self,
        packs: BTreeMap<PackId, u64>,
        unended: &[(Run, Claim)],
    ) -> Result<Doomed> {
        let (repository, blobs) = (self.repository, &self.repository.blobs);
        let mut usage: Doomed = packs.into_iter().map(|(pack, size)| (pack, Usage { size, live: 0 })).collect();
        let condemned =
            repository.condemned().await.or_else(|it| (it.kind == ErrorKind::Corrupt).then(BTreeSet::new).ok_or(it))?;
        let live = self.marks.whole.sorted()?;
        for id in live.iter() {
            let id = BlobId(id?);
            let copies = blobs.index.find(id).await?.into_iter().filter(|at| usage.contains_key(&at.pack));
            match copies.min_by_key(|at| (condemned.contains(&at.pack), blobs.is_suspect(at.pack))) {
                Some(at) => {
                    _ = usage.entry(at.pack).and_modify(|it| it.live += u64::from(at.length) + pack::ITEM as u64)
                }
                // A reader's point may have been pruned before it began.
                None if self.has_lost_data || unended.iter().any(|(_, claim)| claim.reads.is_some()) => {}
                None => self.has_lost_data = self.is_lost(id).await?,
            }
        }
        let (spared, slack) = (self.runs_to_resume(unended).await?, pack::slack(&repository.vault));
        let is_wasteful = |it: &Usage| it.live == 0 || 2 * it.live < it.size.saturating_sub(slack);
        usage.retain(|pack, it| blobs.is_suspect(*pack) || is_wasteful(it) && !spared.contains(&pack.batch.run));
        Ok(usage)
    }

    /// Its pack may be newer than the listing, or in no table.
    async fn is_lost(&self, id: BlobId) -> Result<bool> {
        let (index, presence) = (&self.repository.blobs.index, Presence::new(&self.repository.vault));
        for effort in [None, Some(Effort::WhatIsNew), Some(Effort::AllPacks)] {
            OptionFuture::from(effort.map(|effort| index.search(effort))).await.transpose()?;
            if for_all(index.find(id).await?, |at| presence.has(at.pack)).await?.contains(&true) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Those that go on, and the recent ones that have not been followed by a point.
    async fn runs_to_resume(&self, unended: &[(Run, Claim)]) -> Result<BTreeSet<Run>> {
        let vault = &self.repository.vault;
        let claims = for_all(vault.lanes(RUNS).await?, |lane| runs::numbered(vault, RUNS, lane)).await?;
        let is_followed = |run: &Run| self.marked.range(run..).next().is_some_and(|later| later.lane == run.lane);
        let recent = claims.into_iter().flatten().filter(|(_, it)| Time::now().0 - it.written.0 < TIME_TO_RESUME);
        let recent = recent.map(|(run, _)| run).filter(|run| !is_followed(run) && !self.freed.points.contains(run));
        Ok(recent.chain(unended.iter().map(|(run, _)| *run)).filter(|run| run.lane != Lane::PRUNES).collect())
    }

    pub(super) async fn condemn(&self, doomed: Doomed) -> Result<()> {
        let (repository, packs) = (self.repository, Vec::from_iter(doomed.into_keys()));
        // Deleting a locked pack would free nothing.
        let locks =
            for_all(packs.clone(), |pack| async move { repository.locked_until(&pack::name(pack)).await }).await?;
        let notices = repository.vault.read_all::<Notice>(CONDEMNED).await?;
        let already = BTreeSet::from_iter(notices.iter().flat_map(|(_, notice)| notice).flat_map(Notice::packs));
        let new = Vec::from_iter(
            packs.into_iter().zip(locks).filter(|(pack, lock)| lock.is_none() && !already.contains(pack)),
        );
        if !new.is_empty() {
            repository.publish(CONDEMNED, &Notice::of(new.into_iter().map(|(pack, _)| pack))).await?;
        }
        Ok(())
    }

    /// The runs that a notice awaits are those that were going on just after it was seen.
    pub(super) async fn verdicts(&self) -> Result<Vec<Verdict>> {
        let vault = &self.repository.vault;
        let notices = vault.read_all::<Notice>(CONDEMNED).await?;
        if notices.is_empty() {
            return Ok(Vec::new());
        }
        vault.depot.settle(CONDEMNED).await?;
        let awaited = BTreeMap::from_iter(vault.read_all::<Vec<String>>(AWAITED).await?);
        let backups = runs::unended(vault).await?.into_iter().map(|(run, _)| run);
        let backups = Vec::from_iter(backups.filter(|run| run.lane.is_a_sources()).map(|it| it.to_string()));
        let mut verdicts = Vec::new();
        for (name, notice) in notices {
            let is_ripe = match awaited.get(&name) {
                Some(Ok(runs)) => !runs.iter().any(|run| backups.contains(run)),
                None if !backups.is_empty() => {
                    unless_present(vault.add(&format!("{AWAITED}/{name}"), &backups).await)?;
                    false
                }
                _ => backups.is_empty(),
            };
            // One that cannot be read condemns nothing, and stops all backups until it is gone.
            let packs = notice.as_ref().map(|it| it.packs().collect()).unwrap_or_default();
            verdicts.push(Verdict { name, packs, is_ripe: is_ripe || notice.is_err() });
        }
        Ok(verdicts)
    }
}
