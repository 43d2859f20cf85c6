//! The master's side of copying by workers. It keeps the directories, and gives out batches and the parts of large files.

use std::ops::Range;
use std::sync::Arc;

use crew::{Losses, Need, STREAM, Shift};
use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use store::{Entry, Error, ErrorKind, File, Path, Result, Upload, WholeCrc};

use super::Executor;
use super::crcs::PartCrcs;
use super::directory::{Directory, Volume};
use super::transfer::Meter;
use crate::Loan;
use crate::spread::messages::{Applied, Batch, Part, Site, Task, Written};

/// A file whose parts workers write.
pub(super) struct Sharing {
    pub path: Path,
    pub source: Entry,
    pub mark: String,
    pub volume: Arc<Volume>,
}

impl Executor {
    pub(super) async fn delegate(self: &Arc<Self>, directory: &Directory, batch: Batch) -> Result<()> {
        let (job, volume) = (&self.job, &directory.volume);
        directory.allow_changes().await?;
        let (need, shown) = (batch.need.clone(), crate::Counter::default());
        let task = |loan, is_repeat| {
            job.progress.bytes_done.subtract(shown.take());
            let (path, has_default_acl) = (directory.path.clone(), volume.has_default_acl);
            let site = Site { path, volume: volume.name.clone(), has_default_acl, loan };
            Task::Apply { site, batch: batch.clone(), is_repeat }
        };
        let moved = |bytes| _ = (shown.add(bytes), job.progress.bytes_done.add(bytes));
        let Applied { record, handed_back } =
            self.have_done(volume, need, task, moved, |it: &Applied| it.record.error.as_ref()).await?;
        job.absorb(record);
        let large = handed_back.into_iter().map(|op| async move {
            // The worker has counted it as done.
            job.progress.files_done.subtract(1);
            job.progress.bytes_done.subtract(op.source.size);
            let (path, meter) = (op.path.clone(), Meter::new(job, op.source.size));
            if let Err(error) = self.file(directory, op, &meter).await {
                self.fail(directory.lock(), &path, error).await;
            }
        });
        join_all(large).await;
        Ok(())
    }

    pub(super) async fn delegate_part(
        &self,
        Sharing { path, source, mark, volume }: &Sharing,
        (file, upload): (&dyn File, &dyn Upload),
        range: Range<u64>,
        meter: &Meter,
        crcs: &PartCrcs,
    ) -> Result<()> {
        let (ticket, length) = (upload.ticket(range.start).unwrap_or_default(), file.length());
        let task = |loan, _| {
            let (path, source, mark, ticket) = (path.clone(), source.clone(), mark.clone(), ticket.clone());
            Task::Write(Part { path, source, version: (mark, length), range: range.clone(), ticket, loan }.into())
        };
        let need = Need::moving(STREAM, file.hosts(range.start));
        let Written { receipt, crc, checksum } =
            self.have_done(volume, need, task, |bytes| meter.advance(bytes), |_| None).await?;
        crc.inspect(|crc| crcs.set(range.start, WholeCrc { crc: *crc, length: range.end - range.start }));
        upload.take_in(range.start, &receipt)?;
        file.count_part(range, checksum)
    }

    /// Each block that is being written counts against a quota as a full one, so a task that finds no room is tried alone.
    async fn have_done<R: DeserializeOwned>(
        &self,
        volume: &Volume,
        need: Need,
        task: impl Fn(Loan, bool) -> Task,
        moved: impl Fn(u64),
        error_of: impl Fn(&R) -> Option<&Error>,
    ) -> Result<R> {
        let among_others = self.room.read().await;
        let outcome = self.outlast_losses(volume, need.clone(), &task, &moved).await;
        drop(among_others);
        if outcome.as_ref().map_or_else(Some, error_of).is_none_or(|error| error.kind != ErrorKind::Full) {
            return outcome;
        }
        let _alone = self.room.write().await;
        self.outlast_losses(volume, need, |loan, _| task(loan, true), moved).await
    }

    /// A worker that is lost is fenced before another gets the task, and is told that it is a repeat.
    async fn outlast_losses<R: DeserializeOwned>(
        &self,
        volume: &Volume,
        need: Need,
        task: impl Fn(Loan, bool) -> Task,
        moved: impl Fn(u64),
    ) -> Result<R> {
        let (job, mut losses) = (&self.job, Losses::default());
        let shift: &Shift = job.shift.get().ok_or_else(|| Error::new(ErrorKind::Other, "the plan needs workers"))?;
        loop {
            let hand = job.unless_stopped(shift.hire(need.clone())).await?;
            volume.lock.check().await?;
            let (worker, loan) = (hand.worker(), volume.lock.lend(hand.worker()).await?);
            let mut replies = shift.give(hand, &(job.progress.passes.get(), task(loan, losses.any())));
            let outcome = match job.stop.run_until_cancelled(replies.outcome(&moved)).await {
                Some(outcome) => outcome,
                // It still has to tidy up, and tell what it has finished.
                None => {
                    replies.cancel();
                    replies.outcome(&moved).await
                }
            };
            if let Some(outcome) = outcome? {
                return Ok(outcome);
            }
            volume.lock.fence(worker).await?;
            losses.count()?;
        }
    }
}
