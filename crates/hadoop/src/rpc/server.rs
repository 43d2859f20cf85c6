//! One of a service's servers: its connection, and what is known of its state.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::connection::Connection;
use super::fault::Fault;
use super::handshake::Caller;
use super::messages::RequestHeader;
use crate::Address;

/// How long a server's last answer shows that it is active. None becomes an observer sooner.
const ACTIVE_FOR: Duration = Duration::from_secs(1);

pub(super) struct Server {
    pub address: Address,
    caller: Arc<Caller>,
    connection: Mutex<Option<Connection>>,
    seen_active: Mutex<Option<Instant>>,
    reconnects: AtomicBool,
}

impl Server {
    pub(super) fn new(address: Address, caller: Arc<Caller>) -> Server {
        Server { address, caller, connection: Mutex::default(), seen_active: Mutex::default(), reconnects: true.into() }
    }

    pub(super) fn never_reconnect(&self) {
        self.reconnects.store(false, Relaxed);
    }

    pub(super) async fn exchange(&self, header: &RequestHeader, body: &[u8]) -> Result<Bytes, Fault> {
        let answered = {
            let mut slot = self.connection.lock();
            let send = |connection: &Connection| connection.send(header, body);
            let may_connect = slot.is_none() || self.reconnects.load(Relaxed);
            let open = || may_connect.then(|| Connection::open(self.caller.clone(), self.address.clone()));
            slot.as_ref().and_then(send).or_else(|| send(slot.insert(open()?)))
        };
        let answered = answered.ok_or_else(|| Fault::Unavailable("it closed the connection at once".into()))?;
        let outcome = answered.await.unwrap_or_else(|_| Err(Fault::Lost("the connection was shut down".into())));
        let mut seen_active = self.seen_active.lock();
        *seen_active =
            seen_active.filter(|seen| seen.elapsed() < ACTIVE_FOR && was_served(&outcome)).map(|_| Instant::now());
        outcome
    }

    /// Sends the call that only an active server serves. Whether it then succeeds does not matter.
    pub(super) async fn probe(&self, body: &[u8]) -> Result<(), Fault> {
        let outcome = self.exchange(&self.caller.next_header(), body).await;
        if was_served(&outcome) {
            *self.seen_active.lock() = Some(Instant::now());
            return Ok(());
        }
        outcome.map(drop).map_err(|fault| match fault {
            // Only the probe is in doubt, not the call that waits for it.
            Fault::Lost(cause) => Fault::Unavailable(cause),
            other => other,
        })
    }

    pub(super) fn is_known_active(&self) -> bool {
        self.seen_active.lock().is_some_and(|seen| seen.elapsed() < ACTIVE_FOR)
    }

    /// Fails the calls that wait for this server, so that they go to another.
    pub(super) fn abandon(&self, cause: String) {
        if let Some(connection) = self.connection.lock().take() {
            connection.close(Fault::Lost(cause));
        }
    }
}

/// A standby or observer refuses the probe as a standby, and a server that is still starting as busy.
fn was_served(outcome: &Result<Bytes, Fault>) -> bool {
    match outcome {
        Ok(_) | Err(Fault::Final(super::Error::Remote { .. })) => true,
        Err(Fault::Busy(error)) => error.to_string().contains("safe mode"),
        Err(_) => false,
    }
}
