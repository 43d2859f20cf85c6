//! A new HDFS file, written over HTTP.

use std::ops::Range;

use async_trait::async_trait;
use hdfs::web::{Client, Layout, NewFile};

use crate::hdfs::parts::{self, Parts};
use crate::hdfs::{entry, translate, translate_write};
use crate::{Blueprint, Entry, Pieces, Result, Upload};

pub(super) struct WebUpload {
    client: Client,
    url: String,
    entry: Entry,
    file: NewFile,
    length: u64,
    parts: Parts,
}

impl WebUpload {
    pub async fn create(client: Client, path: String, url: String, blueprint: Blueprint) -> hdfs::Result<WebUpload> {
        let Blueprint { size: length, mode, block_size, replication, .. } = blueprint;
        let file = client.create(&path, Layout { mode, block_size, replication }).await?;
        let entry = entry(file.status().clone());
        // Commas separate the paths to join, and a server that tells no inodes is too old to join any.
        let parts = match path.contains(',') || entry.id == 0 {
            true => Parts::one(path),
            false => Parts::plan(&client, path, &entry, &blueprint, file.block_capacity()).await,
        };
        Ok(WebUpload { client, url, entry: Entry { id: 0, ..entry }, file, length, parts })
    }
}

#[async_trait]
impl Upload for WebUpload {
    fn entry(&self) -> &Entry {
        &self.entry
    }

    fn part_size(&self) -> u64 {
        self.parts.size
    }

    async fn write_part(&self, range: Range<u64>, pieces: Pieces) -> Result<()> {
        let written = self.file.write(self.parts.at(range.start), pieces, range.end - range.start).await;
        written.map_err(|error| translate_write(error, &self.url))
    }

    async fn finish(&self) -> Result<()> {
        let [path, _, ..] = &self.parts.paths[..] else { return Ok(()) };
        self.parts.join(&self.client, &self.url).await?;
        self.file.check_length(path, self.length).await.map_err(|error| translate(error, self.url.clone()))
    }

    async fn abort(&self) -> Result<()> {
        let begun: Vec<_> = self.parts.paths.iter().filter(|path| self.file.has_begun(path)).cloned().collect();
        parts::remove(&self.client, &begun, &self.url).await
    }
}
