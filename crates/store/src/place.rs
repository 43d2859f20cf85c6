//! A path together with its store.

use std::fmt;
use std::sync::Arc;

use crate::{Detail, Entry, Error, ErrorKind, Extended, File, Listing, Name, Path, Result, Setting, Store};

#[derive(Clone)]
pub struct Place {
    pub store: Arc<dyn Store>,
    pub path: Path,
}

impl Place {
    /// Another path on the same store.
    pub fn at(&self, path: Path) -> Place {
        Place { store: self.store.clone(), path }
    }

    pub fn child(&self, name: &Name) -> Place {
        self.at(self.path.child(name))
    }

    pub fn join(&self, below: &Path) -> Place {
        self.at(self.path.join(below))
    }

    pub fn parent(&self) -> Option<Place> {
        Some(self.at(self.path.parent()?))
    }

    pub fn error(&self, kind: ErrorKind, cause: impl fmt::Display) -> Error {
        Error::new(kind, cause).at(self)
    }

    pub fn refusal(&self, reason: impl fmt::Display) -> Error {
        self.error(ErrorKind::Refused, format_args!("refused: {reason}"))
    }

    pub async fn stat(&self, detail: Detail) -> Result<Option<Entry>> {
        self.store.stat(&self.path, detail).await
    }

    /// Like [`Place::stat`], for what has to be there.
    pub async fn entry(&self, detail: Detail) -> Result<Entry> {
        self.stat(detail).await?.ok_or_else(|| self.error(ErrorKind::NotFound, "no such file or directory"))
    }

    pub fn list(&self, detail: Detail) -> Listing {
        Listing::new(self.clone(), self.store.list(&self.path, detail))
    }

    pub async fn extended(&self, entry: &Entry) -> Result<Extended> {
        self.store.extended(&self.path, entry).await
    }

    pub async fn open(&self, entry: &Entry) -> Result<Arc<dyn File>> {
        self.store.open(&self.path, entry).await
    }

    pub async fn make_directory(&self, mode: u16) -> Result<Entry> {
        self.store.make_directory(&self.path, mode).await
    }

    pub async fn rename(&self, to: &Place, overwrite: bool) -> Result<()> {
        self.store.rename(&self.path, &to.path, overwrite).await
    }

    pub async fn remove(&self, recursive: bool) -> Result<()> {
        self.store.remove(&self.path, recursive).await
    }

    pub async fn set(&self, setting: Setting) -> Result<()> {
        self.store.set(&self.path, setting).await
    }

    pub async fn sync_directory(&self) -> Result<()> {
        self.store.sync_directory(&self.path).await
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.store.url(&self.path))
    }
}
