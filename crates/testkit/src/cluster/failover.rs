//! A nameservice as operators run one: with ZooKeeper and controllers, and with daemons that are Java's or howdah's.

use std::path::PathBuf;
use std::process::Command;

use super::{Cluster, Daemon, Site};
use crate::cable::Cable;
use crate::jvm::{Jvm, Tuning};
use crate::setup::{STORE_PASSWORD, authority, run};
use crate::wait::wait_until;

const CONTROLLER: &str = "org.apache.hadoop.hdfs.tools.DFSZKFailoverController";
const SHARED_EDITS: &str = "dfs.namenode.shared.edits.dir";
const QUORUM: &str = "ha.zookeeper.quorum";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Make {
    Java,
    Howdah,
}

/// Fencing is `shell(/bin/true)`. With Kerberos, ZooKeeper admits only the NameNodes' user.
#[derive(Clone)]
pub struct Failover {
    pub howdah: PathBuf,
    /// Of the JournalNodes and controllers, at first.
    pub make: Make,
    /// Whether there are ZooKeeper and controllers.
    pub is_automatic: bool,
    /// Whether a directory holds the shared edits, as one on NFS would. The JournalNodes are then left out.
    pub shares_a_directory: bool,
    /// Whether [`Cluster::set_cut`] works.
    pub has_cables: bool,
}

impl Failover {
    pub fn by(howdah: impl Into<PathBuf>) -> Failover {
        Failover {
            howdah: howdah.into(),
            make: Make::Howdah,
            is_automatic: true,
            shares_a_directory: false,
            has_cables: false,
        }
    }
}

impl Cluster {
    /// Kills a JournalNode or a controller, and starts the other make in its place.
    pub fn swap(&self, daemon: Daemon) {
        self.kill(daemon);
        self.process(daemon).swap_with_twin();
        self.start_daemons(|other| *other == daemon);
    }

    /// Whether nothing passes between a NameNode with its controller, and a JournalNode's RPC port or ZooKeeper.
    pub fn set_cut(&self, namenode: usize, other: Daemon, is_cut: bool) {
        self.cables.get(&(namenode, other)).expect("no cable lies there").set_cut(is_cut);
    }

    pub(super) fn lay_out_failover(&mut self, failover: &Failover) {
        self.site.set("dfs.ha.fencing.methods", "shell(/bin/true)");
        self.site.set("dfs.cluster.administrators", super::security::SUPERUSER);
        if failover.shares_a_directory {
            self.daemons.retain(|daemon, _| !matches!(daemon, Daemon::JournalNode(_)));
            self.site.set(SHARED_EDITS, format!("file://{}", self.sandbox.mkdir("shared").display()));
        }
        if self.plan.https {
            self.keep_the_journal_to_https();
        }
        if failover.is_automatic {
            self.lay_out_controllers();
        }
        for n in 0..self.namenode_count() {
            // Hadoop 2 has one web principal, and the JDK asks for a ticket by the host as it is written.
            let key = format!("dfs.namenode.http-address.{}.nn{n}", self.site.get("dfs.nameservices"));
            self.site.set(&key, format!("localhost:{}", self.web_address(Daemon::NameNode(n)).port()));
            // A short one is for the tests' own clients.
            self.process(Daemon::NameNode(n)).add_property("ipc.client.rpc-timeout.ms", "120000");
            if failover.has_cables {
                self.lay_cables(n);
            }
        }
        for (daemon, process) in &self.daemons {
            let command = match daemon {
                Daemon::JournalNode(_) => "journalnode",
                Daemon::Controller(_) => "zkfc",
                _ => continue,
            };
            process.add_twin(self.howdah(failover, command));
            if failover.make == Make::Howdah {
                process.swap_with_twin();
            }
        }
    }

    fn namenode_count(&self) -> usize {
        self.daemons().filter(Daemon::is_namenode).count()
    }

    fn howdah(&self, failover: &Failover, subcommand: &str) -> Command {
        let mut command = self.sandbox.command(&failover.howdah);
        command.args(["ha", subcommand]).env("HADOOP_CONF_DIR", self.conf_dir()).env_remove("HADOOP_USER_NAME");
        command.envs(self.realm.iter().map(|realm| ("KRB5_CONFIG", realm.krb5_conf())));
        command.env("KRB5RCACHEDIR", self.sandbox.mkdir("tmp"));
        command
    }

    /// The first has its key in a JKS file, and the others in PKCS12. All want a certificate from their clients.
    fn keep_the_journal_to_https(&mut self) {
        let mut client = Site::default();
        for (store, file) in [("keystore", "server.p12"), ("truststore", "trust.p12")] {
            client.set(&format!("ssl.client.{store}.location"), authority().join(file).display());
            client.set(&format!("ssl.client.{store}.password"), STORE_PASSWORD);
        }
        client.write_whole(&self.sandbox, "conf/ssl-client.xml");
        self.site.set("hadoop.ssl.require.client.cert", true);
        let mut own = Site::default();
        own.set("ssl.server.keystore.location", authority().join("server.jks").display());
        own.set("ssl.server.keystore.password", STORE_PASSWORD);
        own.set("ssl.server.truststore.location", authority().join("trust.jks").display());
        own.write_whole(&self.sandbox, "conf/ssl-journal.xml");
        self.process(Daemon::JournalNode(0)).add_property("dfs.https.server.keystore.resource", "ssl-journal.xml");
        for daemon in self.daemons().filter(|daemon| matches!(daemon, Daemon::JournalNode(_))) {
            self.process(daemon).add_property("dfs.http.policy", "HTTPS_ONLY");
            self.process(daemon).add_property("dfs.client.https.need-auth", "true");
            self.process(daemon).add_property("dfs.journalnode.https-address", &self.web_address(daemon).to_string());
        }
    }

    fn lay_out_controllers(&mut self) {
        let mut settings =
            if self.plan.tuning == Tuning::Test { "tickTime=500\nforceSync=no\n" } else { "tickTime=2000\n" }
                .to_owned();
        if self.realm.is_some() {
            settings += "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider\n\
                         kerberos.removeHostFromPrincipal=true\nkerberos.removeRealmFromPrincipal=true\n";
            self.site.set("ha.zookeeper.acl", "sasl:hdfs:rwcda");
        }
        let jvm = self.jvm_with_jaas();
        let port = self.add_zookeeper(&jvm, &settings);
        self.site.set(QUORUM, format!("localhost:{port}"));
        self.site.set("dfs.ha.automatic-failover.enabled", true);
        for n in 0..self.namenode_count() {
            let (at, mut command) = (self.take_endpoints(), jvm.command(&self.sandbox, "INFO", CONTROLLER));
            command.arg(format!("-Ddfs.ha.namenode.id=nn{n}"));
            self.site.set(&format!("dfs.ha.zkfc.port.{}.nn{n}", self.site.get("dfs.nameservices")), at.service.port());
            self.add_daemon(Daemon::Controller(n), at, command);
        }
    }

    fn jvm_with_jaas(&self) -> Jvm {
        let mut jvm = self.jvm.clone();
        let Some(realm) = &self.realm else { return jvm };
        let logins = [
            ("Server", "zookeeper/localhost", realm.keytab("zookeeper/localhost")),
            ("Client", "hdfs/localhost", realm.service_keytab()),
        ];
        let sections = logins.map(|(side, name, keytab)| {
            format!(
                "{side} {{ com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true \
                 useTicketCache=false keyTab=\"{}\" principal=\"{}\"; }};\n",
                keytab.display(),
                realm.principal(name)
            )
        });
        jvm.set_property(
            "java.security.auth.login.config",
            self.sandbox.write("jaas.conf", sections.concat()).display(),
        );
        jvm
    }

    fn lay_cables(&mut self, n: usize) {
        let (mut journal, mut quorum) = (self.site.get(SHARED_EDITS).to_owned(), String::new());
        for other in
            Vec::from_iter(self.daemons().filter(|it| matches!(it, Daemon::JournalNode(_) | Daemon::ZooKeeper)))
        {
            let (near, far) = (self.ports.take(), self.address(other));
            self.cables.insert((n, other), Cable::lay(near, far));
            match other {
                Daemon::ZooKeeper => quorum = near.to_string(),
                _ => journal = journal.replace(&far.to_string(), &near.to_string()),
            }
        }
        for daemon in [Daemon::NameNode(n), Daemon::Controller(n)] {
            self.process(daemon).add_property(SHARED_EDITS, &journal);
            self.process(daemon).add_property(QUORUM, &quorum);
        }
    }

    /// `namenode -format`, `-bootstrapStandby`, and then ZooKeeper's format.
    pub(super) fn start_by_the_book(&self, failover: &Failover) {
        self.start_daemons(|daemon| matches!(daemon, Daemon::JournalNode(_) | Daemon::ZooKeeper));
        for n in 0..self.namenode_count() {
            self.namenode_command(
                Daemon::NameNode(n),
                &[if n == 0 { "-format" } else { "-bootstrapStandby" }, "-nonInteractive"],
            );
            self.start_daemons(|daemon| *daemon == Daemon::NameNode(n));
        }
        if !failover.is_automatic {
            return self.activate(Daemon::NameNode(0));
        }
        let on_the_first = "-Ddfs.ha.namenode.id=nn0";
        match failover.make {
            Make::Howdah => run(self.howdah(failover, "format-zk").arg(on_the_first)),
            Make::Java => {
                run(self.jvm_with_jaas().command(&self.sandbox, "WARN", CONTROLLER).args([on_the_first, "-formatZK"]))
            }
        };
        self.start_daemons(|daemon| *daemon == Daemon::Controller(0));
        // NameNodes of Hadoop 2 say so before they have finished.
        wait_until("a NameNode is active", || self.active_namenode().is_some());
    }
}
