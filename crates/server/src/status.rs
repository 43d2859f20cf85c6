//! How a job stands, as `howdah status`, the page and the metrics tell it.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use copy::Progress;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::elapsed;
use crate::job::{Job, Point, Task};
use crate::memory::{Following, Memory, Waiting};
use crate::run::{Run, Verdict};

#[derive(Serialize)]
pub struct Overview {
    pub now: Timestamp,
    pub started: Timestamp,
    /// Why the last reload was refused, if it was.
    pub configuration_error: Option<String>,
    /// Bytes a second that all jobs share just now.
    pub bandwidth: Option<u64>,
    pub jobs: Vec<JobStatus>,
    pub ingests: Vec<ingest::Status>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    /// The job has no `rpo`.
    None,
    Met,
    Missed,
    /// The last point that is known would meet it, but the target does not answer, or has yet to.
    Unconfirmed,
}

#[derive(Serialize)]
pub struct JobStatus {
    pub name: String,
    pub source: String,
    pub target: String,
    /// When it runs, in words.
    pub trigger: String,
    pub rpo_seconds: Option<u64>,
    pub objective: Objective,
    /// The newest complete one.
    pub point: Option<Point>,
    pub age_seconds: Option<u64>,
    /// Why the target could not be asked for its points.
    pub target_error: Option<String>,
    pub is_paused: bool,
    /// Its backups keep outlasting their interval.
    pub is_overrunning: bool,
    pub waiting: Option<Waiting>,
    pub following: Option<Following>,
    /// About the newest point that is pinned because much of it was deleted or overwritten.
    pub alarm: Option<String>,
    /// About data that the source will soon drop, and that is in no point.
    pub peril: Option<String>,
    /// Alerts that the webhook or the command has not taken yet.
    pub undelivered: usize,
    pub running: Vec<Running>,
    /// The last run of each task that came to an end by itself.
    pub last: BTreeMap<Task, Run>,
    /// A time in the past is that of a run that waits for its turn.
    pub next: BTreeMap<Task, Timestamp>,
    /// Since the service started.
    pub totals: Vec<Total>,
}

#[derive(Serialize)]
pub struct Running {
    pub task: Task,
    pub began: Timestamp,
    /// Until then, the planned counts grow.
    pub is_listed: bool,
    pub files_planned: u64,
    pub files_done: u64,
    pub bytes_planned: u64,
    pub bytes_done: u64,
    pub failed: u64,
}

#[derive(Clone, Serialize)]
pub struct Total {
    pub task: Task,
    pub verdict: Verdict,
    pub runs: u64,
    pub bytes: u64,
}

impl JobStatus {
    /// With nothing running.
    pub(crate) fn new(job: &Job, memory: &Memory, is_paused: bool, now: Timestamp) -> JobStatus {
        let next = |task| Some((task, memory.agenda(task).next(job.schedule(task))?));
        JobStatus {
            name: job.name.clone(),
            source: job.source.clone(),
            target: job.target.clone(),
            trigger: job.triggers.to_string(),
            rpo_seconds: job.rpo.map(|rpo| rpo.as_secs()),
            objective: memory.objective(job.rpo, now),
            point: memory.point.clone(),
            age_seconds: memory.point.as_ref().map(|point| elapsed(point.time, now).as_secs()),
            target_error: memory.target_error.clone(),
            is_paused,
            is_overrunning: memory.agenda(Task::Backup).is_overrunning(),
            waiting: memory.waiting.clone(),
            following: memory.following.clone(),
            alarm: memory.alarms.last().cloned(),
            peril: memory.peril_at(now),
            undelivered: memory.undelivered.values().map(|queue| queue.len()).sum(),
            running: Vec::new(),
            last: memory.last.clone(),
            next: Task::ALL.into_iter().filter(|_| !is_paused).filter_map(next).collect(),
            totals: Vec::new(),
        }
    }
}

impl Running {
    pub(crate) fn new(task: Task, began: Timestamp, progress: &Progress) -> Running {
        Running {
            task,
            began,
            is_listed: progress.is_listed.load(Relaxed),
            files_planned: progress.files_planned.get(),
            files_done: progress.files_done.get(),
            bytes_planned: progress.bytes_planned.get(),
            bytes_done: progress.bytes_done.get(),
            failed: progress.failed.get(),
        }
    }
}
