//! Walks two trees together, many directories at once, and writes a plan.

mod delegated;
mod extras;
mod level;
mod listings;
mod policies;
mod selected;
mod share;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use store::{Detail, Entry, Error, ErrorKind, Kind, Name, Path, Result};
use tokio::sync::Semaphore;
use tokio::try_join;
use tokio_util::task::TaskTracker;

use self::level::{Level, Phase};
pub(crate) use self::level::{Scope, Subdirectory};
use self::listings::{Found, Listings};
use self::policies::Policies;
use crate::encryption::Zoning;
use crate::filter::Standing;
use crate::guard::{self, Sightings};
use crate::job::Job;
use crate::plan::{Amount, Described, DirectoryOp, FileOp, Occupant, Op, Plan, TOP, Total};
use crate::preflight::Tops;
use crate::spread::messages::Finds;
use crate::{Attribute, Counter, Keeping, Outcome, Visit, Whose, lock};

/// Each holds a page of both listings.
const DIRECTORIES_AT_ONCE: usize = 32;
/// More would only wait in the NameNode's queue, ahead of its other users.
const MOST_DIRECTORIES_OF_A_CREW: usize = 512;
/// A run that is killed loses the directories that it was staging whole, so those are small.
const MOST_FILES_STAGED_WHOLE: usize = 256;
pub(crate) const MOST_BYTES_STAGED_WHOLE: u64 = 8 << 20;
/// Hints would be most of a long plan's size, and stale by their turn.
const LONGEST_PLAN_WITH_HINTS: usize = 100_000;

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

/// A directory that is described, and whose listings have begun.
struct Opened {
    op: DirectoryOp,
    /// Even if nothing happens in it.
    is_entered: bool,
    listings: Listings,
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

    async fn take(self: &Arc<Self>, level: &Arc<Level>, name: &Name, found: Found, tasks: &TaskTracker) {
        if let Err(error) = self.name(level, name, found, tasks).await {
            self.job.fail(&level.op.path.child(name), error);
        }
    }

    async fn name(self: &Arc<Self>, level: &Arc<Level>, name: &Name, found: Found, tasks: &TaskTracker) -> Result<()> {
        let job = &self.job;
        if lock::is_run_directory(name) {
            return self.run_directory(level, name, found).await;
        }
        let (mut source, mut target) = match found {
            Found::InSource { source, target } => (source, target),
            Found::OnlyInTarget(entry) if job.options.seeks_extras() => return self.extra(level, name, entry).await,
            Found::OnlyInTarget(_) => return Ok(()),
        };
        let path = level.op.path.child(name);
        let standing = job.options.filter.judge((&path, Whose::Source), source.is_directory(), level.scope.standing);
        if standing == Standing::Excluded {
            return Ok(());
        }
        let only = level.scope.only.as_ref().and_then(|only| only.children.get(name)?.narrowing());
        // What has changed may have been under a directory that is a file by now.
        let is_typed = job.options.selection.as_ref().is_some_and(|all| !all.is_of_changes);
        self.check_copyable(&path, &source, is_typed && only.as_ref().is_some_and(|only| !only.children.is_empty()))?;
        let mut policies = <[Policies; 2]>::default();
        if matches!(job.rules.keeping, Keeping::AllWithPolicies) {
            policies[0] = level.scope.policies[0].take_inherited(&mut source);
            policies[1] = target.as_mut().map(|it| level.scope.policies[1].take_inherited(it)).unwrap_or_default();
        }
        if let Some(other) = target.as_ref().filter(|target| target.kind != source.kind) {
            if job.options.warden.is_some() {
                return Ok(());
            }
            self.check_displaceable(level, &path, &source, other).await?;
        }
        let target = Occupant::of(target, source.kind);
        if source.kind == Kind::File {
            return self.file(level, path, source, target);
        }
        let below = Subdirectory { path, source, target, scope: Scope { standing, only, policies } };
        if let Some(mut finds) = self.finds() {
            finds.subdirectories.push(below);
            return Ok(());
        }
        self.visit(level, below, tasks).await
    }

    /// A directory is always a task of its own, so that a deep tree needs no deep stack.
    async fn visit(self: &Arc<Self>, level: &Arc<Level>, below: Subdirectory, tasks: &TaskTracker) -> Result<()> {
        let walker = self.walkers.clone().try_acquire_owned().ok();
        let must_wait = walker.is_none();
        let visit = self.clone().subdirectory(level.clone(), below);
        let task = tasks.spawn(self.job.supervised(visit.map(|()| drop(walker))));
        if must_wait {
            task.await.map_err(|error| Error::new(ErrorKind::Other, error))?;
        }
        Ok(())
    }

    async fn run_directory(&self, level: &Level, name: &Name, found: Found) -> Result<()> {
        let path = level.op.path.child(name);
        let target = match found {
            Found::InSource { source, .. }
                if !source.is_directory() || !lock::is_genuine(&self.job.source.join(&path)).await? =>
            {
                return Err(self
                    .job
                    .source
                    .join(&path)
                    .error(ErrorKind::Unsupported, "howdah reserves this name; rename it"));
            }
            Found::InSource { target, .. } => {
                tracing::warn!("{} is another run's lock and staging, and is left out", self.job.source.join(&path));
                target
            }
            Found::OnlyInTarget(target) => Some(target),
        };
        match target {
            Some(target) if target.is_directory() => {
                level.push(&self.plan, Phase::Copies, &Op::Sweep(level.op.id, path))
            }
            _ => Ok(()),
        }
    }

    fn check_copyable(&self, path: &Path, source: &Entry, has_selected_children: bool) -> Result<()> {
        let refuse = |cause: String| Err(self.job.source.join(path).error(ErrorKind::Unsupported, cause));
        match source.kind {
            Kind::Symlink | Kind::Special | Kind::Misnamed => {
                refuse(format!("it is a {}, which howdah does not copy or compare; exclude it", source.kind.noun()))
            }
            Kind::File if has_selected_children => {
                refuse("the list of files has it as a directory; correct the list".into())
            }
            _ if self.job.options.is_diff() => Ok(()),
            _ => self.job.target.store.check_path(&self.job.target.path.join(path)),
        }
    }

    async fn check_displaceable(&self, level: &Level, path: &Path, source: &Entry, target: &Entry) -> Result<()> {
        let clash = |advice: &str| {
            let cause =
                format!("it is a {}, and the source's is a {}; {advice}", target.kind.noun(), source.kind.noun());
            Err(self.job.target.join(path).error(ErrorKind::Exists, cause))
        };
        if self.job.options.is_diff() {
            return Ok(());
        }
        if !self.job.options.delete {
            return clash(if self.job.options.leaves_existing { "move it away" } else { "remove it, or add --delete" });
        }
        let survey =
            self.survey(level, path, target, self.standing_in_target(path, target, level.scope.standing)).await?;
        if survey.is_protected {
            return clash("it is excluded, or something in it is, so move it away yourself");
        }
        self.count_extra(level, survey.guarded);
        Ok(())
    }

    fn file(&self, level: &Level, path: Path, mut source: Entry, mut target: Occupant<Entry>) -> Result<()> {
        let (job, plan) = (&self.job, &self.plan);
        level.op.zoning.check_decryption(job, &path, &source)?;
        let existing = target.same_kind();
        existing.map_or_else(|| plan.added.add(Amount::of(&source)), |target| plan.shared.add(Amount::of(target)));
        // The top may have to be more private than its source.
        let is_identical = |it: &Entry| !path.is_top() && job.rules.looks_identical(job.comparison(&path), &source, it);
        if existing.is_some_and(|it| job.options.leaves_existing || is_identical(it)) {
            job.unchanged();
            job.visit_once(|| Visit::new(&path, &source, existing, Outcome::Skipped));
            return Ok(());
        }
        let growth = source.size.saturating_sub(existing.map_or(0, |target| target.size));
        let is_replicated = !level.is_striped && job.rules.keeping.has(Attribute::Replication);
        let replicas = source.layout.filter(|_| is_replicated).map_or(1, |layout| layout.replication);
        plan.new_names.add(existing.is_none().into());
        plan.new_bytes.add(growth);
        plan.new_replicated_bytes.add(growth.saturating_mul(replicas.into()));
        job.progress.plan(source.size);
        if let Occupant::SameKind(target) = &mut target {
            target.hint.clear();
        }
        if plan.copies.len() > LONGEST_PLAN_WITH_HINTS {
            source.hint.clear();
        }
        level.push(
            plan,
            Phase::Copies,
            &Op::File(level.op.id, Box::new(FileOp { path, source, target, must_copy: false })),
        )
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

    fn level(&self, op: DirectoryOp, is_entered: bool, scope: Scope, parent: Arc<Level>) -> Result<Arc<Level>> {
        let level = Level::new(DirectoryOp { id: self.last_id.add(1) + 1, ..op }, scope, Some(parent));
        if is_entered {
            level.enter(&self.plan, Phase::Copies)?;
        }
        Ok(level)
    }

    /// It has no number yet. `around` is its parent's zoning.
    async fn open(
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
