//! Writes a file from start to close, or from its end to close.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, TryStreamExt};
use hadoop::Backoff;

use crate::checksum::{Piece, Scheme};
use crate::datanode::{Feed, Opening, Pipeline};
use crate::encryption::Keystream;
use crate::lease::Renewal;
use crate::messages::*;
use crate::report_delay::ReportDelay;
use crate::striped::{Striping, write_group};
use crate::{Client, Error, Namespace, OpenFile, Result, WriteError};

const CREATE: u32 = 1;
const OVERWRITE: u32 = 2;
const ENCRYPTION_ZONES: i32 = 2;

#[derive(Clone, Debug)]
pub struct NewFile {
    pub mode: u16,
    pub block_size: u64,
    pub replication: u16,
    pub erasure_policy: Option<String>,
    pub overwrite: bool,
}

/// A file under this client's lease. Dropping it leaves the file open.
pub struct FileWriter {
    client: Client,
    path: String,
    status: FileStatus,
    striping: Option<Arc<Striping>>,
    /// When appending: the file's scheme, and its last block if that has room.
    existing: Option<(Scheme, Option<LocatedBlock>)>,
    _lease: Arc<Renewal>,
}

impl Client {
    /// The directory must exist.
    pub async fn create(&self, path: &str, file: NewFile) -> Result<FileWriter> {
        let request = CreateRequest {
            path: path.into(),
            permission: Permission { bits: file.mode.into() },
            client: self.0.name.clone(),
            flags: if file.overwrite { CREATE | OVERWRITE } else { CREATE },
            create_parent: false,
            replication: file.replication.into(),
            block_size: file.block_size,
            crypto_versions: vec![ENCRYPTION_ZONES],
            erasure_policy: file.erasure_policy,
        };
        let reply: StatusReply = self.call("create", request).await?;
        FileWriter::new(self, path, reply.status, None)
    }
}

impl OpenFile {
    /// Fails unless the file still ends where this version of it does.
    pub async fn append(self: &Arc<Self>) -> Result<FileWriter> {
        if self.striping.is_some() {
            return Err(Error::Unsupported("appending to an erasure-coded file"));
        }
        // A block cannot change its chunk size, and only a DataNode knows what that is.
        let last_byte = self.read(self.length().saturating_sub(1)..self.length()).try_collect::<Vec<_>>().await?;
        let scheme = last_byte.first().map_or(Scheme::DEFAULT, Piece::scheme);
        let request = PathAndClient { path: self.path.clone(), client: self.client.0.name.clone() };
        let AppendReply { last, status } = self.client.call("append", request).await?;
        let unchanged = last.as_ref().is_none_or(|last| self.blocks.last().is_some_and(|it| it.block == last.block));
        let last_block = last.as_ref().map(|last| last.block.clone());
        let writer = FileWriter::new(&self.client, &self.path, status, Some((scheme, last)))?;
        if !unchanged || writer.status.length != self.length() {
            writer.close(last_block).await?;
            return Err(Error::Changed);
        }
        Ok(writer)
    }
}

impl FileWriter {
    fn new(
        client: &Client,
        path: &str,
        status: Option<FileStatus>,
        existing: Option<(Scheme, Option<LocatedBlock>)>,
    ) -> Result<FileWriter> {
        let status = status.ok_or(Error::Unexpected("did not describe the file that it opened"))?;
        let striping = Striping::of(status.erasure_policy.as_ref())?;
        Ok(FileWriter {
            client: client.clone(),
            path: path.into(),
            status,
            striping,
            existing,
            _lease: client.0.lease.hold(),
        })
    }

    /// The file as it was when it was opened.
    pub fn status(&self) -> &FileStatus {
        &self.status
    }

    /// How many of the file's bytes fill a block, or a block group.
    pub fn block_capacity(&self) -> u64 {
        let block_size = self.status.block_size;
        self.striping.as_ref().map_or(block_size, |striping| striping.geometry.capacity(block_size))
    }

    /// What a write holds in memory because the file is striped: one stripe is gathered while the last is sent.
    pub fn stripe_memory(&self) -> u64 {
        self.striping.as_ref().map_or(0, |striping| 2 * striping.stripe_memory())
    }

    /// Writes about `expected` bytes, syncs them to the DataNodes' disks and closes the file. Returns their number.
    ///
    /// If the input fails, the file is closed with what came before.
    pub async fn write_all<E>(
        mut self,
        input: impl Stream<Item = Result<Piece, E>> + Send,
        expected: u64,
    ) -> Result<u64, WriteError<E>> {
        let block_size = self.status.block_size;
        let (own_scheme, partial) = self.existing.take().map_or((None, None), |(scheme, last)| (Some(scheme), last));
        let mut last = partial.as_ref().map(|partial| partial.block.clone());
        let held = last.as_ref().map_or(0, |last| last.length);
        let unit = self.striping.as_ref().map_or(block_size, |striping| striping.geometry.cell);
        let fits = |scheme: &Scheme| unit.is_multiple_of(scheme.chunk as u64);
        let choose = |input| own_scheme.or(Some(input).filter(fits)).unwrap_or(Scheme::DEFAULT);
        let keystream = match &self.status.encryption {
            Some(key) => Some(Keystream::new(Box::pin(self.client.cipher(key)).await?, self.status.length)),
            None => None,
        };
        let mut feed = Feed::new(input, held, choose, keystream).await?;
        let mut written = 0;
        if let Some(partial) = partial
            && feed.has_more().await?
        {
            let block = self.continue_block(partial, &mut feed).await?;
            written += block.length - held;
            last = Some(block);
        }
        let mut excluded = Vec::new();
        while feed.has_more().await? {
            let located = self.add_block(last, &mut excluded).await?;
            if self.striping.as_ref().is_some_and(|it| located.nodes.len() < it.geometry.width()) {
                // A node that may have come back is better than a group with a block missing.
                excluded.clear();
            }
            let expected = expected.saturating_sub(written);
            let length = if let Some(striping) = &self.striping {
                Box::pin(write_group(&self.client, striping, &located, &mut feed, block_size, expected)).await?
            } else {
                let opening = Opening::New { expected: expected.min(block_size) };
                let pipeline = Pipeline::open(&self.client, &located, opening, feed.scheme).await;
                if pipeline.is_err() {
                    self.abandon(&located.block).await;
                }
                pipeline?.fill(&mut feed, block_size).await?
            };
            written += length;
            last = Some(Block { length, ..located.block });
        }
        let closed = self.close(last).await;
        match feed.failure {
            Some(failure) => Err(WriteError::Input(failure)),
            None => Ok(closed.map(|()| written)?),
        }
    }

    async fn continue_block<E>(&self, mut located: LocatedBlock, feed: &mut Feed<'_, E>) -> Result<Block> {
        let (client, name) = (&self.client, self.client.0.name.clone());
        let request = RenewBlockRequest { block: located.block.clone(), client: name.clone() };
        let BlockReply { located: renewed } = client.call("updateBlockForPipeline", request).await?;
        let generation = renewed.block.generation;
        located.token = renewed.token;
        let pipeline = Pipeline::open(client, &located, Opening::Append { generation }, feed.scheme).await?;
        let new = Block { generation, ..located.block.clone() };
        let update = UpdatePipelineRequest {
            client: name,
            old: located.block.clone(),
            new: new.clone(),
            nodes: located.nodes.iter().map(|node| node.id.clone()).collect(),
            storage_ids: located.storage_ids.clone(),
        };
        client.tell("updatePipeline", update).await?;
        Ok(Block { length: pipeline.fill(feed, self.status.block_size).await?, ..new })
    }

    /// A DataNode stays `excluded` for the whole file, or a long one would meet a dead node again on every try.
    async fn add_block(&self, previous: Option<Block>, excluded: &mut Vec<Node>) -> Result<LocatedBlock> {
        let shared = &self.client.0;
        let suspects = shared.suspects.all();
        excluded.retain(|node| suspects.iter().all(|suspect| suspect.id.uuid != node.id.uuid));
        excluded.extend(suspects);
        let (path, client, excluded) = (self.path.clone(), shared.name.clone(), excluded.clone());
        let mut request = AddBlockRequest { path, client, previous, excluded, file_id: self.status.id };
        let mut backoff = self.await_reports(Duration::from_millis(1));
        loop {
            match self.client.call::<_, BlockReply>("addBlock", request.clone()).await {
                Ok(reply) => return Ok(reply.located),
                Err(error) if error.is("NotReplicatedYetException") && backoff.wait().await => {}
                // A suspect is better than no DataNode at all.
                Err(error) if error.says("could only be") && !request.excluded.is_empty() => request.excluded.clear(),
                Err(error) if error.says("could only be") => {
                    if let Some(free) = self.client.free_space().await?.filter(|free| *free < self.status.block_size) {
                        return Err(Error::DisksFull { free, block_size: self.status.block_size });
                    }
                    return Err(Error::DataNodes(format!("no DataNode is up and has room for a block: {error}")));
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// For a block that no DataNode has heard of. Even once its file is deleted, the NameNode would count a whole block
    /// against their disks for up to 20 minutes, and enough of those make it turn every writer away.
    async fn abandon(&self, block: &Block) {
        let (block, path, client) = (block.clone(), self.path.clone(), self.client.0.name.clone());
        let request = AbandonBlockRequest { block, path, client, file_id: self.status.id };
        if let Err(error) = Box::pin(self.client.tell("abandonBlock", request)).await {
            tracing::debug!(%error, "a block was not abandoned");
        }
    }

    async fn close(&self, last: Option<Block>) -> Result<()> {
        let delay = last.is_some().then_some(&self.client.0.report_delay);
        let (path, client) = (self.path.clone(), self.client.0.name.clone());
        let request = CompleteRequest { path, client, last, file_id: self.status.id };
        let usual = delay.map_or(Duration::ZERO, ReportDelay::usual);
        if usual >= Duration::from_millis(1) {
            tokio::time::sleep(usual).await;
        }
        let mut backoff = self.await_reports(usual.max(Duration::from_millis(2)));
        loop {
            let Outcome { done } = self.client.call("complete", request.clone()).await?;
            delay.inspect(|delay| delay.learn(done));
            if done {
                return Ok(());
            }
            if !backoff.wait().await {
                return Err(Error::DataNodes("no DataNode reported the file's last block to the NameNode".into()));
            }
        }
    }

    fn await_reports(&self, first_pause: Duration) -> Backoff {
        Backoff::new(first_pause, Duration::from_secs(1), self.client.0.settings.socket_timeout)
    }
}
