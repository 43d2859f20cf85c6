//! Puts edits into a point.

use bytes::Bytes;
use metadata::edits::{Batch, Layout};
use repository::{Assembly, Backup, Inflow};
use store::{Piece, Result, Scheme};

use super::files::file_of;
use super::position::Position;

/// One run's edits make one file, whatever segments they were in, unless the layout changes among them.
pub(super) struct Intake<'a> {
    pub assembly: Assembly<'a>,
    pub position: Position,
    open: Option<(Layout, u64, Inflow)>,
}

pub(super) fn piece(bytes: Bytes) -> Piece {
    Piece::compute(bytes, Scheme::DEFAULT)
}

impl<'a> Intake<'a> {
    /// It goes on from the parent point's files if it `inherits`.
    pub async fn new(backup: &'a Backup, position: Position, inherits: bool) -> Result<Intake<'a>> {
        Ok(Intake { assembly: backup.assemble(inherits).await?, position, open: None })
    }

    /// It follows what is there.
    pub async fn push(&mut self, batch: &Batch) -> Result<()> {
        if self.open.as_ref().is_some_and(|(layout, ..)| *layout != batch.layout) {
            self.close().await?;
        }
        let (layout, first, mut inflow) = match self.open.take() {
            Some(open) => open,
            None => {
                let mut inflow = self.assembly.inflow();
                inflow.push(piece(batch.layout.header().into())).await?;
                (batch.layout, *batch.txids().start(), inflow)
            }
        };
        inflow.push(piece(batch.bytes())).await?;
        self.open = Some((layout, first, inflow));
        self.position.pass(batch);
        Ok(())
    }

    pub async fn close(&mut self) -> Result<()> {
        let Some((_, first, inflow)) = self.open.take() else { return Ok(()) };
        self.assembly.put(file_of(&(first..=self.position.last)), inflow).await
    }
}
