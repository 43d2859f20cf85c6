//! Waiting until a task is due.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use store::{Error, ErrorKind};

use super::Lane;
use crate::agenda::Agenda;
use crate::apart::apart;
use crate::clock::{elapsed, later};
use crate::job::{Job, Task};
use crate::memory::Waiting;
use crate::readiness::Readiness;
use crate::schedule::Schedule;
use crate::service::PATIENCE_WITH_A_TARGET;

/// Data is looked for after a tenth of the time that it has been waited for, within these bounds.
const POLLS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];

pub(super) struct Due {
    pub job: Arc<Job>,
    /// For a job that waits for data, the last slot that the run serves. Otherwise it serves all that have come.
    pub serves: Option<Timestamp>,
}

/// The present wait for data.
#[derive(Clone, Copy)]
struct Vigil {
    since: Timestamp,
    next_poll: Timestamp,
}

impl Lane<'_> {
    pub(super) async fn due(&mut self, task: Task) -> Due {
        let mut vigil = None;
        loop {
            let (job, now) = (self.active_job(), self.now());
            // There is nothing to drill or prune before the first point.
            let job = job.filter(|_| task == Task::Backup || self.seat.recall(|memory| memory.point.is_some()));
            let Some(job) = job else {
                self.rest(None).await;
                continue;
            };
            self.seat.note(|memory| memory.settle(&job, task, now));
            let (agenda, schedule) = (self.seat.recall(|memory| memory.agenda(task)), job.schedule(task));
            let next = match job.triggers.readiness.as_ref().zip(schedule).filter(|_| task == Task::Backup) {
                None => agenda.next(schedule).map(|time| (time, None)),
                Some(data) => match self.ready_slot(&job, data, &agenda, &mut vigil).await {
                    Ok(slot) => Some((now, Some(slot))),
                    Err(_) if agenda.extra().is_some_and(|time| time <= now) => Some((now, Some(agenda.served))),
                    Err(wake) => {
                        self.rest(wake.into_iter().chain(agenda.extra()).min()).await;
                        continue;
                    }
                },
            };
            match next {
                Some((time, serves)) if time <= now => return Due { job, serves },
                next => self.rest(next.map(|(time, _)| time)).await,
            }
        }
    }

    /// The newest slot whose data is there, or else when to look again.
    async fn ready_slot(
        &self,
        job: &Job,
        (readiness, schedule): (&Readiness, &Schedule),
        agenda: &Agenda,
        vigil: &mut Option<Vigil>,
    ) -> Result<Timestamp, Option<Timestamp>> {
        let now = self.now();
        let Some(oldest) = agenda.slot(schedule).filter(|slot| *slot <= now) else {
            self.seat.note(|memory| memory.waiting = None);
            return Err(agenda.slot(schedule));
        };
        let Vigil { since, next_poll } = vigil.unwrap_or(Vigil { since: now, next_poll: now });
        if now < next_poll && next_poll <= later(now, POLLS[1]) {
            return Err(Some(next_poll));
        }
        let slots = readiness.waiting(schedule, agenda, now);
        let found =
            self.first_present(job, &Vec::from_iter(slots.iter().map(|it| readiness.path(schedule, *it)))).await;
        if let Some(slot) = found.as_ref().ok().and_then(|index| slots.get((*index)?)) {
            self.seat.note(|memory| memory.waiting = None);
            return Ok(*slot);
        }
        let (path, deadline) = (readiness.path(schedule, oldest), readiness.deadline(schedule, agenda, oldest));
        let waiting = Waiting { path, deadline, error: found.err().map(|error| error.to_string()) };
        self.seat.note_of(job, |memory| memory.waiting = Some(waiting));
        let next_poll = later(self.now(), (elapsed(since, now) / 10).clamp(POLLS[0], POLLS[1]));
        *vigil = Some(Vigil { since, next_poll });
        Err(Some(next_poll))
    }

    async fn first_present(&self, job: &Job, paths: &[String]) -> store::Result<Option<usize>> {
        let _turn = self.service.0.looks.acquire().await;
        let (work, paths) = (job.work.clone(), paths.to_vec());
        let look = apart(async move { work.first_present(&paths).await });
        let found = tokio::time::timeout(PATIENCE_WITH_A_TARGET, look).await;
        found.unwrap_or_else(|_| Err(Error::new(ErrorKind::Unreachable, "its store does not answer")))
    }
}
