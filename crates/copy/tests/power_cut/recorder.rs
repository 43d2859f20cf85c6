//! Wraps the local store, and notes after each change what a power cut would leave.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use store::{Abilities, Blueprint, Detail, Entry, Extended, File, Limit, Pages, Path, Pieces, Result, Setting};
use store::{Store, Upload};
use tokio::sync::Mutex;

use crate::disk::{Disk, Luck, Tree};

pub struct History {
    pub disk: Disk,
    pub power_cuts: Vec<Tree>,
}

#[derive(Clone)]
pub struct Recorder {
    pub inner: Arc<dyn Store>,
    pub history: Arc<Mutex<History>>,
}

struct Recorded<T: ?Sized> {
    inner: Arc<T>,
    recorder: Recorder,
    path: Path,
}

impl Recorder {
    /// One change at a time, so that each has a power cut of its own.
    async fn step<T>(&self, change: impl Future<Output = Result<T>>, syncs: Option<&Path>) -> Result<T> {
        let History { disk, power_cuts } = &mut *self.history.lock().await;
        let outcome = change.await?;
        syncs.inspect(|path| disk.sync(self.inner.url(path).as_ref()));
        power_cuts.extend([Luck::Nothing, Luck::NamesAndAttributes].map(|luck| disk.after_power_cut(luck)));
        Ok(outcome)
    }

    fn wrap<T: ?Sized>(&self, path: &Path, inner: Arc<T>) -> Arc<Recorded<T>> {
        Arc::new(Recorded { inner, recorder: self.clone(), path: path.clone() })
    }
}

#[async_trait]
impl Store for Recorder {
    fn url(&self, path: &Path) -> String {
        self.inner.url(path)
    }

    fn abilities(&self) -> Abilities {
        self.inner.abilities()
    }

    fn check_path(&self, path: &Path) -> Result<()> {
        self.inner.check_path(path)
    }

    async fn stat(&self, path: &Path, detail: Detail) -> Result<Option<Entry>> {
        self.inner.stat(path, detail).await
    }

    fn list(&self, path: &Path, detail: Detail) -> Pages {
        self.inner.list(path, detail)
    }

    async fn extended(&self, path: &Path, entry: &Entry) -> Result<Extended> {
        self.inner.extended(path, entry).await
    }

    async fn open(&self, path: &Path, entry: &Entry) -> Result<Arc<dyn File>> {
        Ok(self.wrap(path, self.inner.open(path, entry).await?))
    }

    async fn create(&self, path: &Path, blueprint: Blueprint) -> Result<Arc<dyn Upload>> {
        Ok(self.wrap(path, self.step(self.inner.create(path, blueprint), None).await?))
    }

    async fn make_directory(&self, path: &Path, mode: u16) -> Result<Entry> {
        self.step(self.inner.make_directory(path, mode), None).await
    }

    async fn rename(&self, from: &Path, to: &Path, overwrite: bool) -> Result<()> {
        self.step(self.inner.rename(from, to, overwrite), None).await
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        self.step(self.inner.remove(path, recursive), None).await
    }

    async fn set(&self, path: &Path, setting: Setting) -> Result<()> {
        self.step(self.inner.set(path, setting), None).await
    }

    async fn sync_directory(&self, path: &Path) -> Result<()> {
        self.step(self.inner.sync_directory(path), Some(path)).await
    }

    async fn volume(&self, path: &Path, directory: &Entry) -> Result<String> {
        self.inner.volume(path, directory).await
    }

    async fn limits(&self, path: &Path, with_ancestors: bool) -> Result<Vec<Limit>> {
        self.inner.limits(path, with_ancestors).await
    }
}

#[async_trait]
impl File for Recorded<dyn File> {
    fn length(&self) -> u64 {
        self.inner.length()
    }

    fn read(&self, range: Range<u64>) -> Pieces {
        self.inner.read(range)
    }

    async fn append(&self, pieces: Pieces, length: u64) -> Result<()> {
        self.recorder.step(self.inner.append(pieces, length), Some(&self.path)).await
    }
}

#[async_trait]
impl Upload for Recorded<dyn Upload> {
    fn entry(&self) -> &Entry {
        self.inner.entry()
    }

    /// So that a small file has several parts.
    fn part_size(&self) -> u64 {
        16
    }

    async fn write_part(&self, range: Range<u64>, pieces: Pieces) -> Result<()> {
        self.recorder.step(self.inner.write_part(range, pieces), None).await
    }

    async fn finish(&self) -> Result<()> {
        self.recorder.step(self.inner.finish(), Some(&self.path)).await
    }

    async fn abort(&self) -> Result<()> {
        self.recorder.step(self.inner.abort(), None).await
    }
}
