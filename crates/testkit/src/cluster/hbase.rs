//! ZooKeeper, an HBase master and region servers, on the cluster's HDFS.

use std::net::TcpStream;
use std::process::Command;

use super::{Cluster, Daemon};
use crate::judge::{HBaseJudge, JudgeProcess};
use crate::jvm::{Jvm, Tuning};
use crate::setup::HBase;

const INITIALIZED: &str = "Master has completed initialization";
const ACCESS_CONTROL: &str = "org.apache.hadoop.hbase.security.access.AccessController";

impl Cluster {
    /// `hbase://127.0.0.1:PORT/TABLE`.
    pub fn hbase_url(&self, table: &str) -> String {
        format!("hbase://{}/{table}", self.address(Daemon::ZooKeeper))
    }

    /// HBase's own client, as a superuser.
    pub fn hbase(&self) -> HBaseJudge {
        HBaseJudge::new(self.hbase_judge.get_or_init(|| self.start_hbase_judge()).clone())
    }

    /// One that knows nothing of what the cluster was.
    pub fn new_hbase_client(&self) -> HBaseJudge {
        HBaseJudge::new(self.start_hbase_judge())
    }

    /// ZooKeeper, the master and the region servers, after all of them have ended.
    pub fn start_hbase(&self) {
        let starts = || self.log(Daemon::Master).matches(INITIALIZED).count();
        let before = starts();
        self.start_daemons(|daemon| *daemon == Daemon::ZooKeeper);
        self.start_daemons(|daemon| matches!(daemon, Daemon::Master | Daemon::RegionServer(_)));
        crate::wait_until("the master has started", || starts() > before);
    }

    /// A fresh JVM for one of HBase's classes, as a superuser's client.
    pub fn hbase_java(&self, main_class: &str) -> Command {
        let mut command = self.hbase_jvm().command(&self.sandbox, "WARN", main_class);
        command.envs(self.client_env());
        command
    }

    fn release(&self) -> HBase {
        self.plan.hbase.expect("this cluster was not built with HBase").0
    }

    fn hbase_jvm(&self) -> Jvm {
        let mut jvm = self.jvm.with_libraries(self.release().classpath());
        jvm.set_property("org.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible", true);
        jvm
    }

    fn start_hbase_judge(&self) -> std::sync::Arc<JudgeProcess> {
        let mut jvm = self.hbase_jvm();
        jvm.add_to_classpath(self.release().judge_classes().display().to_string());
        let mut command = jvm.command(&self.sandbox, "WARN", "hbase.HBaseJudge");
        command.envs(self.client_env());
        JudgeProcess::spawn(command, self.sandbox.mkdir("logs").join("hbase-judge.log"))
    }

    /// Returns its port. `more` is lines for its configuration file. HBase and the controllers share one, as the last set it up.
    pub(super) fn add_zookeeper(&mut self, jvm: &Jvm, more: &str) -> u16 {
        let earlier = self.daemons.get(&Daemon::ZooKeeper).map(|process| process.endpoints);
        let (zookeeper, data) = (earlier.unwrap_or_else(|| self.take_endpoints()), self.data_dir(Daemon::ZooKeeper));
        let (data, port) = (data.display(), zookeeper.service.port());
        let settings = format!(
            "dataDir={data}\nclientPort={port}\nclientPortAddress=127.0.0.1\nmaxClientCnxns=0\nmaxSessionTimeout=180000\n\
             admin.enableServer=false\n{more}"
        );
        let mut command = jvm.command(&self.sandbox, "INFO", "org.apache.zookeeper.server.ZooKeeperServerMain");
        command.arg(self.sandbox.write("zookeeper.cfg", settings));
        self.add_daemon(Daemon::ZooKeeper, zookeeper, command);
        port
    }

    pub(super) fn lay_out_hbase(&mut self, region_servers: usize) {
        let jvm = self.hbase_jvm();
        let port = self.add_zookeeper(&jvm, "forceSync=no\n");
        for daemon in [Daemon::Master].into_iter().chain((0..region_servers).map(Daemon::RegionServer)) {
            let (role, class) =
                if daemon == Daemon::Master { ("master", "HMaster") } else { ("regionserver", "HRegionServer") };
            let at = self.take_endpoints();
            let mut command = jvm.command(&self.sandbox, "INFO", &format!("org.apache.hadoop.hbase.{role}.{class}"));
            command.arg(format!("-Dhbase.{role}.port={}", at.service.port())).arg("start");
            self.add_daemon(daemon, at, command);
        }

        let (root, is_old) = (self.url("/hbase"), self.release() == HBase::V2_1_4);
        let site = &mut self.site;
        site.set("hbase.rootdir", root);
        site.set("hbase.cluster.distributed", true);
        site.set("hbase.tmp.dir", self.sandbox.mkdir("tmp/hbase").display());
        site.set("hbase.zookeeper.quorum", "127.0.0.1");
        site.set("hbase.zookeeper.property.clientPort", port);
        site.set("hbase.master.wait.on.regionservers.mintostart", region_servers);
        site.set("hbase.master.wait.on.regionservers.maxtostart", region_servers);
        site.set("hbase.coprocessor.region.classes", "org.apache.hadoop.hbase.coprocessor.Export");
        // No region moves unless a test asks for it.
        site.set("hbase.balancer.period", 86_400_000);
        if self.plan.tuning != Tuning::Benchmark {
            // A step of the master's does not wait for others to join it.
            site.set("hbase.procedure.remote.dispatcher.delay.msec", 10);
            site.set("hbase.assignment.dispatch.wait.msec", 10);
        }
        for role in ["master", "regionserver"] {
            site.set(&format!("hbase.{role}.hostname"), "localhost");
            site.set(&format!("hbase.{role}.ipc.address"), "127.0.0.1");
            site.set(&format!("hbase.{role}.info.port"), -1);
        }
        if is_old || self.plan.kerberos.is_some() {
            // The usual writer of the log reaches into the internals of the JDK and of HDFS's SASL.
            site.set("hbase.wal.provider", "filesystem");
        }
        self.secure_hbase();
    }

    fn secure_hbase(&mut self) {
        let Some((kerberos, realm)) = self.plan.kerberos.as_ref().zip(self.realm.as_ref()) else { return };
        let site = &mut self.site;
        site.set("hbase.security.authentication", "kerberos");
        site.set("hbase.security.authorization", true);
        site.set("hbase.superuser", super::security::SUPERUSER);
        site.set("hbase.rpc.protection", kerberos.rpc.name());
        for role in ["master", "regionserver"] {
            site.set(&format!("hbase.{role}.kerberos.principal"), realm.principal("hdfs/_HOST"));
            site.set(&format!("hbase.{role}.keytab.file"), realm.service_keytab().display());
        }
        for host in ["master", "regionserver", "region"] {
            site.set(&format!("hbase.coprocessor.{host}.classes"), ACCESS_CONTROL);
        }
    }

    pub(super) fn hbase_is_ready(&self, daemon: Daemon) -> bool {
        TcpStream::connect(self.address(daemon)).is_ok()
            && (daemon != Daemon::Master || self.log(daemon).contains(INITIALIZED))
    }
}
