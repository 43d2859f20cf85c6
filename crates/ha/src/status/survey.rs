//! Asking each daemon how it is.

use std::time::{Duration, SystemTime};

use futures_util::future::{OptionFuture, join_all};
use hadoop::{Address, Identity, rpc};
use metadata::Web;
use serde_json::Value;
use store::Result;
use tokio::time::{sleep, timeout};

use super::{JournalNode, NameNode, Status, ZooKeeper};
use crate::election::Election;
use crate::journalnode::messages::{JournalState, List, Listing};
use crate::nameservice::{Member, SharedEdits, web_url};
use crate::remote::{By, Failure, PATIENCE, Remote};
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
    let directory = journalnodes.is_empty().then(|| nameservice.check_shared_edits(identity, By::User));
    let obstacles = OptionFuture::from(directory).await.and_then(Result::err).into_iter().collect();
    let (nameservice, is_automatic) = (nameservice.name.clone(), nameservice.is_automatic);
    Ok(Status { nameservice, is_automatic, namenodes, journalnodes, zookeeper, obstacles, ..Status::default() })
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
        (report, seen.controller) = tokio::join!(namenode.report(PATIENCE), self.nameservice.controller_of(member));
        let report = match report {
            Ok(report) => report,
            Err(cause @ Failure::Rpc(rpc::Error::Login { .. })) => {
                return Err(store::Error::new(store::ErrorKind::Unreachable, cause));
            }
            Err(cause) => return Ok(NameNode { problem: Some(cause.to_string()), ..seen }),
        };
        seen.state = ["active", "standby", "observer"][report.role as usize];
        let illness = namenode.examine(PATIENCE).await.err().filter(|it| !it.is_denied());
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
            Ok::<_, Failure>((state, last_of(finalized + 1, true).await.ok().flatten().unwrap_or(finalized)))
        };
        let mut seen = JournalNode { address: node.to_string(), is_up: true, ..Default::default() };
        let url = match asking.await {
            Ok((state, txid)) => {
                (seen.epoch, seen.txid) = (Some(state.promised), Some(txid));
                let web = Address { port: state.web_port as u16, ..node.clone() };
                metadata::web_url(state.web_url.starts_with("https:"), &web).ok()
            }
            // It lets only NameNodes in. Its web port is known unless several share the host.
            Err(refusal) if refusal.is_of_the_policy() => {
                seen.problem = Some(refusal.to_string());
                let is_alone = all.iter().filter(|it| it.host == node.host).count() == 1;
                web_url(config, "dfs.journalnode", [8480, 8481], &node.host).ok().filter(|_| is_alone)
            }
            Err(cause) => return Ok(JournalNode { is_up: false, problem: Some(cause.to_string()), ..seen }),
        };
        let Some(url) = url else { return Ok(seen) };
        let bean = self.bean(&url, "JournalNode", &format!("Journal-{journal}")).await;
        (seen.epoch, seen.txid) =
            (seen.epoch.or(bean["LastPromisedEpoch"].as_u64()), seen.txid.or(bean["HighestWrittenTxId"].as_u64()));
        seen.has_written = bean["BatchesWritten"].as_u64().map(|batches| batches > 0);
        seen.is_up = bean["Damaged"] != true;
        seen.problem = match seen.has_written {
            _ if !seen.is_up => Some("its last segment is damaged; `hdfs dfsadmin -rollEdits` begins a new one".into()),
            Some(false) => Some("it takes no edits until the next segment; run `hdfs dfsadmin -rollEdits`".into()),
            Some(true) => None,
            None => seen.problem,
        };
        Ok(seen)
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
