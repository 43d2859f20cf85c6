//! Writes a file over HTTP, and checks that the cluster holds what was sent.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use hadoop::Backoff;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc};

use super::outflow::Outflow;
use super::patience::patiently;
use super::read::{Coverage, WebFile, regular_blocks};
use super::refusal::{missing, taken};
use super::transfer::{Origin, Source};
use super::{Client, Shared, child, parent};
use crate::checksum::{Blocks, FileChecksum, Piece, Scheme};
use crate::{Error, FileStatus, Namespace, Result, WriteError};

const MOST_SAMPLES: usize = 1000;
const OWNER_READS_AND_WRITES: u16 = 0o600;

/// The server's defaults stand in for what is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub mode: u16,
    pub block_size: Option<u64>,
    pub replication: Option<u16>,
}

/// All that decides what a new file is like: the layout, and what it inherits from its directory.
#[derive(PartialEq, Eq, Hash)]
struct Circumstances {
    layout: Layout,
    group: String,
    is_encrypted: bool,
    erasure_policy: Option<String>,
    directory_with_acl: Option<u64>,
}

/// The layout that the server took, and the file that it made.
type Sample = Arc<OnceCell<(Layout, FileStatus)>>;

/// What a client has learnt of how its server writes.
pub(super) struct Writing {
    samples: Mutex<HashMap<Circumstances, Sample>>,
    scheme: Mutex<Scheme>,
}

/// A file, and the parts beside it, that are about to be written.
pub struct NewFile {
    client: Client,
    layout: Layout,
    status: FileStatus,
    directory: FileStatus,
    /// The paths at which something of this upload may be.
    begun: Mutex<HashSet<String>>,
}

impl Default for Writing {
    fn default() -> Writing {
        Writing { samples: Mutex::default(), scheme: Mutex::new(Scheme::DEFAULT) }
    }
}

impl Client {
    /// Fails if the name is taken. WebHDFS makes a file and fills it in one request, so it is seldom there yet.
    pub async fn create(&self, path: &str, layout: Layout) -> Result<NewFile> {
        let (directory, occupant) = tokio::try_join!(self.directory(parent(path)), self.status(path))?;
        if occupant.is_some() {
            return Err(taken(path));
        }
        let Shared { settings, writing, .. } = &*self.0;
        let (block_size, replication) =
            (layout.block_size.or(settings.block_size), layout.replication.or(settings.replication));
        let layout = Layout { block_size, replication, ..layout };
        let circumstances = Circumstances {
            layout,
            group: directory.group.clone(),
            is_encrypted: directory.is_encrypted(),
            erasure_policy: directory.erasure_policy.as_ref().and_then(|policy| policy.name()),
            directory_with_acl: directory.has_acl().then_some(directory.id),
        };
        let sample = {
            let mut samples = writing.samples.lock();
            if samples.len() > MOST_SAMPLES {
                samples.clear();
            }
            samples.entry(circumstances).or_default().clone()
        };
        let (layout, status) = sample.get_or_try_init(|| Box::pin(self.sample(parent(path), layout))).await?.clone();
        let file = NewFile { client: self.clone(), layout, status, directory, begun: Mutex::default() };
        // A caller will want to see the ACL that it has inherited, or to mend its mode.
        if file.status.has_acl() || file.status.mode() & OWNER_READS_AND_WRITES != OWNER_READS_AND_WRITES {
            let written = Box::pin(file.write(path, stream::empty::<Result<Piece>>(), 0)).await;
            written.map_err(|(WriteError::Input(error) | WriteError::Cluster(error))| error)?;
        }
        Ok(file)
    }

    /// Makes an empty file to see what it is like. The server's defaults stand in for what it refuses.
    async fn sample(&self, directory: &str, mut layout: Layout) -> Result<(Layout, FileStatus)> {
        let path = child(directory, &format!(".howdah-part-{}", uuid::Uuid::new_v4().simple()));
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(3), Duration::from_secs(30));
        let made = loop {
            let Err(error) = self.upload(&path, layout, 0, stream::empty()).await else {
                break self.status(&path).await;
            };
            let may_pass = error.says("block size") && layout.block_size.take().is_some()
                || error.says("Requested replication") && layout.replication.take().is_some()
                || matches!(error, Error::DataNodes(_)) && backoff.wait().await;
            if !may_pass {
                break Err(error);
            }
            self.delete(&path, false).await?;
        };
        let deleted = self.delete(&path, false).await;
        Ok((layout, made.and_then(|status| deleted.and(status.ok_or_else(|| missing(directory))))?))
    }
}

impl NewFile {
    /// What the file will be like, but for its inode, length and times.
    pub fn status(&self) -> &FileStatus {
        &self.status
    }

    /// The bytes of the file that one block, or block group, holds.
    pub fn block_capacity(&self) -> u64 {
        let schema = self.status.erasure_policy.as_ref().and_then(|policy| policy.schema.as_ref());
        self.status.block_size.saturating_mul(schema.map_or(1, |schema| schema.data.into()))
    }

    /// Whether something of this upload may be at `path`.
    pub fn has_begun(&self, path: &str) -> bool {
        self.begun.lock().contains(path)
    }

    /// Writes the file, or a part beside it. After a failure it may be called again.
    pub async fn write<E>(
        &self,
        path: &str,
        pieces: impl Stream<Item = Result<Piece, E>>,
        length: u64,
    ) -> Result<(), WriteError<E>> {
        let client = &self.client;
        // With blocks of an unknown shape, any shape will do for reading it back.
        let blocks = regular_blocks(&self.status, length);
        let is_summed = blocks.is_some() && !self.status.is_encrypted();
        let blocks = blocks.or_else(|| Blocks::regular(128 << 20, length, None));
        let blocks = Arc::new(blocks.ok_or(Error::Unsupported("a file of so many blocks"))?);
        let mut outflow = Outflow::new(blocks.clone(), *client.0.writing.scheme.lock(), length);
        let mut pieces = pin!(pieces.fuse());
        // The server is not kept waiting for a source that is slow to begin.
        let first = outflow.next(&mut pieces).await?;

        // Never `overwrite`: a request that was given up on could arrive late, and replace a file that was checked.
        let is_repeat = !self.begun.lock().insert(path.into());
        if is_repeat {
            client.delete(path, false).await?;
        }
        let (failure, mut failed) = mpsc::channel(1);
        let rest = stream::unfold((&mut outflow, &mut pieces, failure), |(outflow, pieces, failure)| async move {
            match outflow.next(pieces).await {
                Ok(bytes) => Some((bytes?, (outflow, pieces, failure))),
                Err(error) => {
                    let _ = failure.try_send(error);
                    std::future::pending().await
                }
            }
        });
        let uploaded = tokio::select! {
            biased;
            Some(error) = failed.recv() => return Err(error),
            uploaded = client.upload(path, self.layout, length, stream::iter(first).chain(rest)) => uploaded,
        };
        let spared_parents = match uploaded {
            Err(error) if error.is("FileAlreadyExistsException") || error.is("AlreadyBeingCreatedException") => {
                if is_repeat {
                    return Err(Error::DataNodes(format!("an earlier try got in the way: {error}")).into());
                }
                self.begun.lock().remove(path);
                return Err(error.into());
            }
            uploaded => uploaded?,
        };
        let sent = outflow.tally.total().ok_or(Error::Unexpected("took a file before it was all sent"))?;
        if !spared_parents {
            // Such a server also reports success for a file that it failed to close.
            tokio::try_join!(client.outlasted(parent(path), &self.directory), self.check_length(path, length))?;
        }
        Ok(Box::pin(self.check(path, length, blocks, sent, is_summed)).await?)
    }

    pub async fn check_length(&self, path: &str, length: u64) -> Result<()> {
        match self.client.status(path).await?.ok_or_else(|| missing(path))?.length {
            found if found == length => Ok(()),
            found => Err(Error::DataNodes(format!("it has {found} bytes of the {length} that were sent"))),
        }
    }

    /// By the cluster's checksum if that is of the bytes as they were sent, or else by reading them back.
    async fn check(
        &self,
        path: &str,
        length: u64,
        blocks: Arc<Blocks>,
        sent: FileChecksum,
        is_summed: bool,
    ) -> Result<()> {
        let client = &self.client;
        let damaged = || Error::DataNodes("what arrived is not what was sent: it was damaged on the way".into());
        let stored = if is_summed && length > 0 { patiently(|| client.checksum(path, length)).await? } else { None };
        match stored {
            Some(stored) if stored.scheme == sent.scheme => return (stored == sent).then_some(()).ok_or_else(damaged),
            Some(stored) => *client.0.writing.scheme.lock() = stored.scheme,
            None => {}
        }
        let copy = WebFile::expecting(Source::new(Origin::WebHdfs(client.clone()), path, length), blocks, sent);
        match copy.read(0..length, Coverage::Alone).try_for_each(|_| async { Ok(()) }).await {
            Err(Error::Garbled) => Err(damaged()),
            outcome => outcome,
        }
    }
}
