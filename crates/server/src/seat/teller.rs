//! Announcing each trouble's beginning and end, and telling each channel until it has heard.

use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use store::Result;

use super::Lane;
use crate::agenda::pause;
use crate::clock::later;
use crate::job::Job;
use crate::memory::Memory;
use crate::notify::{Channel, Channels, one_line};
use crate::trouble::{LAST_LOOK, news};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
/// For each channel of each job. Beyond that the oldest go.
const MOST_UNDELIVERED: usize = 50;

impl Lane<'_> {
    pub(super) async fn keep_announcing(mut self) {
        loop {
            self.changes.mark_unchanged();
            let deadline = self.announce();
            self.rest(deadline).await;
        }
    }

    pub(super) async fn tell(mut self, channel: Channel) {
        let mut failures = 0;
        loop {
            self.changes.mark_unchanged();
            match Box::pin(self.deliver_all(channel)).await {
                Ok(()) => {
                    failures = 0;
                    self.rest(None).await;
                }
                Err(error) => {
                    failures += 1;
                    tracing::warn!("{}: an alert was not delivered, and will be tried again: {error}", self.seat.name);
                    tokio::time::sleep(pause(FIRST_PAUSE, failures).min(LONGEST_PAUSE)).await;
                }
            }
        }
    }

    /// A run that was stopped may have failed in a way that cannot wait. What is not taken now is told at the next start.
    pub(super) async fn say_last_words(self) {
        self.announce();
        let delivered = Box::pin(join_all(Channel::ALL.map(|channel| self.deliver_all(channel))));
        let _ = tokio::time::timeout(Channels::PATIENCE, delivered).await;
    }

    /// Returns when a trouble can begin though nothing changes.
    fn announce(&self) -> Option<Timestamp> {
        let (job, plan, now) = (self.seat.job()?, self.service.plan()?, self.now());
        self.seat.note(|memory| {
            for alert in news(&job, memory, now) {
                tracing::warn!("{}: {}", alert.event, one_line(&alert.text));
                for channel in Channel::ALL.into_iter().filter(|channel| plan.channels.get(*channel).is_some()) {
                    let queue = memory.undelivered.entry(channel).or_default();
                    queue.push_back(alert.clone());
                    queue.drain(..queue.len().saturating_sub(MOST_UNDELIVERED));
                }
            }
        });
        self.seat.recall(|memory| next_deadline(&job, memory, now))
    }

    async fn deliver_all(&self, channel: Channel) -> Result<()> {
        while let Some(alert) = self.seat.recall(|memory| memory.undelivered.get(&channel)?.front().cloned()) {
            let (_turn, plan) = (self.service.0.deliveries[channel as usize].acquire().await, self.service.plan());
            if let Some(messenger) = plan.as_ref().and_then(|plan| plan.channels.get(channel)) {
                messenger.deliver(&alert).await?;
            }
            self.seat.note(|memory| _ = memory.undelivered.entry(channel).or_default().pop_front_if(|it| *it == alert));
        }
        Ok(())
    }
}

fn next_deadline(job: &Job, memory: &Memory, now: Timestamp) -> Option<Timestamp> {
    let last_look = memory.expiry(job.rpo).map(|expiry| later(expiry.max(memory.started), LAST_LOOK));
    let others = [memory.waiting.as_ref().map(|it| it.deadline), memory.peril.as_ref().map(|it| it.from)];
    others.into_iter().chain([last_look]).flatten().filter(|time| *time > now).min()
}
