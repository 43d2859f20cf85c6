//! Reads a range of a file, going on from another replica wherever one fails.

use std::ops::Range;
use std::sync::Arc;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};

use crate::checksum::Piece;
use crate::datanode::{Fault, ReplicaReader};
use crate::messages::{BadBlocksRequest, LocatedBlock, Node};
use crate::striped::read_group;
use crate::{Error, OpenFile, Result};

impl OpenFile {
    /// Each piece has been checked against the CRCs that its writer computed.
    pub fn read(self: &Arc<Self>, range: Range<u64>) -> impl Stream<Item = Result<Piece>> + Send + use<> {
        let (file, mut offset) = (self.clone(), range.start);
        let first = self.blocks.partition_point(|located| located.offset + located.block.length <= range.start);
        let count = if range.is_empty() { 0 } else { self.blocks[first..].partition_point(|it| it.offset < range.end) };
        let blocks = (first..first + count).map(move |index| {
            let located = &file.blocks[index];
            let wanted =
                range.start.saturating_sub(located.offset)..located.block.length.min(range.end - located.offset);
            if let Some(striping) = &file.striping {
                return Ok::<_, Error>(read_group(file.clone(), striping.clone(), located, wanted).boxed());
            }
            let pieces =
                stream::try_unfold(Cursor::new(file.clone(), located.clone(), wanted), |mut cursor| async move {
                    Ok(cursor.next().await?.map(|piece| (piece, cursor)))
                });
            Ok(pieces.boxed())
        });
        let file = self.clone();
        stream::iter(blocks).try_flatten().and_then(move |piece| {
            let (file, start) = (file.clone(), offset);
            offset += piece.len() as u64;
            async move {
                Ok(match file.keystream(start).await? {
                    Some(mut keystream) => keystream.apply(piece)?,
                    None => piece,
                })
            }
        })
    }
}

/// Gives a range of one block as it is stored.
pub(crate) struct Cursor {
    replicas: Replicas,
    wanted: Range<u64>,
    current: Option<(Node, ReplicaReader)>,
}

impl Cursor {
    pub fn new(file: Arc<OpenFile>, located: LocatedBlock, wanted: Range<u64>) -> Cursor {
        Cursor { replicas: Replicas::new(file, located), wanted, current: None }
    }

    pub async fn next(&mut self) -> Result<Option<Piece>> {
        while !self.wanted.is_empty() {
            let (node, reader) = match self.current.take() {
                Some((node, reader)) => (node, Ok(reader)),
                None => {
                    let node = self.replicas.choose().await?;
                    let LocatedBlock { block, token, .. } = &self.replicas.located;
                    let client = &self.replicas.file.client;
                    let reader = ReplicaReader::open(client, &node, block, token, self.wanted.clone()).await;
                    (node, reader)
                }
            };
            let read = async { reader.map(async |mut reader| Ok::<_, Fault>((reader.next().await?, reader)))?.await };
            match read.await {
                Ok((piece, reader)) => {
                    self.wanted.start += piece.len() as u64;
                    self.replicas.progressed();
                    match reader.is_finished() {
                        true => reader.recycle(&self.replicas.file.client).await,
                        false => self.current = Some((node, reader)),
                    }
                    return Ok(Some(piece));
                }
                Err(fault) => self.replicas.failed(node, fault).await?,
            }
        }
        Ok(None)
    }
}

/// Chooses among a block's replicas, and remembers what went wrong with each since the last progress.
pub(crate) struct Replicas {
    file: Arc<OpenFile>,
    pub located: LocatedBlock,
    relocated: bool,
    failures: Vec<(Node, Fault)>,
    /// These sent bad bytes once, which the network may have caused.
    doubted: Vec<Node>,
}

impl Replicas {
    pub fn new(file: Arc<OpenFile>, located: LocatedBlock) -> Replicas {
        Replicas { file, located, relocated: false, failures: Vec::new(), doubted: Vec::new() }
    }

    pub async fn choose(&mut self) -> Result<Node> {
        loop {
            let untried = self.located.nodes.iter().filter(|node| self.failures.iter().all(|it| it.0.id != node.id));
            if let Some(node) = untried.min_by_key(|node| self.file.client.0.suspects.contains(node)) {
                return Ok(node.clone());
            }
            if std::mem::replace(&mut self.relocated, true) {
                return Err(self.exhausted());
            }
            self.located = self.file.relocate(&self.located).await?;
            self.failures.retain(|(_, fault)| matches!(fault, Fault::Corrupt(_)) || fault.is_silence());
        }
    }

    pub async fn failed(&mut self, node: Node, fault: Fault) -> Result<()> {
        tracing::debug!(block = %self.located.block, %node, %fault, "a replica failed");
        match fault {
            Fault::Final(error) => return Err(error),
            Fault::Corrupt(_) if !self.doubted.contains(&node) => {
                self.doubted.push(node);
                return Ok(());
            }
            Fault::Corrupt(_) => self.report_corrupt(&node).await,
            Fault::Network(_) => self.file.client.0.suspects.add(&node, &fault),
            Fault::Refused { .. } => {}
        }
        self.failures.push((node, fault));
        Ok(())
    }

    fn progressed(&mut self) {
        self.relocated = false;
        self.failures.clear();
        self.doubted.clear();
    }

    /// The NameNode then replaces the replica from a good one.
    async fn report_corrupt(&self, node: &Node) {
        let Some(index) = self.located.nodes.iter().position(|it| it == node) else { return };
        tracing::warn!("{}: the replica of {} on {node} is corrupt", self.file.path.escape_debug(), self.located.block);
        let replica = LocatedBlock {
            nodes: vec![node.clone()],
            storage_types: self.located.storage_types.get(index).copied().into_iter().collect(),
            storage_ids: self.located.storage_ids.get(index).cloned().into_iter().collect(),
            ..self.located.clone()
        };
        if let Err(error) = self.file.client.tell("reportBadBlocks", BadBlocksRequest { blocks: vec![replica] }).await {
            tracing::warn!("the NameNode could not be told of it: {error}");
        }
    }

    fn exhausted(&self) -> Error {
        let block = self.located.block.to_string();
        let causes: Vec<_> = self.failures.iter().map(|(node, fault)| format!("{node}: {fault}")).collect();
        let causes = if causes.is_empty() { "no live DataNode has it".into() } else { causes.join("; ") };
        // A block that is nowhere may come back with its DataNode, or with a report to a new NameNode.
        if !self.failures.is_empty() && self.failures.iter().all(|(_, fault)| matches!(fault, Fault::Corrupt(_))) {
            return Error::Lost { block, causes };
        }
        Error::DataNodes(format!("no DataNode served {block} ({causes})"))
    }
}
