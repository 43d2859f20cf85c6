//! Asking each daemon how it is.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use hadoop::{Address, Dialer, Identity, rpc};
use metadata::Web;
use serde_json::Value;
use store::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use super::{JournalNode, NameNode, Status, ZooKeeper};
use crate::election::Election;
use crate::journalnode::messages::{JournalState, List, Listing};
use crate::nameservice::{Member, SharedEdits, web_url};
use crate::remote::{Failure, PATIENCE, Remote};
use crate::zookeeper::{self, Session};
use crate::{Nameservice, failed};

/// For an edit that one node has to reach another that keeps up.
const TIME_TO_SYNC: Duration = Duration::from_millis(500);

struct Surveyor<'a> {
    nameservice: &'a Nameservice,
    identity: &'a Identity,
    web: Web,
}

pub(super) async fn survey(nameservice: &Nameservice, identity: &Identity) -> Result<Status> {
    let surveyor = Surveyor { nameservice, identity, web: Web::new(identity, nameservice.config()).map_err(failed)? };
    let namenodes = join_all(nameservice.members.iter().map(|member| surveyor.namenode(member)));
    let (namenodes, journalnodes, zookeeper) = tokio::join!(namenodes, surveyor.journalnodes(), surveyor.zookeeper());
    let (mut namenodes, journalnodes) = (namenodes.into_iter().collect::<Result<Vec<_>>>()?, journalnodes?);
    let active = namenodes.iter().find(|it| it.state == "active").and_then(|it| it.txid);
    let newest = active.or(journalnodes.iter().filter_map(|it| it.txid).max());
    namenodes.iter_mut().for_each(|it| it.lag = newest.zip(it.txid).map(|(newest, own)| newest.saturating_sub(own)));
    let (nameservice, is_automatic) = (nameservice.name.clone(), nameservice.is_automatic);
    Ok(Status { nameservice, is_automatic, namenodes, journalnodes, zookeeper, ..Status::default() })
}

impl Surveyor<'_> {
    async fn namenode(&self, member: &Member) -> Result<NameNode> {
        let mut seen = NameNode {
            id: member.id.clone(),
            address: member.address.to_string(),
            state: "down",
            ..Default::default()
        };
        let namenode = Remote::namenode(member, self.identity)?;
        let report;
        (report, seen.controller) = tokio::join!(namenode.report(PATIENCE), self.controller(member));
        let report = match report {
            Ok(report) => report,
            Err(cause @ Failure::Rpc(rpc::Error::Login { .. })) => {
                return Err(store::Error::new(store::ErrorKind::Unreachable, cause));
            }
            Err(cause) => return Ok(NameNode { problem: Some(cause.to_string()), ..seen }),
        };
        seen.state = ["active", "standby", "observer"][report.role as usize];
        let is_denied = |it: &Failure| matches!(it, Failure::Rpc(error) if error.is("AccessControlException"));
        let illness = namenode.examine(PATIENCE).await.err().filter(|it| !is_denied(it));
        seen.problem = illness.map(|it| it.to_string()).or(report.unready.filter(|_| seen.state == "standby"));

        let Ok(url) = member.web_url() else { return Ok(seen) };
        let (info, system) =
            tokio::join!(self.bean(&url, "NameNode", "NameNodeInfo"), self.bean(&url, "NameNode", "FSNamesystem"));
        let txids: Value = info["JournalTransactionInfo"].as_str().and_then(|it| it.parse().ok()).unwrap_or_default();
        let txid = |name| txids[name].as_str()?.parse().ok();
        (seen.txid, seen.checkpoint_txid) = (txid("LastAppliedOrWrittenTxId"), txid("MostRecentCheckpointTxId"));
        let checkpoint = system["LastCheckpointTime"].as_u64().filter(|millis| *millis > 0).map(Duration::from_millis);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Ok(NameNode { checkpoint_age_seconds: checkpoint.map(|time| now.saturating_sub(time).as_secs()), ..seen })
    }

    /// Null if it cannot be had.
    async fn bean(&self, url: &reqwest::Url, service: &str, name: &str) -> Value {
        match timeout(PATIENCE, self.web.bean(url, service, name))
            .await
            .map_err(failed)
            .and_then(|it| it.map_err(failed))
        {
            Ok(bean) => bean,
            Err(cause) => {
                tracing::warn!("{name} of {} is not known: {cause}", url.authority());
                Value::Null
            }
        }
    }

    /// Java's has no call that only asks, but any RPC server answers HTTP, and needs no login for it.
    async fn controller(&self, member: &Member) -> Option<&'static str> {
        let dialer = Dialer::new(&member.config).ok().filter(|_| self.nameservice.is_automatic)?;
        let mut page = Vec::new();
        let asking = async {
            let mut socket = dialer.connect(&member.controller.host, member.controller.port).await?;
            socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
            socket.take(1 << 16).read_to_end(&mut page).await
        };
        // Java's hangs up with the request unread, which can reset the connection before its answer is read.
        let was_reset =
            matches!(timeout(PATIENCE, asking).await, Ok(Err(it)) if it.kind() == std::io::ErrorKind::ConnectionReset);
        let page = String::from_utf8_lossy(&page);
        let is_out = page.lines().any(|line| line.starts_with("howdah_zkfc_in_election") && line.ends_with(" 0"));
        Some(if is_out {
            "out"
        } else if was_reset || page.starts_with("HTTP") {
            "up"
        } else {
            "down"
        })
    }

    async fn journalnodes(&self) -> Result<Vec<JournalNode>> {
        let Some(SharedEdits::Quorum { journal, nodes }) = &self.nameservice.shared_edits else {
            return Ok(Vec::new());
        };
        let ask = |node| self.journalnode(journal, node, nodes);
        let mut all = join_all(nodes.iter().map(ask)).await.into_iter().collect::<Result<Vec<_>>>()?;
        let newest = all.iter().filter_map(|it| it.txid).max();
        for (seen, node) in all.iter_mut().zip(nodes) {
            if seen.txid.is_some() && seen.txid < newest {
                sleep(TIME_TO_SYNC).await;
                *seen = ask(node).await?;
            }
            seen.lag = newest.zip(seen.txid).map(|(newest, own)| newest.saturating_sub(own));
        }
        Ok(all)
    }

    async fn journalnode(&self, journal: &str, node: &Address, all: &[Address]) -> Result<JournalNode> {
        let (config, request) = (self.nameservice.config(), self.nameservice.journal_named(journal));
        let remote = Remote::new(metadata::JOURNALNODE, node, self.identity, config)?;
        let last_of = async |since, with_the_unfinished| {
            let list = List {
                journal: request.journal.clone(),
                since,
                with_the_unfinished,
                nameservice: request.nameservice.clone(),
            };
            let listing: Listing = remote.call("getEditLogManifest", &list, PATIENCE).await?;
            Ok::<_, Failure>(
                listing.manifest.segments.iter().map(|it| it.end).filter(|end| end.cast_signed() > 0).max(),
            )
        };
        let asking = async {
            let state: JournalState = remote.call("getJournalState", &request, PATIENCE).await?;
            // Java cannot list a stale unfinished segment and later ones together.
            let finalized = last_of(1, false).await?.unwrap_or(0);
            Ok((state.promised, last_of(finalized + 1, true).await.ok().flatten().unwrap_or(finalized)))
        };
        let seen = JournalNode { address: node.to_string(), is_up: true, ..Default::default() };
        Ok(match asking.await {
            Ok((epoch, txid)) => JournalNode { epoch: Some(epoch), txid: Some(txid), ..seen },
            // It lets only NameNodes in. Its web port is known unless several share the host.
            Err(refusal @ Failure::Rpc(rpc::Error::Login { .. })) => {
                let is_alone = all.iter().filter(|it| it.host == node.host).count() == 1;
                let bean = match web_url(config, "dfs.journalnode", [8480, 8481], &node.host).ok().filter(|_| is_alone)
                {
                    Some(url) => self.bean(&url, "JournalNode", &format!("Journal-{journal}")).await,
                    None => Value::Null,
                };
                let (epoch, txid) = (bean["LastPromisedEpoch"].as_u64(), bean["HighestWrittenTxId"].as_u64());
                JournalNode { epoch, txid, problem: epoch.is_none().then(|| refusal.to_string()), ..seen }
            }
            Err(cause) => JournalNode { is_up: false, problem: Some(cause.to_string()), ..seen },
        })
    }

    /// A server that is cut off from the majority opens no session.
    async fn zookeeper(&self) -> Option<ZooKeeper> {
        let election = match self.nameservice.is_automatic.then(|| Election::of(self.nameservice, self.identity))? {
            Ok(election) => election,
            Err(error) => {
                return Some(ZooKeeper { problem: Some(error.to_string()), is_unusable: true, ..Default::default() });
            }
        };
        let ask = async |server| {
            let session = Session::open(&election.settings, server).await?;
            let (parent, holder) =
                tokio::join!(session.stat(&election.parent), Election::named_in(&session, &election.lock));
            session.close().await;
            parent?.ok_or(zookeeper::Error::NoNode).and(holder)
        };
        let answers = join_all(election.settings.servers.chunks(1).map(ask)).await;
        let is_up =
            |answer: &&Result<_, _>| !matches!(answer, Err(zookeeper::Error::Unreachable(_) | zookeeper::Error::Lost));
        let best = answers.iter().find(is_up).or(answers.first())?;
        Some(ZooKeeper {
            servers: answers.len(),
            servers_up: answers.iter().filter(is_up).count(),
            lock_holder: best.clone().ok().flatten(),
            problem: best.as_ref().err().map(ToString::to_string),
            // The controllers may be let in where this user is not.
            is_unusable: best.as_ref().is_err_and(|error| *error != zookeeper::Error::Denied),
        })
    }
}
