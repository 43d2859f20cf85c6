//! Puts an image and edits into a point.

use std::ops::RangeInclusive;

use bytes::Bytes;
use copy::Bandwidth;
use metadata::Download;
use metadata::edits::{Batch, Layout};
use metadata::image::{Image, Scan};
use repository::{Assembly, Backup, Inflow};
use store::{Error, Name, Piece, Result, Scheme};

use super::position::Position;
use super::translate;
use crate::Watch;

/// Counts what comes from the cluster, and holds it to the limit.
#[derive(Clone, Copy)]
pub(super) struct Meter<'a> {
    pub bandwidth: &'a Bandwidth,
    pub watch: &'a Watch,
}

/// One run's edits make one file, whatever segments they were in, unless the layout changes among them.
pub(super) struct Intake<'a> {
    pub assembly: Assembly<'a>,
    pub position: Position,
    open: Option<(Layout, u64, Inflow)>,
}

impl Meter<'_> {
    pub async fn pay(self, bytes: usize) {
        self.watch.progress.bytes_done.add(bytes as u64);
        self.bandwidth.pay(bytes).await;
    }

    pub fn plan(self, bytes: u64) {
        self.watch.progress.bytes_planned.add(bytes);
    }

    /// With an `inflow` it is stored as it comes, and otherwise only described.
    pub async fn image(
        self,
        mut download: Download,
        md5: Option<&str>,
        mut inflow: Option<&mut Inflow>,
    ) -> Result<Image> {
        let mut scan = Scan::default();
        self.plan(download.length.unwrap_or(0));
        while let Some(bytes) = download.next().await.map_err(translate)? {
            self.pay(bytes.len()).await;
            if let Some(inflow) = &mut inflow {
                inflow.push(piece(bytes.clone())).await?;
            }
            scan.feed(bytes);
        }
        let advice =
            "if that happens again the file is damaged there, and `hdfs dfsadmin -saveNamespace` writes a new one";
        let advised = |error: Error| Error { cause: format!("{}; {advice}", error.cause), ..error }.at(&download.about);
        scan.finish(md5).map_err(translate).map_err(advised)
    }
}

fn piece(bytes: Bytes) -> Piece {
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
        let mut inflow = match self.open.take() {
            Some(open) => open,
            None => {
                let mut inflow = self.assembly.inflow();
                inflow.push(piece(batch.layout.header().into())).await?;
                (batch.layout, *batch.txids().start(), inflow)
            }
        };
        inflow.2.push(piece(batch.bytes())).await?;
        self.open = Some(inflow);
        self.position.pass(batch);
        Ok(())
    }

    pub async fn close(&mut self) -> Result<()> {
        let Some((_, first, inflow)) = self.open.take() else { return Ok(()) };
        self.assembly.put(file_of(&(first..=self.position.last)), inflow).await
    }
}

pub(super) fn file_of(txids: &RangeInclusive<u64>) -> Name {
    Name::own(metadata::segment_name(txids))
}
