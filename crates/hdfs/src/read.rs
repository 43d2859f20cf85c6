//! Reads a range of a file, going on from another replica wherever one fails.

use std::ops::Range;
use std::sync::Arc;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};

use crate::checksum::Piece;
use crate::datanode::{Fault, ReplicaReader};
use crate::messages::{LocatedBlock, Node};
use crate::replicas::Replicas;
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
