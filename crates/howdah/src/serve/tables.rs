//! A job that backs up HBase tables.

use async_trait::async_trait;
use backup::Watch;
use backup::stored::Settings;
use backup::tables::restore::Wish;
use backup::tables::{self, Request};
use server::{Following, Outcome, Point, Work};
use store::Result;

use super::work::FilesWork;
use crate::points::backup::tables_request_of;
use crate::points::tables::{backup as backing_up, drill};
use crate::side::Side;

/// Its points are pruned and listed as any in a repository are.
pub struct TablesWork(pub FilesWork);

#[async_trait]
impl Work for TablesWork {
    async fn back_up(&self, prunes: bool, watch: &Watch) -> Result<Outcome> {
        let (request, settings) = self.request(prunes)?;
        let done = tables::back_up(&request, &settings, watch).await?;
        let (error, notes, is_incomplete) =
            (done.failure().cloned(), backing_up::notes(&done), !done.damaged.is_empty());
        Ok(Outcome { error, point: done.point, is_incomplete, notes, ..Outcome::default() })
    }

    async fn drill(&self, watch: &Watch) -> Result<Outcome> {
        let opened = self.0.open(watch).await?;
        let point = opened.newest_complete()?;
        let request =
            drill::request(&opened, (point.clone(), Wish::Newest), (None, &Side::default()), self.0.limit()?)?;
        let proof = drill::prove(&*opened.archive, request, watch).await?;
        Ok(Outcome {
            error: proof.failure,
            point: Some(point.name.clone()),
            notes: proof.sentences,
            ..Outcome::default()
        })
    }

    async fn prune(&self, watch: &Watch) -> Result<Outcome> {
        self.0.prune(watch).await
    }

    async fn follow(&self, watch: &Watch, tell: &(dyn Fn(Following) + Sync)) -> Result<()> {
        let (request, settings) = self.request(false)?;
        let tell = |time| tell(Following { caught_up_to: Some(time), ..Following::default() });
        tables::follow(&request, &settings, watch, &tell).await
    }

    async fn points(&self) -> Result<Vec<Point>> {
        self.0.points().await
    }

    async fn first_present(&self, paths: &[String]) -> Result<Option<usize>> {
        self.0.first_present(paths).await
    }
}

impl TablesWork {
    fn request(&self, prunes: bool) -> Result<(Request, Settings)> {
        let (mut request, settings) = tables_request_of(&self.0.named)?;
        if !prunes {
            request.retention.keep_all();
        }
        Ok((Request { bandwidth: self.0.limit()?, ..request }, settings))
    }
}
