//! NameNodes and DataNodes: their settings, and when they are ready.

use std::path::PathBuf;

use serde_json::{Map, Value};

use super::daemon::Endpoints;
use super::{Cluster, Daemon};
use crate::setup::Hadoop;

const GROUPS: &str = "hdfs=supergroup;backup=supergroup;alice=staff;bob=staff;carol=guests;oozie=;HTTP=;dr.who=";

impl Cluster {
    /// Maven's jars lack them. Empty ones are enough for JMX and WebHDFS.
    pub(super) fn make_empty_web_applications(&self) {
        for application in ["hdfs", "datanode", "journal", "static"] {
            self.sandbox.mkdir(&format!("resources/webapps/{application}"));
        }
    }

    pub(super) fn lay_out_hdfs(&mut self) {
        self.make_empty_web_applications();
        self.shorten_metrics_cache();
        let site = &mut self.site;
        site.set("hadoop.tmp.dir", self.sandbox.mkdir("tmp").display());
        site.set("hadoop.user.group.static.mapping.overrides", GROUPS);
        site.set("hadoop.proxyuser.oozie.hosts", "*");
        site.set("hadoop.proxyuser.oozie.groups", "staff");
        // Maven's jars lack libhadoop, and the default codec would print a stack trace before falling back to this.
        site.set(
            "hadoop.security.crypto.codec.classes.aes.ctr.nopadding",
            "org.apache.hadoop.crypto.JceAesCtrCryptoCodec",
        );
        site.set("dfs.replication", self.plan.datanodes.clamp(1, 3));
        site.set("dfs.heartbeat.interval", 1);
        site.set("dfs.namenode.acls.enabled", true);
        site.set("dfs.namenode.fs-limits.min-block-size", 512);
        site.set("dfs.namenode.safemode.extension", 0);
        // With so few DataNodes, one that is busier than the rest would be refused new blocks.
        let section = if self.plan.hadoop == Hadoop::V2_7_3 { "replication" } else { "redundancy" };
        site.set(&format!("dfs.namenode.{section}.considerLoad"), false);
        site.set("dfs.datanode.hostname", "127.0.0.1");
        // A link changes the IP address that clients see. Going by name keeps pipelines inside the cluster.
        site.set("dfs.datanode.use.datanode.hostname", true);
        match self.plan.ha.clone() {
            Some(ha) => self.lay_out_ha(&ha),
            None => {
                let at = self.add_namenode(Daemon::NameNode(0), &[]);
                self.site.set("fs.defaultFS", format!("hdfs://{}", at.service));
                self.site.set("dfs.namenode.http-address", at.web);
            }
        }
        (0..self.plan.datanodes).for_each(|n| self.add_datanode(Daemon::DataNode(n)));
    }

    pub(super) fn add_namenode(&mut self, name: Daemon, own: &[(&str, String)]) -> Endpoints {
        let at = self.take_endpoints();
        let storage = [("dfs.namenode.name.dir", self.data_dir(name).display().to_string())];
        self.add_java_daemon(name, at, "daemon.FormattedNameNode", &[own, &storage].concat());
        at
    }

    fn add_datanode(&mut self, name: Daemon) {
        let rpc = self.ports.take();
        let at = Endpoints { datanode_rpc: Some(rpc), ..self.take_endpoints() };
        let own = [
            ("dfs.datanode.data.dir", self.data_dir(name).display().to_string()),
            ("dfs.datanode.address", at.service.to_string()),
            ("dfs.datanode.http.address", at.web.to_string()),
            ("dfs.datanode.ipc.address", rpc.to_string()),
            // Otherwise a secure DataNode insists on HTTPS or on ports below 1024.
            ("ignore.secure.ports.for.testing", "true".into()),
            // It starts beside the NameNode, and should join as soon as that is up.
            ("ipc.client.connect.retry.interval", "200".into()),
            ("ipc.client.connect.max.retries", "300".into()),
        ];
        self.add_java_daemon(name, at, "org.apache.hadoop.hdfs.server.datanode.DataNode", &own);
    }

    pub fn data_dir(&self, daemon: Daemon) -> PathBuf {
        self.sandbox.path().join(daemon.to_string())
    }

    /// Out of safe mode, and having heard from every running DataNode what space it has.
    pub(super) fn namenode_is_ready(&self, namenode: Daemon) -> bool {
        let Some(info) = self.try_bean(namenode, "NameNodeInfo") else { return false };
        let live: Map<String, Value> =
            info["LiveNodes"].as_str().and_then(|nodes| serde_json::from_str(nodes).ok()).unwrap_or_default();
        let has_joined = |datanode| {
            let address = self.address(datanode).to_string();
            live.values().any(|node| node["xferaddr"] == address && node["capacity"].as_u64() > Some(0))
        };
        info["Safemode"] == "" && self.running().filter(Daemon::is_datanode).all(has_joined)
    }

    /// Having reported its blocks to every running NameNode.
    pub(super) fn datanode_is_ready(&self, datanode: Daemon) -> bool {
        let namenodes = self.running().filter(Daemon::is_namenode).count();
        let reports = self.try_bean(datanode, "DataNodeActivity*").and_then(|bean| bean["BlockReportsNumOps"].as_u64());
        reports >= Some(namenodes as u64)
    }
}
