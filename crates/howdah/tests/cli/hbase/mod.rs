//! Archives of HBase tables, with HBase's own client as the judge.

mod adoption;
mod catching_up;
mod faults;
mod formats;
mod jobs;
mod mistakes;
mod round_trip;
mod secure;
mod tables;
mod ttl;
mod upkeep;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;
use testkit::setup::run;
use testkit::{Builder, Cluster, HBase, HBaseTable, Mutation};

use crate::command::{Howdah, howdah};
use crate::spot::DISK;

const HOUR: i64 = 3_600_000;
/// 2021-01-02 07:00 UTC.
const SEVEN: i64 = 1_609_570_800_000;
const ALWAYS: Range<i64> = 0..i64::MAX;
/// With these, no flush or compaction changes what a raw scan shows.
const KEEPING_ALL: &[(&str, &str)] = &[("VERSIONS", "100"), ("KEEP_DELETED_CELLS", "TRUE")];
const SCANNER_LEASE_MILLIS: u64 = 4000;

static SHARED: LazyLock<Cluster> = LazyLock::new(|| cluster(HBase::V2_6_1, 1).start());

fn cluster(release: HBase, region_servers: usize) -> Builder {
    let cluster = Cluster::builder().hbase(release, region_servers).property("hbase.server.thread.wakefrequency", 500);
    cluster.property("hbase.client.scanner.timeout.period", SCANNER_LEASE_MILLIS)
}

/// A table of one test's own, and a destination for its archive.
#[derive(Clone)]
struct Case<'a> {
    cluster: &'a Cluster,
    table: HBaseTable,
    destination: String,
    env: Vec<(&'static str, String)>,
}

fn fresh_name() -> String {
    static MADE: AtomicU32 = AtomicU32::new(0);
    format!("t{}", MADE.fetch_add(1, Ordering::Relaxed))
}

fn scratch() -> PathBuf {
    DISK.mkdir(&format!("hbase-{}", fresh_name()))
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// This many hours after [`SEVEN`].
fn hour(hours: i64) -> i64 {
    SEVEN + hours * HOUR
}

/// The name of the chunk that begins at this hour of 2021-01-02.
fn chunk(hour: u32) -> String {
    format!("2021-01-02-{hour:02}-00-00TO2021-01-02-{:02}-00-00", hour + 1)
}

/// One in each of these hours after [`SEVEN`].
fn hourly(hours: Range<i64>) -> impl Iterator<Item = Mutation> {
    hours.map(|at| Mutation::put(&format!("r{at}"), "f:q", hour(at) + 5, "v"))
}

fn tar(directory: &Path, arguments: &[&str]) -> String {
    run(Command::new("tar").args(arguments).current_dir(directory))
}

/// One field of each item.
fn each<'a>(items: &'a Value, field: &str) -> Vec<&'a Value> {
    items.as_array().unwrap_or_else(|| panic!("no list: {items}")).iter().map(|item| &item[field]).collect()
}

impl<'a> Case<'a> {
    /// The table does not exist yet.
    fn named(cluster: &'a Cluster, name: &str) -> Case<'a> {
        let destination = scratch().join("dest").display().to_string();
        Case { cluster, table: cluster.hbase().table(name), destination, env: Vec::new() }
    }

    /// With one region, and the family `f`.
    fn on(cluster: &'a Cluster, attributes: &[(&str, &str)]) -> Case<'a> {
        let case = Case::named(cluster, &fresh_name());
        case.table.create(&[("f", attributes)], &[], &[]);
        case
    }

    fn with(cells: impl IntoIterator<Item = Mutation>) -> Case<'static> {
        let case = Case::on(&SHARED, KEEPING_ALL);
        case.table.write(cells);
        case
    }

    fn new_table(&self) -> HBaseTable {
        self.cluster.hbase().table(&fresh_name())
    }

    fn url(&self, table: &HBaseTable) -> String {
        self.cluster.hbase_url(&table.name)
    }

    fn archive(&self) -> String {
        format!("{}/{}", self.destination, self.table.name)
    }

    /// Of the chunk that begins at this hour of 2021-01-02.
    fn file(&self, hour: u32) -> String {
        format!("{}/2021-01-02/{}.tar.gz", self.archive(), chunk(hour))
    }

    fn howdah(&self, arguments: &[&str]) -> Howdah {
        howdah(arguments).env(self.env.clone())
    }

    fn export(&self, options: &[&str]) -> Howdah {
        self.howdah(&["hbase", "export", &self.url(&self.table), &self.destination]).args(options)
    }

    /// Up to this many hours after [`SEVEN`].
    fn export_until(&self, hours: i64) -> Howdah {
        self.export(&["--to", &hour(hours).to_string()])
    }

    fn import_from(&self, source: &str, table: &HBaseTable) -> Howdah {
        self.howdah(&["hbase", "import", source, &self.url(table)])
    }

    fn import(&self, table: &HBaseTable) -> Howdah {
        self.import_from(&self.archive(), table)
    }

    /// A new table with all of the archive.
    #[track_caller]
    fn imported(&self) -> HBaseTable {
        let table = self.new_table();
        self.import(&table).report(0);
        table
    }

    fn ask(&self, verb: &str, options: &[&str]) -> Howdah {
        self.howdah(&[verb, &self.archive()]).args(options)
    }

    /// Of its chunks and gaps.
    fn states(&self) -> Vec<String> {
        let points = self.ask("points", &[]).report(0);
        each(&points, "state").iter().map(|state| state.as_str().unwrap().into()).collect()
    }
}
