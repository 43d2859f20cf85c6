//! Reads a range of a block group a stripe at a time, and computes the cells that no DataNode serves.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use futures_util::future::try_join_all;
use futures_util::{Stream, TryStreamExt, stream};

use super::Striping;
use crate::checksum::Piece;
use crate::messages::LocatedBlock;
use crate::read::Cursor;
use crate::{Error, OpenFile, Result};

/// The bytes as they are stored. `wanted` counts from the start of the group.
pub(crate) fn read_group(
    file: Arc<OpenFile>,
    striping: Arc<Striping>,
    group: &LocatedBlock,
    wanted: Range<u64>,
) -> impl Stream<Item = Result<Piece>> + Send + use<> {
    let blocks = striping.geometry.internal_blocks(group).into_iter().map(|it| BlockReader::new(&file, it)).collect();
    let stripes = stream::try_unfold(GroupReader { striping, blocks, wanted }, |mut reader| async move {
        if reader.wanted.is_empty() {
            return Ok::<_, Error>(None);
        }
        Ok(Some((stream::iter(reader.next_stripe().await?.into_iter().map(Ok)), reader)))
    });
    stripes.try_flatten()
}

struct GroupReader {
    striping: Arc<Striping>,
    blocks: Vec<BlockReader>,
    wanted: Range<u64>,
}

/// What to take from one block now, and how far later stripes will take from it.
#[derive(Clone)]
struct Order {
    range: Range<u64>,
    until: u64,
}

impl GroupReader {
    async fn next_stripe(&mut self) -> Result<Vec<Piece>> {
        let geometry = self.striping.geometry;
        let stripe =
            self.wanted.start..self.wanted.end.min((self.wanted.start + 1).next_multiple_of(geometry.stripe()));
        let shares: Vec<_> = (0..geometry.data).map(|index| geometry.share(index, &stripe)).collect();
        let orders = loop {
            let orders = self.orders(&shares)?;
            let fetches = self.blocks.iter_mut().zip(&orders).filter_map(|(it, order)| Some(it.fetch(order.clone()?)));
            if try_join_all(fetches).await?.into_iter().all(|is_fetched| is_fetched) {
                break orders;
            }
        };
        let ordered = self.blocks.iter_mut().zip(&orders);
        let mut cells: Vec<_> = ordered.map(|(block, order)| block.end_stripe().filter(|_| order.is_some())).collect();
        let missing: Vec<_> = (0..geometry.data).filter(|at| cells[*at].is_none() && !shares[*at].is_empty()).collect();
        if !missing.is_empty() {
            for (index, cell) in missing.iter().zip(self.striping.code.derive(&cells, &missing)?) {
                cells[*index] = Some(cell);
            }
        }
        let mut pieces = Vec::new();
        for (index, share) in shares.iter().enumerate().filter(|(_, share)| !share.is_empty()) {
            let start = orders[index].as_ref().map_or(span(&shares).start, |order| order.range.start);
            trim(cells[index].take().unwrap_or_default(), share.start - start..share.end - start, &mut pieces)?;
        }
        self.wanted.start = stripe.end;
        Ok(pieces)
    }

    /// The wanted shares alone if their blocks are well. Otherwise one range of as many blocks as there are data
    /// blocks, from which any other can be computed.
    fn orders(&self, shares: &[Range<u64>]) -> Result<Vec<Option<Order>>> {
        let geometry = self.striping.geometry;
        let mut orders = vec![None; geometry.width()];
        let needed = || shares.iter().enumerate().filter(|(_, share)| !share.is_empty());
        if needed().all(|(index, _)| self.blocks[index].health == Health::Well) {
            for (index, share) in needed() {
                let until = geometry.block_length(index, self.wanted.end);
                orders[index] = Some(Order { range: share.clone(), until });
            }
            return Ok(orders);
        }
        let (span, until) = (span(shares), geometry.block_length(0, self.wanted.end));
        // Past its end a block is zeros, wherever it is.
        let health = |block: &BlockReader| if block.length() <= span.start { Health::Well } else { block.health };
        let mut usable: Vec<_> = self.blocks.iter().enumerate().filter(|it| health(it.1) != Health::Failed).collect();
        usable.sort_by_key(|(_, block)| health(block));
        for (index, block) in usable.get(..geometry.data).ok_or_else(|| self.exhausted())? {
            let range = span.start..span.end.min(block.length()).max(span.start);
            orders[*index] = Some(Order { range, until: until.min(block.length()) });
        }
        Ok(orders)
    }

    fn exhausted(&self) -> Error {
        let failed = self.blocks.iter().enumerate().filter(|(_, block)| block.health == Health::Failed);
        let failures: Vec<_> = failed.filter_map(|(index, block)| Some((index, block.failure.as_ref()?))).collect();
        let describe = |(index, error): &(usize, &Error)| match error {
            Error::Lost { causes, .. } | Error::DataNodes(causes) => format!("block {index}: {causes}"),
            other => format!("block {index}: {other}"),
        };
        let (block, parity) = (self.blocks[0].located.block.to_string(), self.striping.geometry.parity);
        let each = failures.iter().map(describe).collect::<Vec<_>>().join("; ");
        let causes = format!("{} blocks of its group failed, and parity makes up for {parity}: {each}", failures.len());
        if failures.iter().filter(|(_, error)| matches!(error, Error::Lost { .. })).count() > parity {
            return Error::Lost { block, causes };
        }
        Error::DataNodes(format!("{block} cannot be read ({causes})"))
    }
}

/// The least range that holds all of these.
fn span(shares: &[Range<u64>]) -> Range<u64> {
    let shares = shares.iter().filter(|share| !share.is_empty()).cloned();
    shares.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

fn trim(cell: Vec<Piece>, keep: Range<u64>, kept: &mut Vec<Piece>) -> Result<()> {
    let mut offset = 0;
    for piece in cell {
        let (start, end) = (keep.start.saturating_sub(offset), keep.end.saturating_sub(offset));
        offset += piece.len() as u64;
        kept.extend(Some(piece.split(end as usize)?.0.split(start as usize)?.1).filter(|piece| !piece.is_empty()));
    }
    Ok(())
}

/// In the order in which blocks are preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Health {
    Well,
    /// It is on no DataNode, or on one that failed lately.
    Doubtful,
    /// Damage in one stripe may have spared the next.
    FailedEarlier,
    Failed,
}

/// One internal block. Its connection stays open from stripe to stripe.
struct BlockReader {
    file: Arc<OpenFile>,
    located: LocatedBlock,
    health: Health,
    failure: Option<Error>,
    /// With what it has yet to give, counting `ahead`.
    cursor: Option<(Cursor, Range<u64>)>,
    ahead: VecDeque<Piece>,
    fetched: Option<(Range<u64>, Vec<Piece>)>,
}

impl BlockReader {
    fn new(file: &Arc<OpenFile>, located: LocatedBlock) -> BlockReader {
        let is_doubtful = located.nodes.iter().all(|node| file.client.0.suspects.contains(node));
        let health = if is_doubtful { Health::Doubtful } else { Health::Well };
        let (file, ahead) = (file.clone(), VecDeque::new());
        BlockReader { file, located, health, failure: None, cursor: None, ahead, fetched: None }
    }

    fn length(&self) -> u64 {
        self.located.block.length
    }

    /// False if this block failed, and an error if no other will do better.
    async fn fetch(&mut self, order: Order) -> Result<bool> {
        if self.fetched.as_ref().is_some_and(|(range, _)| *range == order.range) {
            return Ok(true);
        }
        self.fetched = None;
        match self.read(&order).await {
            Ok(cell) => self.fetched = Some((order.range, cell)),
            Err(error @ (Error::Lost { .. } | Error::DataNodes(_))) => {
                (self.health, self.failure) = (Health::Failed, Some(error));
            }
            Err(error) => return Err(error),
        }
        Ok(self.fetched.is_some())
    }

    async fn read(&mut self, Order { range, until }: &Order) -> Result<Vec<Piece>> {
        let is_in_place = |(_, left): &(Cursor, Range<u64>)| left.start == range.start && left.end >= range.end;
        let (mut cursor, mut left) = self.cursor.take().filter(is_in_place).unwrap_or_else(|| {
            self.ahead.clear();
            (Cursor::new(self.file.clone(), self.located.clone(), range.start..*until), range.start..*until)
        });
        let mut cell = Vec::new();
        while left.start < range.end {
            match Piece::take_front(&mut self.ahead, (range.end - left.start) as usize)? {
                Some(piece) => {
                    left.start += piece.len() as u64;
                    cell.push(piece);
                }
                None => self.ahead.push_back(cursor.next().await?.ok_or(Error::Changed)?),
            }
        }
        self.cursor = Some((cursor, left));
        Ok(cell)
    }

    fn end_stripe(&mut self) -> Option<Vec<Piece>> {
        self.health = self.health.min(Health::FailedEarlier);
        self.fetched.take().map(|(_, cell)| cell)
    }
}
