//! One directory of a walk. It enters a plan only when something in it does.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use store::{Entry, Path, Result};

use super::policies::Policies;
use crate::Selection;
use crate::filter::Standing;
use crate::plan::{DirectoryOp, Occupant, Op, Plan};
use crate::spool::Spool;

#[derive(Clone, Copy)]
pub(super) enum Phase {
    Copies,
    Deletes,
}

/// What of a directory belongs to the run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scope {
    pub standing: Standing,
    /// Each process has the whole selection, and finds this by the directory's path.
    #[serde(skip)]
    pub only: Option<Arc<Selection>>,
    /// Those that apply to it in the source, and in the target.
    pub policies: [Policies; 2],
}

/// A directory of the source that has been seen in its parent, and not yet opened.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Subdirectory {
    pub path: Path,
    pub source: Entry,
    pub target: Occupant<Entry>,
    pub scope: Scope,
}

pub(super) struct Level {
    pub op: DirectoryOp,
    pub scope: Scope,
    /// Files here are erasure-coded, so their replication does not count against a quota.
    pub is_striped: bool,
    parent: Option<Arc<Level>>,
    entered: Mutex<[bool; 2]>,
}

impl Phase {
    fn of(self, plan: &Plan) -> &Spool<Op> {
        match self {
            Phase::Copies => &plan.copies,
            Phase::Deletes => &plan.deletes,
        }
    }
}

impl Level {
    pub fn new(op: DirectoryOp, scope: Scope, parent: Option<Arc<Level>>) -> Arc<Level> {
        Level::under(parent.as_ref().is_some_and(|parent| parent.is_striped), op, scope, parent)
    }

    /// `inherited` says whether its parent is striped.
    pub fn under(inherited: bool, op: DirectoryOp, scope: Scope, parent: Option<Arc<Level>>) -> Arc<Level> {
        let is_striped = op.target.same_kind().map_or(inherited, |target| target.entry.erasure_policy.is_some());
        Arc::new(Level { op, scope, is_striped, parent, entered: Mutex::default() })
    }

    pub fn push(&self, plan: &Plan, phase: Phase, op: &Op) -> Result<()> {
        self.enter(plan, phase)?;
        phase.of(plan).push(op)
    }

    pub fn enter(&self, plan: &Plan, phase: Phase) -> Result<()> {
        let Some(parent) = &self.parent else { return Ok(()) };
        let mut entered = self.entered.lock();
        if !std::mem::replace(&mut entered[phase as usize], true) {
            plan.new_names.add(self.op.target.same_kind().is_none().into());
            parent.push(plan, phase, &Op::Enter(parent.op.id, Box::new(self.op.clone())))?;
        }
        Ok(())
    }

    pub fn leave(&self, plan: &Plan) -> Result<()> {
        let entered = *self.entered.lock();
        let mut phases = [Phase::Copies, Phase::Deletes].into_iter().filter(|phase| entered[*phase as usize]);
        phases.try_for_each(|phase| phase.of(plan).push(&Op::Leave(self.op.id)))
    }
}
