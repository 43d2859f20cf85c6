//! Takes the source's snapshot for a backup to a repository, where it can have one.

use jiff::Timestamp;
use store::{ErrorKind, Result};

use super::run::Run;
use super::snapshot_of;
use crate::names::Snapshot;
use crate::snapshotted::{Snapshotted, can_have_snapshots};

impl Run<'_> {
    /// Or else why there is none. Either way `before` has run.
    pub(super) async fn take_snapshot(&mut self) -> Result<Result<Snapshotted, String>> {
        let directory = match can_have_snapshots(&self.request.source) {
            true => or_why_not(self.prepare_for_snapshot().await)?,
            false => Err("the source has no snapshots".into()),
        };
        let (bracket, watch) = (self.bracket, self.watch);
        let take = async {
            // `before` may have taken long, and a point must not seem older than what it holds.
            self.millis = Timestamp::now().as_millisecond();
            self.snapshot = snapshot_of(self.backup.run(), self.millis);
            match directory {
                Ok(directory) => or_why_not(directory.take(&self.snapshot.name()).await.map(|()| directory)),
                Err(why) => Ok(Err(why)),
            }
        };
        bracket.open(&watch.interrupt, take).await
    }

    /// Deletes what runs that made no point have left.
    async fn prepare_for_snapshot(&self) -> Result<Snapshotted> {
        let directory = Snapshotted::find_or_allow(&self.request.source).await?;
        let unfinished =
            self.backup.parent.as_ref().map_or(0, |(run, _)| u64::from(run.number) + 1)..self.snapshot.number;
        for old in Snapshot::among(directory.names().await?) {
            if old.mirror == self.snapshot.mirror && unfinished.contains(&old.number) {
                directory.delete(&old.name()).await?;
            }
        }
        Ok(directory)
    }
}

/// A source that refuses snapshots is read live.
fn or_why_not<T>(outcome: Result<T>) -> Result<Result<T, String>> {
    match outcome {
        Err(error) if matches!(error.kind, ErrorKind::Invalid | ErrorKind::Denied) => Ok(Err(error.to_string())),
        outcome => outcome.map(Ok),
    }
}
