//! Lets old chunks go. They leave the index before their files are deleted.

use std::collections::BTreeSet;

use copy::Tenure;
use futures_util::{StreamExt, TryStreamExt, stream};
use store::{ErrorKind, Result};

use crate::{Archive, Chunk, Run, now, plan};

const DELETES_AT_ONCE: usize = 32;

impl Archive {
    /// Returns the chunks that went, or in a dry run would.
    pub async fn prune(&self, within: i64, dry_run: bool, run: &Run) -> Result<Vec<Chunk>> {
        if dry_run {
            return Ok(self.index.chunks[..plan::old(&self.index.chunks, within, now())].into());
        }
        run.owning(&self.top, |tenure, _| async move {
            let gone = || self.top.error(ErrorKind::NotFound, "its index is gone");
            Archive::find(&self.top).await?.ok_or_else(gone)?.let_go(within, &tenure).await
        })
        .await
    }

    async fn let_go(&mut self, within: i64, tenure: &Tenure) -> Result<Vec<Chunk>> {
        let index = &mut self.index;
        let old = Vec::from_iter(index.chunks.drain(..plan::old(&index.chunks, within, now())));
        index.pruned_before = index.pruned_before.max(old.last().map(|chunk| chunk.span.end));
        index.doomed.extend(old.iter().flat_map(|chunk| &chunk.files).map(|file| file.path.clone()));
        self.save(tenure).await?;
        let (depot, doomed) = (&self.top.depot()?, std::mem::take(&mut self.index.doomed));
        let deletes =
            stream::iter(doomed.clone()).map(Ok).try_for_each_concurrent(DELETES_AT_ONCE, |path| async move {
                tenure.check().await?;
                depot.remove(&path).await
            });
        deletes.await?;
        for day in BTreeSet::from_iter(doomed.iter().filter_map(|path| Some(path.split_once('/')?.0))) {
            depot.remove_directory(day).await?;
            depot.settle(day).await?;
        }
        self.save(tenure).await.map(|()| old)
    }
}
