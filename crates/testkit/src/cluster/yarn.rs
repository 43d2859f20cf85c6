//! ResourceManagers and two NodeManagers, which can run MapReduce.

use super::{Cluster, Daemon};
use crate::setup::{Jdk, run};

const SERVERS: &str = "org.apache.hadoop.yarn.server";
const NODE_MANAGERS: usize = 2;

impl Cluster {
    pub(super) fn lay_out_yarn(&mut self) {
        (0..self.plan.resource_managers).for_each(|number| self.lay_out_resource_manager(number));
        (0..NODE_MANAGERS).for_each(|number| self.lay_out_node_manager(number));
        let site = &mut self.site;
        if self.plan.resource_managers > 1 {
            site.set("yarn.resourcemanager.ha.enabled", true);
            site.set("yarn.resourcemanager.ha.automatic-failover.enabled", false);
            site.set("yarn.resourcemanager.ha.rm-ids", "rm0,rm1");
            site.set("yarn.resourcemanager.cluster-id", "test");
            site.set("yarn.resourcemanager.recovery.enabled", true);
            site.set("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", 1000);
            site.set(
                "yarn.resourcemanager.fs.state-store.uri",
                format!("file://{}", self.sandbox.mkdir("yarn-state").display()),
            );
        }
        site.set(
            "yarn.resourcemanager.scheduler.class",
            format!("{SERVERS}.resourcemanager.scheduler.fifo.FifoScheduler"),
        );
        site.set("yarn.resourcemanager.connect.retry-interval.ms", 500);
        site.set("yarn.nodemanager.hostname", "127.0.0.1");
        site.set("yarn.nodemanager.resource.memory-mb", 16 * 1024);
        site.set("yarn.nodemanager.vmem-check-enabled", false);
        site.set("yarn.nodemanager.log-dirs", self.sandbox.mkdir("logs/containers").display());
        site.set("yarn.nodemanager.disk-health-checker.enable", false);
        // Its disks are checked once at the start all the same.
        site.set("yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", 100);
        let java_home = Jdk::v17().home;
        site.set("yarn.nodemanager.admin-env", format!("{},JAVA_HOME={}", self.sandbox.marker(), java_home.display()));
        site.set("yarn.application.classpath", self.jvm.classpath().join(","));
        self.configure_mapreduce();
    }

    fn lay_out_resource_manager(&mut self, number: usize) {
        let (at, id) = (self.take_endpoints(), format!("rm{number}"));
        let suffix = if self.plan.resource_managers > 1 { format!(".{id}") } else { String::new() };
        let others = ["scheduler.", "resource-tracker.", "admin."].map(|service| (service, self.ports.take()));
        for (service, address) in [("", at.service), ("webapp.", at.web)].into_iter().chain(others) {
            self.site.set(&format!("yarn.resourcemanager.{service}address{suffix}"), address);
        }
        let class = format!("{SERVERS}.resourcemanager.ResourceManager");
        self.add_java_daemon(Daemon::ResourceManager(number), at, &class, &[("yarn.resourcemanager.ha.id", id)]);
    }

    fn lay_out_node_manager(&mut self, number: usize) {
        let (daemon, at) = (Daemon::NodeManager(number), self.take_endpoints());
        let own = [
            ("yarn.nodemanager.address", at.service.to_string()),
            ("yarn.nodemanager.webapp.address", at.web.to_string()),
            ("yarn.nodemanager.localizer.address", self.ports.take().to_string()),
            ("yarn.nodemanager.local-dirs", self.sandbox.mkdir(&daemon.to_string()).display().to_string()),
        ];
        self.add_java_daemon(daemon, at, &format!("{SERVERS}.nodemanager.NodeManager"), &own);
    }

    fn configure_mapreduce(&mut self) {
        let site = &mut self.site;
        site.set("mapreduce.framework.name", "yarn");
        site.set("mapreduce.application.classpath", self.jvm.classpath().join(","));
        // There is no history server, and a client would wait for one.
        site.set("mapreduce.jobhistory.address", "");
        let flags = self.jvm.flags().join(" ");
        site.set("yarn.app.mapreduce.am.admin-command-opts", &flags);
        site.set("mapreduce.admin.map.child.java.opts", &flags);
        site.set("mapreduce.admin.reduce.child.java.opts", &flags);
        site.set("yarn.nodemanager.aux-services", "mapreduce_shuffle");
        site.set("mapreduce.shuffle.port", 0);
    }

    /// The other one must not be active.
    pub fn activate_resource_manager(&self, number: usize) {
        let mut admin = self.java("org.apache.hadoop.yarn.client.cli.RMAdminCLI");
        run(admin.args(["-transitionToActive", "--forceactive", &format!("rm{number}")]));
    }

    /// Of those that have ended. It is a part of [`Cluster::cpu_time`].
    pub fn cpu_time_of_containers(&self) -> std::time::Duration {
        let nodes = self.running().filter(|daemon| matches!(daemon, Daemon::NodeManager(_)));
        nodes.map(|node| crate::cpu::cpu_time_of_children(self.pid(node))).sum()
    }

    /// Where each container has a directory, in that of its application.
    pub fn logs_of_containers(&self) -> std::path::PathBuf {
        self.sandbox.path().join("logs/containers")
    }

    pub(super) fn yarn_is_ready(&self, daemon: Daemon) -> bool {
        match daemon {
            Daemon::NodeManager(_) => self
                .log(daemon)
                .rsplit("STARTUP_MSG")
                .next()
                .is_some_and(|it| it.contains("Registered with ResourceManager")),
            _ if self.plan.resource_managers == 1 => self.log(daemon).contains("Transitioned to active"),
            _ => {
                let id = daemon.to_string().replace("ResourceManager", "rm");
                std::net::TcpStream::connect(self.site.get(&format!("yarn.resourcemanager.admin.address.{id}"))).is_ok()
            }
        }
    }
}
