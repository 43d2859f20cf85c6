//! A ResourceManager and one NodeManager that run MapReduce.

use super::{Cluster, Daemon};
use crate::setup::Jdk;

const SERVERS: &str = "org.apache.hadoop.yarn.server";

impl Cluster {
    pub(super) fn lay_out_yarn(&mut self) {
        let (manager, node) = (self.take_endpoints(), self.take_endpoints());
        let site = &mut self.site;
        site.set("yarn.resourcemanager.address", manager.service);
        site.set("yarn.resourcemanager.webapp.address", manager.web);
        site.set("yarn.nodemanager.address", node.service);
        site.set("yarn.nodemanager.webapp.address", node.web);
        for service in [
            "resourcemanager.scheduler",
            "resourcemanager.resource-tracker",
            "resourcemanager.admin",
            "nodemanager.localizer",
        ] {
            site.set(&format!("yarn.{service}.address"), self.ports.take());
        }
        site.set(
            "yarn.resourcemanager.scheduler.class",
            format!("{SERVERS}.resourcemanager.scheduler.fifo.FifoScheduler"),
        );
        site.set("yarn.resourcemanager.connect.retry-interval.ms", 500);
        site.set("yarn.nodemanager.hostname", "127.0.0.1");
        site.set("yarn.nodemanager.log-dirs", self.sandbox.mkdir("logs/containers").display());
        site.set("yarn.nodemanager.resource.memory-mb", 12 * 1024);
        site.set("yarn.nodemanager.vmem-check-enabled", false);
        site.set("yarn.nodemanager.disk-health-checker.enable", false);
        // Its disks are checked once at the start all the same.
        site.set("yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", 100);
        let java_home = Jdk::v17().home;
        site.set("yarn.nodemanager.admin-env", format!("{},JAVA_HOME={}", self.sandbox.marker(), java_home.display()));
        site.set("yarn.application.classpath", self.jvm.classpath().join(","));
        self.configure_mapreduce();
        let class = format!("{SERVERS}.resourcemanager.ResourceManager");
        self.add_java_daemon(Daemon::ResourceManager, manager, &class, &[]);
        self.add_java_daemon(Daemon::NodeManager, node, &format!("{SERVERS}.nodemanager.NodeManager"), &[]);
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
        site.set("mapreduce.shuffle.port", self.ports.take().port());
    }

    pub(super) fn yarn_is_ready(&self) -> bool {
        self.try_bean(Daemon::ResourceManager, "ClusterMetrics").is_some_and(|bean| bean["NumActiveNMs"] == 1)
    }
}
