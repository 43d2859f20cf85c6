//! What a run did, and what it could not do.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};
use store::{Entry, Error, Kind, Path, Result, Time};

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

/// What became of one file or directory of the source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Visit {
    pub path: Path,
    pub size: u64,
    /// Of the file that the target had, or zero.
    pub old_size: u64,
    pub outcome: Outcome,
    pub modified: Time,
    /// The inodes of the source and of its copy.
    pub source_id: u64,
    pub target_id: u64,
    /// Of a file that was copied whole, if that was asked for.
    pub crc: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Directory,
    /// Its bytes were left alone.
    Skipped,
    /// By sending this many bytes.
    Copied(u64),
    Failed(Error),
}

impl Visit {
    pub fn new(path: &Path, source: &Entry, target: Option<&Entry>, outcome: Outcome) -> Visit {
        let (old_size, target_id) = target.map_or((0, 0), |target| (target.size, target.id));
        let (size, modified, source_id) = (source.size, source.modified, source.id);
        Visit { path: path.clone(), size, old_size, outcome, modified, source_id, target_id, crc: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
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
    /// For a run that moves files without the engine's executor, or was not needed.
    pub fn new(counts: Arc<Progress>) -> Report {
        Report { counts, error: None, not_kept: BTreeMap::new(), changes: Arc::default(), failures: Arc::default() }
    }

    pub fn add_change(&self, change: &Change) -> Result<()> {
        self.changes.push(change)
    }

    pub fn add_failure(&self, failure: &Failure) -> Result<()> {
        self.counts.failed.add(1);
        self.failures.push(failure)
    }

    /// Takes in the report of a run whose top was at `path`. That run's counts start again, so the next can have them.
    pub fn absorb(&mut self, part: Report, path: &Path) -> Result<()> {
        for change in part.take_changes() {
            self.changes.push(&change.map(|it| Change { path: path.join(&it.path), ..it })?)?;
        }
        for failure in part.take_failures() {
            self.failures.push(&failure.map(|it| Failure { path: path.join(&it.path), ..it })?)?;
        }
        for (attribute, NotKept { count, example }) in part.not_kept {
            self.not_kept.entry(attribute).or_insert(NotKept { count: 0, example: path.join(&example) }).count += count;
        }
        self.counts.take_outcomes_of(&part.counts);
        self.error = part.error.or(self.error.take());
        Ok(())
    }

    /// Whether all that was asked for is done.
    pub fn is_complete(&self) -> bool {
        self.error.is_none() && self.counts.failed.get() == 0
    }

    /// Whether something kept it from trying every file. Failures that only held back the deletes do not count.
    pub fn ended_early(&self) -> bool {
        self.error.is_some() && !self.counts.held_deletes.load(Relaxed)
    }

    /// What a dry run or a diff found. Each is given once.
    pub fn take_changes(&self) -> impl Iterator<Item = Result<Change>> {
        self.changes.drain()
    }

    /// The paths of the first so many failures, which stay to be taken.
    pub fn failed_paths(&self, most: usize) -> Result<Vec<Path>> {
        let mut paths = Vec::new();
        for _ in 0..self.failures.len() {
            let Some(failure) = self.failures.pop()? else { break };
            paths.extend((paths.len() < most).then(|| failure.path.clone()));
            self.failures.push(&failure)?;
        }
        Ok(paths)
    }

    /// Each is given once.
    pub fn take_failures(&self) -> impl Iterator<Item = Result<Failure>> {
        self.failures.drain()
    }
}
