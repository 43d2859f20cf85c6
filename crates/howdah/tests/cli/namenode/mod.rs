//! Backups of a NameNode's metadata. These tests destroy their NameNodes, so each has a cluster of its own.

mod faults;
mod following;
mod ha;
mod keeping;
mod old;
mod restoring;
mod secure;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use testkit::{Builder, Cluster, Daemon};

use crate::command::Howdah;
use crate::repositories::{Repo, fresh};

const FIRST: Daemon = Daemon::NameNode(0);
/// What a restore tells an operator to set.
pub const GUARDS: [(&str, &str); 2] =
    [("dfs.namenode.safemode.threshold-pct", "1.1"), ("dfs.namenode.startup.delay.block.deletion.sec", "86400")];

/// A cluster, and the repository of its metadata.
struct Guarded {
    cluster: Cluster,
    url: String,
    repo: Repo,
}

impl Guarded {
    fn new(builder: Builder) -> Guarded {
        let cluster = builder.start();
        Guarded { url: format!("namenode://{}", cluster.web_address(FIRST)), cluster, repo: Repo::local() }
    }

    /// With no DataNode, so only directories can be made.
    fn bare() -> Builder {
        Cluster::builder().datanodes(0)
    }

    fn backup(&self) -> Howdah {
        self.repo.backup(&self.url, &[]).env(self.cluster.client_env())
    }

    fn checkpoint(&self) {
        let judge = self.cluster.judge();
        judge.dfsadmin(&["-safemode", "enter"]).assert_success();
        judge.dfsadmin(&["-saveNamespace"]).assert_success();
        judge.dfsadmin(&["-safemode", "leave"]).assert_success();
    }

    /// Kills the NameNode, and restores into its emptied name directory.
    #[track_caller]
    fn lose_and_restore(&self, options: &[&str]) -> Value {
        self.cluster.kill(FIRST);
        let directory = self.cluster.data_dir(FIRST);
        fs::remove_dir_all(&directory).unwrap();
        self.repo.ask("restore", &["--to", directory.to_str().unwrap()]).args(options).report(0)
    }

    fn restore_aside(&self, options: &[&str]) -> Howdah {
        self.repo.ask("restore", &["--to", fresh().to_str().unwrap()]).args(options)
    }

    #[track_caller]
    fn removals(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.repo.ask("points", &["--path", path]).report(0)["edits"].take()).unwrap()
    }

    fn timelines(&self) -> Vec<u64> {
        self.repo.points("namenode").iter().map(|held| held["timeline"].as_u64().unwrap()).collect()
    }

    /// With this cluster's Hadoop installed.
    fn drill(&self) -> Howdah {
        self.repo.ask("drill", &[]).env([("HADOOP_HOME", self.cluster.hadoop_home())])
    }

    /// Those of the first NameNode whose names begin so, in order.
    fn own_files(&self, prefix: &str) -> Vec<PathBuf> {
        let all = fs::read_dir(self.cluster.data_dir(FIRST).join("current")).unwrap().map(|it| it.unwrap().path());
        let mut chosen = Vec::from_iter(all.filter(|it| it.file_name().unwrap().to_str().unwrap().starts_with(prefix)));
        chosen.sort();
        chosen
    }
}

/// The options that restore the moment before a delete or a rename.
fn before(removal: &Value) -> Vec<&str> {
    removal["before"].as_str().unwrap().split(' ').chain(["--discard-later"]).collect()
}

/// Doing it again puts it right.
fn flip_a_bit(file: &std::path::Path) {
    let mut bytes = fs::read(file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(file, bytes).unwrap();
}
