//! Going down into a subdirectory: describing both sides, and deciding how it enters the plan.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use store::{Described, Detail, Entry, Error, ErrorKind, Name, Result};
use tokio::try_join;
use tokio_util::task::TaskTracker;

use super::Walk;
use super::level::{Level, Phase, Scope, Subdirectory};
use super::listings::Listings;
use crate::encryption::Zoning;
use crate::filter::Standing;
use crate::plan::{DirectoryOp, Occupant, TOP};
use crate::{Outcome, Visit};

/// A run that is killed loses the directories that it was staging whole, so those are small.
const MOST_FILES_STAGED_WHOLE: usize = 256;
pub(crate) const MOST_BYTES_STAGED_WHOLE: u64 = 8 << 20;

/// A directory that is described, and whose listings have begun.
pub(super) struct Opened {
    pub op: DirectoryOp,
    /// Even if nothing happens in it.
    pub is_entered: bool,
    pub listings: Listings,
}

impl Walk {
    /// A directory is always a task of its own, so that a deep tree needs no deep stack.
    pub(super) async fn visit(
        self: &Arc<Self>,
        level: &Arc<Level>,
        below: Subdirectory,
        tasks: &TaskTracker,
    ) -> Result<()> {
        let walker = self.walkers.clone().try_acquire_owned().ok();
        let must_wait = walker.is_none();
        let visit = self.clone().subdirectory(level.clone(), below);
        let task = tasks.spawn(self.job.supervised(visit.map(|()| drop(walker))));
        if must_wait {
            task.await.map_err(|error| Error::new(ErrorKind::Other, error))?;
        }
        Ok(())
    }

    fn subdirectory(self: Arc<Self>, parent: Arc<Level>, below: Subdirectory) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let (path, listed) = (below.path.clone(), below.source.clone());
            let walked = match self.job.shift.get() {
                Some(shift) => Box::pin(self.delegate(shift, parent, below)).await,
                None => Box::pin(self.descend(parent, below)).await,
            };
            let Err(error) = walked else { return };
            let place = self.job.source.join(&path);
            let is_about_it = error.place.as_ref() == Some(&place.to_string());
            // Another directory may have taken its name, and even its inode.
            let is_gone = |now: Option<Entry>| {
                now.is_none_or(|now| !now.is_directory() || is_about_it && !listed.is_same_version(&now))
            };
            if error.kind == ErrorKind::NotFound && place.stat(Detail::Brief).await.is_ok_and(is_gone) {
                return self.job.vanished(&path);
            }
            if error.kind != ErrorKind::Denied || !self.job.options.filter.leaves_out_all_of(&path) {
                self.job.fail(&path, error);
            }
        })
    }

    async fn descend(self: &Arc<Self>, parent: Arc<Level>, below: Subdirectory) -> Result<()> {
        let scope = below.scope.clone();
        let Opened { op, is_entered, listings } = self.open(&parent.op.zoning, below).await?;
        let level = self.level(op, is_entered, scope, parent)?;
        let merged = self.merge(&level, listings).await;
        level.leave(&self.plan).and(merged)
    }

    pub(super) fn level(
        &self,
        op: DirectoryOp,
        is_entered: bool,
        scope: Scope,
        parent: Arc<Level>,
    ) -> Result<Arc<Level>> {
        let level = Level::new(DirectoryOp { id: self.last_id.add(1) + 1, ..op }, scope, Some(parent));
        if is_entered {
            level.enter(&self.plan, Phase::Copies)?;
        }
        Ok(level)
    }

    /// It has no number yet. `around` is its parent's zoning.
    pub(super) async fn open(
        &self,
        around: &Zoning,
        Subdirectory { path, source, target, scope }: Subdirectory,
    ) -> Result<Opened> {
        let job = &self.job;
        let is_new = target.same_kind().is_none();
        let is_included = scope.standing == Standing::Included;
        let mut listings = Listings::new(job, &path, scope.only.as_ref(), !is_new);
        if is_new && is_included && scope.only.is_none() && job.options.is_diff() {
            listings.source = store::Listing::empty();
        }
        let (source_place, target_place) = (job.source.join(&path), job.target.join(&path));
        let described_target = async {
            Ok(match target {
                Occupant::SameKind(entry) => Occupant::SameKind(Described::fetch(&target_place, entry).await?),
                Occupant::OtherKind(kind) => Occupant::OtherKind(kind),
                Occupant::Nothing => Occupant::Nothing,
            })
        };
        let (source, target, few, _) = try_join!(
            Described::fetch(&source_place, source),
            described_target,
            listings.source.rest_if_at_most(MOST_FILES_STAGED_WHOLE),
            listings.target.peek(),
        )?;
        let existing = target.same_kind().map(|target| &target.entry);
        let zoning = around.plan(job, &path, &source.entry, existing).await?;
        let is_staged_whole = is_new && !zoning.is_new && few.is_some_and(|entries| self.fit_in_staging(entries));
        if is_included {
            job.visit_once(|| Visit::new(&path, &source.entry, None, Outcome::Directory));
        }
        let op = DirectoryOp { id: TOP, path, source, target, is_staged_whole, is_passed: !is_included, zoning };
        let rules = job.rules.for_directory(&op);
        let differs = op.zoning.is_new
            || op
                .target
                .same_kind()
                .is_none_or(|it| !job.options.leaves_existing && !rules.differences(&op.source, it).is_empty());
        // A directory that is only passed through is not made for nothing, but it must keep out whom its source does.
        Ok(Opened { op, is_entered: differs && (is_included || !is_new), listings })
    }

    fn fit_in_staging(&self, entries: &[(Name, Entry)]) -> bool {
        let a_second = self.job.options.bandwidth.rate().map_or(u64::MAX, |rate| rate.get());
        self.job.target.store.objects().is_none()
            && self.job.options.warden.is_none()
            && entries.iter().all(|(_, entry)| !entry.is_directory())
            && entries.iter().map(|(_, entry)| entry.size).sum::<u64>() <= MOST_BYTES_STAGED_WHOLE.min(a_second)
    }
}
