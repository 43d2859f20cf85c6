//! A directory of the target, from when it is made or found until all in it is done.

use std::sync::Arc;

use parking_lot::Mutex;
use store::{Described, Path, Place, Result};
use tokio::sync::OnceCell;

use super::fitting::Fitting;
use crate::job::Job;
use crate::lock::Lock;
use crate::{Change, Counter, Visit};

pub(super) const OWNER_HAS_ALL: u16 = 0o700;

pub(super) struct Directory {
    /// Where it is now, which is in staging if it is staged whole.
    pub place: Place,
    /// The path in the tree that `place` stands for.
    pub path: Path,
    /// Nothing for the directory around a target that is one file.
    pub fitting: tokio::sync::Mutex<Option<Fitting>>,
    pub volume: Arc<Volume>,
    /// If it is staged whole: its files, which count as copied only once it is published.
    staged: Option<Mutex<Vec<(Change, Visit)>>>,
    files_begun: Counter,
    files_resolved: Counter,
    writable: OnceCell<()>,
}

/// A part of the target that has its own staging, because nothing can be renamed into it from outside.
pub(super) struct Volume {
    pub name: String,
    pub lock: Arc<Lock>,
    pub has_default_acl: bool,
}

impl Volume {
    pub fn new(name: String, lock: Arc<Lock>, top: &Described) -> Arc<Volume> {
        Arc::new(Volume { name, lock, has_default_acl: top.extended.acl.iter().any(|entry| entry.is_default) })
    }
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

    pub fn staged_whole(self) -> Directory {
        Directory { staged: Some(Mutex::default()), ..self }
    }

    /// The files of a directory that is staged whole. Nothing if one that failed is still in it.
    pub fn take_staged(&self) -> Option<Vec<(Change, Visit)>> {
        let files = self.staged.as_ref().filter(|_| self.files_begun.get() == self.files_resolved.get())?;
        Some(std::mem::take(&mut *files.lock()))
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

    pub fn record(&self, job: &Job, change: Change, visit: Visit) {
        match &self.staged {
            Some(staged) => staged.lock().push((change, visit)),
            None => {
                job.record(change);
                job.visit(|| visit);
            }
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
