//! What an operator does to a NameNode that is down: commands on its host, new settings, and a start in safe mode.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use super::hadoop1::NAMENODE;
use super::{Cluster, Daemon};
use crate::setup::run;

impl Cluster {
    /// `hdfs namenode ARGS`, on that NameNode's host.
    #[track_caller]
    pub fn namenode_command(&self, namenode: Daemon, args: &[&str]) {
        run(self.namenode_program(namenode).args(args));
    }

    /// `hdfs namenode`, on that NameNode's host.
    pub fn namenode_program(&self, namenode: Daemon) -> Command {
        let directory = format!("-Ddfs.namenode.name.dir={}", self.data_dir(namenode).display());
        let id = format!("-Ddfs.ha.namenode.id={}", namenode.to_string().replace("NameNode", "nn"));
        let mut command = self.java(NAMENODE);
        command.args([directory, id]);
        command
    }

    /// For the daemons that start from now on, over the cluster's own settings, and in place of earlier changes.
    pub fn reconfigure(&self, properties: &[(&str, &str)]) {
        let mut site = self.site.clone();
        properties.iter().for_each(|(key, value)| site.set(key, value));
        site.write(&self.sandbox, "conf");
    }

    /// Returns once it has loaded its metadata and every running DataNode has reported, in safe mode or not.
    pub fn start_namenode(&self, namenode: Daemon) {
        self.process(namenode).start();
        let datanodes = self.running().filter(Daemon::is_datanode).count() as u64;
        self.wait_for(&[namenode], || {
            let Some(activity) = self.try_bean(namenode, "NameNodeActivity*").or(self.try_bean(namenode, "NameNode"))
            else {
                return false;
            };
            let counts = ["StorageBlockReportNumOps", "BlockReportNumOps", "blockReport_num_ops"];
            let reports = counts.iter().find_map(|count| activity[count].as_u64());
            self.try_bean(namenode, "FSNamesystemState").is_some() && reports >= Some(datanodes)
        });
    }

    /// A `HADOOP_HOME` for this cluster's release. Maven's jars come without Hadoop's scripts, so its `hdfs` and `hadoop`
    /// stand in for them, and take only `--config DIR namenode`.
    pub fn hadoop_home(&self) -> PathBuf {
        let (java, flags) = (self.jvm.command(&self.sandbox, "", ""), self.jvm.flags().join("' '"));
        // The first is the cluster's own configuration.
        let (java, classpath) = (java.get_program().display(), self.jvm.classpath()[1..].join(":"));
        let script = format!(
            "#!/bin/sh\n[ \"$1 $3 $#\" = '--config namenode 3' ] || exit 2\n\
             exec '{java}' '{flags}' -cp \"$2\":'{classpath}' {NAMENODE}\n"
        );
        for name in ["hdfs", "hadoop"] {
            let file = self.sandbox.write(&format!("home/bin/{name}"), &script);
            fs::set_permissions(file, fs::Permissions::from_mode(0o755)).expect("make it a program");
        }
        self.sandbox.path().join("home")
    }
}
