//! Telling one channel of each trouble's beginning and end, until it has heard.

use std::time::Duration;

use jiff::Timestamp;

use super::Lane;
use crate::agenda::{later, pause};
use crate::job::Job;
use crate::memory::Memory;
use crate::notify::Channel;
use crate::trouble::{Alert, LAST_LOOK, Trouble, news};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);

impl Lane<'_> {
    pub(super) async fn tell(mut self, channel: Channel) {
        loop {
            self.changes.mark_unchanged();
            let is_open = self.service.plan().is_some_and(|plan| plan.channels.get(channel).is_some());
            let (job, now) = (self.seat.job().filter(|_| is_open), self.now());
            let found = job.map(|job| {
                self.seat.recall(|memory| {
                    let told = memory.told.get(&channel).cloned().unwrap_or_default();
                    news(&job, memory, &told, now).ok_or_else(|| next_deadline(&job, memory, now))
                })
            });
            match found.unwrap_or(Err(None)) {
                Ok((trouble, alert)) => Box::pin(self.insist(channel, trouble, alert)).await,
                Err(deadline) => self.rest(deadline).await,
            }
        }
    }

    async fn insist(&self, channel: Channel, trouble: Trouble, alert: Alert) {
        for failures in 1.. {
            let turn = self.service.0.deliveries[channel as usize].acquire().await;
            let plan = self.service.plan();
            let Some(messenger) = plan.as_ref().and_then(|plan| plan.channels.get(channel)) else { return };
            let Err(error) = messenger.deliver(&alert).await else { break };

            drop((turn, plan));
            tracing::warn!("{}: an alert was not delivered, and will be tried again: {error}", alert.job);
            tokio::time::sleep(pause(FIRST_PAUSE, failures).min(LONGEST_PAUSE)).await;
        }
        self.seat.note(|memory| trouble.toggle(memory.told.entry(channel).or_default()));
    }
}

/// When a trouble can begin though nothing changes.
fn next_deadline(job: &Job, memory: &Memory, now: Timestamp) -> Option<Timestamp> {
    let last_look = memory.expiry(job.rpo).map(|expiry| later(expiry.max(memory.started), LAST_LOOK));
    last_look.into_iter().chain(memory.waiting.as_ref().map(|it| it.deadline)).filter(|time| *time > now).min()
}
