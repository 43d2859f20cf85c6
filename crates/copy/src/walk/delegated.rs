//! The master's side of a walk by workers: it has each directory listed, and puts the slices into the plan.

use std::sync::{Arc, OnceLock};

use crew::{Heard, Losses, Need, Shift};
use store::{Error, ErrorKind, Name, Result};
use tokio_util::task::TaskTracker;

use super::Walk;
use super::level::{Level, Phase, Subdirectory};
use crate::plan::Op;
use crate::spool::Spool;
use crate::spread::batches;
use crate::spread::messages::{Batch, Finds, Listing, Slice, Start, Task, Work};

/// In batches. Hints would be most of a long plan's size, and stale by their turn.
const LONGEST_PLAN_WITH_HINTS: usize = 1000;

/// One directory, while workers list it.
#[derive(Default)]
struct Delegation {
    /// Until it is opened: its parent, and what that has of it.
    closed: Option<(Arc<Level>, Subdirectory)>,
    level: OnceLock<Arc<Level>>,
    /// They wait here, and not at the worker, which may be needed to list them.
    subdirectories: Spool<Subdirectory>,
}

impl Walk {
    pub(super) async fn delegate_top(self: &Arc<Self>, shift: &Shift, level: &Arc<Level>) -> Result<()> {
        self.oversee(shift, &Delegation { level: level.clone().into(), ..Delegation::default() }).await
    }

    pub(super) async fn delegate(
        self: &Arc<Self>,
        shift: &Shift,
        parent: Arc<Level>,
        below: Subdirectory,
    ) -> Result<()> {
        let delegation = Delegation { closed: Some((parent, below)), ..Delegation::default() };
        let merged = self.oversee(shift, &delegation).await;
        delegation.level.get().map_or(Ok(()), |level| level.leave(&self.plan)).and(merged)
    }

    async fn oversee(self: &Arc<Self>, shift: &Shift, delegation: &Delegation) -> Result<()> {
        let (Delegation { level, subdirectories, .. }, tasks) = (delegation, TaskTracker::new());
        let listed = async {
            let listed = self.job.unless_stopped(self.have_listed(shift, delegation)).await;
            subdirectories.close();
            listed
        };
        let visited = async {
            while let Some((below, level)) = subdirectories.next().await?.zip(level.get()) {
                self.job.check_running()?;
                self.visit(level, below, &tasks).await?;
            }
            Ok(())
        };
        let (listed, visited) = tokio::join!(listed, visited);
        tasks.close();
        tasks.wait().await;
        listed.and(visited)
    }

    /// After a loss, another worker goes on from the last slice that arrived.
    async fn have_listed(&self, shift: &Shift, delegation: &Delegation) -> Result<()> {
        let (mut done, mut losses) = (None, Losses::default());
        loop {
            let hand = shift.hire(Need::listing()).await?;
            let task = Task::List(self.listing(delegation, done.clone())?.into());
            let mut replies = shift.give(hand, &(self.job.progress.passes.get(), task));
            loop {
                match replies.next::<Slice>().await? {
                    Heard::Reply(slice) if slice.opened.as_ref().is_some_and(|(op, _)| op.is_staged_whole) => {
                        self.take_whole(delegation, slice)?;
                        // It has no other slice, and must not be listed again if its worker is lost now.
                        return Ok(());
                    }
                    Heard::Reply(slice) => {
                        done = slice.last.clone().or(done);
                        self.take_slice(delegation, slice)?;
                    }
                    Heard::Done => return Ok(()),
                    Heard::Lost => break losses.count()?,
                }
            }
        }
    }

    fn listing(&self, delegation: &Delegation, done: Option<Name>) -> Result<Listing> {
        let start = match (delegation.level.get(), &delegation.closed) {
            (Some(level), _) => Start::Open(level.op.clone().into(), level.scope.clone(), done),
            (None, Some((parent, below))) => Start::Closed(below.clone(), parent.op.zoning.clone()),
            (None, None) => return Err(unopened()),
        };
        Ok(Listing {
            is_in_striped: delegation.closed.as_ref().is_some_and(|(parent, _)| parent.is_striped),
            moved_aside: self.job.moved_aside.names_in(start.path()),
            keeps_hints: self.plan.copies.len() < LONGEST_PLAN_WITH_HINTS,
            start,
        })
    }

    /// One worker makes, fills and publishes it.
    fn take_whole(&self, delegation: &Delegation, mut slice: Slice) -> Result<()> {
        let ((parent, _), (op, is_entered)) = delegation.closed.as_ref().zip(slice.opened).ok_or_else(unopened)?;
        self.job.absorb(slice.record);
        self.plan.add_totals(slice.totals);
        let Some(batch) = slice.batches.pop().or_else(|| is_entered.then(|| batches::of(&[], Vec::new()))) else {
            return Ok(());
        };
        self.plan.new_names.add(1);
        parent.push(
            &self.plan,
            Phase::Copies,
            &Op::Batch(parent.op.id, Batch { whole: Some(op.into()), ..batch }.into()),
        )
    }

    fn take_slice(&self, delegation: &Delegation, slice: Slice) -> Result<()> {
        let Slice { opened, batches, displacing, sweeps, finds, totals, unlisted_extra, record, .. } = slice;
        self.job.absorb(record);
        self.plan.add_totals(totals);
        self.unlisted_extra.add(unlisted_extra);
        if let Some(((op, is_entered), (parent, below))) = opened.zip(delegation.closed.as_ref()) {
            let _ = delegation.level.set(self.level(
                op,
                is_entered,
                below.scope.at(&self.job, &below.path),
                parent.clone(),
            )?);
        }
        let (level, Finds { subdirectories, extras }) = (delegation.level.get().ok_or_else(unopened)?, finds);
        let id = level.op.id;
        let batches = batches.into_iter().map(|batch| Op::Batch(id, batch.into()));
        let own = displacing.into_iter().map(|op| Op::File(id, op.into()));
        for op in batches.chain(own).chain(sweeps.into_iter().map(|path| Op::Sweep(id, path))) {
            level.push(&self.plan, Phase::Copies, &op)?;
        }
        let doomed = extras.into_iter().filter(|(extra, guarded)| self.dooms(level, extra, *guarded));
        for batch in batches::of_deletes(doomed.map(|(extra, _)| Work::Delete(extra)).collect()) {
            level.push(&self.plan, Phase::Deletes, &Op::Batch(id, batch.into()))?;
        }
        subdirectories.iter().try_for_each(|below| delegation.subdirectories.push(below))
    }
}

fn unopened() -> Error {
    Error::new(ErrorKind::Other, "a worker has listed a directory that it has not described; please report this bug")
}
