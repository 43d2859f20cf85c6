//! Random histories. Each point, and each moment between, must come back as Java's client saw it.
//!
//! A round is writes, one event, more writes and a moment. In a quarter of the rows the writer also does the two things
//! whose outcome HBase leaves to its flushes and compactions. Only such a row may be named as in doubt.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use testkit::{Builder, Cluster, Daemon, HBase, Marker, Mutation};

use super::super::{Case, KEEPING_ALL, SHARED, fresh_name};
use super::{impatient, left_behind, moment};
use crate::soak::seeds;

const ROWS: u32 = 100;
const ROUNDS_TO_A_POINT: usize = 2;
const RESTORES_AT_ONCE: usize = 4;

type Rows = BTreeMap<String, Vec<String>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Flush,
    Compact,
    Split,
    Merge,
    Move,
    Roll,
    BulkLoad,
    KillAServer,
}

#[test]
fn a_short_history_is_restored_to_any_moment() {
    history(&SHARED, 0, vec![Step::BulkLoad, Step::Split]);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn every_moment_comes_back_on_2_1() {
    soak(impatient(HBase::V2_1_4, 2));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn every_moment_comes_back_on_2_6_from_compressed_logs() {
    soak(impatient(HBase::V2_6_1, 2).property("hbase.regionserver.wal.enablecompression", true));
}

fn soak(cluster: Builder) {
    use Step::*;
    // As long as usual, or a load would be gone before the next point.
    let cluster = &cluster.property("hbase.master.hfilecleaner.ttl", 300_000).start();
    for seed in seeds(0..1) {
        history(cluster, seed, vec![Flush, Compact, Split, Merge, Move, Roll, BulkLoad, KillAServer]);
    }
}

struct Writer {
    random: Rng,
    /// For each row, the time that its markers reach up to, and the single times that they cover.
    covered: BTreeMap<u32, (i64, BTreeSet<i64>)>,
}

fn is_unruly(row: u32) -> bool {
    row.is_multiple_of(4)
}

impl Writer {
    fn mutations(&mut self, count: usize) -> Vec<Mutation> {
        let mut one = || {
            let kinds = [Marker::Version, Marker::Column, Marker::FamilyVersion, Marker::Family];
            let (marker, column) = (kinds.get(self.random.usize(..24)), ["f:a", "f:b", "k:a"][self.random.usize(..3)]);
            self.mutation(column, marker.copied())
        };
        (0..count).map(|_| one()).collect()
    }

    /// Its time is an old one, in no order with its row's others.
    fn mutation(&mut self, mut column: &str, marker: Option<Marker>) -> Mutation {
        let row = self.random.u32(..ROWS);
        let (floor, singles) = self.covered.entry(row).or_default();
        let time = (*floor + self.random.i64(1..12)..).find(|time| !singles.contains(time)).unwrap();
        match marker.filter(|_| !is_unruly(row)) {
            Some(Marker::Column | Marker::Family) => *floor = time,
            Some(Marker::Version | Marker::FamilyVersion) => (column, _) = ("k:a", singles.insert(time)),
            None => {}
        }
        match marker {
            Some(marker) => Mutation::delete(&format!("r{row:02}"), column, time, marker),
            None => Mutation::put(&format!("r{row:02}"), column, time, &self.random.u16(..).to_string()),
        }
    }
}

fn history(cluster: &Cluster, seed: u64, mut steps: Vec<Step>) {
    let (case, writer) =
        (Case::named(cluster, &fresh_name()), &mut Writer { random: Rng::with_seed(seed), covered: BTreeMap::new() });
    let table = &case.table;
    table.create(&[("f", &[("VERSIONS", "2")]), ("k", KEEPING_ALL)], &["r20", "r40"], &[]);
    table.write((0..ROWS).map(|row| Mutation::put(&format!("r{row:02}"), "f:lasting", 1_000_000, "")));
    writer.random.shuffle(&mut steps);
    eprintln!("seed {seed}: {steps:?}");
    // The options that name each, and what was seen just before and after it. A compaction may have ended between.
    let mut seen = Vec::<([String; 2], [Rows; 2])>::new();
    let make_a_point = |seen: &mut Vec<_>| {
        let (before, report, after) = (table.rows(), case.back_up().report(0), table.rows());
        let point = report["point"].as_str().unwrap().to_owned();
        seen.push((["--point".into(), point], [before, after]));
    };
    make_a_point(&mut seen);
    for rounds in steps.chunks(ROUNDS_TO_A_POINT) {
        for step in rounds {
            table.write(writer.mutations(100));
            take(*step, &case, writer);
            // A scan waits for a region that is opening, and 2.1's batches do not.
            table.rows();
            table.write(writer.mutations(100));
            let (before, at, after) = (table.rows(), moment(), table.rows());
            seen.push((["--at".into(), at], [before, after]));
        }
        table.write(writer.mutations(50));
        if writer.random.bool() {
            let doomed = case.back_up().start();
            sleep(Duration::from_millis(writer.random.u64(..1500)));
            if !doomed.has_ended() {
                doomed.kill();
            }
        }
        make_a_point(&mut seen);
    }
    case.of_the_points("verify", &["--all"]).report(0);
    assert_eq!(left_behind(cluster, table), [""; 0], "seed {seed}");
    table.drop();
    for some in seen.chunks(RESTORES_AT_ONCE) {
        std::thread::scope(|scope| {
            for (options, rows) in some {
                scope.spawn(|| eprintln!("seed {seed}: {}", compare(&case, &[&options[0], &options[1]], rows)));
            }
        });
    }
}

fn take(step: Step, Case { cluster, table, .. }: &Case, writer: &mut Writer) {
    match step {
        Step::Flush => table.flush(),
        Step::Compact => table.compact(),
        Step::Split => table.split("r10"),
        Step::Merge => table.merge(),
        Step::Move => {
            table.move_regions();
            table.rows();
            table.write(writer.mutations(200));
            table.move_regions();
        }
        Step::Roll => cluster.hbase().roll_logs(),
        Step::BulkLoad => table.bulk_load((0..50).map(|_| writer.mutation("f:a", None))),
        Step::KillAServer => cluster.restart(Daemon::RegionServer(writer.random.usize(..2))),
    }
}

/// Returns a line that says how it went.
fn compare(case: &Case, options: &[&str], rows: &[Rows; 2]) -> String {
    let table = case.new_table();
    let ended = case.restore(&table, options).args(["--json"]).run();
    let report = serde_json::from_str::<Value>(&ended.stdout).unwrap()["tables"][0].take();
    let doubted = report["doubted"].as_array().unwrap_or_else(|| panic!("{ended:#?}"));
    ended.exits((!doubted.is_empty()).into());
    let (restored, mut differing) = (table.rows(), 0);
    table.drop();
    assert!(report["short"].is_null(), "{report}");
    for number in 0..ROWS {
        let row = format!("r{number:02}");
        let was_seen = rows.iter().any(|rows| rows.get(&row) == restored.get(&row));
        if doubted.contains(&row.clone().into()) {
            assert!(is_unruly(number) && options[0] == "--at", "{report}");
            differing += usize::from(!was_seen);
        } else {
            assert!(
                was_seen,
                "{row} at {options:?} is {:?}, not {:?}: {report}",
                restored.get(&row),
                rows[1].get(&row)
            );
        }
    }
    assert_eq!(restored.len(), rows[1].len());
    format!("{options:?} is equal; {} rows in doubt, of which {differing} differ", doubted.len())
}
