//! Calls that outlive a connection: retries, failover, and knowing when to give up.
//!
//! Every try of a call carries the same client id and call id, so a server that has already run it answers from its
//! retry cache instead of running it twice.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use tokio::time::Instant;

use super::fault::Fault;
use super::frame::append_message;
use super::handshake::Caller;
use super::login::Security;
use super::messages::{MethodHeader, RequestHeader};
use super::server::Server;
use super::servers::Servers;
use super::settings::Settings;
use super::{Error, Service};
use crate::{Address, Config, ConfigError, Dialer, Identity, Token};

/// After giving up, calls fail without trying for as long as the failed one took, up to this.
const LONGEST_REST: Duration = Duration::from_secs(30);
/// A call that has waited this long says why, unless another has said so lately.
const NOTICEABLE_WAIT: Duration = Duration::from_secs(10);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

const MOST_REFUSED_LOGINS: u32 = 3;

/// A service at one address, or at several of which one is active. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    probe: Option<Bytes>,
    retries: bool,
}

struct Shared {
    caller: Arc<Caller>,
    servers: Servers,
    has_answered: AtomicBool,
    /// Set until a server answers again. Meanwhile calls do not wait for one.
    given_up: Mutex<Option<GivenUp>>,
    /// A NameNode in safe mode still answers reads, so answers do not clear this.
    gave_up_on_busy: Mutex<Option<Instant>>,
    warned: Mutex<Option<Instant>>,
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
    refusals: u32,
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
        Client::with_token(service, addresses, identity, Token::default(), dialer, config)
    }

    /// A client that logs in with `token`, such as a block token at a DataNode, unless it is empty.
    pub fn with_token(
        service: Service,
        addresses: Vec<Address>,
        identity: &Identity,
        token: Token,
        dialer: &Dialer,
        config: &Config,
    ) -> Result<Client, ConfigError> {
        let caller = Arc::new(Caller {
            service,
            client_id: Bytes::copy_from_slice(uuid::Uuid::new_v4().as_bytes()),
            next_call_id: AtomicU32::new(0),
            identity: identity.clone(),
            security: Security::new(&service, identity, token, config)?,
            dialer: dialer.clone(),
            settings: Settings::new(config)?,
        });
        let shared = Shared {
            servers: Servers::new(addresses.into_iter().map(|address| Server::new(address, caller.clone())).collect()),
            caller,
            has_answered: AtomicBool::new(false),
            given_up: Mutex::new(None),
            gave_up_on_busy: Mutex::new(None),
            warned: Mutex::new(None),
        };
        Ok(Client { shared: Arc::new(shared), probe: None, retries: true })
    }

    /// Names a harmless call that only the active one of several servers serves.
    ///
    /// With it, no answer is taken from an observer or a standby that allows stale reads, and a hung server is left as
    /// soon as another is active.
    pub fn with_probe(self, method: &'static str, request: &impl Message) -> Client {
        let probe = (self.shared.servers.all.len() > 1).then(|| self.body(method, request).into());
        Client { probe, ..self }
    }

    /// A client that asks each address at most once, never pauses, and never repeats a call that may have run.
    pub fn without_retries(self) -> Client {
        Client { retries: false, ..self }
    }

    /// A client that fails rather than connect again, so that all its calls reach the same run of the server.
    pub fn on_one_connection(self) -> Client {
        self.shared.servers.all.iter().for_each(Server::never_reconnect);
        self.without_retries()
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.shared.servers.all.iter().map(|server| &server.address)
    }

    /// Calls in flight together run in any order. Dropping the future abandons the answer, not the call.
    ///
    /// Unless retries are off, the method must be one that Hadoop marks idempotent or at-most-once.
    pub async fn call<Q: Message, R: Message + Default>(&self, method: &'static str, request: &Q) -> Result<R, Error> {
        let (header, body) = (self.shared.caller.next_header(), self.body(method, request));
        let (reply, address) =
            self.complete(Call { header, body, began: Instant::now(), in_doubt_since: None, refusals: 0 }).await?;
        R::decode_length_delimited(reply).map_err(|error| Error::Protocol {
            address: address.clone(),
            problem: format!("its reply to {method} cannot be read ({error}); check its Hadoop version"),
        })
    }

    fn body(&self, method: &'static str, request: &impl Message) -> Vec<u8> {
        let service = &self.shared.caller.service;
        let method =
            MethodHeader { method: method.into(), protocol: service.protocol.into(), version: service.version };
        let mut body = Vec::with_capacity(256);
        append_message(&mut body, &method);
        append_message(&mut body, request);
        body
    }

    async fn complete(&self, mut call: Call) -> Result<(Bytes, &Address), Error> {
        let shared = &*self.shared;
        let mut outage = shared.caller.settings.outage.clone();
        let mut first_contact = shared.caller.settings.first_contact.clone();
        loop {
            if let Some(given_up) = shared.given_up.lock().as_ref().filter(|it| Instant::now() < it.rest_until) {
                return Err(given_up.error.clone());
            }
            match self.try_each_server(&mut call).await? {
                Round::Answered(answer, address) => return Ok((answer?, address)),
                Round::Busy(error) | Round::NoServer(error) if !self.retries => return Err(error),
                Round::Busy(error) => {
                    if shared.gave_up_on_busy.lock().is_some_and(|when| when.elapsed() < LONGEST_REST) {
                        return Err(error);
                    }
                    if !outage.wait().await {
                        *shared.gave_up_on_busy.lock() = Some(Instant::now());
                        return Err(error);
                    }
                    shared.explain_wait(&call, &error);
                }
                Round::NoServer(error) => {
                    let backoff = if shared.has_answered.load(Relaxed) { &mut outage } else { &mut first_contact };
                    let already_given_up = shared.given_up.lock().is_some();
                    if already_given_up || !backoff.wait().await {
                        let rest_until = Instant::now() + call.began.elapsed().min(LONGEST_REST);
                        *shared.given_up.lock() = Some(GivenUp { error: error.clone(), rest_until });
                        return Err(error);
                    }
                    shared.explain_wait(&call, &error);
                }
            }
        }
    }

    /// Fails if the call may have run and it is not safe to send it again.
    async fn try_each_server(&self, call: &mut Call) -> Result<Round<'_>, Error> {
        let shared = &*self.shared;
        let (mut causes, mut refusal) = (Vec::new(), None);
        for index in shared.servers.in_order_of_promise() {
            let server = &shared.servers.all[index];
            if call.in_doubt_since.is_some_and(|sent| sent.elapsed() >= shared.caller.settings.replay_window) {
                causes.push((server.address.clone(), "a call went unanswered too long to be repeated safely".into()));
                return Err(Error::Unreachable { causes });
            }
            let sent = Instant::now();
            let outcome = shared.servers.exchange(index, &call.header, &call.body, self.probe.as_deref()).await;
            call.header.retry_count = call.header.retry_count.saturating_add(1);
            let cause = match outcome {
                Ok(reply) => return Ok(shared.served_by(index, Round::Answered(Ok(reply), &server.address))),
                Err(Fault::Final(error @ Error::Login { .. })) => refusal.insert(error).to_string(),
                Err(Fault::Final(error)) => {
                    return Ok(shared.served_by(index, Round::Answered(Err(error), &server.address)));
                }
                Err(Fault::Busy(error)) => return Ok(shared.served_by(index, Round::Busy(error))),
                Err(Fault::Standby) => {
                    shared.has_answered.store(true, Relaxed);
                    Error::STANDBY.to_owned()
                }
                Err(Fault::Unavailable(cause)) => cause,
                Err(Fault::Lost(cause)) => {
                    call.in_doubt_since.get_or_insert(sent);
                    cause
                }
            };
            causes.push((server.address.clone(), cause));
            shared.servers.pass_over(index);
            if !self.retries && call.in_doubt_since.is_some() {
                break;
            }
        }
        // One server may have a stale keytab, and a login that has worked can fail for a moment, as during `kinit`.
        if let Some(refusal) = refusal {
            call.refusals += 1;
            if !self.retries || !shared.has_answered.load(Relaxed) || call.refusals > MOST_REFUSED_LOGINS {
                return Err(refusal);
            }
        }
        causes.sort();
        Ok(Round::NoServer(Error::Unreachable { causes }))
    }
}

impl Shared {
    fn explain_wait(&self, call: &Call, cause: &Error) {
        let mut warned = self.warned.lock();
        if call.began.elapsed() >= NOTICEABLE_WAIT && warned.is_none_or(|when| when.elapsed() >= BETWEEN_WARNINGS) {
            *warned = Some(Instant::now());
            tracing::warn!("still trying: {cause}");
        }
    }

    fn served_by<'a>(&self, index: usize, round: Round<'a>) -> Round<'a> {
        self.servers.prefer(index);
        self.has_answered.store(true, Relaxed);
        *self.given_up.lock() = None;
        round
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: Vec<_> = self.addresses().map(Address::to_string).collect();
        let protocol = self.shared.caller.service.protocol;
        f.debug_struct("Client").field("protocol", &protocol).field("addresses", &addresses).finish_non_exhaustive()
    }
}
