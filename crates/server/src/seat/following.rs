//! Keeping continuous replication going between a job's other runs.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use store::{Error, ErrorKind, Result};
use tokio::sync::watch;

use super::{Lane, State};
use crate::agenda::pause;
use crate::apart::until_given_up;
use crate::clock::later;
use crate::job::{Job, Task};
use crate::memory::Following;

/// How stale the lag can be that `howdah status` reads from the history.
const NOTED_EVERY: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A failure that the next try mends, as after a restart of the NameNode, wakes nobody.
const FAILURES_TO_TELL: u32 = 2;

impl Lane<'_> {
    pub(super) async fn follow(mut self) {
        let (stop, mut failures, mut not_before) = (&self.service.0.stop, 0, None);
        // If one backup does not mend it, more would only push the older points out.
        let mut backed_up_for = None::<Arc<Job>>;
        while let Some(job) = stop.run_until_cancelled(self.job_to_follow(not_before)).await {
            let before = self.caught_up_to();
            let (has_begun, outcome) = Box::pin(self.follow_for_a_while(&job)).await;
            backed_up_for.take_if(|earlier| has_begun || !Arc::ptr_eq(earlier, &job));
            failures = if self.caught_up_to() > before { 0 } else { failures };
            not_before = None;
            if let Err(error) = outcome {
                failures += 1;
                not_before = Some(later(self.now(), pause(FIRST_PAUSE, failures).min(LONGEST_PAUSE)));
                tracing::warn!("{}: replication stopped: {}", job.name, crate::one_line(&error.to_string()));
                let needs_a_backup = error.kind == ErrorKind::Invalid && !has_begun;
                let owes = needs_a_backup && backed_up_for.replace(job.clone()).is_none();
                self.seat.note_of(&job, |memory| {
                    let told = &mut memory.following.get_or_insert_default().error;
                    *told = (failures >= FAILURES_TO_TELL || told.is_some()).then(|| error.to_string());
                    if owes {
                        memory.owe(Task::Backup, self.now());
                    }
                });
            }
        }
    }

    fn caught_up_to(&self) -> Option<Timestamp> {
        self.seat.recall(|memory| memory.following.as_ref()?.caught_up_to)
    }

    /// It starts from a point, so a job that has none is owed a backup at once.
    async fn job_to_follow(&mut self, not_before: Option<Timestamp>) -> Arc<Job> {
        loop {
            let (job, now) = (self.active_job().filter(|job| job.triggers.is_continuous), self.now());
            let pause = not_before.filter(|time| now < *time && *time <= later(now, LONGEST_PAUSE));
            let (has_a_point, is_new) = self.seat.recall(|memory| {
                let last = memory.last.get(&Task::Backup);
                let is_new = memory.asked.is_some() && last.is_none() && memory.agenda(Task::Backup).owed.is_none();
                (memory.point.is_some() || last.is_some_and(|run| run.point.is_some()), is_new)
            });
            match job {
                Some(job) if has_a_point && pause.is_none() && self.seat.state.borrow().writers_waiting == 0 => {
                    return job;
                }
                Some(_) if !has_a_point && is_new => self.seat.note(|memory| memory.owe(Task::Backup, now)),
                _ => self.rest(pause).await,
            }
        }
    }

    /// Until something else wants the target, or the job changes. Says too whether it got as far as following.
    async fn follow_for_a_while(&mut self, job: &Arc<Job>) -> (bool, Result<()>) {
        let (seat, watch) = (self.seat, self.watch());
        let _writing = seat.writing.lock().await;
        let must_yield = |state: &State| state.writers_waiting > 0 || !Lane::is_active(state, job);
        if must_yield(&seat.state.borrow()) || watch.interrupt.is_cancelled() {
            return (false, Ok(()));
        }
        let (interrupt, work, own) = (&watch.interrupt, job.work.clone(), watch.clone());
        let (teller, mut told) = watch::channel(None);
        let work = async move { work.follow(&own, &|it| _ = teller.send(Some(it))).await };
        let mut following = std::pin::pin!(until_given_up(&self.service.0.stop, &watch, work));
        let mut noted = tokio::time::Instant::now();
        let outcome = loop {
            tokio::select! {
                biased;
                true = async { self.changes.wait_for(must_yield).await.is_ok() }, if !interrupt.is_cancelled() => {
                    interrupt.cancel();
                }
                Ok(()) = told.changed() => {
                    let is_time = noted.elapsed() >= NOTED_EVERY;
                    noted = if is_time { tokio::time::Instant::now() } else { noted };
                    seat.note_following(job, told.borrow_and_update().clone(), is_time);
                }
                outcome = &mut following => break outcome,
            }
        };
        let has_begun = told.borrow().as_ref().is_some_and(|it| it.caught_up_to.is_some());
        let is_asked_for = |error: &Error| error.kind == ErrorKind::Interrupted && interrupt.is_cancelled();
        (has_begun, outcome.or_else(|error| if is_asked_for(&error) { Ok(()) } else { Err(error) }))
    }
}

impl super::Seat {
    /// It comes many times a second, so a new time alone wakes the other loops only now and then.
    fn note_following(&self, job: &Job, following: Option<Following>, is_time: bool) {
        self.state.send_if_modified(|State { memory, .. }| {
            let Some(new) = following.filter(|_| memory.is_about(job)) else { return false };
            let old = memory.following.clone().unwrap_or_default();
            // Each new try begins by saying how far the last one came, which does not show that it works.
            let error = new.error.or(old.error.clone().filter(|_| new.caught_up_to <= old.caught_up_to));
            let new = Following { error, caught_up_to: new.caught_up_to.or(old.caught_up_to), ..new };
            memory.following = Some(new.clone());
            if old.fallback != new.fallback {
                let how = new.fallback.as_ref().map_or("events".into(), |why| format!("snapshot diffs, because {why}"));
                tracing::warn!("{}: replication goes by {how}", job.name);
            }
            is_time || old.caught_up_to.is_none() || Following { caught_up_to: new.caught_up_to, ..old } != new
        });
    }
}
