//! The record of one run.

use copy::Progress;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::job::Task;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Running,
    Done,
    /// It made a point that lacks something.
    Incomplete,
    Failed,
    /// The service was stopped or killed. The run is made again.
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Nothing if the history could not be written.
    pub id: Option<i64>,
    pub task: Task,
    pub began: Timestamp,
    pub seconds: f64,
    pub verdict: Verdict,
    pub error: Option<String>,
    /// The one that was made, or drilled.
    pub point: Option<String>,
    /// What else a person would want to know, a sentence each.
    pub notes: Vec<String>,
    pub counters: Counters,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub copied: u64,
    pub appended: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub deleted: u64,
    pub vanished: u64,
    pub failed: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedPath {
    pub path: String,
    pub error: String,
}

impl Run {
    /// The history keeps the first of a run's failed paths, up to this many.
    pub const MOST_FAILED_PATHS: usize = 100;

    pub(crate) fn begin(task: Task, began: Timestamp) -> Run {
        let (verdict, notes, counters) = (Verdict::Running, Vec::new(), Counters::default());
        Run { id: None, task, began, seconds: 0.0, verdict, error: None, point: None, notes, counters }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.verdict, Verdict::Failed | Verdict::Incomplete)
    }
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Verdict::Running => "running",
            Verdict::Done => "done",
            Verdict::Incomplete => "incomplete",
            Verdict::Failed => "failed",
            Verdict::Interrupted => "interrupted",
        }
    }
}

impl From<&Progress> for Counters {
    fn from(progress: &Progress) -> Counters {
        Counters {
            copied: progress.copied.get(),
            appended: progress.appended.get(),
            updated: progress.updated.get(),
            unchanged: progress.unchanged.get(),
            deleted: progress.deleted.get(),
            vanished: progress.vanished.get(),
            failed: progress.failed.get(),
            bytes: progress.bytes.get(),
        }
    }
}
