//! Writes one block group. Each internal block goes to one DataNode, through a pipeline of its own.

use std::convert::Infallible;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::Striping;
use crate::checksum::{Piece, Scheme};
use crate::datanode::{Feed, Opening, Pipeline};
use crate::messages::LocatedBlock;
use crate::{Client, Error, Result};

/// Writes about `expected` bytes, until the group is full or the feed is spent, and syncs every block.
/// Returns the group's length.
pub(crate) async fn write_group<E>(
    client: &Client,
    striping: &Striping,
    group: &LocatedBlock,
    feed: &mut Feed<'_, E>,
    block_size: u64,
    expected: u64,
) -> Result<u64> {
    let (geometry, scheme) = (striping.geometry, feed.scheme);
    let capacity = geometry.capacity(block_size);
    let blocks = geometry.internal_blocks(group);
    let writer = GroupWriter { client, striping, group, scheme, left_out: AtomicUsize::new(0) };
    let (senders, receivers): (Vec<_>, Vec<_>) = blocks.iter().map(|_| mpsc::channel(1)).unzip();
    let writes = blocks.iter().zip(receivers).enumerate().map(|(index, (block, cells))| {
        writer.write_block(block, cells, geometry.block_length(index, expected.min(capacity)))
    });
    let (length, _) = tokio::try_join!(deal(striping, feed, capacity, senders), try_join_all(writes))?;
    Ok(length)
}

/// Data cells leave as they arrive, with the CRCs that they came with. They are kept until their parity has its own.
async fn deal<E>(
    striping: &Striping,
    feed: &mut Feed<'_, E>,
    capacity: u64,
    blocks: Vec<Sender<Vec<Piece>>>,
) -> Result<u64> {
    let geometry = striping.geometry;
    let parity = Vec::from_iter(geometry.data..geometry.width());
    let mut length = 0;
    while length < capacity && feed.has_more().await? {
        let mut cells = vec![None; geometry.width()];
        for (block, slot) in blocks.iter().zip(&mut cells).take(geometry.data) {
            // No more is read than the DataNode is ready for. A block that is left out takes nothing.
            let room = block.reserve().await.ok();
            let cell = take_cell(feed, geometry.cell as usize).await?;
            length += cell.iter().map(Piece::len).sum::<usize>() as u64;
            room.into_iter().for_each(|room| room.send(cell.clone()));
            *slot = Some(cell);
        }
        let parity_cells = striping.code.derive(&std::mem::take(&mut cells), &parity)?;
        for (block, cell) in blocks[geometry.data..].iter().zip(parity_cells) {
            block.send(cell).await.ok();
        }
    }
    Ok(length)
}

async fn take_cell<E>(feed: &mut Feed<'_, E>, mut lacking: usize) -> Result<Vec<Piece>> {
    let mut cell = Vec::new();
    while lacking > 0 && feed.has_more().await? {
        let pieces = feed.take(lacking, Duration::from_secs(60)).await?;
        lacking -= pieces.iter().map(Piece::len).sum::<usize>();
        cell.extend(pieces);
    }
    Ok(cell)
}

struct GroupWriter<'a> {
    client: &'a Client,
    striping: &'a Striping,
    group: &'a LocatedBlock,
    scheme: Scheme,
    left_out: AtomicUsize,
}

impl GroupWriter<'_> {
    async fn write_block(&self, block: &LocatedBlock, mut cells: Receiver<Vec<Piece>>, expected: u64) -> Result<()> {
        let pieces = stream::poll_fn(move |context| cells.poll_recv(context)).flat_map(stream::iter);
        let mut feed = Feed::new(pieces.map(Ok::<_, Infallible>), 0, |_| self.scheme, None).await?;
        // A group shorter than a stripe has fewer data blocks.
        if !feed.has_more().await? {
            return Ok(());
        }
        if block.nodes.is_empty() {
            return self.leave_out(Error::DataNodes("too few DataNodes are up for a whole block group".into()));
        }
        match Pipeline::open(self.client, block, Opening::New { expected }, self.scheme).await {
            Ok(pipeline) => pipeline.fill(&mut feed, u64::MAX).await.map(drop),
            // A group cannot be given back, and only at its first does a file lose nothing by beginning again.
            Err(error @ Error::DataNodes(_)) if self.group.offset > 0 => self.leave_out(error),
            Err(error) => Err(error),
        }
    }

    /// Like a missing replica, a missing block is made by the cluster once it has a DataNode for it.
    fn leave_out(&self, cause: Error) -> Result<()> {
        if self.left_out.fetch_add(1, Relaxed) >= self.striping.geometry.parity {
            return Err(cause);
        }
        self.client.0.short_groups.call_once(|| {
            tracing::warn!("some files have less redundancy than their policy until the cluster mends them: {cause}");
        });
        Ok(())
    }
}
