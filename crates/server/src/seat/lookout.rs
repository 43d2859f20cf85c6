//! Asking the target for its newest point, since others can make points and take them away.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::Lane;
use crate::agenda::{later, pause};
use crate::job::Job;
use crate::memory::Memory;
use crate::service::PATIENCE_WITH_A_TARGET;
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
        let _asking = self.seat.asking.lock().await;
        let (asked, points) = (self.now(), ask(job, Instant::now() + PATIENCE_WITH_A_TARGET).await);
        self.seat.note_of(job, |memory| memory.hear(points, asked));
    }
}

fn next_look(job: &Job, memory: &Memory, failures: u32, now: Timestamp) -> Timestamp {
    let Some(asked) = memory.asked.filter(|asked| *asked <= now) else { return now };
    let pause = match memory.objective(job.rpo, now) {
        _ if memory.target_error.is_some() => pause(PAUSE_AFTER_NO_ANSWER, failures).min(PAUSE_IN_TROUBLE),
        Objective::Missed | Objective::Unconfirmed => PAUSE_IN_TROUBLE,
        Objective::Met | Objective::None => USUAL_PAUSE,
    };
    memory.expiry(job.rpo).filter(|expiry| *expiry > asked).unwrap_or(Timestamp::MAX).min(later(asked, pause))
}
