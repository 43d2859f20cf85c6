//! A new HDFS file, written to its DataNodes in their own protocol.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use hdfs::{Client, FileWriter, Namespace, NewFile};
use parking_lot::Mutex;

use super::attributes::{entry, is_bad_replication};
use super::errors::{translate, translate_write};
use super::parts::{self, Parts};
use crate::upload::{from_slip, miscounted, to_slip};
use crate::{Blueprint, Entry, Error, Pieces, Result, Upload};

pub(super) struct HdfsUpload {
    client: Client,
    url: String,
    entry: Entry,
    inode: AtomicU64,
    file: NewFile,
    parts: Parts,
    stripe_memory: u64,
    first_writer: Mutex<Option<FileWriter>>,
    /// If it is one part of another process's upload: the name that it is to get there.
    destination: Option<String>,
}

/// Where the part belongs, and its mode, block size, replication and erasure policy.
type Ticket = (String, u16, u64, u16, Option<String>);

impl HdfsUpload {
    pub async fn create(client: Client, path: String, url: String, blueprint: Blueprint) -> hdfs::Result<HdfsUpload> {
        let (file, writer) = create_as_like_as_allowed(&client, &path, &blueprint).await?;
        let entry = entry(writer.status().clone());
        let parts = Parts::plan(&client, path, &entry, &blueprint, writer.block_capacity()).await;
        Ok(HdfsUpload {
            client,
            url,
            inode: entry.id.into(),
            entry,
            file,
            parts,
            stripe_memory: writer.stripe_memory(),
            first_writer: Mutex::new(Some(writer)),
            destination: None,
        })
    }

    /// The part is written in its writer's own staging and renamed, so a writer that has been fenced cannot replace it.
    pub fn join(client: Client, ticket: &[u8], scratch: String, url: String) -> Result<HdfsUpload> {
        let (destination, mode, block_size, replication, erasure_policy): Ticket = from_slip(ticket)?;
        let file = NewFile { mode, block_size, replication, erasure_policy, overwrite: false };
        let (parts, destination) = (Parts::one(scratch), Some(destination));
        let (entry, inode, stripe_memory, first_writer) = Default::default();
        Ok(HdfsUpload { client, url, entry, inode, file, parts, stripe_memory, first_writer, destination })
    }

    fn failed(&self, error: hdfs::Error) -> Error {
        translate(error, self.url.clone())
    }
}

/// A NameNode has limits on block size and replication. Its defaults stand in for what it refuses.
async fn create_as_like_as_allowed(
    client: &Client,
    path: &str,
    blueprint: &Blueprint,
) -> hdfs::Result<(NewFile, FileWriter)> {
    let (block_size, replication) = match (blueprint.block_size, blueprint.replication) {
        (Some(block_size), Some(replication)) => (block_size, replication),
        (block_size, replication) => {
            let defaults = client.default_layout().await?;
            (block_size.unwrap_or(defaults.0), replication.unwrap_or(defaults.1))
        }
    };
    let erasure_policy = blueprint.erasure_policy.as_deref().map(Into::into);
    let mut file = NewFile { mode: blueprint.mode, block_size, replication, erasure_policy, overwrite: false };
    loop {
        let refusal = match client.create(path, file.clone()).await {
            Ok(writer) => return Ok((file, writer)),
            Err(refusal) => refusal,
        };
        let defaults = client.server_defaults().await?;
        if refusal.says("Specified block size") && file.block_size != defaults.block_size {
            file.block_size = defaults.block_size;
        } else if is_bad_replication(&refusal) && u32::from(file.replication) != defaults.replication {
            file.replication = defaults.replication as u16;
        } else if refusal.is("HadoopIllegalArgumentException")
            && refusal.says("Policy")
            && file.erasure_policy.is_some()
        {
            file.erasure_policy = None;
        } else {
            return Err(refusal);
        }
    }
}

#[async_trait]
impl Upload for HdfsUpload {
    fn entry(&self) -> &Entry {
        &self.entry
    }

    fn inode(&self) -> u64 {
        self.inode.load(Relaxed)
    }

    fn part_size(&self) -> u64 {
        self.parts.size
    }

    fn stripe_memory(&self) -> u64 {
        self.stripe_memory
    }

    async fn write_part(&self, range: Range<u64>, pieces: Pieces) -> Result<()> {
        let path = self.parts.at(range.start);
        let unused = self.first_writer.lock().take_if(|_| range.start == 0);
        let writer = match unused {
            Some(writer) => writer,
            None => self
                .client
                .create(path, NewFile { overwrite: true, ..self.file.clone() })
                .await
                .map_err(|it| self.failed(it))?,
        };
        if range.start == 0 {
            self.inode.store(entry(writer.status().clone()).id, Relaxed);
        }
        write_exactly(writer, pieces, range.end - range.start, &self.url).await
    }

    fn ticket(&self, offset: u64) -> Option<Vec<u8>> {
        let NewFile { mode, block_size, replication, erasure_policy, .. } = self.file.clone();
        let ticket: Ticket = (self.parts.at(offset).into(), mode, block_size, replication, erasure_policy);
        Some(to_slip(&ticket))
    }

    async fn hand_in(&self) -> Result<Vec<u8>> {
        let destination = self.destination.as_deref().unwrap_or_default();
        self.client.rename(self.parts.at(0), destination, true).await.map_err(|it| self.failed(it))?;
        Ok(to_slip(&self.inode()))
    }

    fn take_in(&self, offset: u64, receipt: &[u8]) -> Result<()> {
        if offset == 0 {
            self.inode.store(from_slip(receipt)?, Relaxed);
        }
        Ok(())
    }

    async fn finish(&self) -> Result<()> {
        self.parts.join(&self.client, &self.url).await
    }

    async fn abort(&self) -> Result<()> {
        parts::remove(&self.client, &self.parts.paths, &self.url).await
    }
}

pub(super) async fn write_exactly(writer: FileWriter, pieces: Pieces, length: u64, url: &str) -> Result<()> {
    let written = writer.write_all(pieces, length).await.map_err(|error| translate_write(error, url))?;
    if written == length { Ok(()) } else { Err(miscounted(written, length).at(url)) }
}
