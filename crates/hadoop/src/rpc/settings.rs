//! Time and size limits, from Hadoop's own keys where they are set.

use std::time::Duration;

use crate::{Backoff, Config, ConfigError};

const MILLISECOND: Duration = Duration::from_millis(1);

pub(super) struct Settings {
    /// How long a server may send nothing while it owes an answer.
    pub silence_limit: Duration,
    /// When an unused connection is closed. Servers wait twice as long, so their close seldom crosses a call.
    pub idle_limit: Duration,
    pub largest_reply: usize,
    /// How long a server remembers a call, and so how long a replay is safe.
    pub replay_window: Duration,
    /// For a service that has answered: long enough for a restart or a failover.
    pub outage: Backoff,
    /// For one that never has.
    pub first_contact: Backoff,
}

impl Settings {
    pub(super) fn new(config: &Config) -> Result<Settings, ConfigError> {
        let largest_reply = config.parse::<i64>("ipc.maximum.response.length")?.unwrap_or(128 << 20);
        Ok(Settings {
            silence_limit: config.timeout("ipc.client.rpc-timeout.ms", Duration::from_secs(120))?,
            idle_limit: config.timeout("ipc.client.connection.maxidletime", Duration::from_secs(10))?,
            // Zero or less means no limit but that of Java's arrays.
            largest_reply: if largest_reply > 0 { largest_reply.min(i32::MAX.into()) } else { i32::MAX.into() }
                as usize,
            replay_window: config.timeout("dfs.namenode.retrycache.expirytime.millis", Duration::from_mins(10))?,
            outage: outage_backoff(config)?,
            first_contact: first_contact_backoff(),
        })
    }
}

/// A server that has never answered is more likely a wrong address than an outage.
pub fn first_contact_backoff() -> Backoff {
    Backoff::new(100 * MILLISECOND, 400 * MILLISECOND, 1000 * MILLISECOND)
}

/// Waits as long in all as Java would (165 s by default), but looks more often unless told otherwise.
pub fn outage_backoff(config: &Config) -> Result<Backoff, ConfigError> {
    let attempts = config.parse::<u32>("dfs.client.failover.max.attempts")?.unwrap_or(15);
    let first = config.duration("dfs.client.failover.sleep.base.millis", MILLISECOND)?;
    let longest = config.duration("dfs.client.failover.sleep.max.millis", MILLISECOND)?;

    let java_pause = |attempt: u32| {
        let doubled = first.unwrap_or(500 * MILLISECOND).saturating_mul(2u32.saturating_pow(attempt));
        doubled.min(longest.unwrap_or(Duration::from_secs(15)))
    };
    let growing = (1..attempts.min(u32::BITS)).map(java_pause).fold(Duration::ZERO, Duration::saturating_add);
    let level = java_pause(u32::BITS).saturating_mul(attempts.saturating_sub(u32::BITS));
    let patience = growing.saturating_add(level);
    Ok(Backoff::new(first.unwrap_or(20 * MILLISECOND), longest.unwrap_or(Duration::from_secs(2)), patience))
}
