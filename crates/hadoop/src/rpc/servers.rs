//! The servers of one service, and finding the active one among standbys, observers and the hung.

use std::convert::Infallible;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::fault::Fault;
use super::messages::RequestHeader;
use super::server::Server;

/// How long a call waits before its server is probed, and a probe before the other servers are.
const SUSPICION: Duration = Duration::from_secs(2);

pub(super) struct Servers {
    pub all: Vec<Server>,
    /// The one most likely to be active.
    preferred: AtomicUsize,
    /// Of the calls that wait for a server, one looks for a successor on behalf of all.
    searching: Vec<Mutex<()>>,
}

impl Servers {
    pub(super) fn new(all: Vec<Server>) -> Servers {
        Servers { searching: all.iter().map(|_| Mutex::new(())).collect(), all, preferred: AtomicUsize::new(0) }
    }

    pub(super) fn in_order_of_promise(&self) -> impl Iterator<Item = usize> + use<> {
        let first = self.preferred.load(Relaxed);
        (first..self.all.len()).chain(0..first)
    }

    pub(super) fn prefer(&self, index: usize) {
        self.preferred.store(index, Relaxed);
    }

    pub(super) fn pass_over(&self, index: usize) {
        let _ = self.preferred.compare_exchange(index, (index + 1) % self.all.len(), Relaxed, Relaxed);
    }

    /// One try of a call at one server.
    pub(super) async fn exchange(
        &self,
        index: usize,
        header: &RequestHeader,
        body: &[u8],
        probe: Option<&[u8]>,
    ) -> Result<Bytes, Fault> {
        let server = &self.all[index];
        let Some(probe) = probe else { return server.exchange(header, body).await };
        let exchange = async {
            if !server.is_known_active() {
                server.probe(probe).await?;
            }
            server.exchange(header, body).await
        };
        let watch = async {
            sleep(SUSPICION).await;
            // Boxed, because nearly every call ends first and should not carry its state.
            Box::pin(self.abandon_once_superseded(index, probe)).await
        };
        tokio::select! {
            biased;
            outcome = exchange => outcome,
            never = watch => match never {},
        }
    }

    /// A server that is only slow over one call still answers the probe, and is left alone. That matters where all
    /// servers are active, as routers are: there the call would run twice.
    async fn abandon_once_superseded(&self, index: usize, probe: &[u8]) -> Infallible {
        let server = &self.all[index];
        let _searching = self.searching[index].lock().await;
        loop {
            tokio::select! {
                biased;
                _ = server.probe(probe) => {}
                successor = self.find_successor(index, probe) => {
                    self.prefer(successor);
                    server.abandon(format!("it went silent, and {} is active", self.all[successor].address));
                }
            }
            sleep(SUSPICION).await;
        }
    }

    async fn find_successor(&self, silent: usize, probe: &[u8]) -> usize {
        sleep(SUSPICION).await;
        loop {
            for other in (0..self.all.len()).filter(|&other| other != silent) {
                if let Ok(Ok(())) = timeout(SUSPICION, self.all[other].probe(probe)).await {
                    return other;
                }
            }
            sleep(SUSPICION / 4).await;
        }
    }
}
