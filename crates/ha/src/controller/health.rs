//! Asks the local NameNode how it is: at intervals, and at once when its process ends.

use std::time::Duration;

use ha_rules::election::Health;
use hadoop::Address;
use store::Result;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Input, Post};
use crate::remote::{Failure, Remote};

/// A busy NameNode closes idle connections too, and must not then be asked without pause.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct Monitor {
    namenode: Remote,
    address: Address,
    interval: Duration,
    while_down: Duration,
    limit: Duration,
}

impl Monitor {
    pub fn new(post: &Post) -> Result<Monitor> {
        let member = &post.nameservice.members[post.own];
        let interval = member.config.timeout("ha.health-monitor.check-interval.ms", Duration::from_secs(1))?;
        let while_down =
            member.config.timeout("ha.health-monitor.sleep-after-disconnect.ms", Duration::from_secs(1))?;
        let (namenode, address) = (Remote::lifeline(member, &post.identity)?, member.lifeline.clone());
        Ok(Monitor { namenode, address, interval, while_down, limit: post.limits.health })
    }

    pub async fn run(self, inputs: mpsc::UnboundedSender<Input>) {
        // Nothing is sent on it. The kernel closes it with the process.
        let (mut tripwire, mut last) = (None, None);
        loop {
            let asked = Instant::now();
            let (health, words) = self.check().await;
            if last.replace(health) != Some(health) {
                tracing::info!("the local NameNode {words}");
            }
            if inputs.send(Input::Health(health, asked)).is_err() {
                return;
            }
            if tripwire.is_none() && matches!(health, Health::Healthy(_)) {
                let connecting = TcpStream::connect((&*self.address.host, self.address.port));
                tripwire = timeout(self.interval, connecting).await.ok().and_then(Result::ok);
            }
            let (Some(wire), Health::Healthy(_)) = (&mut tripwire, health) else {
                tripwire = None;
                sleep(self.interval.min(self.while_down)).await;
                continue;
            };
            if timeout(self.interval, wire.read_u8()).await.is_ok() {
                tripwire = None;
                sleep_until(asked + SHORTEST_INTERVAL).await;
            }
        }
    }

    async fn check(&self) -> (Health, String) {
        let mut outcome = self.namenode.examine(self.limit).await;
        // One connection's end says nothing of the process.
        if outcome.as_ref().is_err_and(|it| matches!(it, Failure::Rpc(_)) && !it.is_an_answer()) {
            outcome = self.namenode.examine(self.limit).await;
        }
        match outcome {
            Ok(report) => (Health::Healthy(report.role), format!("is healthy, as {:?}", report.role).to_lowercase()),
            Err(cause @ Failure::Silent(..)) => (Health::Silent, format!("is silent: {cause}")),
            Err(cause) if cause.is_an_answer() => (Health::Unhealthy, format!("is not healthy: {cause}")),
            Err(cause) => (Health::Dead, format!("is down: {cause}")),
        }
    }
}
