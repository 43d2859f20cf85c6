//! High availability: JournalNodes, several NameNodes, and failover on demand.

use std::net::TcpStream;
use std::process::Command;

use super::{Cluster, Daemon};
use crate::setup::run;

const PROXY_PROVIDERS: &str = "org.apache.hadoop.hdfs.server.namenode.ha";

/// A nameservice's shape. `NameNode(0)` starts as the active one, and the observers have the last numbers.
#[derive(Clone)]
pub struct Ha {
    /// By default, one that no other running cluster has.
    pub nameservice: Option<String>,
    pub standbys: usize,
    /// With any, clients are configured to read from observers. Needs Hadoop 3.
    pub observers: usize,
    pub journalnodes: usize,
}

impl Default for Ha {
    /// One JournalNode is a quorum, and spares two JVMs.
    fn default() -> Self {
        Self { nameservice: None, standbys: 1, observers: 0, journalnodes: 1 }
    }
}

impl Cluster {
    /// Of the NameNodes that are neither killed nor paused.
    pub fn active_namenode(&self) -> Option<Daemon> {
        self.namenodes_in_state("active").next()
    }

    /// `active`, `standby` or `observer`. A NameNode of Hadoop 3 answers only once a change of state is complete.
    pub fn state_of(&self, namenode: Daemon) -> Option<String> {
        Some(self.try_bean(namenode, "NameNodeStatus")?["State"].as_str()?.into())
    }

    /// Makes a standby the active NameNode and returns it. If the active one still runs, it steps down first.
    #[track_caller]
    pub fn fail_over(&self) -> Daemon {
        let successor = self.namenodes_in_state("standby").next().expect("no standby NameNode is running");
        if let Some(active) = self.active_namenode() {
            self.transition(active, &["-transitionToStandby"]);
        }
        self.activate(successor);
        successor
    }

    pub(super) fn lay_out_ha(&mut self, ha: &Ha) {
        let journalnodes: Vec<String> =
            (0..ha.journalnodes).map(|n| self.add_journalnode(Daemon::JournalNode(n))).collect();
        let unique = format!("ns{}", self.address(Daemon::JournalNode(0)).port());
        let nameservice = ha.nameservice.clone().unwrap_or(unique);
        let ids: Vec<String> = (0..1 + ha.standbys + ha.observers).map(|n| format!("nn{n}")).collect();
        for (n, id) in ids.iter().enumerate() {
            let at = self.add_namenode(Daemon::NameNode(n), &[("dfs.ha.namenode.id", id.clone())]);
            self.site.set(&format!("dfs.namenode.rpc-address.{nameservice}.{id}"), at.service);
            self.site.set(&format!("dfs.namenode.http-address.{nameservice}.{id}"), at.web);
        }
        let site = &mut self.site;
        site.set("fs.defaultFS", format!("hdfs://{nameservice}"));
        site.set("dfs.nameservices", &nameservice);
        site.set(&format!("dfs.ha.namenodes.{nameservice}"), ids.join(","));
        site.set("dfs.namenode.shared.edits.dir", format!("qjournal://{}/{nameservice}", journalnodes.join(";")));
        let provider = if ha.observers > 0 { "ObserverReadProxyProvider" } else { "ConfiguredFailoverProxyProvider" };
        site.set(&format!("dfs.client.failover.proxy.provider.{nameservice}"), format!("{PROXY_PROVIDERS}.{provider}"));
        if ha.observers > 0 {
            site.set("dfs.namenode.state.context.enabled", true);
            site.set("dfs.ha.tail-edits.in-progress", true);
            site.set("dfs.ha.tail-edits.period", "50ms");
        }
    }

    /// Returns its RPC address.
    fn add_journalnode(&mut self, name: Daemon) -> String {
        let at = self.take_endpoints();
        let own = [
            ("dfs.journalnode.edits.dir", self.data_dir(name).display().to_string()),
            ("dfs.journalnode.rpc-address", at.service.to_string()),
            ("dfs.journalnode.http-address", at.web.to_string()),
        ];
        self.add_java_daemon(name, at, "org.apache.hadoop.hdfs.qjournal.server.JournalNode", &own);
        at.service.to_string()
    }

    /// The first NameNode formats the journal. The others start from a copy of its empty image.
    pub(super) fn start_ha(&self) {
        let first = Daemon::NameNode(0);
        self.start_daemons(|daemon| matches!(daemon, Daemon::JournalNode(_)));
        self.process(first).start();
        self.wait_for(&[first], || TcpStream::connect(self.web_address(first)).is_ok());
        for other in self.daemons().filter(|daemon| daemon.is_namenode() && *daemon != first) {
            run(Command::new("cp").arg("-R").arg(self.data_dir(first)).arg(self.data_dir(other)));
        }
        self.start_daemons(|daemon| !matches!(daemon, Daemon::ResourceManager(_) | Daemon::NodeManager(_)));
        self.activate(first);
        self.daemons().for_each(|daemon| self.resume_observing(daemon));
    }

    /// Every NameNode starts as a standby.
    pub(super) fn resume_observing(&self, daemon: Daemon) {
        if matches!((daemon, &self.plan.ha), (Daemon::NameNode(n), Some(ha)) if n > ha.standbys) {
            self.transition(daemon, &["-transitionToObserver"]);
        }
    }

    pub(super) fn activate(&self, namenode: Daemon) {
        // Forced, or the tool would first wait for the state of a NameNode that is dead or paused.
        self.transition(namenode, &["-transitionToActive", "--forceactive"]);
    }

    fn transition(&self, namenode: Daemon, command: &[&str]) {
        let id = namenode.to_string().replace("NameNode", "nn");
        self.judge().tool("org.apache.hadoop.hdfs.tools.DFSHAAdmin", &[command, &[&id]].concat()).assert_success();
    }

    fn namenodes_in_state(&self, state: &str) -> impl Iterator<Item = Daemon> {
        let has_state = move |namenode: &Daemon| self.state_of(*namenode).is_some_and(|it| it == state);
        self.running().filter(Daemon::is_namenode).filter(has_state)
    }
}
