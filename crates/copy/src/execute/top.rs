//! Takes the top of the target for a run, and gives it back.

use std::sync::Arc;

use store::{Error, ErrorKind, Kind, Path, Place, Result};

use super::Executor;
use super::directory::{Directory, OWNER_HAS_ALL, Volume};
use super::fitting::Fitting;
use crate::job::Job;
use crate::lock::{self, Lock};
use crate::plan::{Described, Occupant};
use crate::preflight::Tops;
use crate::{Action, Change};

const MODE_OF_PARENTS: u16 = 0o755;

/// Makes the target's top if need be, and locks it. A target that is one file is locked in the directory around it.
pub(super) async fn take(job: &Arc<Job>, tops: &mut Tops) -> Result<Directory> {
    for parent in &tops.missing {
        make_durably(parent, MODE_OF_PARENTS).await?;
    }
    let target = &job.target;
    if let Some((around, name)) = target.parent().zip(target.path.name()).filter(|_| !tops.source.entry.is_directory())
    {
        let volume = around.store.volume(&around.path, &around.entry(store::Detail::Brief).await?).await?;
        let lock = Lock::claim(job, lock::run_directory_for_file(&around, &name)).await?;
        return Ok(Directory::new(target.clone(), Path::default(), None, Arc::new(Volume { name: volume, lock })));
    }
    let mut current = match &tops.target {
        Occupant::SameKind(current) => current.clone(),
        _ => {
            let made = make_durably(target, OWNER_HAS_ALL).await?;
            job.record(Change { path: Path::default(), kind: Kind::Directory, action: Action::Create, bytes: 0 });
            if made.has_acl { Described::fetch(target, made).await? } else { Described::plain(made) }
        }
    };
    tops.zoning.create_if_new(target, &mut current.entry).await?;
    let name = target.store.volume(&target.path, &current.entry).await?;
    let mut fitting =
        Fitting::new(job.rules, target.clone(), tops.ancestors.shield(&tops.source), current.clone(), true);
    fitting.allow_changes(OWNER_HAS_ALL).await?;
    let lock = Lock::claim(job, lock::run_directory(target)).await?;
    tops.target = Occupant::SameKind(current);
    Ok(Directory::new(target.clone(), Path::default(), Some(fitting), Arc::new(Volume { name, lock })))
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
        self.has_begun.add(1);
        let Some(fitting) = fitting.as_mut() else { return Ok(()) };
        fitting.settle_access(&self.refusals, OWNER_HAS_ALL).await.map_err(|error| match error.kind {
            ErrorKind::Denied => {
                Error { kind: ErrorKind::Refused, cause: format!("refused: {}", error.cause), ..error }
            }
            _ => error,
        })
    }

    /// Leaves nothing of the run's own. A run that never began leaves the top as it found it.
    pub async fn end(&self, tops: &Tops) -> Result<()> {
        let is_still_owner =
            self.top.lock().renew().await.map_or_else(|error| error.kind != ErrorKind::Refused, |()| true);
        self.top.lock().release().await?;
        let Some(mut fitting) = self.top.fitting.lock().await.take().filter(|_| is_still_owner) else {
            return sync_parent(&self.job.target).await;
        };
        if self.has_begun.get() == 0 {
            return fitting.restore().await;
        }
        self.top.place.sync_directory().await?;
        fitting.finish(&self.refusals).await?;
        self.job.is_first_pass.store(true, std::sync::atomic::Ordering::Relaxed);
        self.report_directory(&Path::default(), &fitting, &tops.source, self.top_is_new);
        sync_parent(&self.job.target).await
    }
}
