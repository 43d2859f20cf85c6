//! A job as the service sees it: when it is due, and work of which it knows only how it ended.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use backup::Watch;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use store::{Error, ErrorKind, Result};

use crate::memory::Following;
use crate::readiness::Readiness;
use crate::run::{FailedPath, Verdict};
use crate::schedule::Schedule;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Backup,
    Drill,
    Prune,
}

pub struct Job {
    pub name: String,
    /// These two are shown, so they hold no secret.
    pub source: String,
    pub target: String,
    pub triggers: Triggers,
    pub drills: Option<Schedule>,
    /// Without it, each backup applies the retention.
    pub prunes: Option<Schedule>,
    pub rpo: Option<Duration>,
    /// The pause after a first failure, which doubles with each further one.
    pub retry_after: Duration,
    pub work: Arc<dyn Work>,
}

#[derive(Default)]
pub struct Triggers {
    pub schedule: Option<Schedule>,
    /// What each slot of the schedule waits for.
    pub readiness: Option<Readiness>,
    pub after_job: Option<String>,
    pub is_continuous: bool,
}

#[async_trait]
pub trait Work: Send + Sync {
    async fn back_up(&self, prunes: bool, watch: &Watch) -> Result<Outcome>;

    async fn drill(&self, watch: &Watch) -> Result<Outcome>;

    async fn prune(&self, watch: &Watch) -> Result<Outcome>;

    /// Keeps the target close behind the source, until it is interrupted. If it fails with `Invalid` before it has told
    /// how far it has come, it is given a backup.
    async fn follow(&self, watch: &Watch, tell: &(dyn Fn(Following) + Sync)) -> Result<()>;

    /// As the target has them, oldest first.
    async fn points(&self) -> Result<Vec<Point>>;

    /// The index of the first of these paths that exists.
    async fn first_present(&self, paths: &[String]) -> Result<Option<usize>>;
}

/// How a run ended that got far enough to have more to tell than an error.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub error: Option<Error>,
    pub point: Option<String>,
    /// The point that was made lacks something.
    pub is_incomplete: bool,
    pub failures: Vec<FailedPath>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub name: String,
    /// Of the source's snapshot.
    pub time: Timestamp,
    /// As `howdah points` words it.
    pub state: String,
    pub is_complete: bool,
    pub files: Option<u64>,
    pub bytes: Option<u64>,
    /// Why it is kept for good.
    pub pinned: Option<String>,
    /// What to tell people, if that is because much of it was then deleted or overwritten.
    pub alarm: Option<String>,
    /// Only the newest can have one.
    pub peril: Option<Peril>,
    /// A shell command that restores it beside the source.
    pub restore: String,
}

/// The source will drop data that is in no point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peril {
    /// When to tell people, while they can still act.
    pub from: Timestamp,
    pub text: String,
}

impl Task {
    pub const ALL: [Task; 3] = [Task::Backup, Task::Drill, Task::Prune];

    pub fn word(self) -> &'static str {
        match self {
            Task::Backup => "backup",
            Task::Drill => "drill",
            Task::Prune => "prune",
        }
    }
}

impl Job {
    /// Whether the service ever runs this task.
    pub(crate) fn can_start(&self, task: Task) -> bool {
        let backs_up = self.triggers.schedule.is_some() || self.triggers.after_job.is_some();
        self.schedule(task).is_some() || (backs_up && task != Task::Drill)
    }

    pub(crate) fn schedule(&self, task: Task) -> Option<&Schedule> {
        match task {
            Task::Backup => self.triggers.schedule.as_ref(),
            Task::Drill => self.drills.as_ref(),
            Task::Prune => self.prunes.as_ref(),
        }
    }
}

impl Outcome {
    pub(crate) fn verdict(&self) -> Verdict {
        match &self.error {
            Some(error) if error.kind == ErrorKind::Interrupted => Verdict::Interrupted,
            _ if self.is_incomplete => Verdict::Incomplete,
            Some(_) => Verdict::Failed,
            None => Verdict::Done,
        }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Outcome {
        Outcome { error: Some(error), ..Outcome::default() }
    }
}

impl fmt::Display for Triggers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_implied = self.readiness.as_ref().is_some_and(Readiness::implies_the_schedule);
        let parts = [
            self.is_continuous.then(|| "continuous".into()),
            self.schedule.as_ref().filter(|_| !is_implied).map(Schedule::to_string),
            self.readiness.as_ref().map(|readiness| format!("when {readiness} exists")),
            self.after_job.as_ref().map(|job| format!("after {job}")),
        ];
        let parts = Vec::from_iter(parts.into_iter().flatten());
        f.write_str(&if parts.is_empty() { "by hand".into() } else { parts.join(", ") })
    }
}
