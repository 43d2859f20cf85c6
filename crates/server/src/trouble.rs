//! What is wrong with a job, and the alerts that say when that begins and ends.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agenda::later;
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
    LateData,
    Overrun,
    /// It has no end, so each is told by its own words.
    MassChange(String),
}

#[derive(Debug, Serialize)]
pub struct Alert {
    pub event: &'static str,
    /// For a recovery, the event that it ends.
    pub ends: Option<&'static str>,
    pub job: String,
    pub task: Option<Task>,
    pub time: Timestamp,
    /// All of it in one sentence, under the key that chat services show.
    pub text: String,
}

/// What a channel has to hear next, and the trouble that then joins or leaves those that it has heard of.
pub(crate) fn news(job: &Job, memory: &Memory, told: &BTreeSet<Trouble>, now: Timestamp) -> Option<(Trouble, Alert)> {
    let troubles = troubles(job, memory, told, now);
    let alert = |trouble: &Trouble, event, ends, text: &str| {
        let task = if let Trouble::Failure(task) = trouble { Some(*task) } else { None };
        let text = format!("howdah job {}: {text}", job.name).replace('\0', " ").chars().take(LONGEST_TEXT).collect();
        (trouble.clone(), Alert { event, ends, job: job.name.clone(), task, time: now, text })
    };
    let begun = troubles.iter().find(|(trouble, _)| !told.contains(trouble));
    let begun = begun.map(|(trouble, text)| alert(trouble, trouble.event(), None, text));
    begun.or_else(|| {
        let mut ended = told.iter().filter(|trouble| !troubles.contains_key(trouble));
        ended.find_map(|trouble| Some(alert(trouble, "recovery", Some(trouble.event()), &trouble.recovery()?)))
    })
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
        late.map(|text| (Trouble::LateData, text)),
        memory.agenda(Task::Backup).is_overrunning().then(|| (Trouble::Overrun, overrun.into())),
        memory.alarm.clone().map(|text| (Trouble::MassChange(text.clone()), text)),
    ];
    failures.chain(others.into_iter().flatten()).collect()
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
            Trouble::LateData => "its data is no longer late".into(),
            Trouble::Overrun => "its backups fit their interval again".into(),
            Trouble::MassChange(_) => return None,
        })
    }

    /// Notes that a channel has heard of its beginning or its end.
    pub fn toggle(self, told: &mut BTreeSet<Trouble>) {
        if !told.remove(&self) {
            told.retain(|old| !matches!((old, &self), (Trouble::MassChange(_), Trouble::MassChange(_))));
            told.insert(self);
        }
    }
}
