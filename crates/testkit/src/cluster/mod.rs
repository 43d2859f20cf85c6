//! A running cluster: Apache's own daemons, each in its own process.

mod builder;
mod daemon;
mod failover;
mod ha;
mod hadoop1;
mod hbase;
mod hdfs;
mod heal;
mod kms;
mod metrics;
mod recovery;
mod replicas;
mod security;
mod site;
mod web;
mod yarn;

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use builder::Builder;
pub use daemon::Daemon;
use daemon::Process;
pub use failover::{Failover, Make};
pub use ha::Ha;
pub use hadoop1::{OldClient, OldEntry};
pub use replicas::Replica;
pub(crate) use site::Site;

use crate::cable::Cable;
use crate::judge::{Judge, JudgeProcess};
use crate::jvm::Jvm;
use crate::kerberos::Realm;
use crate::ports::Ports;
use crate::sandbox::Sandbox;
use crate::wait::wait_until;

/// Its processes and data are gone once it is dropped, or once the process that started it has ended in any way.
///
/// `backup` is a superuser, and without Kerberos so is whoever runs the tests. `alice` and `bob` are in the group
/// `staff`, and `carol` is in `guests`. `oozie` may act as a proxy for `staff`.
pub struct Cluster {
    plan: Builder,
    site: Site,
    jvm: Jvm,
    daemons: BTreeMap<Daemon, Process>,
    /// From a NameNode and its controller to another daemon.
    cables: BTreeMap<(usize, Daemon), Cable>,
    own_judge: OnceLock<Arc<JudgeProcess>>,
    hbase_judge: OnceLock<Arc<JudgeProcess>>,
    sandbox: Sandbox,
    realm: Option<Arc<Realm>>,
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
        let realm = plan.kerberos.as_ref().map(|kerberos| kerberos.realm.clone().unwrap_or_else(Realm::start));
        let jvm = Jvm::new(&sandbox, plan.hadoop, plan.tuning, realm.as_deref());
        let (site, daemons, cables, own_judge, hbase_judge) = Default::default();
        let mut cluster =
            Self { plan, site, jvm, daemons, cables, own_judge, hbase_judge, sandbox, realm, ports: Ports::claim() };
        cluster.ports.host = cluster.plan.host;
        cluster.lay_out();
        cluster.start_empty();
        cluster
    }

    /// Formats and starts it. No daemon may run, or have data.
    pub fn start_empty(&self) {
        if let Some(failover) = &self.plan.failover {
            self.start_by_the_book(failover);
        } else if self.plan.ha.is_some() {
            self.start_ha();
        }
        if self.plan.resource_managers > 1 {
            self.start_daemons(|daemon| matches!(daemon, Daemon::ResourceManager(_)));
            self.activate_resource_manager(0);
        }
        // These give up unless HDFS and ZooKeeper serve.
        self.start_daemons(|daemon| !matches!(daemon, Daemon::Master | Daemon::RegionServer(_)));
        if self.plan.hbase.is_some() {
            self.start_daemons(|_| true);
        }
    }

    /// Chooses the daemons and their ports, and writes the configuration.
    fn lay_out(&mut self) {
        if self.plan.hadoop.is_too_old_for_the_judge() {
            return self.lay_out_hadoop1();
        }
        self.lay_out_hdfs();
        if self.plan.kms {
            self.lay_out_kms();
        }
        if self.plan.resource_managers > 0 {
            self.lay_out_yarn();
        }
        if let Some(kerberos) = self.plan.kerberos.clone() {
            self.secure(&kerberos);
        }
        if let Some((_, region_servers)) = self.plan.hbase {
            self.lay_out_hbase(region_servers);
        }
        if self.plan.https {
            self.lay_out_https();
        }
        if self.plan.gateway {
            self.lay_out_gateway();
        }
        if let Some(failover) = self.plan.failover.clone() {
            self.lay_out_failover(&failover);
        }
        self.site.extend(self.plan.properties.clone());
        self.site.write(&self.sandbox, "conf");
    }

    /// The URL of an absolute path: `hdfs://127.0.0.1:PORT/path` or `hdfs://NAMESERVICE/path`.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.site.get("fs.defaultFS"))
    }

    /// What `HADOOP_CONF_DIR` should name.
    pub fn conf_dir(&self) -> PathBuf {
        self.sandbox.path().join("conf")
    }

    /// Java's client, as the superuser.
    pub fn judge(&self) -> Judge {
        let Some(realm) = &self.realm else { return Judge::new(JudgeProcess::shared(), &self.conf_dir(), None) };
        let process = self.own_judge.get_or_init(|| JudgeProcess::start(&self.sandbox, Some(realm)));
        Judge::new(process.clone(), &self.conf_dir(), Some(realm.clone())).as_user(security::SUPERUSER)
    }

    /// A fresh JVM for one of Hadoop's classes, as a superuser's client.
    pub fn java(&self, main_class: &str) -> Command {
        let mut command = self.jvm.command(&self.sandbox, "WARN", main_class);
        command.envs(self.client_env());
        command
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

    /// Neither ended nor paused.
    pub fn is_running(&self, daemon: Daemon) -> bool {
        self.process(daemon).is_running()
    }

    pub fn pid(&self, daemon: Daemon) -> u32 {
        self.process(daemon).pid().expect("it has been killed").as_raw().cast_unsigned()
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
    /// In a nameservice, a NameNode that was active comes back as a standby.
    pub fn restart(&self, daemon: Daemon) {
        self.kill(daemon);
        self.start_daemons(|other| *other == daemon);
        self.resume_observing(daemon);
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

    pub fn datanode_rpc_address(&self, daemon: Daemon) -> Option<SocketAddr> {
        self.process(daemon).endpoints.datanode_rpc
    }

    #[track_caller]
    fn process(&self, daemon: Daemon) -> &Process {
        self.daemons.get(&daemon).unwrap_or_else(|| panic!("this cluster has no {daemon}"))
    }

    fn running(&self) -> impl Iterator<Item = Daemon> {
        self.daemons().filter(|daemon| self.process(*daemon).is_running())
    }

    /// Starts those of the chosen daemons that do not run, and waits until all that run are ready.
    fn start_daemons(&self, chosen: impl Fn(&Daemon) -> bool) {
        let daemons: Vec<Daemon> =
            self.daemons().filter(chosen).filter(|daemon| !self.process(*daemon).is_running()).collect();
        daemons.iter().for_each(|daemon| self.process(*daemon).start());
        for daemon in self.running() {
            self.wait_for(&daemons, || self.is_ready(daemon));
        }
    }

    /// Gives up at once if one of the starting daemons ends.
    fn wait_for(&self, starting: &[Daemon], ready: impl Fn() -> bool) {
        wait_until(&format!("{starting:?} had started"), || {
            starting.iter().for_each(|daemon| self.process(*daemon).assert_not_crashed());
            ready()
        });
    }

    fn is_ready(&self, daemon: Daemon) -> bool {
        match daemon {
            _ if self.plan.hadoop.is_too_old_for_the_judge() => self.hadoop1_is_ready(),
            Daemon::Gateway => {
                self.log(daemon).contains("Server: Started @") && TcpStream::connect(self.address(daemon)).is_ok()
            }
            Daemon::NameNode(_) => self.namenode_is_ready(daemon),
            Daemon::DataNode(_) => self.datanode_is_ready(daemon),
            Daemon::JournalNode(_) | Daemon::Controller(_) => TcpStream::connect(self.address(daemon)).is_ok(),
            Daemon::ZooKeeper | Daemon::Master | Daemon::RegionServer(_) => self.hbase_is_ready(daemon),
            Daemon::Kms => self.kms_is_ready(),
            Daemon::ResourceManager(_) | Daemon::NodeManager(_) => self.yarn_is_ready(daemon),
        }
    }
}
