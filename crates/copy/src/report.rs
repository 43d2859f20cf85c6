//! What a run did, and what it could not do.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use store::{Error, Kind, Path, Result};

use crate::spool::Spool;
use crate::{Attribute, Progress};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    Create,
    Replace,
    Append,
    Update(Vec<Attribute>),
    /// The name is taken by something of this other kind.
    Displace(Kind),
    Delete,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub path: Path,
    pub kind: Kind,
    pub action: Action,
    /// Those that move, or are deleted.
    pub bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub path: Path,
    pub error: Error,
}

#[derive(Clone, Debug)]
pub struct NotKept {
    pub count: u64,
    pub example: Path,
}

pub struct Report {
    pub counts: Arc<Progress>,
    /// What ended the run early, or kept it from deleting.
    pub error: Option<Error>,
    pub not_kept: BTreeMap<Attribute, NotKept>,
    pub(crate) changes: Arc<Spool<Change>>,
    pub(crate) failures: Arc<Spool<Failure>>,
}

impl Report {
    /// Whether all that was asked for is done.
    pub fn is_complete(&self) -> bool {
        self.error.is_none() && self.counts.failed.get() == 0
    }

    /// What a dry run or a diff found. Each is given once.
    pub fn take_changes(&self) -> impl Iterator<Item = Result<Change>> {
        std::iter::from_fn(|| self.changes.pop().transpose())
    }

    /// Each is given once.
    pub fn take_failures(&self) -> impl Iterator<Item = Result<Failure>> {
        std::iter::from_fn(|| self.failures.pop().transpose())
    }
}
