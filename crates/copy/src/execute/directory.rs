//! A directory of the target, from when it is made or found until all in it is done.

use std::sync::{Arc, Mutex, PoisonError};

use store::{Entry, ErrorKind, Kind, Path, Place, Result};
use tokio::sync::OnceCell;

use super::Executor;
use super::fitting::Fitting;
use crate::job::Job;
use crate::lock::{self, Lock};
use crate::plan::{Described, DirectoryOp, Occupant};
use crate::{Action, Change, Counter};

pub(super) const OWNER_HAS_ALL: u16 = 0o700;

pub(super) struct Directory {
    /// Where it is now, which is in staging if it is staged whole.
    pub place: Place,
    /// The path in the tree that `place` stands for.
    path: Path,
    /// Nothing for the directory around a target that is one file.
    pub fitting: tokio::sync::Mutex<Option<Fitting>>,
    volume: Arc<Volume>,
    /// If it is staged whole: its files, which count as copied only once it is published.
    staged: Option<Mutex<Vec<Change>>>,
    files_begun: Counter,
    files_resolved: Counter,
    writable: OnceCell<()>,
}

/// A part of the target that has its own staging, because nothing can be renamed into it from outside.
pub(super) struct Volume {
    pub name: String,
    pub lock: Lock,
}

/// Keeps a directory that is staged whole from being published until the file is whole or gone.
pub(super) struct Unfinished<'a>(&'a Directory);

impl Unfinished<'_> {
    pub fn resolve(&self) {
        self.0.files_resolved.add(1);
    }
}

impl Directory {
    pub fn new(place: Place, path: Path, fitting: Option<Fitting>, volume: Arc<Volume>) -> Directory {
        let (files_begun, files_resolved) = Default::default();
        Directory {
            place,
            path,
            fitting: fitting.into(),
            volume,
            staged: None,
            files_begun,
            files_resolved,
            writable: OnceCell::new(),
        }
    }

    pub fn lock(&self) -> &Lock {
        &self.volume.lock
    }

    pub fn is_staged(&self) -> bool {
        self.staged.is_some()
    }

    pub fn place_of(&self, path: &Path) -> Place {
        self.place.join(&path.below(&self.path).unwrap_or_default())
    }

    pub fn unfinished_file(&self) -> Unfinished<'_> {
        self.files_begun.add(1);
        Unfinished(self)
    }

    pub fn record(&self, job: &Job, change: Change) {
        match &self.staged {
            Some(staged) => staged.lock().unwrap_or_else(PoisonError::into_inner).push(change),
            None => job.record(change),
        }
    }

    /// Comes before a name is added or removed. The copy of a read-only directory is read-only too.
    pub async fn allow_changes(&self) -> Result<()> {
        let allow = || async {
            match &mut *self.fitting.lock().await {
                Some(fitting) => fitting.allow_changes(OWNER_HAS_ALL).await,
                None => Ok(()),
            }
        };
        self.writable.get_or_try_init(allow).await.copied()
    }
}

impl Executor {
    pub(super) async fn enter(&self, parent: &Directory, op: &DirectoryOp) -> Result<Directory> {
        let (job, place) = (&self.job, parent.place_of(&op.path));
        if let Occupant::SameKind(target) = &op.target {
            parent.lock().check().await?;
            let mut fitting = Fitting::new(job.rules, place.clone(), op.source.clone(), target.clone(), true);
            fitting.settle_access(&self.refusals, 0).await?;
            let mut entry = target.entry.clone();
            op.zoning.create_if_new(&place, &mut entry).await?;
            let volume = self.volume_of(parent, &mut fitting, &entry).await?;
            return Ok(Directory::new(place, op.path.clone(), Some(fitting), volume));
        }
        let staged = parent.lock().stage();
        let mut made = staged.make_directory(op.source.entry.mode & 0o777 | OWNER_HAS_ALL).await?;
        op.zoning.create_if_new(&staged, &mut made).await?;
        let new_zone = op.zoning.is_new.then(|| made.clone());
        let mut fitting = Fitting::new(job.rules, staged.clone(), op.source.clone(), Described::plain(made), false);
        fitting.allow_changes(OWNER_HAS_ALL).await?;
        if op.is_staged_whole {
            let directory = Directory::new(staged, op.path.clone(), Some(fitting), parent.volume.clone());
            return Ok(Directory { staged: Some(Mutex::default()), ..directory });
        }
        self.publish_directory(parent, op, &mut fitting).await?;
        let volume = match new_zone {
            Some(entry) => self.volume_of(parent, &mut fitting, &entry).await?,
            None => parent.volume.clone(),
        };
        Ok(Directory::new(place, op.path.clone(), Some(fitting), volume))
    }

    /// The parent's volume, unless the directory begins another, which is then locked.
    async fn volume_of(&self, parent: &Directory, fitting: &mut Fitting, entry: &Entry) -> Result<Arc<Volume>> {
        let name = fitting.place.store.volume(&fitting.place.path, entry).await?;
        if name == parent.volume.name {
            return Ok(parent.volume.clone());
        }
        fitting.allow_changes(OWNER_HAS_ALL).await?;
        Ok(Arc::new(Volume { name, lock: Lock::claim(&self.job, lock::run_directory(&fitting.place)).await? }))
    }

    pub(super) async fn leave(&self, parent: &Directory, directory: &Directory, op: &DirectoryOp) -> Result<()> {
        let job = &self.job;
        let Some(mut fitting) = directory.fitting.lock().await.take() else { return Ok(()) };
        if !Arc::ptr_eq(&directory.volume, &parent.volume) {
            directory.lock().release().await?;
        }
        directory.place.sync_directory().await?;
        if let Some(files) = &directory.staged {
            if directory.files_begun.get() != directory.files_resolved.get() {
                let cause = "it is left out, because a file that failed could not be removed from it; run again";
                return Err(job.target.join(&op.path).error(ErrorKind::Other, cause));
            }
            self.publish_directory(parent, op, &mut fitting).await?;
            std::mem::take(&mut *files.lock().unwrap_or_else(PoisonError::into_inner))
                .into_iter()
                .for_each(|it| job.record(it));
        }
        parent.lock().check().await?;
        fitting.finish(&self.refusals).await?;
        self.report_directory(&op.path, &fitting, &op.source, op.target.same_kind().is_none());
        Ok(())
    }

    pub(super) fn report_directory(&self, path: &Path, fitting: &Fitting, source: &Described, is_new: bool) {
        let job = &self.job;
        if is_new || job.is_first_pass() {
            job.not_kept(path, fitting.not_kept(source));
        }
        // A directory's time changes with all that is put in it, which is reported already.
        let changed: Vec<_> = fitting.changed().into_iter().filter(|it| *it != crate::Attribute::Time).collect();
        if !is_new && !changed.is_empty() {
            job.record(Change { path: path.clone(), kind: Kind::Directory, action: Action::Update(changed), bytes: 0 });
        }
    }

    /// Its default ACL is set only now, so that nothing staged in it has inherited that.
    async fn publish_directory(&self, parent: &Directory, op: &DirectoryOp, fitting: &mut Fitting) -> Result<()> {
        fitting.settle_access(&self.refusals, OWNER_HAS_ALL).await?;
        self.publish(parent, &fitting.place, &op.path, &op.target).await?;
        (fitting.place, fitting.is_live) = (parent.place_of(&op.path), true);
        self.job.record(Change { path: op.path.clone(), kind: Kind::Directory, action: op.target.action(), bytes: 0 });
        Ok(())
    }

    /// The one way in which anything gets a final name.
    pub(super) async fn publish<T>(
        &self,
        directory: &Directory,
        staged: &Place,
        path: &Path,
        occupant: &Occupant<T>,
    ) -> Result<()> {
        let place = directory.place_of(path);
        directory.allow_changes().await?;
        if let Occupant::OtherKind(_) = occupant {
            directory.lock().check().await?;
            let aside = directory.place.child(&self.job.moved_aside.add(path));
            place.rename(&aside, false).await?;
            tracing::warn!("{place} was in the way, and is at {aside} until the deletes");
        }
        staged.rename(&place, matches!(occupant, Occupant::SameKind(_))).await
    }
}
