//! Asking the target for its newest point, since others can make points and take them away.

use std::time::Duration;

use jiff::Timestamp;
use store::Result;
use tokio::time::Instant;

use super::{Lane, Seat};
use crate::agenda::pause;
use crate::clock::later;
use crate::job::{Job, Point, Task};
use crate::memory::Memory;
use crate::service::{PATIENCE_WITH_A_TARGET, Service};
use crate::status::Objective;
use crate::survey::ask;

const USUAL_PAUSE: Duration = Duration::from_secs(3600);
const PAUSE_IN_TROUBLE: Duration = Duration::from_secs(15 * 60);
const PAUSE_AFTER_NO_ANSWER: Duration = Duration::from_secs(5);

impl Lane<'_> {
    pub(super) async fn look_out(mut self) {
        let mut failures = 0;
        loop {
            self.changes.mark_unchanged();
            let (job, now) = (self.seat.job(), self.now());
            let next = job.as_ref().map(|job| self.seat.recall(|memory| next_look(job, memory, failures, now)));
            let Some(job) = job.filter(|_| next <= Some(now)) else {
                self.rest(next).await;
                continue;
            };
            let _turn = self.service.0.looks.acquire().await;
            self.ask_the_target(&job).await;
            failures = if self.seat.recall(|memory| memory.target_error.is_some()) { failures + 1 } else { 0 };
        }
    }

    pub(super) async fn ask_the_target(&self, job: &Job) {
        let _ = self.seat.points(job, self.service).await;
    }
}

impl Seat {
    /// Whoever asks, the seat learns the answer.
    pub async fn points(&self, job: &Job, service: &Service) -> Result<Vec<Point>> {
        let (_asking, deadline) = (self.asking.lock().await, Instant::now() + PATIENCE_WITH_A_TARGET);
        let (asked, points) = ((service.0.clock)(), ask(job, deadline).await);
        let mut has_news = false;
        self.note_of(job, |memory| has_news = memory.hear(&points, asked));
        if has_news && !self.state.borrow().running.contains_key(&Task::Backup) {
            // Someone has made it by hand. A run of the service's own wakes them itself.
            self.wake_followers(service).await;
        }
        points
    }

    /// They are saved first, so that if the service is killed either they run or this job runs again.
    pub(super) async fn wake_followers(&self, service: &Service) {
        for follower in service.followers_of(&self.name) {
            follower.note(|memory| memory.owe(Task::Backup, (service.0.clock)()));
            follower.save(service).await;
        }
    }
}

fn next_look(job: &Job, memory: &Memory, failures: u32, now: Timestamp) -> Timestamp {
    let Some(asked) = memory.asked.filter(|asked| *asked <= now) else { return now };
    let pause = match memory.objective(job.rpo, now) {
        _ if memory.target_error.is_some() => pause(PAUSE_AFTER_NO_ANSWER, failures).min(PAUSE_IN_TROUBLE),
        _ if !memory.alarms.is_empty() || memory.peril_at(now).is_some() => PAUSE_IN_TROUBLE,
        Objective::Missed | Objective::Unconfirmed => PAUSE_IN_TROUBLE,
        Objective::Met | Objective::None => USUAL_PAUSE,
    };
    memory.expiry(job.rpo).filter(|expiry| *expiry > asked).unwrap_or(Timestamp::MAX).min(later(asked, pause))
}
