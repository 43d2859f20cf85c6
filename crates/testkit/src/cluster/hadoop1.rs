//! Hadoop 1: its daemons, and its own client, since no later one can speak to them.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};
use std::sync::{Mutex, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Cluster, Daemon};
use crate::child::OwnedChild;
use crate::setup::{Hadoop, run};

pub(super) const NAMENODE: &str = "org.apache.hadoop.hdfs.server.namenode.NameNode";

/// A superuser's. Paths are absolute.
pub struct OldClient(Mutex<(OwnedChild, BufReader<ChildStdout>)>);

#[derive(Debug)]
pub struct OldEntry {
    /// Nothing for a directory.
    pub bytes: Option<Vec<u8>>,
    pub owner: String,
    pub group: String,
    pub mode: u16,
    pub modified: i64,
}

impl Cluster {
    pub fn old_client(&self) -> OldClient {
        let mut command = self.java("judge.OldClient");
        let mut child = OwnedChild::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let replies = BufReader::new(child.stdout.take().expect("piped"));
        OldClient(Mutex::new((child, replies)))
    }

    pub(super) fn lay_out_hadoop1(&mut self) {
        let (namenode, datanode) = (self.take_endpoints(), self.take_endpoints());
        let (names, blocks) = (self.data_dir(Daemon::NameNode(0)), self.data_dir(Daemon::DataNode(0)));
        if self.plan.hadoop != Hadoop::V1_2_1 {
            self.make_empty_web_applications();
        }
        let site = &mut self.site;
        site.set("hadoop.tmp.dir", self.sandbox.mkdir("tmp").display());
        site.set("fs.default.name", format!("hdfs://{}", namenode.service));
        site.set("dfs.name.dir", names.display());
        site.set("dfs.http.address", namenode.web);
        // The later name, by which the kit finds it.
        site.set("dfs.namenode.http-address", namenode.web);
        site.set("dfs.data.dir", blocks.display());
        site.set("dfs.datanode.address", datanode.service);
        site.set("dfs.datanode.http.address", datanode.web);
        site.set("dfs.datanode.ipc.address", self.ports.take());
        site.set("slave.host.name", self.plan.host);
        site.set("dfs.replication", 1);
        site.set("dfs.safemode.extension", 0);
        site.set("dfs.webhdfs.enabled", true);
        if let Some(kerberos) = self.plan.kerberos.clone() {
            self.secure(&kerberos);
            self.site.set("hadoop.security.use-weak-http-crypto", false);
        }
        self.site.extend(self.plan.properties.clone());
        self.site.write(&self.sandbox, "conf");
        run(self.java(NAMENODE).args(["-format", "-nonInteractive"]));
        self.add_java_daemon(Daemon::NameNode(0), namenode, NAMENODE, &[]);
        if self.plan.datanodes > 0 {
            self.add_java_daemon(Daemon::DataNode(0), datanode, "org.apache.hadoop.hdfs.server.datanode.DataNode", &[]);
        }
    }

    pub(super) fn hadoop1_is_ready(&self) -> bool {
        let info = self.try_bean(Daemon::NameNode(0), "NameNodeInfo");
        info.is_some_and(|info| {
            info["Safemode"] == "" && (info["Total"].as_u64() > Some(0) || self.plan.datanodes == 0)
        })
    }
}

impl OldClient {
    /// Creates or replaces a file, and creates its parents.
    pub fn write(&self, path: &str, bytes: &[u8], block_size: u64) {
        self.call(&[b"write", path.as_bytes(), bytes, block_size.to_string().as_bytes()]);
    }

    /// Writes a file and flushes it, but leaves it open for good.
    pub fn hold_open(&self, path: &str, bytes: &[u8], block_size: u64) {
        self.call(&[b"hold", path.as_bytes(), bytes, block_size.to_string().as_bytes()]);
    }

    pub fn mkdir(&self, path: &str) {
        self.call(&[b"mkdir", path.as_bytes()]);
    }

    pub fn delete(&self, path: &str) {
        self.call(&[b"delete", path.as_bytes()]);
    }

    /// Hadoop 1 cannot set the time of a directory.
    pub fn set_attributes(&self, path: &str, owner: Option<(&str, &str)>, mode: u16, modified: i64) {
        let (owner, group) = owner.unwrap_or_default();
        self.call(&["set", path, owner, group, &mode.to_string(), &modified.to_string()].map(str::as_bytes));
    }

    /// Everything at and under a path, by relative path, and itself as `""`. Empty if nothing is there.
    pub fn describe(&self, path: &str) -> BTreeMap<String, OldEntry> {
        let text = |field: &[u8]| String::from_utf8_lossy(field).into_owned();
        let entry = |[name, is_directory, bytes, owner, group, mode, modified]: &[Vec<u8>; 7]| {
            let (mode, modified) = (text(mode).parse().expect("a mode"), text(modified).parse().expect("a time"));
            let bytes = (is_directory == b"false").then(|| bytes.clone());
            (text(name), OldEntry { bytes, owner: text(owner), group: text(group), mode, modified })
        };
        self.call(&[b"describe", path.as_bytes()]).as_chunks().0.iter().map(entry).collect()
    }

    /// A request and its reply are each a line of fields in base64.
    #[track_caller]
    fn call(&self, fields: &[&[u8]]) -> Vec<Vec<u8>> {
        let (child, replies) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let request: Vec<_> = fields.iter().map(|field| BASE64_STANDARD.encode(field)).collect();
        let (requests, mut reply) = (child.stdin.as_mut().expect("piped"), String::new());
        writeln!(requests, "{}", request.join(","))
            .and_then(|()| replies.read_line(&mut reply))
            .expect("ask the client");
        let mut fields = reply.trim_end().split(',');
        assert_eq!(fields.next(), Some("done"), "Hadoop 1's client failed: {reply}");
        fields.map(|field| BASE64_STANDARD.decode(field).expect("the client writes base64")).collect()
    }
}
