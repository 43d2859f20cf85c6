//! A worker's share of a walk: it merges one directory's listings, and sends the outcome in slices.

use std::sync::Arc;

use crew::Errand;
use parking_lot::{Mutex, MutexGuard};
use store::{Name, Result};
use tokio_util::task::TaskTracker;

use super::Walk;
use super::descent::Opened;
use super::level::{Level, Scope};
use crate::job::Job;
use crate::plan::{Occupant, Op};
use crate::spread::messages::{Finds, Listing, Slice, Start, Work};
use crate::spread::{Observed, batches};

const NAMES_IN_A_SLICE: usize = 4096;

impl Walk {
    pub async fn share(job: &Arc<Job>, task: Listing, observed: &Observed, errand: &Errand) -> Result<()> {
        let (Listing { start, is_in_striped, moved_aside, keeps_hints }, walk) =
            (task, Walk::with(job, None, Some(Mutex::default())));
        job.moved_aside.learn(start.path(), moved_aside);
        let (level, mut listings, mut opened, done) = match start {
            Start::Closed(below, around) => {
                let below = super::Subdirectory { scope: below.scope.at(job, &below.path), ..below };
                let scope = below.scope.clone();
                let Opened { mut op, is_entered, listings } = walk.open(&around, below).await?;
                op.is_staged_whole &= matches!(op.target, Occupant::Nothing);
                (Level::under(is_in_striped, op.clone(), scope, None), listings, Some((op, is_entered)), None)
            }
            Start::Open(op, scope, done) => {
                let level = Level::under(is_in_striped, *op.clone(), scope.at(job, &op.path), None);
                (level.clone(), walk.listings_of(&level), None, done)
            }
        };
        loop {
            let (mut last, mut count) = (None::<Name>, 0);
            while count < NAMES_IN_A_SLICE
                && let Some((name, found)) = listings.next().await?
            {
                job.check_running()?;
                if done.as_ref().is_none_or(|done| name > *done) {
                    walk.take(&level, &name, found, &TaskTracker::new()).await;
                    (last, count) = (Some(name), count + 1);
                }
            }
            let slice = walk.slice(&level, keeps_hints).await?;
            errand.reply(&Slice { opened: opened.take(), last, record: observed.take_record(job)?, ..slice }).await;
            if count < NAMES_IN_A_SLICE {
                return Ok(());
            }
        }
    }

    pub(super) fn finds(&self) -> Option<MutexGuard<'_, Finds>> {
        Some(self.finds.as_ref()?.lock())
    }

    async fn slice(&self, level: &Level, keeps_hints: bool) -> Result<Slice> {
        let (mut slice, mut files) = (Slice::default(), Vec::new());
        while let Some(op) = self.plan.copies.pop()? {
            match op {
                // The master must know of all that is moved aside.
                Op::File(_, op) if matches!(op.target, Occupant::OtherKind(_)) => slice.displacing.push(*op),
                Op::File(_, op) => files.push(Work::File(*op)),
                Op::Sweep(_, path) => slice.sweeps.push(path),
                Op::Enter(..) | Op::Delete(..) | Op::Batch(..) | Op::Leave(_) => {}
            }
        }
        slice.batches = batches::of_files(&self.job, files, level.op.is_staged_whole, keeps_hints).await;
        let finds = self.finds().map(|mut finds| std::mem::take(&mut *finds)).unwrap_or_default();
        Ok(Slice { finds, totals: self.plan.take_totals(), unlisted_extra: self.unlisted_extra.take(), ..slice })
    }
}

impl Scope {
    /// For one that has come from another process.
    pub(super) fn at(&self, job: &Job, path: &store::Path) -> Scope {
        Scope { only: job.options.selection.as_ref().and_then(|all| all.narrowing_at(path)), ..self.clone() }
    }
}
