//! Keeps a session alive: pings, and moves it to another server when its connection ends.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hadoop::Address;
use hadoop::zookeeper::{self as wire, Grant, Link, Record, Reply, take_bytes};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::{Error, Settings};

const NOTIFICATION_ID: i32 = -1;
const PING_ID: i32 = -2;
const AUTH_ID: i32 = -4;

pub(super) struct Request {
    pub operation: i32,
    pub body: Record,
    pub answer: oneshot::Sender<Result<Bytes, Error>>,
}

pub(super) struct Keeper {
    settings: Arc<Settings>,
    /// The next one to try comes first.
    servers: VecDeque<Address>,
    pub grant: Grant,
    /// A server that has not come this far turns the session away.
    last_change: i64,
    last_call: i32,
}

impl Keeper {
    pub fn new(settings: Arc<Settings>, servers: &[Address]) -> Keeper {
        let (mut servers, grant) = (servers.to_vec(), Grant::new(settings.session_timeout));
        fastrand::shuffle(&mut servers);
        Keeper { settings, servers: servers.into(), grant, last_change: 0, last_call: 0 }
    }

    pub async fn connect(&mut self) -> Result<Link, Error> {
        let (mut causes, patience) = (Vec::new(), self.grant.timeout / self.servers.len() as u32);
        for server in self.servers.clone() {
            self.servers.rotate_left(1);
            match timeout(patience, self.greet(&server)).await.unwrap_or_else(|_| Err(io::Error::other("no answer"))) {
                Ok(Some(link)) => return Ok(link),
                Ok(None) => return Err(Error::Expired),
                Err(cause) => causes.push(format!("{server} ({cause})")),
            }
        }
        causes.sort();
        Err(Error::Unreachable(causes.join(" or ")))
    }

    /// Nothing if the session has expired.
    async fn greet(&mut self, server: &Address) -> io::Result<Option<Link>> {
        let settings = self.settings.clone();
        let mut link = Link::new(settings.dialer.connect(&server.host, server.port).await?);
        let wanted = Grant { timeout: settings.session_timeout, ..self.grant.clone() };
        let Some(grant) = link.greet(&wanted, self.last_change).await? else { return Ok(None) };
        self.grant = grant;

        if let Some(service) = &settings.kerberos {
            let (mut exchange, mut token) =
                service.begin(&settings.identity, &server.host).await.map_err(io::Error::other)?;
            loop {
                let challenge =
                    take_bytes(&mut log_in(&mut link, 0, wire::SASL, &Record::default().bytes(token)).await?)?;
                if exchange.is_complete() {
                    break;
                }
                token = exchange.respond(&challenge).map_err(io::Error::other)?;
            }
        }
        for secret in &settings.secrets {
            log_in(&mut link, AUTH_ID, wire::AUTH, secret).await?;
        }
        Ok(Some(link))
    }

    /// Ends when the session has expired.
    pub async fn keep(
        mut self,
        mut link: Link,
        mut queue: mpsc::UnboundedReceiver<Request>,
        changed: watch::Sender<bool>,
    ) {
        loop {
            let Err(cause) = self.serve(link, &mut queue, &changed).await;
            tracing::debug!("the connection to ZooKeeper has ended: {cause}");
            changed.send_replace(false);
            let (since, mut has_warned) = (Instant::now(), false);
            link = loop {
                sleep(Duration::from_millis(100)).await;
                match self.connect().await {
                    Ok(link) => break link,
                    Err(Error::Expired) => return,
                    Err(error) if since.elapsed() > self.grant.timeout && !has_warned => {
                        tracing::warn!("no failover can happen here: {error}");
                        // An ensemble that was rebuilt would turn the session away for ever, and never call it expired.
                        (self.last_change, has_warned) = (0, true);
                    }
                    Err(error) => tracing::debug!("{error}"),
                }
            };
            changed.send_replace(true);
        }
    }

    async fn serve(
        &mut self,
        mut link: Link,
        queue: &mut mpsc::UnboundedReceiver<Request>,
        changed: &watch::Sender<bool>,
    ) -> io::Result<Infallible> {
        let (mut waiting, mut heard, mut spoke) = (VecDeque::new(), Instant::now(), Instant::now());
        loop {
            let record = tokio::select! {
                reply = timeout_at(heard + self.grant.timeout * 2 / 3, link.receive()) => {
                    heard = Instant::now();
                    self.deliver(reply??, &mut waiting, changed)?;
                    continue;
                }
                Some(Request { operation, body, answer }) = queue.recv() => {
                    // What its caller has given up on must not happen late.
                    if answer.is_closed() {
                        continue;
                    }
                    self.last_call = self.last_call % i32::MAX + 1;
                    waiting.push_back((self.last_call, answer));
                    Record::call(self.last_call, operation, &body)
                }
                () = sleep_until(spoke + self.grant.timeout / 3) => Record::call(PING_ID, wire::PING, &Record::default()),
            };
            timeout(self.grant.timeout, link.send(record)).await??;
            spoke = Instant::now();
        }
    }

    fn deliver(
        &mut self,
        Reply { id, change, code, body }: Reply,
        waiting: &mut VecDeque<(i32, oneshot::Sender<Result<Bytes, Error>>)>,
        changed: &watch::Sender<bool>,
    ) -> io::Result<()> {
        match id {
            NOTIFICATION_ID => _ = changed.send_replace(true),
            PING_ID => {}
            _ => {
                let next = waiting.pop_front().filter(|(expected, _)| *expected == id);
                let (_, answer) = next.ok_or_else(|| io::Error::other("it answers out of turn"))?;
                self.last_change = self.last_change.max(change);
                let _ = answer.send(Error::check(code).map(|()| body));
            }
        }
        Ok(())
    }
}

async fn log_in(link: &mut Link, id: i32, operation: i32, body: &Record) -> io::Result<Bytes> {
    let Reply { code, body, .. } = link.call(id, operation, body).await?;
    Error::check(code).map(|()| body).map_err(io::Error::other)
}
