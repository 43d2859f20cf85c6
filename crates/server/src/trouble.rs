//! What is wrong with a job, and the alerts that say when that begins and ends.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::later;
use crate::job::{Job, Task};
use crate::memory::Memory;

/// How long an objective that has run out waits for the target to be asked once more.
pub(crate) const LAST_LOOK: Duration = Duration::from_secs(90);
/// An alert has to fit in a command's environment.
const LONGEST_TEXT: usize = 4000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Trouble {
    Failure(Task),
    ReplicationFailure,
    MissedObjective,
    Expiring,
    LateData,
    Overrun,
    /// Each is told by its own words. That its pin is lifted is no news to those who lift it.
    MassChange(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub event: String,
    /// For a recovery, the event that it ends.
    pub ends: Option<String>,
    pub job: String,
    pub task: Option<Task>,
    pub time: Timestamp,
    /// All of it in one sentence, under the key that chat services show.
    pub text: String,
}

/// The troubles that have begun or ended since the last call.
pub(crate) fn news(job: &Job, memory: &mut Memory, now: Timestamp) -> Vec<Alert> {
    let troubles = troubles(job, memory, &memory.told, now);
    let alert = |trouble: &Trouble, event: &str, ends: Option<&str>, text: &str| {
        let task = if let Trouble::Failure(task) = trouble { Some(*task) } else { None };
        let text = format!("howdah job {}: {text}", job.name).replace('\0', " ").chars().take(LONGEST_TEXT).collect();
        Alert { event: event.into(), ends: ends.map(Into::into), job: job.name.clone(), task, time: now, text }
    };
    // A job that is given other URLs has no last run, and it takes one to end a failure.
    let is_open = |trouble: &Trouble| matches!(trouble, Trouble::Failure(task) if !memory.last.contains_key(task));
    let ended = memory.told.extract_if(.., |trouble| !troubles.contains_key(trouble) && !is_open(trouble));
    let ended = ended.filter_map(|it| Some(alert(&it, "recovery", Some(it.event()), &it.recovery()?)));
    let mut alerts = Vec::from_iter(ended);
    let begun = troubles.iter().filter(|(trouble, _)| memory.told.insert((*trouble).clone()));
    alerts.extend(begun.map(|(trouble, text)| alert(trouble, trouble.event(), None, text)));
    alerts
}

fn troubles(job: &Job, memory: &Memory, told: &BTreeSet<Trouble>, now: Timestamp) -> BTreeMap<Trouble, String> {
    let failures = memory.last.values().filter(|run| run.has_failed()).map(|run| {
        let text = format!("its {} failed: {}", run.task.word(), run.error.as_deref().unwrap_or_default());
        (Trouble::Failure(run.task), text)
    });
    let stopped = memory.following.as_ref().and_then(|following| following.error.as_ref());
    let late = memory.waiting.as_ref().filter(|waiting| now >= waiting.deadline).map(|waiting| {
        let cause = waiting.error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
        format!("{} is late{cause}; the backup goes on waiting for it", waiting.path)
    });
    let overrun = "its backups keep outlasting their interval; lengthen it, or give them more bandwidth";
    let others = [
        stopped.map(|error| (Trouble::ReplicationFailure, format!("its replication has stopped: {error}"))),
        missed(job, memory, told.contains(&Trouble::MissedObjective), now).map(|it| (Trouble::MissedObjective, it)),
        memory.peril_at(now).map(|text| (Trouble::Expiring, text)),
        late.map(|text| (Trouble::LateData, text)),
        memory.agenda(Task::Backup).is_overrunning().then(|| (Trouble::Overrun, overrun.into())),
    ];
    let alarms = memory.alarms.iter().map(|text| (Trouble::MassChange(text.clone()), text.clone()));
    failures.chain(others.into_iter().flatten()).chain(alarms).collect()
}

fn missed(job: &Job, memory: &Memory, is_told: bool, now: Timestamp) -> Option<String> {
    let expiry = memory.expiry(job.rpo)?;
    // A backup may have been made by hand, so the target is asked first.
    let is_sure = is_told || memory.asked >= Some(expiry) || now >= later(expiry.max(memory.started), LAST_LOOK);
    let rpo = jiff::SignedDuration::try_from(job.rpo?).ok()?;
    match &memory.point {
        Some(point) => (now >= expiry && is_sure)
            .then(|| format!("its newest complete point is of {:.0}, which misses its rpo of {rpo:#}", point.time)),
        None => {
            (is_told || now >= expiry && is_sure).then(|| format!("it has no complete point, and an rpo of {rpo:#}"))
        }
    }
}

impl Trouble {
    fn event(&self) -> &'static str {
        match self {
            Trouble::Failure(_) | Trouble::ReplicationFailure => "failure",
            Trouble::MissedObjective => "missed_objective",
            Trouble::Expiring => "expiring",
            Trouble::LateData => "late_data",
            Trouble::Overrun => "overrun",
            Trouble::MassChange(_) => "mass_change",
        }
    }

    fn recovery(&self) -> Option<String> {
        Some(match self {
            Trouble::Failure(task) => format!("its {} no longer fails", task.word()),
            Trouble::ReplicationFailure => "its replication no longer fails".into(),
            Trouble::MissedObjective => "it no longer misses its rpo".into(),
            Trouble::Expiring => "it is no longer close to losing data to a TTL".into(),
            Trouble::LateData => "its data is no longer late".into(),
            Trouble::Overrun => "its backups fit their interval again".into(),
            Trouble::MassChange(_) => return None,
        })
    }
}
