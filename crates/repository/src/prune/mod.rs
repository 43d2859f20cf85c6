//! Removes points, and frees the packs that no point needs.
//!
//! Packs are first condemned, which is for good. No backup that begins later uses them. Once all that began earlier have
//! ended, the points are marked again, what they need is moved out, and the packs go.

mod condemn;
mod sweep;
mod tidy;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use copy::CancellationToken;
use store::{Error, ErrorKind, Result};

use crate::Repository;
use crate::ids::{Batch, Run};
use crate::notices::{DAMAGE, Notice};
use crate::pack;
use crate::points::{GONE, made_name};
use crate::runs::{self, Claim, Hold, OUTCOMES, RUNS};
use crate::survey::{Nothing, Survey};
use crate::vault::{for_all, if_present, unless_present};

#[derive(Default)]
pub struct Pruning {
    /// Those that are pinned or locked stay all the same.
    pub points: Vec<Run>,
    /// Locks the points that stay, and all that they need, for this long from now.
    pub lock_for: Option<Duration>,
    pub dry_run: bool,
}

/// In a dry run, what would be.
#[derive(Debug, Default)]
pub struct Freed {
    pub points: Vec<Run>,
    pub locked_points: Vec<Run>,
    pub bytes_deleted: u64,
    /// What was moved out of the packs that were deleted.
    pub bytes_repacked: u64,
    /// In packs that a later prune will delete, once the backups that run now have ended.
    pub bytes_waiting: u64,
}

struct Prune<'a> {
    repository: &'a Arc<Repository>,
    marks: Arc<Survey<Nothing>>,
    marked: BTreeSet<Run>,
    /// The latest time until which a marked point has its packs locked.
    locked_until: Option<i64>,
    /// Some marked blob is in no pack.
    has_lost_data: bool,
    freed: Freed,
}

impl Repository {
    pub async fn prune(self: &Arc<Self>, pruning: &Pruning, interrupt: &CancellationToken) -> Result<Freed> {
        let marks = Survey::new(&self.pages, Nothing);
        let mut prune = Prune {
            repository: self,
            marks,
            marked: BTreeSet::new(),
            locked_until: None,
            has_lost_data: false,
            freed: Freed::default(),
        };
        let interrupted = Error::new(ErrorKind::Interrupted, "interrupted; the same command goes on from here");
        if pruning.dry_run {
            let rehearsed = interrupt.run_until_cancelled(Box::pin(prune.rehearse(pruning))).await;
            return rehearsed.ok_or(interrupted)?.map(|()| prune.freed);
        }
        let Some(hold) = interrupt.run_until_cancelled(Hold::take(&self.vault, crate::Lane::PRUNES, None)).await else {
            return Err(interrupted);
        };
        let hold = hold?;
        let done = interrupt.run_until_cancelled(Box::pin(prune.run(pruning, &hold))).await;
        let ended = hold.end().await;
        done.ok_or(interrupted)?.and(ended).map(|()| prune.freed)
    }
}

impl Prune<'_> {
    async fn run(&mut self, pruning: &Pruning, hold: &Hold) -> Result<()> {
        let vault = &self.repository.vault;
        let others = runs::unended(vault).await?.into_iter().filter(|(run, _)| *run != hold.run);
        for_all(others, |(run, claim)| async move { runs::outlive(vault, run, &claim).await }).await?;
        self.choose_points(&pruning.points).await?;
        for run in &self.freed.points {
            self.remove_point(*run).await?;
        }
        let doomed = self.plan(&[]).await?;
        if let Some(locking) =
            self.repository.locking(hold.run, pruning.lock_for).await?.filter(|_| pruning.lock_for.is_some())
        {
            let lock = locking.for_a_point();
            self.repository.lock_packs(self.repository.packs_with(&self.marks.whole).await?, lock).await?;
            for_all(self.marked.clone(), |run| async move { vault.depot.lock(&run.under(OUTCOMES), lock).await })
                .await?;
        }
        self.condemn(doomed).await?;
        let verdicts = self.verdicts().await?;
        if verdicts.iter().any(|it| it.is_ripe) {
            self.mark(&runs::unended(vault).await?, &[]).await?;
            // What follows is safe however late it is done, if no other prune has come between until now.
            hold.check().await?;
        }
        self.sweep(hold.run, &verdicts).await?;
        let unended = runs::unended(vault).await?;
        let has_ended = |batch: &Batch| batch.run == hold.run || !runs::is_among(batch.run, &unended);
        self.repository.blobs.index.rewrite(hold.run, has_ended).await?;
        self.tidy().await?;
        if self.has_lost_data {
            self.repository.publish(DAMAGE, &Notice::default()).await?;
            let cause = "a pack that points need is missing; the next backup stores again what the source still has, and \
                         `howdah verify --all` names the files";
            return Err(vault.top.error(ErrorKind::Corrupt, cause));
        }
        Ok(())
    }

    async fn rehearse(&mut self, pruning: &Pruning) -> Result<()> {
        self.choose_points(&pruning.points).await?;
        let doomed = self.plan(&self.freed.points.clone()).await?;
        self.freed.bytes_deleted = doomed.values().map(|it| it.size).sum();
        self.freed.bytes_repacked = doomed.values().map(|it| it.live).sum();
        Ok(())
    }

    async fn choose_points(&mut self, points: &[Run]) -> Result<()> {
        let repository = self.repository;
        repository.check_locks_show().await?;
        let lanes = BTreeSet::from_iter(points.iter().map(|run| run.lane));
        let pins = for_all(lanes, |lane| repository.pins(lane)).await?;
        let unpinned = Vec::from_iter(points.iter().copied().filter(|run| !pins.iter().any(|it| it.contains_key(run))));
        for (run, lock) in
            unpinned.iter().zip(for_all(unpinned.clone(), |run| repository.point_locked_until(run)).await?)
        {
            if lock.is_some() { &mut self.freed.locked_points } else { &mut self.freed.points }.push(*run);
        }
        Ok(())
    }

    async fn remove_point(&self, run: Run) -> Result<()> {
        let vault = &self.repository.vault;
        // A backup that is running builds on the newest.
        let is_newest = self.repository.runs_with_points(run.lane).await?.keys().next_back() == Some(&run);
        let hold = if is_newest { Some(Hold::take(vault, run.lane, None).await?) } else { None };
        let removed = async {
            if if_present(vault.depot.read(&made_name(run), None).await)?.is_none() {
                unless_present(vault.depot.add(&(run.under(RUNS) + GONE), b"\n"[..].into()).await)?;
            }
            vault.remove_all([made_name(run), run.under(RUNS)]).await?;
            vault.depot.settle(&format!("{RUNS}/{}", run.lane)).await?;
            vault.depot.remove(&run.under(OUTCOMES)).await?;
            vault.depot.settle(&format!("{OUTCOMES}/{}", run.lane)).await
        };
        let removed = removed.await;
        if let Some(hold) = hold { removed.and(hold.end().await) } else { removed }
    }

    /// The order matters. A pack that is listed is of a run that is then seen to go on, or whose point is then seen.
    async fn plan(&mut self, leaving_out: &[Run]) -> Result<condemn::Doomed> {
        let (repository, vault) = (self.repository, &self.repository.vault);
        repository.heed_damage().await?;
        let packs = pack::list_all(vault).await?;
        let unended = runs::unended(vault).await?;
        repository.blobs.index.adopt(|batch| !runs::is_among(batch.run, &unended)).await?;
        self.mark(&unended, leaving_out).await?;
        self.choose_packs(packs, &unended).await
    }

    /// A reader claims before it sees that its point exists, so the claims are listed after any point is removed.
    async fn mark(&mut self, unended: &[(Run, Claim)], leaving_out: &[Run]) -> Result<()> {
        let vault = &self.repository.vault;
        let stuck = |run: Run, error: Error| {
            match error.kind {
            ErrorKind::Corrupt => vault.top.refusal(format!(
                "nothing is freed, since what point {} of source {:08x} needs is not known ({error}); a backup may mend \
                 it, or else remove it with --forget",
                run.number,
                run.lane.short()
            )),
            _ => error,
        }
        };
        let points = self.repository.points().await?;
        // A point that a killed prune has removed must not come back once its packs are gone.
        let lanes = vault.lanes(OUTCOMES).await?;
        for_all(lanes, |lane| async move { vault.depot.settle(&format!("{OUTCOMES}/{lane}")).await }).await?;
        for point in points.into_iter().filter(|it| !leaving_out.contains(&it.run)) {
            if self.marked.insert(point.run) {
                let record = point.record.map_err(|error| stuck(point.run, error))?;
                if ![crate::FILES, crate::NAMENODE, crate::HBASE].contains(&&*record.kind) {
                    let cause = format!("a point is of the kind {:?}, which takes a later howdah", record.kind);
                    return Err(stuck(point.run, Error::new(ErrorKind::Corrupt, cause)));
                }
                self.locked_until = self.locked_until.max(record.locked_until);
                self.marks.point(record.root).await.map_err(|error| stuck(point.run, error))?;
            }
        }
        for root in unended.iter().filter_map(|(_, claim)| claim.reads) {
            match self.marks.point(root).await {
                // Its point was pruned before it began.
                Err(error) if error.kind == ErrorKind::Corrupt => {}
                marked => marked?,
            }
        }
        Ok(())
    }
}
