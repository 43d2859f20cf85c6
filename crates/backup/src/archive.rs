//! What every holder of restore points does.

use std::sync::Arc;

use async_trait::async_trait;
use copy::{CancellationToken, Homecoming, Progress};
use store::{Path, Place, Result};

use crate::Point;
use crate::checksums::Checksums;
use crate::mirror::Mirror;
use crate::retention::Retention;

/// What lets a person follow a run, and stop it.
#[derive(Clone, Default)]
pub struct Watch {
    pub progress: Arc<Progress>,
    pub interrupt: CancellationToken,
}

/// The names of what was removed, or in a dry run would be.
#[derive(Debug, Default)]
pub struct Pruned {
    pub points: Vec<String>,
    pub source_snapshots: Vec<String>,
}

#[async_trait]
pub trait Archive: Send + Sync {
    /// In the order of their numbers.
    async fn points(&self) -> Result<Vec<Point>>;

    /// As they were recorded when the point was made.
    async fn checksums(&self, point: &Point) -> Result<Checksums>;

    /// What these paths of one point are called in another.
    async fn follow(&self, paths: &[Path], from: &Point, to: &Point) -> Result<Vec<Path>>;

    /// The same tree as the point's, if there is one on the store of `place`.
    async fn twin_near(&self, point: &Point, place: &Place) -> Result<Option<Place>>;

    /// Something if `place` is where this path of the point came from.
    async fn homecoming(&self, _point: &Point, _path: &Path, _place: &Place) -> Result<Option<Homecoming>> {
        Ok(None)
    }

    /// What someone who relies on it should know first.
    async fn warning(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// No reason lifts the pin.
    async fn pin(&self, point: &Point, reason: Option<&str>) -> Result<()>;

    /// Has the next backup store these files of the newest point again.
    async fn note_damage(&self, paths: &[Path]) -> Result<()>;

    /// `source` is needed to prune the snapshots there.
    async fn prune(
        &self,
        retention: &Retention,
        source: Option<&Place>,
        dry_run: bool,
        watch: &Watch,
    ) -> Result<Pruned>;
}

pub async fn open(target: &Place) -> Result<Box<dyn Archive>> {
    Ok(Box::new(Mirror::find(target).await?))
}
