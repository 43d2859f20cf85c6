//! What is known of a job between its runs. It can be lost: the target has the points.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use store::Result;

use crate::agenda::Agenda;
use crate::clock::later;
use crate::job::{Job, Peril, Point, Task};
use crate::notify::Channel;
use crate::run::Run;
use crate::status::Objective;
use crate::trouble::{Alert, Trouble};

/// A point that is further ahead of this host's clock has an age that nobody knows.
const MOST_SKEW: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    /// The source and the target that all this is about.
    sides: [String; 2],
    /// When the job was first seen.
    pub since: Timestamp,
    /// When this process first saw it.
    #[serde(skip)]
    pub started: Timestamp,

    pub agendas: BTreeMap<Task, Agenda>,
    pub last: BTreeMap<Task, Run>,
    /// The newest complete one.
    pub point: Option<Point>,
    /// When this process last asked the target, and why it got no answer.
    #[serde(skip)]
    pub asked: Option<Timestamp>,
    #[serde(skip)]
    pub target_error: Option<String>,
    pub waiting: Option<Waiting>,
    pub following: Option<Following>,
    /// Those of the points that are pinned because much of them was deleted or overwritten.
    pub alarms: Vec<String>,
    pub peril: Option<Peril>,
    /// The troubles that have been announced, and whose end has not.
    pub told: BTreeSet<Trouble>,
    /// What each channel has yet to take, oldest first.
    pub undelivered: BTreeMap<Channel, VecDeque<Alert>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    /// That of the oldest slot that waits.
    pub path: String,
    pub deadline: Timestamp,
    /// Why it could not be looked for.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Following {
    /// What the source had by then is in the mirror.
    pub caught_up_to: Option<Timestamp>,
    /// Why it goes by snapshot diffs, and not by events.
    pub fallback: Option<String>,
    /// Paths that could not be copied yet.
    pub failed: u64,
    /// Why it has stopped, or stands still. It is tried again.
    pub error: Option<String>,
}

impl Memory {
    /// Takes in a job's definition. What was known of other URLs says nothing about these.
    pub fn adopt(&mut self, job: &Job, now: Timestamp) {
        if !self.is_about(job) {
            let sides = [job.source.clone(), job.target.clone()];

            let Memory { told, undelivered, .. } = std::mem::take(self);
            *self = Memory { sides, since: now, told, undelivered, ..Memory::default() };
        }
        if self.started == Timestamp::default() {
            self.started = now;
        }
        self.waiting.take_if(|_| job.triggers.readiness.is_none());
        self.following.take_if(|_| !job.triggers.is_continuous);
        Task::ALL.into_iter().filter(|task| !job.can_start(*task)).for_each(|task| self.drop_task(task));
        Task::ALL.into_iter().for_each(|task| self.settle(job, task, now));
    }

    /// Nothing is tried again, and a failure that no run will end is forgotten.
    fn drop_task(&mut self, task: Task) {
        self.agendas.remove(&task);
        self.last.retain(|_, run| run.task != task || !run.has_failed());
        self.told.remove(&Trouble::Failure(task));
    }

    /// A job that does not look for its data cannot say that it is late.
    pub fn stop_waiting(&mut self) {
        self.waiting = None;
        self.told.remove(&Trouble::LateData);
    }

    pub fn is_about(&self, job: &Job) -> bool {
        self.sides.each_ref() == [&job.source, &job.target]
    }

    pub fn settle(&mut self, job: &Job, task: Task, now: Timestamp) {
        let (agenda, schedule) = (self.agendas.entry(task).or_default(), job.schedule(task));
        let is_new = task == Task::Backup && agenda.anchor.is_none();
        agenda.settle(schedule, now);
        let both = job.triggers.readiness.as_ref().zip(schedule).filter(|_| is_new);
        agenda.served = both.and_then(|(it, schedule)| it.first_served(schedule, now)).unwrap_or(agenda.served);
    }

    pub fn agenda(&self, task: Task) -> Agenda {
        self.agendas.get(&task).copied().unwrap_or_default()
    }

    pub fn owe(&mut self, task: Task, now: Timestamp) {
        self.agendas.entry(task).or_default().owed = Some(now);
    }

    /// Takes in what the target has answered. Says whether that has a complete point made since it last answered.
    pub fn hear(&mut self, points: &Result<Vec<Point>>, now: Timestamp) -> bool {
        let newest = |memory: &Memory| memory.point.as_ref().map(|point| point.time);
        let (before, was_known) =
            (newest(self), self.point.is_some() || (self.asked.is_some() && self.target_error.is_none()));
        (self.asked, self.target_error) = (Some(now), points.as_ref().err().map(ToString::to_string));
        let Ok(points) = points else { return false };
        self.alarms = points.iter().filter_map(|point| point.alarm.clone()).collect();
        self.peril = points.last().and_then(|point| point.peril.clone());
        self.point = points.iter().rfind(|point| point.is_complete).cloned();
        // With no history, the newest point tells whether a slot has been missed.
        if let Some(point) = self.point.as_ref().filter(|_| !self.last.contains_key(&Task::Backup)) {
            self.agendas.entry(Task::Backup).and_modify(|agenda| agenda.served = agenda.served.min(point.time));
        }
        was_known && newest(self) > before
    }

    pub fn objective(&self, rpo: Option<Duration>, now: Timestamp) -> Objective {
        let Some(rpo) = rpo else { return Objective::None };
        match &self.point {
            Some(point) if now > later(point.time, rpo) => Objective::Missed,
            Some(point) if point.time > later(now, MOST_SKEW) => Objective::Unconfirmed,
            None if self.asked.is_some() => Objective::Missed,
            _ if self.asked.is_none() || self.target_error.is_some() => Objective::Unconfirmed,
            _ => Objective::Met,
        }
    }

    pub fn peril_at(&self, now: Timestamp) -> Option<String> {
        self.peril.as_ref().filter(|peril| peril.from <= now).map(|peril| peril.text.clone())
    }

    /// When the objective runs out. A job that has no point is given as long to make one.
    pub fn expiry(&self, rpo: Option<Duration>) -> Option<Timestamp> {
        Some(later(self.point.as_ref().map_or(self.since, |point| point.time), rpo?))
    }
}
