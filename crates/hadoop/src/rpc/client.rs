//! Calls that outlive a connection: retries, failover, and knowing when to give up.
//!
//! Every try of a call carries the same client id and call id, so a server that has already run it answers from its
//! retry cache instead of running it twice.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tokio::time::Instant;

use super::connection::Connection;
use super::fault::Fault;
use super::frame::append_message;
use super::handshake::Caller;
use super::messages::{MethodHeader, RequestHeader};
use super::settings::Settings;
use super::{Error, Service};
use crate::identity::demands_kerberos;
use crate::{Address, Config, ConfigError, Dialer, Identity};

/// After giving up, calls fail without trying for as long as the failed one took, up to this.
const LONGEST_REST: Duration = Duration::from_secs(30);

/// A service at one address, or at several of which one is active. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    retries: bool,
}

struct Shared {
    caller: Arc<Caller>,
    servers: Vec<Server>,
    /// The server most likely to be active.
    preferred: AtomicUsize,
    next_call_id: AtomicU32,
    has_answered: AtomicBool,
    /// Set until a server answers again. Meanwhile calls do not wait for one.
    given_up: Mutex<Option<GivenUp>>,
}

struct Server {
    address: Address,
    connection: Mutex<Option<Connection>>,
}

struct GivenUp {
    error: Error,
    rest_until: Instant,
}

/// One call, across its tries.
struct Call {
    header: RequestHeader,
    body: Vec<u8>,
    began: Instant,
    /// When a try was sent of which nobody knows whether it ran.
    in_doubt_since: Option<Instant>,
}

/// How trying each server once has ended.
enum Round<'a> {
    Answered(Result<Bytes, Error>, &'a Address),
    Busy(Error),
    NoServer(Error),
}

impl Client {
    /// Connects on the first call.
    pub fn new(
        service: Service,
        addresses: Vec<Address>,
        identity: &Identity,
        dialer: &Dialer,
        config: &Config,
    ) -> Result<Client, ConfigError> {
        let caller = Caller {
            service,
            client_id: Bytes::copy_from_slice(uuid::Uuid::new_v4().as_bytes()),
            identity: identity.clone(),
            secure: identity.is_secure() || demands_kerberos(config)?,
            dialer: dialer.clone(),
            settings: Settings::new(config)?,
        };
        let shared = Shared {
            caller: Arc::new(caller),
            servers: addresses.into_iter().map(|address| Server { address, connection: Mutex::new(None) }).collect(),
            preferred: AtomicUsize::new(0),
            next_call_id: AtomicU32::new(0),
            has_answered: AtomicBool::new(false),
            given_up: Mutex::new(None),
        };
        Ok(Client { shared: Arc::new(shared), retries: true })
    }

    /// A client that asks each address at most once, never pauses, and never repeats a call that may have run.
    pub fn without_retries(self) -> Client {
        Client { retries: false, ..self }
    }

    /// Calls in flight together run in any order. Dropping the future abandons the answer, not the call.
    ///
    /// Unless retries are off, the method must be one that Hadoop marks idempotent or at-most-once.
    pub async fn call<Q: Message, R: Message + Default>(&self, method: &'static str, request: &Q) -> Result<R, Error> {
        let (reply, address) = self.complete(self.prepare(method, request)).await?;
        R::decode_length_delimited(reply).map_err(|error| Error::Protocol {
            address: address.clone(),
            problem: format!("its reply to {method} cannot be read ({error}); check its Hadoop version"),
        })
    }

    fn prepare(&self, method: &'static str, request: &impl Message) -> Call {
        let Caller { service, client_id, .. } = &*self.shared.caller;
        let method =
            MethodHeader { method: method.into(), protocol: service.protocol.into(), version: service.version };
        let mut body = Vec::with_capacity(256);
        append_message(&mut body, &method);
        append_message(&mut body, request);
        // Negative ids are reserved for the connection's own messages.
        let call_id = self.shared.next_call_id.fetch_add(1, Relaxed) as i32 & i32::MAX;
        let header = RequestHeader::new(client_id.clone(), call_id, 0);
        Call { header, body, began: Instant::now(), in_doubt_since: None }
    }

    async fn complete(&self, mut call: Call) -> Result<(Bytes, &Address), Error> {
        let shared = &*self.shared;
        let mut outage = shared.caller.settings.outage.clone();
        let mut first_contact = shared.caller.settings.first_contact.clone();
        loop {
            if let Some(given_up) = lock(&shared.given_up).as_ref().filter(|it| Instant::now() < it.rest_until) {
                return Err(given_up.error.clone());
            }
            match self.try_each_server(&mut call).await? {
                Round::Answered(answer, address) => return Ok((answer?, address)),
                Round::Busy(error) | Round::NoServer(error) if !self.retries => return Err(error),
                Round::Busy(error) => {
                    if !outage.wait().await {
                        return Err(error);
                    }
                }
                Round::NoServer(error) => {
                    let backoff = if shared.has_answered.load(Relaxed) { &mut outage } else { &mut first_contact };
                    let already_given_up = lock(&shared.given_up).is_some();
                    if already_given_up || !backoff.wait().await {
                        let rest_until = Instant::now() + call.began.elapsed().min(LONGEST_REST);
                        *lock(&shared.given_up) = Some(GivenUp { error: error.clone(), rest_until });
                        return Err(error);
                    }
                }
            }
        }
    }

    /// Fails if the call may have run and it is not safe to send it again.
    async fn try_each_server(&self, call: &mut Call) -> Result<Round<'_>, Error> {
        let shared = &*self.shared;
        let count = shared.servers.len();
        let first = shared.preferred.load(Relaxed);
        let mut causes = Vec::new();
        for index in (first..count).chain(0..first) {
            let server = &shared.servers[index];
            if call.in_doubt_since.is_some_and(|sent| sent.elapsed() >= shared.caller.settings.replay_window) {
                causes.push((server.address.clone(), "a call went unanswered too long to be repeated safely".into()));
                return Err(Error::Unreachable { causes });
            }
            let sent = Instant::now();
            let outcome = server.exchange(&shared.caller, call).await;
            call.header.retry_count = call.header.retry_count.saturating_add(1);
            let cause = match outcome {
                Ok(reply) => return Ok(shared.served_by(index, Round::Answered(Ok(reply), &server.address))),
                Err(Fault::Final(error)) => {
                    return Ok(shared.served_by(index, Round::Answered(Err(error), &server.address)));
                }
                Err(Fault::Busy(error)) => return Ok(shared.served_by(index, Round::Busy(error))),
                Err(Fault::Standby) => {
                    shared.has_answered.store(true, Relaxed);
                    "it is a standby".to_owned()
                }
                Err(Fault::Unavailable(cause)) => cause,
                Err(Fault::Lost(cause)) => {
                    call.in_doubt_since.get_or_insert(sent);
                    cause
                }
            };
            causes.push((server.address.clone(), cause));
            let _ = shared.preferred.compare_exchange(index, (index + 1) % count, Relaxed, Relaxed);
            if !self.retries && call.in_doubt_since.is_some() {
                break;
            }
        }
        causes.sort();
        Ok(Round::NoServer(Error::Unreachable { causes }))
    }
}

impl Shared {
    fn served_by<'a>(&self, index: usize, round: Round<'a>) -> Round<'a> {
        self.preferred.store(index, Relaxed);
        self.has_answered.store(true, Relaxed);
        *lock(&self.given_up) = None;
        round
    }
}

impl Server {
    async fn exchange(&self, caller: &Arc<Caller>, call: &Call) -> Result<Bytes, Fault> {
        let answered = {
            let mut slot = lock(&self.connection);
            let send = |connection: &Connection| connection.send(&call.header, &call.body);
            (slot.as_ref().and_then(send))
                .or_else(|| send(slot.insert(Connection::open(caller.clone(), self.address.clone()))))
        };
        let answered = answered.ok_or_else(|| Fault::Unavailable("it closed the connection at once".into()))?;
        answered.await.unwrap_or_else(|_| Err(Fault::Lost("the connection was shut down".into())))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: Vec<_> = self.shared.servers.iter().map(|server| server.address.to_string()).collect();
        let protocol = self.shared.caller.service.protocol;
        f.debug_struct("Client").field("protocol", &protocol).field("addresses", &addresses).finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
