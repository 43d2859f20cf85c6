//! An HDFS file, open for reading and comparing.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use hdfs::OpenFile;

use super::errors::translate;
use super::upload::write_exactly;
use crate::{BlockDigest, File, Pieces, Result, WholeCrc};

pub(super) struct HdfsFile {
    pub file: Arc<OpenFile>,
    pub url: String,
}

#[async_trait]
impl File for HdfsFile {
    fn length(&self) -> u64 {
        self.file.length()
    }

    fn is_open(&self) -> bool {
        self.file.is_under_construction()
    }

    fn stamp(&self) -> Option<u64> {
        self.file.stamp()
    }

    fn read(&self, range: Range<u64>) -> Pieces {
        let url = self.url.clone();
        self.file.read(range).map_err(move |error| translate(error, url.clone())).boxed()
    }

    fn mark(&self) -> Option<String> {
        self.file.stamp().map(|stamp| stamp.to_string())
    }

    fn hosts(&self, offset: u64) -> Vec<String> {
        self.file.hosts(offset)
    }

    fn stripe_memory(&self) -> u64 {
        self.file.stripe_memory()
    }

    fn block_lengths(&self, length: u64) -> Option<Vec<u64>> {
        Some(self.file.block_lengths(length))
    }

    async fn block_digests(&self, length: u64) -> Result<Option<Vec<BlockDigest>>> {
        self.file.block_digests(length).await.map_err(|error| translate(error, self.url.clone()))
    }

    async fn stored_crcs(&self, length: u64) -> Result<Vec<(Range<u64>, Option<WholeCrc>)>> {
        self.file.stored_crcs(length).await.map_err(|error| translate(error, self.url.clone()))
    }

    async fn append(&self, pieces: Pieces, length: u64) -> Result<()> {
        let writer = self.file.append().await.map_err(|error| translate(error, self.url.clone()))?;
        write_exactly(writer, pieces, length, &self.url).await
    }
}
