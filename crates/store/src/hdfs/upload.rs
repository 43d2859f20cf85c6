//! A new HDFS file. Each part is a file of whole blocks, and `concat` joins them.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use hdfs::{Client, FileWriter, NewFile, WriteError};

use super::attributes::{entry, is_bad_replication};
use super::errors::translate;
use crate::{Blueprint, Entry, Error, ErrorKind, Pieces, Result, Upload};

const SMALLEST_PART: u64 = 32 << 20;
const PARTS_PER_CONCAT: usize = 500;

pub(super) struct HdfsUpload {
    client: Client,
    path: String,
    url: String,
    entry: Entry,
    file: NewFile,
    part_size: u64,
    stripe_memory: u64,
    /// The paths of all parts but the first, which is the file itself.
    later_parts: Vec<String>,
    first_writer: Mutex<Option<FileWriter>>,
}

impl HdfsUpload {
    pub async fn create(client: Client, path: String, url: String, blueprint: Blueprint) -> hdfs::Result<HdfsUpload> {
        let (file, writer) = create_as_like_as_allowed(&client, &path, &blueprint).await?;
        let entry = entry(writer.status().clone());
        let directory = path.rsplit_once('/').map_or("", |(directory, _)| directory);
        let can_concat = !entry.is_encrypted
            && !path.starts_with("/.reserved/")
            && blueprint.size > SMALLEST_PART
            && client.concat_harms_snapshots(directory).await.is_ok_and(|harms| !harms);
        let part_size =
            if can_concat { SMALLEST_PART.next_multiple_of(writer.block_capacity().max(1)) } else { u64::MAX };
        let part_path = |_| format!("{directory}/.howdah-part-{}", uuid::Uuid::new_v4().simple());
        let later_parts = (1..blueprint.size.div_ceil(part_size)).map(part_path).collect();
        Ok(HdfsUpload {
            client,
            path,
            url,
            entry,
            file,
            part_size,
            stripe_memory: writer.stripe_memory(),
            later_parts,
            first_writer: Mutex::new(Some(writer)),
        })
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

    fn part_size(&self) -> u64 {
        self.part_size
    }

    fn stripe_memory(&self) -> u64 {
        self.stripe_memory
    }

    async fn write_part(&self, range: Range<u64>, pieces: Pieces) -> Result<()> {
        let (path, unused) = match (range.start / self.part_size) as usize {
            0 => (&self.path, self.first_writer.lock().unwrap_or_else(PoisonError::into_inner).take()),
            index => (&self.later_parts[index - 1], None),
        };
        let writer = match unused {
            Some(writer) => writer,
            None => self
                .client
                .create(path, NewFile { overwrite: true, ..self.file.clone() })
                .await
                .map_err(|it| self.failed(it))?,
        };
        write_exactly(writer, pieces, range.end - range.start, &self.url).await
    }

    async fn finish(&self) -> Result<()> {
        for parts in self.later_parts.chunks(PARTS_PER_CONCAT) {
            self.client.concat(&self.path, parts.to_vec()).await.map_err(|error| {
                match error.is("SnapshotException") {
                    // Someone took a snapshot that holds the parts. New parts will not be in it.
                    true => Error { kind: ErrorKind::Changed, ..self.failed(error) },
                    false => self.failed(error),
                }
            })?;
        }
        Ok(())
    }

    async fn abort(&self) -> Result<()> {
        let paths = stream::iter(self.later_parts.iter().chain([&self.path])).map(Ok);
        let deleted = paths.try_for_each_concurrent(16, |path| self.client.delete(path, false).map_ok(drop));
        deleted.await.map_err(|error| self.failed(error))
    }
}

pub(super) async fn write_exactly(writer: FileWriter, pieces: Pieces, length: u64, url: &str) -> Result<()> {
    match writer.write_all(pieces, length).await {
        Ok(written) if written == length => Ok(()),
        Ok(written) => Err(Error::new(ErrorKind::Other, format!("it got {written} bytes of {length}")).at(url)),
        Err(WriteError::Input(error)) => Err(error),
        Err(WriteError::Cluster(error)) => Err(translate(error, url.into())),
    }
}
