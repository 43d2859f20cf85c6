//! The place in which one tool runs one round: a home directory on HDFS, whose `disk` is on the local disk.
//!
//! In a scenario's text, `$HOME` stands for that directory, `$HOMES` for its parent, `$NAMENODE` for the cluster's URL
//! and `$LOCAL` for the local directory that holds `disk`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use testkit::{Cluster, Entry, Judge, OpenFile};

use super::nodes::{BLOCK, Data, Nodes, below};
use crate::spot::DISK;

pub const SUPERUSER: &str = "admin";
pub const PLAIN_USER: &str = "alice";

pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    Cluster::builder()
        .property("dfs.blocksize", BLOCK)
        // So that no reader changes an access time.
        .property("dfs.namenode.accesstime.precision", 1u64 << 50)
        .property("hadoop.user.group.static.mapping.overrides", "admin=supergroup;alice=staff,users")
        .start()
});

/// By their paths in the world.
pub type Entries = BTreeMap<String, Entry>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Java,
    Howdah,
}

#[derive(Clone, Debug)]
pub enum Step {
    Plant(Nodes),
    Text(String, String),
    Write(String, Data),
    HoldOpen(String, Data),
    Append(String, Data),
    Mkdir(String),
    Delete(String),
    Rename(String, String),
    Chmod(String, u16),
    Touch(String, i64),
    Snapshot(String, &'static str),
}

pub struct World {
    pub judge: Judge,
    homes: String,
    home: String,
    local: String,
    open_files: Vec<OpenFile>,
}

pub fn is_local(path: &str) -> bool {
    below(path, "disk").is_some()
}

/// As a scenario's text.
pub fn uri(path: &str) -> String {
    if is_local(path) { format!("file://$LOCAL/{path}") } else { format!("$NAMENODE$HOME/{path}") }
}

impl World {
    pub fn new(seed: u64, side: Side, user: &str) -> World {
        let (judge, homes) = (CLUSTER.judge(), format!("/{side:?}-{seed}"));
        let home = format!("{homes}/{user}");
        judge.mkdir(&home);
        judge.set_owner(&home, user, "staff");
        DISK.mkdir(&format!("{}/disk", &homes[1..]));
        World { judge, local: format!("{}{homes}", DISK.path().display()), homes, home, open_files: Vec::new() }
    }

    fn variables(&self) -> [(&str, String); 4] {
        let values = [self.local.clone(), CLUSTER.url("/").trim_end_matches('/').into(), self.home.clone()];
        let [local, namenode, home] = values;
        [("$LOCAL", local), ("$NAMENODE", namenode), ("$HOME", home), ("$HOMES", self.homes.clone())]
    }

    pub fn expand(&self, text: &str) -> String {
        self.variables().iter().rev().fold(text.into(), |text, (name, value)| text.replace(name, value))
    }

    /// The reverse, which makes the two worlds' paths equal.
    pub fn contract(&self, text: &str) -> String {
        self.variables().iter().fold(text.into(), |text, (name, value)| text.replace(value, name))
    }

    /// As the judge takes it.
    pub fn at(&self, path: &str) -> String {
        if is_local(path) { format!("file://{}/{path}", self.local) } else { format!("{}/{path}", self.home) }
    }

    pub fn apply(&mut self, step: &Step) {
        let judge = &self.judge;
        match step {
            Step::Plant(nodes) => self.plant(nodes),
            Step::Text(path, text) => judge.write_bytes(&self.at(path), self.expand(text)),
            Step::Write(path, data) => judge.write(&self.at(path), data.spec()),
            Step::HoldOpen(path, data) => self.open_files.push(judge.hold_open(&self.at(path), data.spec())),
            Step::Append(path, data) => judge.append_from(&self.at(path), data.spec()),
            Step::Mkdir(path) => judge.mkdir(&self.at(path)),
            Step::Delete(path) => judge.delete(&self.at(path)),
            Step::Rename(path, to) => judge.rename(&self.at(path), &self.at(to)),
            Step::Chmod(path, mode) => judge.set_mode(&self.at(path), *mode),
            Step::Touch(path, time) => judge.set_times(&self.at(path), *time, *time),
            Step::Snapshot(path, name) => judge.snapshot(&self.at(path), name),
        }
    }

    fn plant(&self, nodes: &Nodes) {
        let judge = &self.judge;
        nodes.iter().filter(|(_, node)| node.is_directory()).for_each(|(path, _)| judge.mkdir(&self.at(path)));
        judge.write_all(nodes.iter().filter_map(|(path, node)| Some((self.at(path), node.data?.spec()))));
        for (path, node) in nodes {
            let at = self.at(path);
            judge.set_mode(&at, node.mode);
            judge.set_times(&at, node.modified, node.modified + 7000);
            if !is_local(path) {
                judge.set_owner(&at, node.owner, node.group);
                node.acl.inspect(|acl| judge.add_acl(&at, acl));
                node.xattr.inspect(|(name, value)| judge.set_xattr(&at, name, [*value]));
            }
        }
    }

    /// Without the checksum files that Java's client keeps beside local files.
    pub fn describe(&self) -> Entries {
        let mut entries = Entries::clone(&self.judge.describe(&self.home));
        // The list for `-f` names its own world.
        entries.remove("list");
        let local = self.judge.describe(&self.at("disk"));
        let local = local.iter().filter(|(path, _)| !path.is_empty() && !path.ends_with(".crc"));
        entries.extend(local.map(|(path, entry)| (format!("disk/{path}"), entry.clone())));
        entries
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.open_files.drain(..).for_each(OpenFile::close);
        }
    }
}
