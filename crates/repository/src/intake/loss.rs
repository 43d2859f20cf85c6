//! How much of one point another has lost, under whatever names it has the rest.

use std::sync::Arc;

use async_trait::async_trait;
use copy::Amount;
use parking_lot::Mutex;
use store::{Error, ErrorKind, Path, Result};

use crate::ids::BlobId;
use crate::survey::{Inspector, Survey};
use crate::tree::Link;
use crate::vault::is_damage;
use crate::{Backup, PointRecord, Run};

/// What cannot be read counts as lost.
struct Lenient;

struct Losses {
    later: Arc<Survey<Lenient>>,
    lost: Mutex<Amount>,
}

impl Inspector for Lenient {
    fn harm(&self, _: &Path, _: Option<u64>, _: Error) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl Inspector for Losses {
    async fn chunk(&self, chunk: &Link) -> Result<()> {
        self.later.whole.has(&chunk.id())?.then_some(()).ok_or(Error::new(ErrorKind::NotFound, ""))
    }

    fn harm(&self, path: &Path, size: Option<u64>, error: Error) -> Result<()> {
        if path.below(&super::output::path()).is_some() {
            return Ok(());
        }
        let mut lost = self.lost.lock();
        *lost = lost.plus(Amount { files: 1, bytes: size.ok_or(error)? });
        Ok(())
    }
}

impl Backup {
    /// The source's points whose records can be read, newest first.
    pub async fn earlier_points(&self) -> Result<Vec<(Run, PointRecord)>> {
        let points = self.repository.points_in(self.run().lane).await?.into_iter().rev();
        Ok(points.filter_map(|point| Some((point.run, point.record.ok()?))).collect())
    }

    /// The newest point of which all pages can be read, and its files of which some bytes are nowhere under `root`.
    pub async fn loss(&self, root: BlobId) -> Result<Option<(Run, PointRecord, Amount)>> {
        let (pages, points) = (&self.repository.pages, self.earlier_points().await?);
        let later = Survey::new(pages, Lenient);
        if !points.is_empty() {
            self.writer.finish().await?;
            later.point(root).await?;
        }
        for (run, point) in points {
            let earlier = Survey::new(pages, Losses { later: later.clone(), lost: Mutex::default() });
            match earlier.point(point.root).await {
                Err(error) if is_damage(&error) => {}
                surveyed => return surveyed.map(|()| Some((run, point, *earlier.inspector.lost.lock()))),
            }
        }
        Ok(None)
    }
}
