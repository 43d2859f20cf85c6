//! Walks two trees together, many directories at once, and writes a plan.

mod delegated;
mod descent;
mod extras;
mod level;
mod listings;
mod names;
mod policies;
mod selected;
mod share;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use store::{Detail, Kind, Path, Result};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

pub(crate) use self::descent::MOST_BYTES_STAGED_WHOLE;
use self::level::Level;
pub(crate) use self::level::{Scope, Subdirectory};
use self::listings::Listings;
use self::policies::Policies;
use crate::guard::{self, Sightings};
use crate::job::Job;
use crate::plan::{DirectoryOp, Occupant, Plan, TOP, Total};
use crate::preflight::Tops;
use crate::spread::messages::Finds;
use crate::{Counter, Whose};

/// Each holds a page of both listings.
const DIRECTORIES_AT_ONCE: usize = 32;
/// More would only wait in the NameNode's queue, ahead of its other users.
const MOST_DIRECTORIES_OF_A_CREW: usize = 512;

pub(crate) struct Walk {
    job: Arc<Job>,
    pub plan: Plan,
    pub sightings: Arc<Sightings>,
    /// If there is an earlier walk's, only what it saw too is planned for deletion. The rest is `unconfirmed`.
    confirming: Option<Arc<Sightings>>,
    pub unconfirmed: Counter,
    /// What the plan deletes without a list of files naming it.
    unlisted_extra: Total,
    last_id: Counter,
    walkers: Arc<Semaphore>,
    /// A worker walks one directory, and hands these to its master.
    finds: Option<Mutex<Finds>>,
}

impl Walk {
    pub fn new(job: &Arc<Job>, confirming: Option<Arc<Sightings>>) -> Arc<Walk> {
        Walk::with(job, confirming, None)
    }

    fn with(job: &Arc<Job>, confirming: Option<Arc<Sightings>>, finds: Option<Mutex<Finds>>) -> Arc<Walk> {
        let for_a_crew = job.shift.get().map_or(0, |shift| (4 * shift.crew().size()).min(MOST_DIRECTORIES_OF_A_CREW));
        Arc::new(Walk {
            job: job.clone(),
            plan: Plan::default(),
            sightings: Arc::default(),
            confirming,
            unconfirmed: Counter::default(),
            unlisted_extra: Total::default(),
            last_id: Counter::default(),
            walkers: Arc::new(Semaphore::new(DIRECTORIES_AT_ONCE.max(for_a_crew))),
            finds,
        })
    }

    /// Whatever cannot be listed is recorded as a failure of the job.
    pub async fn run(self: &Arc<Self>, tops: &Tops) {
        let job = &self.job;
        job.progress.is_listed.store(false, Relaxed);
        job.progress.passes.add(1);
        if let Err(error) = job.unless_stopped(self.top(tops)).await {
            job.fail(&Path::default(), error);
        }
        job.progress.is_listed.store(true, Relaxed);
        self.sightings.seal();
        self.plan.copies.close();
        self.plan.deletes.close();
    }

    async fn top(self: &Arc<Self>, tops: &Tops) -> Result<()> {
        let (job, path) = (&self.job, Path::default());
        let only = job.options.selection.as_ref().and_then(|selection| selection.narrowing());
        let tops_own = [Some(&tops.source), tops.target.same_kind()].map(|top| top.map(|top| top.entry.clone()));
        let policies =
            tops_own.map(|top| top.map(|mut top| Policies::default().take_inherited(&mut top)).unwrap_or_default());
        let scope = Scope { standing: job.options.filter.top(), only, policies };
        let op = DirectoryOp {
            id: TOP,
            path: path.clone(),
            source: tops.source.clone(),
            target: tops.target.clone(),
            is_staged_whole: false,
            is_passed: false,
            zoning: tops.zoning.clone(),
        };
        let level = Level::new(op, scope, None);
        if !tops.source.entry.is_directory() {
            if job.options.filter.leaves_out(&path, Whose::Source) {
                return Ok(());
            }
            let target = job.target.stat(Detail::ForReading).await?;
            return self.file(&level, path, tops.source.entry.clone(), Occupant::of(target, Kind::File));
        }
        match job.shift.get() {
            Some(shift) => self.delegate_top(shift, &level).await?,
            None => self.merge(&level, self.listings_of(&level)).await?,
        }
        if level.scope.only.is_some()
            && self.confirming.is_none()
            && guard::applies(job)
            && job.options.target_amount.is_none()
        {
            self.weigh_whole_target().await?;
        }
        Ok(())
    }

    fn listings_of(&self, Level { op, scope, .. }: &Level) -> Listings {
        Listings::new(&self.job, &op.path, scope.only.as_ref(), op.target.same_kind().is_some())
    }

    async fn merge(self: &Arc<Self>, level: &Arc<Level>, mut listings: Listings) -> Result<()> {
        let subdirectories = TaskTracker::new();
        let merged = async {
            while let Some((name, found)) = listings.next().await? {
                self.job.check_running()?;
                self.take(level, &name, found, &subdirectories).await;
            }
            Ok(())
        };
        let merged = merged.await;
        drop(listings);
        subdirectories.close();
        subdirectories.wait().await;
        merged
    }
}
