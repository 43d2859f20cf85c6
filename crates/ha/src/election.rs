//! A nameservice's lock and crumb in ZooKeeper, in the form that Java's controllers share.

use std::sync::Arc;

use ha_rules::election::{Crumb, Mark};
use hadoop::Identity;
use prost::Message;
use store::{Error, ErrorKind, Result};
use tokio::net::lookup_host;

use crate::Nameservice;
use crate::zookeeper::{self, Session, Settings};

hadoop::messages! {
    NodeInfo {
        1 nameservice: String = (string, required),
        2 namenode: String = (string, required),
        3 host: String = (string, required),
        4 port: i32 = (int32, required),
        5 controller_port: i32 = (int32, required),
        /// howdah's own, which Java skips. A mark that is not known counts as the gravest.
        1000 mark: u32 = (uint32),
    }
}

const MARKS: [Mark; 3] = [Mark::Settled, Mark::Promoting, Mark::Silent];

pub(crate) struct Election {
    pub settings: Arc<Settings>,
    pub parent: String,
    pub lock: String,
    pub crumb: String,
}

impl From<zookeeper::Error> for Error {
    fn from(error: zookeeper::Error) -> Error {
        let kind = match error {
            zookeeper::Error::NoNode => ErrorKind::Invalid,
            zookeeper::Error::Exists | zookeeper::Error::Other(_) => ErrorKind::Other,
            _ => ErrorKind::Unreachable,
        };
        Error::new(kind, error)
    }
}

impl Election {
    pub fn of(nameservice: &Nameservice, identity: &Identity) -> Result<Election> {
        let top = nameservice.config().get("ha.zookeeper.parent-znode")?.unwrap_or_else(|| "/hadoop-ha".into());
        let parent = format!("{}/{}", top.trim_end_matches('/'), nameservice.name);
        let (lock, crumb) = (format!("{parent}/ActiveStandbyElectorLock"), format!("{parent}/ActiveBreadCrumb"));
        Ok(Election { settings: Settings::read(nameservice.config(), identity)?.into(), parent, lock, crumb })
    }

    pub async fn join(&self) -> Result<Session, zookeeper::Error> {
        Session::open(&self.settings, &self.settings.servers).await
    }

    /// The id of the NameNode that the lock or the crumb names.
    pub async fn named_in(session: &Session, path: &str) -> Result<Option<String>, zookeeper::Error> {
        Ok(session.read(path).await?.map(|(data, _)| NodeInfo::decode(data).unwrap_or_default().namenode))
    }

    /// Fails if the crumb names a NameNode that could not be told from another, and so not be fenced.
    pub async fn read_crumb(&self, session: &Session, nameservice: &Nameservice) -> Result<Option<Crumb>> {
        let Some((data, stat)) = session.read(&self.crumb).await? else { return Ok(None) };
        let NodeInfo { namenode, host, port, mark, .. } = NodeInfo::decode(data).unwrap_or_default();
        for (owner, member) in nameservice.members.iter().enumerate().filter(|(_, it)| it.id == namenode) {
            if i32::from(member.address.port) == port && is_one_host(&member.address.host, &host).await {
                let mark = MARKS.get(mark as usize).copied().unwrap_or(Mark::Promoting);
                return Ok(Some(Crumb { owner, mark, version: stat.version }));
            }
        }
        Err(crate::invalid(format_args!(
            "the last active NameNode was {namenode:?} at {host}:{port}, which is not in the configuration; once it is \
             stopped, stop the controllers and run `howdah ha format-zk --force`"
        )))
    }
}

impl Nameservice {
    pub(crate) fn record_of(&self, index: usize, mark: Mark) -> Vec<u8> {
        let member = &self.members[index];
        let info = NodeInfo {
            nameservice: self.name.clone(),
            namenode: member.id.clone(),
            host: member.address.host.clone(),
            port: member.address.port.into(),
            controller_port: member.controller.port.into(),
            mark: MARKS.iter().position(|it| *it == mark).unwrap_or(1) as u32,
        };
        info.encode_to_vec()
    }
}

async fn is_one_host(a: &str, b: &str) -> bool {
    let resolved = async |host| Vec::from_iter(lookup_host((host, 0)).await.into_iter().flatten());
    a.eq_ignore_ascii_case(b) || {
        let others = resolved(b).await;
        resolved(a).await.iter().any(|address| others.contains(address))
    }
}
