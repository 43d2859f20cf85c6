//! Backups, comparisons and migrations of HBase tables.

mod histories;
mod loads;
mod migrating;
mod moments;
mod points;

use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;
use testkit::{Cluster, HBase, HBaseTable};

use super::{Case, cluster};
use crate::command::{Howdah, howdah};

/// Its master deletes at once whatever nothing holds.
fn impatient(release: HBase, region_servers: usize) -> testkit::Builder {
    let settings = [
        ("hbase.master.cleaner.interval", 300),
        ("hbase.master.hfilecleaner.ttl", 0),
        ("hbase.hfile.compaction.discharger.interval", 300),
        ("hbase.master.snapshot.ttl", 1),
        ("zookeeper.session.timeout", 12_000),
    ];
    settings.into_iter().fold(cluster(release, region_servers), |cluster, (key, value)| cluster.property(key, value))
}

/// One at which nothing is written.
fn moment() -> String {
    sleep(Duration::from_millis(3));
    let time = jiff::Timestamp::now().to_string();
    sleep(Duration::from_millis(3));
    time
}

/// The snapshots of howdah's own that are of this table, or hold its files.
fn left_behind(cluster: &Cluster, table: &HBaseTable) -> Vec<String> {
    let is_of_it = |name: &String| {
        let url = cluster.url(&format!("/hbase/.hbase-snapshot/{name}/.snapshotinfo"));
        let copy = super::scratch().join("info");
        let is_there = crate::command::copy(url, &copy).run().code == Some(0);
        let field = [&[0x12, table.name.len() as u8], table.name.as_bytes()].concat();
        is_there && std::fs::read(copy).unwrap().windows(field.len()).any(|it| it == field)
    };
    cluster.hbase().snapshots().into_iter().filter(|name| name.starts_with("howdah-") && is_of_it(name)).collect()
}

/// The paths of those below `directory`.
fn files_below(cluster: &Cluster, directory: &str) -> Vec<String> {
    let listed = howdah(["ls", "-R", &cluster.url(directory)]).run();
    let files = listed.stdout.lines().filter(|line| line.starts_with('-'));
    files.filter_map(|line| Some(line[line.find(directory)?..].to_owned())).collect()
}

impl Case<'_> {
    fn store_files(&self) -> Vec<String> {
        let all = files_below(self.cluster, &format!("/hbase/data/default/{}", self.table.name));
        all.into_iter().filter(|path| path.contains("/f/")).collect()
    }

    /// Why the log of the point before the newest ends where it does.
    fn last_gap(&self) -> String {
        let points = self.of_the_points("points", &[]).report(0);
        let before_the_newest = points.as_array().unwrap().iter().nth_back(1).unwrap();
        before_the_newest["tables"][0]["gap"].as_str().unwrap_or_default().into()
    }

    fn back_up(&self) -> Howdah {
        self.howdah(&["backup", &self.url(&self.table), &self.destination])
    }

    fn of_the_points(&self, verb: &str, options: &[&str]) -> Howdah {
        self.howdah(&[verb, &self.destination]).args(options)
    }

    fn restore(&self, table: &HBaseTable, options: &[&str]) -> Howdah {
        self.of_the_points("restore", &["--to", &self.url(table)]).args(options)
    }

    /// A new table, and what the report says of it.
    #[track_caller]
    fn restored(&self, options: &[&str]) -> (HBaseTable, Value) {
        let table = self.new_table();
        let report = self.restore(&table, options).report(0)["tables"][0].take();
        (table, report)
    }
}
