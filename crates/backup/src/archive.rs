//! What every holder of restore points does, and which kind a target is.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use copy::{CancellationToken, Homecoming, Progress};
use repository::{Access, Freed, Reading, Repository, Tail};
use serde_json::Value;
use store::{Difference, ErrorKind, Path, Place, Result};

use crate::Point;
use crate::checksums::Checksums;
use crate::mirror::Mirror;
use crate::retention::Retention;
use crate::snapshotted::Snapshotted;
use crate::stored::{Stored, Whose};
use crate::verify::{self, Verified};

/// What lets a person follow a run, and stop it.
#[derive(Clone, Default)]
pub struct Watch {
    pub progress: Arc<Progress>,
    pub interrupt: CancellationToken,
    pub duty: crate::Duty,
    /// Moves the bytes of a tree, in this process's place.
    pub crew: Option<copy::Crew>,
}

impl Watch {
    /// For whoever takes a master's place.
    pub(crate) async fn note(&self, key: &str, value: &str) -> Result<()> {
        futures_util::future::OptionFuture::from(self.crew.as_ref().map(|crew| crew.note(key, value)))
            .await
            .unwrap_or(Ok(()))
    }

    pub(crate) fn recall(&self, key: &str) -> Option<String> {
        self.crew.as_ref()?.recall(key)
    }
}

pub struct Pruning {
    pub retention: Retention,
    /// It is needed to prune the snapshots there.
    pub source: Option<Place>,
    /// The names of points that are to go, whatever the rules say.
    pub forget: Vec<String>,
    pub lock_for: Option<Duration>,
    pub dry_run: bool,
}

/// The names of what was removed, or in a dry run would be.
#[derive(Debug, Default)]
pub struct Pruned {
    pub points: Vec<String>,
    pub source_snapshots: Vec<String>,
    /// In a repository.
    pub freed: Option<Freed>,
}

#[async_trait]
pub trait Archive: Send + Sync {
    /// Where a drill goes unless it is told. Nothing stands for this host's temporary directory.
    fn scratch(&self) -> Option<Place>;

    /// Each source's in the order of their numbers.
    async fn points(&self) -> Result<Vec<Point>>;

    /// As they were recorded when the point was made. Nothing if the point's files have them.
    async fn checksums(&self, point: &Point) -> Result<Option<Checksums>>;

    /// `all` are the points in which harm is looked for. The next backup stores the damaged files again.
    async fn verify(&self, all: &[Point], request: &verify::Request, watch: &Watch) -> Result<Verified>;

    /// The same tree as the point has at this path, if there is one on the store of `place`.
    async fn twin_near(&self, point: &Point, path: &Path, place: &Place) -> Result<Option<Place>>;

    /// Something if `place` is where this path of the point came from.
    async fn homecoming(&self, _point: &Point, _path: &Path, _place: &Place) -> Result<Option<Homecoming>> {
        Ok(None)
    }

    /// What someone who relies on it should know first.
    async fn warning(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// What leads from one point to another, if that can be told without comparing their trees.
    async fn differences(&self, earlier: &Point, later: &Point) -> Result<Option<Vec<Difference>>> {
        crate::between_snapshots(&earlier.tree, &later.tree).await
    }

    /// No reason lifts the pin.
    async fn pin(&self, point: &Point, reason: Option<&str>) -> Result<()>;

    async fn prune(&self, pruning: &Pruning, watch: &Watch) -> Result<Pruned>;

    /// Keeps a prune from taking the point's data away, until the reading is ended.
    async fn begin_reading(&self, _point: &Point) -> Result<Option<Reading>> {
        Ok(None)
    }

    /// What has been followed since the point, if it can have that.
    async fn tail(&self, _point: &Point) -> Result<Option<Tail>> {
        Ok(None)
    }

    /// A failure is only logged, since those who may only read can verify too.
    async fn keep_report(&self, _command: &str, _report: Value) {}

    /// Oldest first. Nothing if it keeps none.
    async fn reports(&self) -> Result<Option<Vec<Result<Value>>>> {
        Ok(None)
    }
}

pub async fn open(target: &Place, access: &Access, whose: Whose) -> Result<Box<dyn Archive>> {
    if is_a_repository(target).await? {
        return Ok(Box::new(Stored::open(target, access, whose).await?));
    }
    if access.as_of.is_some() {
        return Err(target.error(ErrorKind::Invalid, "--as-of is for a repository in S3; for a mirror use --at"));
    }
    Ok(Box::new(Mirror::find(target).await?))
}

/// Whether no backup has yet got as far as making it something that [`open`] can open.
pub async fn is_unused(target: &Place) -> Result<bool> {
    if target.stat(store::Detail::Brief).await?.is_none() {
        return Ok(true);
    }
    let has_snapshots = target.store.snapshots().is_some() && Snapshotted::find(target).await?.is_some();
    Ok(!has_snapshots && !Repository::is_at(target).await?)
}

/// On HDFS a marker tells. No other store can hold a mirror.
pub async fn is_a_repository(target: &Place) -> Result<bool> {
    Ok(target.store.snapshots().is_none() || Repository::is_at(target).await?)
}

/// Does the work while the point is safe from a prune.
pub(crate) async fn reading<T>(
    archive: &dyn Archive,
    point: &Point,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let (reading, outcome) = (archive.begin_reading(point).await?, work.await);
    if let Some(reading) = reading {
        reading.end().await;
    }
    outcome
}
