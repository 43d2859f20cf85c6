//! A ZooKeeper session, and the few calls that an election needs.

mod keeper;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hadoop::Address;
pub(crate) use hadoop::zookeeper::Stat;
use hadoop::zookeeper::{self as wire, Record};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use self::keeper::{Keeper, Request};
pub(crate) use self::settings::Settings;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot reach ZooKeeper at {0}")]
    Unreachable(String),
    /// The call may have run.
    #[error("the connection to ZooKeeper was lost")]
    Lost,
    #[error("the session in ZooKeeper has expired")]
    Expired,
    #[error("ZooKeeper has no such node; run `howdah ha format-zk`")]
    NoNode,
    #[error("ZooKeeper has that node already")]
    Exists,
    #[error("ZooKeeper denies access; check ha.zookeeper.auth and ha.zookeeper.acl")]
    Denied,
    #[error("ZooKeeper refuses, with code {0}")]
    Other(i32),
}

pub(crate) struct Session {
    pub id: i64,
    settings: Arc<Settings>,
    requests: mpsc::UnboundedSender<Request>,
    /// Whether it is connected. It is also marked as changed when a watch fires.
    changes: watch::Receiver<bool>,
    granted: Duration,
    task: AbortHandle,
}

pub(crate) enum Change<'a> {
    Create {
        path: &'a str,
        data: &'a [u8],
        is_ephemeral: bool,
    },
    /// Without a version, any will do.
    Delete {
        path: &'a str,
        version: Option<i32>,
    },
    /// Changes nothing, but like a change it takes a majority's word.
    Check {
        path: &'a str,
    },
}

impl Error {
    fn check(code: i32) -> Result<(), Error> {
        Err(match code {
            0 => return Ok(()),
            -4 => Error::Lost,
            wire::NO_NODE => Error::NoNode,
            -110 => Error::Exists,
            -112 => Error::Expired,
            -102 | -114 | -115 | -124 => Error::Denied,
            other => Error::Other(other),
        })
    }
}

impl From<bytes::TryGetError> for Error {
    fn from(_: bytes::TryGetError) -> Error {
        Error::Lost
    }
}

impl Session {
    /// Tries each of the servers once.
    pub async fn open(settings: &Arc<Settings>, servers: &[Address]) -> Result<Session, Error> {
        let mut keeper = Keeper::new(settings.clone(), servers);
        let link = keeper.connect().await?;
        let (id, (requests, queue), (changed, changes)) =
            (keeper.grant.session, mpsc::unbounded_channel(), watch::channel(true));
        let granted = keeper.grant.timeout;
        let task = tokio::spawn(keeper.keep(link, queue, changed)).abort_handle();
        Ok(Session { id, settings: settings.clone(), requests, changes, granted, task })
    }

    /// If no server hears of it soon, the session is left to expire.
    pub async fn close(self) {
        let _ = timeout(Duration::from_secs(2), self.call(wire::CLOSE, Record::default())).await;
    }

    pub fn connectedness(&self) -> watch::Receiver<bool> {
        self.changes.clone()
    }

    /// Returns once the session may have expired. Two thirds of its time can pass before a silence is noticed.
    pub async fn in_doubt(&self) {
        let mut changes = self.connectedness();
        while changes.wait_for(|is_connected| !is_connected).await.is_ok()
            && timeout(self.granted / 3, changes.wait_for(|is_connected| *is_connected))
                .await
                .is_ok_and(|it| it.is_ok())
        {}
    }

    async fn call(&self, operation: i32, body: Record) -> Result<Bytes, Error> {
        let (answer, answered) = oneshot::channel();
        self.requests.send(Request { operation, body, answer }).map_err(|_| Error::Expired)?;
        timeout(self.settings.session_timeout, answered).await.map_err(|_| Error::Lost)?.map_err(|_| Error::Lost)?
    }

    fn at(&self, path: &str) -> Record {
        Record::default().bytes(format!("{}{path}", self.settings.root))
    }

    pub async fn read(&self, path: &str) -> Result<Option<(Bytes, Stat)>, Error> {
        let Some(mut reply) = unless_absent(self.call(wire::GET_DATA, self.at(path).flag(false)).await)? else {
            return Ok(None);
        };
        Ok(Some((wire::take_bytes(&mut reply)?, Stat::parse(reply)?)))
    }

    pub async fn stat(&self, path: &str) -> Result<Option<Stat>, Error> {
        self.exists(path, false).await
    }

    async fn exists(&self, path: &str, watches: bool) -> Result<Option<Stat>, Error> {
        Ok(unless_absent(self.call(wire::EXISTS, self.at(path).flag(watches)).await)?.map(Stat::parse).transpose()?)
    }

    /// Outlasts any outage that the session outlasts.
    pub async fn wait_until(&self, path: &str, holds: impl Fn(Option<Stat>) -> bool) -> Result<(), Error> {
        let mut changes = self.changes.clone();
        loop {
            changes.mark_unchanged();
            match self.exists(path, true).await {
                Ok(stat) if holds(stat) => return Ok(()),
                Ok(_) => changes.changed().await.map_err(|_| Error::Expired)?,
                Err(Error::Lost) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Returns the new version.
    pub async fn write(&self, path: &str, data: &[u8], version: i32) -> Result<i32, Error> {
        Ok(Stat::parse(self.call(wire::SET_DATA, self.at(path).bytes(data).int(version)).await?)?.version)
    }

    pub async fn set_acl(&self, path: &str) -> Result<(), Error> {
        self.call(wire::SET_ACL, self.at(path).then(&self.settings.acl).int(-1)).await.map(drop)
    }

    /// All of them, or none.
    pub async fn change(&self, changes: &[Change<'_>]) -> Result<(), Error> {
        let mut record = Record::default();
        for change in changes {
            let (operation, body) = match *change {
                Change::Create { path, data, is_ephemeral } => {
                    (wire::CREATE, self.at(path).bytes(data).then(&self.settings.acl).int(is_ephemeral.into()))
                }
                Change::Delete { path, version } => (wire::DELETE, self.at(path).int(version.unwrap_or(-1))),
                Change::Check { path } => (wire::CHECK, self.at(path).int(-1)),
            };
            record = record.int(operation).flag(false).int(-1).then(&body);
        }
        Error::check(wire::first_failure(self.call(wire::MULTI, record.int(-1).flag(true).int(-1)).await?)?)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn unless_absent(reply: Result<Bytes, Error>) -> Result<Option<Bytes>, Error> {
    if reply == Err(Error::NoNode) { Ok(None) } else { reply.map(Some) }
}
