//! Takes out of the target what the source lacks, and what dead runs have left.

use store::{Detail, Path, Result};

use super::Executor;
use super::directory::Directory;
use crate::lock::{self, Lock};
use crate::plan::Extra;
use crate::{Action, Change};

impl Executor {
    pub(super) async fn delete(&self, directory: &Directory, Extra { path, kind, amount }: Extra) -> Result<()> {
        let (job, place) = (&self.job, directory.place_of(&path));
        if let Some(in_source) = job.source.find(&path).filter(|it| it.store.check_path(&it.path).is_ok())
            && in_source.stat(Detail::Brief).await?.is_some()
        {
            tracing::warn!("{in_source} has come back, so {place} is not deleted");
            return Ok(());
        }
        directory.allow_changes().await?;
        directory.lock().check().await?;
        if job.options.skip_trash { place.remove(true).await } else { place.store.discard(&place.path).await }?;
        job.progress.deleted.add(amount.files);
        job.record(Change { path, kind, action: Action::Delete, bytes: amount.bytes });
        Ok(())
    }

    pub(super) async fn sweep(&self, directory: &Directory, path: &Path) -> Result<()> {
        let run = directory.place_of(path);
        if directory.lock().is_at(&run) {
            return Ok(());
        }
        let clear = async || {
            directory.allow_changes().await?;
            Lock::claim(&self.job, run.clone()).await?.release().await
        };
        if !self.job.options.shares_target || run.path == lock::run_directory(&self.job, &directory.place).path {
            return clear().await;
        }
        // It may be another user's, or a third run may be clearing it too.
        if lock::is_abandoned(&run).await.unwrap_or(false) {
            clear().await.unwrap_or_else(|error| tracing::debug!("{run} is left alone: {error}"));
        }
        Ok(())
    }
}
