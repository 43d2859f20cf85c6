//! A running cluster: Apache's own daemons, each in its own process.

mod builder;
mod daemon;
mod hdfs;
mod metrics;
mod replicas;
mod site;
mod yarn;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

pub use builder::Builder;
pub use daemon::Daemon;
use daemon::Process;
pub use replicas::Replica;
pub(crate) use site::Site;

use crate::judge::{Judge, JudgeProcess};
use crate::jvm::Jvm;
use crate::ports::Ports;
use crate::sandbox::Sandbox;
use crate::wait::wait_until;

/// Its processes and data are gone once it is dropped, or once the process that started it has ended in any way.
///
/// Whoever runs the tests is the superuser, and so is `backup`. `alice` and `bob` are in the group `staff`, and
/// `carol` is in `guests`.
pub struct Cluster {
    plan: Builder,
    site: Site,
    jvm: Jvm,
    daemons: BTreeMap<Daemon, Process>,
    sandbox: Sandbox,
    ports: Ports,
}

impl Cluster {
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// One NameNode and one DataNode.
    pub fn start() -> Self {
        Self::builder().start()
    }

    fn launch(plan: Builder) -> Self {
        let sandbox = Sandbox::create();
        let jvm = Jvm::new(&sandbox, plan.hadoop, plan.tuning);
        let (site, daemons) = Default::default();
        let mut cluster = Self { plan, site, jvm, daemons, sandbox, ports: Ports::claim() };
        cluster.lay_out_hdfs();
        if cluster.plan.yarn {
            cluster.lay_out_yarn();
        }
        cluster.site.extend(cluster.plan.properties.clone());
        cluster.site.write(&cluster.sandbox, "conf");
        cluster.daemons.values().for_each(Process::start);
        cluster.wait_until_ready();
        cluster
    }

    /// The URL of an absolute path: `hdfs://127.0.0.1:PORT/path`.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.site.get("fs.defaultFS"))
    }

    /// What `HADOOP_CONF_DIR` should name.
    pub fn conf_dir(&self) -> PathBuf {
        self.sandbox.path().join("conf")
    }

    /// Java's client, as the superuser.
    pub fn judge(&self) -> Judge {
        Judge::new(JudgeProcess::shared(), &self.conf_dir())
    }

    /// A fresh JVM for one of Hadoop's classes, with this cluster's configuration.
    pub fn java(&self, main_class: &str) -> Command {
        self.jvm.command(&self.sandbox, "WARN", main_class)
    }

    pub fn daemons(&self) -> impl Iterator<Item = Daemon> {
        self.daemons.keys().copied()
    }

    /// Where clients reach a daemon: a NameNode's RPC port, a DataNode's data transfer port.
    pub fn address(&self, daemon: Daemon) -> SocketAddr {
        self.process(daemon).endpoints.service
    }

    pub fn web_address(&self, daemon: Daemon) -> SocketAddr {
        self.process(daemon).endpoints.web
    }

    /// `kill -9`.
    pub fn kill(&self, daemon: Daemon) {
        self.process(daemon).kill();
    }

    /// `SIGSTOP`: its ports stay open, and nothing answers.
    pub fn pause(&self, daemon: Daemon) {
        self.process(daemon).set_paused(true);
    }

    pub fn resume(&self, daemon: Daemon) {
        self.process(daemon).set_paused(false);
    }

    /// Kills the daemon if it runs, starts it on the same ports and data, and waits until it serves.
    pub fn restart(&self, daemon: Daemon) {
        self.kill(daemon);
        self.process(daemon).start();
        self.wait_until_ready();
    }

    /// All that the daemon has logged.
    pub fn log(&self, daemon: Daemon) -> String {
        self.process(daemon).log()
    }

    /// The CPU time of the live daemons so far, with that of YARN's finished containers.
    pub fn cpu_time(&self) -> Duration {
        self.daemons.values().map(Process::cpu_time).sum()
    }

    pub(crate) fn site(&self) -> &Site {
        &self.site
    }

    pub(crate) fn datanode_rpc_address(&self, daemon: Daemon) -> Option<SocketAddr> {
        self.process(daemon).endpoints.datanode_rpc
    }

    #[track_caller]
    fn process(&self, daemon: Daemon) -> &Process {
        self.daemons.get(&daemon).unwrap_or_else(|| panic!("this cluster has no {daemon}"))
    }

    fn running(&self) -> impl Iterator<Item = Daemon> {
        self.daemons().filter(|daemon| self.process(*daemon).is_running())
    }

    fn wait_until_ready(&self) {
        for daemon in self.running() {
            wait_until(&format!("{daemon} is ready"), || {
                self.daemons.values().for_each(Process::assert_not_crashed);
                match daemon {
                    Daemon::NameNode(_) => self.namenode_is_ready(daemon),
                    Daemon::DataNode(_) => self.datanode_is_ready(daemon),
                    Daemon::ResourceManager | Daemon::NodeManager => self.yarn_is_ready(),
                }
            });
        }
    }
}
