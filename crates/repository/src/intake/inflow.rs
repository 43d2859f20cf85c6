//! One file's bytes on their way in. Its chunks are sealed and stored while more arrive.

use std::sync::Arc;

use store::{Error, ErrorKind, Piece, Result};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::Parcel;
use super::cutter::{Cutter, Gear};
use crate::ids::BlobKind;
use crate::tasks::{compute, joined};
use crate::vault::Vault;
use crate::writer::Writer;

const BUFFERS_BEING_STORED: usize = 3;

/// What the inflows of files that are written once have in common.
pub(super) struct Inflows {
    gear: Arc<Gear>,
    turns: Arc<Semaphore>,
}

pub struct Inflow {
    writer: Arc<Writer>,
    /// Nothing while it is at work, and after a failure.
    cutter: Option<Cutter>,
    pieces: Vec<Piece>,
    held: usize,
    /// For the buffers that are being stored, of all files.
    turns: Arc<Semaphore>,
    storing: JoinSet<Result<()>>,
}

impl Inflows {
    pub fn new(vault: &Vault) -> Inflows {
        Inflows { gear: Gear::even(vault).into(), turns: Semaphore::new(BUFFERS_BEING_STORED).into() }
    }

    pub fn begin(&self, writer: &Arc<Writer>) -> Inflow {
        Inflow::new(writer, Cutter::new(&writer.vault, &self.gear, Vec::new()), &self.turns)
    }
}

impl Inflow {
    pub(super) fn new(writer: &Arc<Writer>, cutter: Cutter, turns: &Arc<Semaphore>) -> Inflow {
        let (writer, turns) = (writer.clone(), turns.clone());
        Inflow { writer, cutter: Some(cutter), pieces: Vec::new(), held: 0, turns, storing: JoinSet::new() }
    }

    fn take_cutter(&mut self) -> Result<Cutter> {
        self.cutter.take().ok_or_else(|| Error::new(ErrorKind::Other, "some of a file could not be stored"))
    }

    /// Forgets what it has been given.
    pub fn restart(&mut self) {
        (self.cutter, self.pieces, self.held) = (self.cutter.as_ref().map(Cutter::anew), Vec::new(), 0);
    }

    pub async fn push(&mut self, piece: Piece) -> Result<()> {
        let mut cutter = self.take_cutter()?;
        self.held += piece.len();
        self.pieces.push(piece);
        if cutter.is_due_with(self.held) {
            let (turn, fed) = (self.turns.clone().acquire_owned().await, std::mem::take(&mut self.pieces));
            let chunks;
            (chunks, cutter) =
                compute(std::mem::take(&mut self.held), move || Ok((cutter.feed(fed, false)?, cutter))).await?;
            let writer = self.writer.clone();
            self.storing.spawn(async move { (writer.put(BlobKind::Chunk, chunks).await, turn).0 });
            std::iter::from_fn(|| self.storing.try_join_next()).try_for_each(joined)?;
        }
        self.cutter = Some(cutter);
        Ok(())
    }

    /// For one of an [`Outpost`](super::Outpost).
    pub async fn deliver(self) -> Result<Parcel> {
        let (writer, cutter) = (self.writer.clone(), self.finish().await?);
        Ok(Parcel { crc: cutter.crc().crc, links: cutter.links, delivery: writer.deliver().await? })
    }

    pub(super) async fn finish(self) -> Result<Cutter> {
        let (writer, (cutter, pieces)) = (self.writer.clone(), self.settle().await?);
        store_the_rest(&writer, cutter, pieces).await
    }

    /// Stores all but the last of it, which it returns.
    pub(super) async fn settle(mut self) -> Result<(Cutter, Vec<Piece>)> {
        while let Some(stored) = self.storing.join_next().await {
            joined(stored)?;
        }
        Ok((self.take_cutter()?, self.pieces))
    }
}

pub(super) async fn store_the_rest(writer: &Writer, mut cutter: Cutter, pieces: Vec<Piece>) -> Result<Cutter> {
    let size = cutter.held() + pieces.iter().map(Piece::len).sum::<usize>();
    let (chunks, cutter) = compute(size, move || Ok((cutter.feed(pieces, true)?, cutter))).await?;
    writer.put(BlobKind::Chunk, chunks).await.map(|()| cutter)
}
