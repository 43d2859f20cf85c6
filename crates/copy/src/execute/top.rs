//! Takes the top of the target for a run, and gives it back.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use store::{Described, Detail, ErrorKind, Kind, Path, Place, Result};

use super::Executor;
use super::directory::{Directory, OWNER_HAS_ALL, Volume};
use super::fitting::Fitting;
use super::passage::{self, volume_name};
use crate::job::Job;
use crate::lock::{self, Lock};
use crate::plan::Occupant;
use crate::preflight::Tops;
use crate::{Action, Change};

const MODE_OF_PARENTS: u16 = 0o755;

/// Makes the target's top if need be, and locks it. A target that is one file is locked in the directory around it.
pub(super) async fn take(job: &Arc<Job>, tops: &mut Tops) -> Result<Directory> {
    let (target, keeping) = (&job.target, job.rules.keeping);
    // An object's key implies the directories above it.
    for parent in tops.missing.iter().filter(|parent| parent.store.objects().is_none()) {
        make_durably(parent, keeping.in_passing().first_mode(MODE_OF_PARENTS, 0o777)).await?;
    }
    if let Some((around, name)) = target.parent().zip(target.path.name()).filter(|_| !tops.source.entry.is_directory())
    {
        // Nothing lists this directory, so only a run that asks for the same name clears what a dead one has left.
        let lock = match Lock::claim(job, lock::run_directory_for_file(&around, &name)).await {
            Err(error) if job.options.shares_target && matches!(error.kind, ErrorKind::Refused | ErrorKind::Denied) => {
                Lock::claim(job, lock::private_run_directory(&around)).await?
            }
            lock => lock?,
        };
        let volume = Volume::new(String::new(), lock.into(), &Described::default());
        return Ok(Directory::new(target.clone(), Path::default(), None, volume));
    }
    let mut rules = job.rules;
    rules.keeping = keeping.for_the_top();
    let mut current = match &tops.target {
        Occupant::SameKind(current) => current.clone(),
        _ => {
            let made = make_durably(target, rules.keeping.first_mode(OWNER_HAS_ALL, 0o777)).await?;
            job.record(Change { path: Path::default(), kind: Kind::Directory, action: Action::Create, bytes: 0 });
            passage::made(job, target, made).await?
        }
    };
    tops.zoning.create_if_new(target, &mut current.entry).await?;
    let name = volume_name(job, target, &current).await?;
    let (model, permit) = passage::model(job, &Path::default(), &tops.ancestors.shield(&tops.source), &current).await?;
    let mut fitting = Fitting::new(rules, target.clone(), model, current.clone(), true);
    fitting.permit = permit;
    fitting.allow_changes(OWNER_HAS_ALL).await?;
    let lock = match &job.options.tenure {
        Some(tenure) => tenure.lock.clone(),
        None => Lock::claim(job, lock::run_directory(job, target)).await?.into(),
    };
    let volume = Volume::new(name, lock, &current);
    tops.target = Occupant::SameKind(current);
    Ok(Directory::new(target.clone(), Path::default(), Some(fitting), volume))
}

async fn make_durably(directory: &Place, mode: u16) -> Result<store::Entry> {
    let made = directory.make_directory(mode).await?;
    sync_parent(directory).await.map(|()| made)
}

async fn sync_parent(place: &Place) -> Result<()> {
    let Some(parent) = place.parent() else { return Ok(()) };
    match parent.sync_directory().await {
        // A drop box can be written to and not opened. Syncing what is in it has to do.
        Err(error) if error.kind == ErrorKind::Denied => Ok(()),
        synced => synced,
    }
}

impl Executor {
    /// Closes the top to all who may not read the source. Comes before anything is put in it.
    pub async fn begin(&self) -> Result<()> {
        let mut fitting = self.top.fitting.lock().await;
        self.has_begun.store(true, Relaxed);
        let Some(fitting) = fitting.as_mut() else { return Ok(()) };
        fitting.settle_access(&self.refusals, OWNER_HAS_ALL).await.map_err(|error| match error.kind {
            ErrorKind::Denied => self.top.place.refusal(error.cause),
            _ => error,
        })
    }

    /// Takes a new look at the source's top, for another pass.
    pub async fn refresh(&self, tops: &mut Tops) -> Result<()> {
        let top = &self.job.source.top;
        if !self.job.has_own_top() || self.job.options.leaves_existing || self.job.options.warden.is_some() {
            return Ok(());
        }
        let entry = top.entry(Detail::ForReading).await?;
        if entry.kind != tops.source.entry.kind {
            return Err(top.error(ErrorKind::Changed, format!("it has become a {}; run again", entry.kind.noun())));
        }
        tops.source = Described::fetch(top, entry).await?;
        if let Some(fitting) = self.top.fitting.lock().await.as_mut() {
            fitting.follow(tops.ancestors.shield(&tops.source));
        }
        self.begin().await
    }

    /// Leaves nothing of the run's own. A run that never began leaves the top as it found it.
    pub async fn end(&self, tops: &Tops) -> Result<()> {
        let is_still_owner =
            self.top.lock().renew().await.map_or_else(|error| error.kind != ErrorKind::Refused, |()| true);
        if self.job.options.tenure.is_none() {
            self.top.lock().release().await?;
        }
        let Some(mut fitting) = self.top.fitting.lock().await.take().filter(|_| is_still_owner) else {
            return sync_parent(&self.job.target).await;
        };
        if !self.has_begun.load(Relaxed) {
            return fitting.restore().await;
        }
        self.top.place.sync_directory().await?;
        fitting.finish(&self.refusals).await?;
        if !self.job.options.leaves_existing {
            self.job.not_kept(&Path::default(), fitting.not_kept(&tops.source));
        }
        if !self.top_is_new {
            self.report_update(&Path::default(), &fitting);
        }
        sync_parent(&self.job.target).await
    }
}
