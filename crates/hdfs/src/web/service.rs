//! Gets a call answered: logs in, finds the active NameNode, and waits out a restart or a failover.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hadoop::{Address, Backoff, Config, ConfigError, Dialer, Edition, Identity, http, rpc};
use reqwest::header::{CONTENT_LENGTH, LOCATION};
use reqwest::{Method, Request, Response, Url};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::timeout;

use super::call::{Call, Reply};
use super::endpoint::{Dialect, Endpoint};
use super::refusal::{Fault, remote};
use crate::{Error, Result};

/// Each takes one of the web server's threads, of which a NameNode has 200 for everyone.
const CALLS_AT_ONCE: usize = 96;
const LONGEST_REFUSAL: usize = 1 << 20;
const LONGEST_REPLY: usize = 2 << 30;
const MINUTE: Duration = Duration::from_secs(60);

pub(super) struct Service {
    pub endpoint: Endpoint,
    pub identity: Identity,
    pub http: http::Client,
    /// How long a server may send nothing while it owes an answer.
    pub silence_limit: Duration,
    pub suspects: super::data::Suspects,
    dialer: Dialer,
    given_token: Mutex<Option<(Edition, Option<Arc<str>>)>>,
    active: Mutex<Option<usize>>,
    has_answered: AtomicBool,
    outage: Backoff,
    calls: Semaphore,
}

impl Service {
    pub fn new(dialect: Dialect, authority: &str, config: &Config, identity: &Identity) -> Result<Self, ConfigError> {
        let connect_limit = config.timeout("dfs.webhdfs.socket.connect-timeout", MINUTE / 3)?;
        Ok(Service {
            endpoint: Endpoint::new(dialect, authority, config)?,
            identity: identity.clone(),
            http: http::Client::for_streams(identity, config, connect_limit)?,
            silence_limit: config.timeout("dfs.webhdfs.socket.read-timeout", MINUTE)?,
            suspects: Default::default(),
            dialer: Dialer::new(config)?,
            given_token: Mutex::new(None),
            active: Mutex::new(None),
            has_answered: AtomicBool::new(false),
            outage: rpc::outage_backoff(config)?,
            calls: Semaphore::new(CALLS_AT_ONCE),
        })
    }

    /// The user's delegation token for this cluster, as URLs have it.
    pub async fn given_token(&self) -> Option<Arc<str>> {
        let Endpoint { servers, token_services, rpc_servers, .. } = &self.endpoint;
        let (edition, mut known) = (self.identity.edition_of_tokens(), self.given_token.lock().await);
        if known.as_ref().is_none_or(|(known, _)| *known != edition) {
            let addresses = [&servers[..], rpc_servers].concat();
            *known =
                Some((edition, self.http.url_token(token_services, &addresses, &self.dialer).await.map(Arc::from)));
        }
        known.as_ref().and_then(|(_, token)| token.clone())
    }

    pub async fn send(&self, call: &Call) -> Result<Reply> {
        let _turn = self.calls.acquire().await;
        let (mut first_contact, mut outage) = (rpc::first_contact_backoff(), self.outage.clone());
        loop {
            let error = match self.try_active(call).await {
                Ok(outcome) => return outcome,
                Err(error) => error,
            };
            let backoff = if self.has_answered.load(Relaxed) { &mut outage } else { &mut first_contact };
            if !backoff.wait().await {
                return Err(error);
            }
        }
    }

    /// The outer error is one that may pass.
    async fn try_active(&self, call: &Call) -> Result<Result<Reply>> {
        let index = match self.active().await {
            Ok(index) => index,
            Err(error @ Error::Rpc(rpc::Error::Unreachable { .. })) => return Err(error),
            Err(error) => return Ok(Err(error)),
        };
        let server = &self.endpoint.servers[index];
        let cause = match self.exchange(server, call).await {
            Ok(reply) => return Ok(Ok(reply)),
            Err(Fault::Final(error)) => return Ok(Err(error)),
            Err(Fault::Busy(error)) => return Err(error),
            Err(Fault::Standby) => rpc::Error::STANDBY.into(),
            Err(Fault::Lost(cause)) => {
                call.lost_a_reply.store(true, Relaxed);
                cause
            }
        };
        // If it is held, another call is already looking for the active one.
        if let Ok(mut active) = self.active.try_lock() {
            active.take_if(|active| *active == index);
        }
        Err(rpc::Error::Unreachable { causes: vec![(server.clone(), cause)] }.into())
    }

    /// Over HTTP an observer serves reads however far behind it is, so all are asked to take a write that does nothing.
    async fn active(&self) -> Result<usize> {
        let servers = &self.endpoint.servers;
        if servers.len() == 1 {
            return Ok(0);
        }
        let mut active = self.active.lock().await;
        if let Some(index) = *active {
            return Ok(index);
        }
        let probe = &match self.endpoint.dialect {
            Dialect::Hftp => Call::new(Method::GET, "/data", "/.howdah-probe"),
            _ => super::put("SETTIMES", "/.howdah-probe"),
        };
        let ask = |index: usize| async move { (index, self.exchange(&servers[index], probe).await) };
        let mut answers: FuturesUnordered<_> = (0..servers.len()).map(ask).collect();
        let (mut causes, mut refusal) = (Vec::new(), None);
        while let Some((index, answer)) = answers.next().await {
            let cause = match answer {
                Err(Fault::Lost(cause)) => cause,
                Err(Fault::Standby) => rpc::Error::STANDBY.into(),
                Err(Fault::Final(error)) if error.says("state standby") => rpc::Error::STANDBY.into(),
                Err(Fault::Busy(error)) if !error.says("safe mode") => error.to_string(),
                Err(Fault::Final(error)) if !super::refusal::is_remote(&error) => {
                    refusal = Some(error);
                    continue;
                }
                _ => return Ok(*active.insert(index)),
            };
            causes.push((servers[index].clone(), cause));
        }
        Err(refusal.unwrap_or(rpc::Error::Unreachable { causes }.into()))
    }

    async fn exchange(&self, server: &Address, call: &Call) -> Result<Reply, Fault> {
        let request = self.request(server, call)?;
        let response = self.in_time(call.extra_time, server, self.log_in(request, call)).await?;
        self.has_answered.store(true, Relaxed);
        self.receive(response, call, server).await
    }

    pub fn request(&self, server: &Address, call: &Call) -> Result<Request, Fault> {
        let url = format!("{}://{server}{}?{}", self.endpoint.dialect.transport(), call.path, call.query);
        let url = Url::parse(&url).map_err(|_| Fault::Final(Error::Unsupported("an address of that form")))?;
        let mut request = Request::new(call.method.clone(), url);
        if call.method != Method::GET {
            request.headers_mut().insert(CONTENT_LENGTH, 0.into());
        }
        Ok(request)
    }

    pub async fn log_in(&self, mut request: Request, call: &Call) -> Result<Response, http::Error> {
        let Some(token) = call.token.clone().or(self.given_token().await) else {
            return self.http.send(request, None).await;
        };
        request.url_mut().query_pairs_mut().append_pair("delegation", &token);
        self.http.execute(request).await
    }

    pub async fn receive(&self, mut response: Response, call: &Call, server: &Address) -> Result<Reply, Fault> {
        let status = response.status();
        if status.is_success() && call.is_stream {
            return Ok(Reply::Stream(response));
        }
        // Reading to the end also frees the connection for another call.
        let mut body = BytesMut::new();
        while let Some(bytes) = self.in_time(call.extra_time, server, response.chunk()).await?
            && (status.is_success() || body.len() < LONGEST_REFUSAL)
        {
            if body.len() + bytes.len() > LONGEST_REPLY {
                return Err(Fault::Final(remote("web server", "its reply is over 2 GiB")));
            }
            body.extend_from_slice(&bytes);
        }
        let location = response.headers().get(LOCATION).filter(|_| status.is_redirection());
        match location.and_then(|it| response.url().join(&String::from_utf8_lossy(it.as_bytes())).ok()) {
            Some(url) => Ok(Reply::Redirect(url)),
            None if status.is_success() => Ok(Reply::Content(body.freeze())),
            None => Err(Fault::of_reply(status, &body, server)),
        }
    }

    pub async fn in_time<T, E: Into<http::Error>>(
        &self,
        extra_time: Duration,
        server: &Address,
        step: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Fault> {
        let limit = self.silence_limit + extra_time;
        let outcome = timeout(limit, step).await.map_err(|_| Fault::Lost(format!("no answer within {limit:?}")))?;
        outcome.map_err(|error| Fault::of_transport(error.into(), server))
    }
}
