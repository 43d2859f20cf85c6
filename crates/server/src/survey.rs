//! How the jobs stand, found from outside the service: the targets have the points, and the history has the rest.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use store::{Error, ErrorKind, Result};
use tokio::time::{Instant, timeout_at};

use crate::apart::apart;
use crate::history::History;
use crate::home::Home;
use crate::job::{Job, Point, Task};
use crate::run::Verdict;
use crate::status::{JobStatus, Running};

const TARGETS_AT_ONCE: usize = 64;

pub struct Survey {
    /// Whether a service runs, or why its directory cannot be read.
    pub is_served: Result<bool>,
    pub jobs: Vec<JobStatus>,
}

/// The targets have `patience` in all, so that a monitor gets its answer when a cluster is down.
pub async fn survey(jobs: &[Arc<Job>], home: &Home, patience: Duration) -> Survey {
    let (history, deadline) = (History::read_only(home), Instant::now() + patience);
    let (mut is_served, paused) = (home.is_served(), home.paused().unwrap_or_default());
    let mut memories = match history.memories().await {
        Err(error) if home.history().exists() => {
            is_served = is_served.and(Err(error));
            Default::default()
        }
        memories => memories.unwrap_or_default(),
    };
    let mut answers = stream::iter(jobs).map(|job| ask(job, deadline)).buffered(TARGETS_AT_ONCE);
    let mut statuses = Vec::new();
    for job in jobs {
        let (mut memory, points) = (memories.remove(&job.name).unwrap_or_default(), answers.next().await);
        let now = Timestamp::now();
        memory.adopt(job, now);
        points.iter().for_each(|points| _ = memory.hear(points, now));
        statuses.push(JobStatus::new(job, &memory, paused.contains(&job.name), now));
    }
    for status in statuses.iter_mut().filter(|_| matches!(is_served, Ok(true))) {
        status.running = running(&history, &status.name).await;
    }
    Survey { is_served, jobs: statuses }
}

pub(crate) async fn ask(job: &Job, deadline: Instant) -> Result<Vec<Point>> {
    let silent = || Error::new(ErrorKind::Unreachable, "it does not answer; `howdah check` tries it").at(&job.target);
    let work = job.work.clone();
    timeout_at(deadline, apart(async move { work.points().await })).await.unwrap_or_else(|_| Err(silent()))
}

async fn running(history: &History, job: &str) -> Vec<Running> {
    let runs = history.runs(job).await.unwrap_or_default();
    let newest = Task::ALL.into_iter().filter_map(|task| runs.iter().find(|run| run.task == task));
    let running = newest.filter(|run| run.verdict == Verdict::Running);
    running.map(|run| Running::new(run.task, run.began, &Default::default())).collect()
}
