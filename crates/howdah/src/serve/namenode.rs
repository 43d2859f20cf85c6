//! A job that backs up a NameNode's metadata.

use async_trait::async_trait;
use backup::Watch;
use backup::namenode::{self, Request, Wish};
use backup::stored::Settings;
use server::{Following, Outcome, Point, Work};
use store::{ErrorKind, Result};

use super::work::FilesWork;
use crate::points::backup::namenode_request_of;
use crate::points::namenode::{backup as backing_up, drill};
use crate::side::Side;

/// Its points are pruned and listed as any in a repository are.
pub struct NameNodeWork(pub FilesWork);

#[async_trait]
impl Work for NameNodeWork {
    async fn back_up(&self, prunes: bool, watch: &Watch) -> Result<Outcome> {
        let (mut request, settings) = self.request()?;
        if !prunes {
            request.retention.keep_all();
        }
        let done = namenode::back_up(&request, &settings, watch).await?;
        let (error, notes, is_incomplete) =
            (backing_up::failure(&done), backing_up::notes(&done), done.lacks().is_some());
        Ok(Outcome { error, point: done.point.map(|(name, _)| name), is_incomplete, notes, ..Outcome::default() })
    }

    async fn drill(&self, watch: &Watch) -> Result<Outcome> {
        let (opened, job) = (self.0.open(watch).await?, &self.0.named.job);
        let history = opened
            .history()
            .await?
            .ok_or_else(|| opened.target.error(ErrorKind::Invalid, "it has no point to drill"))?;
        let (moment, scratch) =
            (history.choose(&Wish::Newest).await?, drill::scratch(&opened, job.drill_to.as_deref(), &Side::default())?);
        let proof = drill::prove(&*opened.archive, &history, &moment, (&scratch, &self.0.limit()?), watch).await?;
        Ok(Outcome {
            error: proof.failure,
            point: Some(moment.base.name),
            notes: proof.sentences.into(),
            ..Outcome::default()
        })
    }

    async fn prune(&self, watch: &Watch) -> Result<Outcome> {
        self.0.prune(watch).await
    }

    async fn follow(&self, watch: &Watch, tell: &(dyn Fn(Following) + Sync)) -> Result<()> {
        let (request, settings) = self.request()?;
        namenode::follow(&request, &settings, watch, &|time| {
            tell(Following { caught_up_to: Some(time), ..Following::default() })
        })
        .await
    }

    async fn points(&self) -> Result<Vec<Point>> {
        self.0.points().await
    }

    async fn first_present(&self, paths: &[String]) -> Result<Option<usize>> {
        self.0.first_present(paths).await
    }
}

impl NameNodeWork {
    fn request(&self) -> Result<(Request, Settings)> {
        let (request, settings) = namenode_request_of(&self.0.named)?;
        Ok((Request { bandwidth: self.0.limit()?, ..request }, settings))
    }
}
