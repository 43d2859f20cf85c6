//! The rows of HBase backups, `diff` and migration: beside ExportSnapshot, and HashTable with SyncTable.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use testkit::setup::run;
use testkit::{HBase, Mutation};

use super::super::goal::Verdict;
use super::super::report;
use super::super::rows::Name;
use super::super::timing::{Timing, median_of};
use super::{DAY, REGIONS, ROWS, Site, WARM_UP_RUNS, sum};

/// To a gigabyte.
const TIMES_A_DAY: f64 = 4.4;
const SNAPSHOT: &str = "peer";

pub fn beside_the_tools(name: Name, howdah: &Path, scale: f64, runs: u16) -> Vec<Verdict> {
    let site = Site::start(name, howdah, scale * TIMES_A_DAY);
    // No compaction is to begin while a program is timed.
    site.table.compact();
    let (table, mut repository) = (site.cluster.hbase_url(&site.table.name), String::new());
    let mut exported = String::new();
    let ours = median_of(runs, || {
        repository = site.cluster.url(&format!("/{}", site.fresh_name()));
        site.time(&site.native(howdah, &["backup", &table, &repository]))
    });
    site.table.snapshot(SNAPSHOT);
    let root = site.cluster.url("/hbase");
    let theirs = median_of(runs, || {
        exported = site.cluster.url(&format!("/{}", site.fresh_name()));
        site.time(&site.export_snapshot(&root, &exported, SNAPSHOT))
    });
    let mut verdicts = vec![ahead("first backup", ours, theirs)];

    let mut copy = site.table.clone();
    let ours = median_of(runs, || {
        copy = site.cluster.hbase().table(&site.fresh_name());
        site.time(&site.native(howdah, &["restore", &repository, "--to", &site.cluster.hbase_url(&copy.name)]))
    });
    // It skips the files that are in the archive, and the table's own are not.
    let (clone, mut theirs) =
        (site.cluster.hbase().table("clone"), site.time(&site.export_snapshot(&exported, &root, "back")));
    let began = std::time::Instant::now();
    clone.create_from("back");
    theirs.client.wall += began.elapsed().as_secs_f64();
    verdicts.push(ahead("restore", ours, theirs));

    let diff = || site.time(&site.native(howdah, &["diff", &table, &site.cluster.hbase_url(&copy.name)]));
    // The server has yet to compile its scans.
    (0..WARM_UP_RUNS).for_each(|_| _ = diff());
    let ours = median_of(runs, diff);
    verdicts.push(ahead("diff", ours, median_of(runs, || site.hash_and_sync(&copy.name))));

    let whole = json(&mut site.native(howdah, &["points", &repository]))[0]["bytes"].as_f64().expect("a size");
    site.table.load((ROWS * scale * TIMES_A_DAY / 100.0) as u64, DAY.end..DAY.end + 1000);
    let moved = json(&mut site.native(howdah, &["backup", &table, &repository]))["bytes"].as_f64().expect("a size");
    let share = 100.0 * moved / whole;
    verdicts.push(Verdict::new(
        share < 3.0,
        format!("{share:.1}% of the files' bytes after 1% new"),
        "under 3%".to_owned(),
    ));
    verdicts.push(site.stop(howdah));
    verdicts
}

/// The table is bulk-loaded, with large cells, which takes a fifth of the time and room.
pub fn tenfold(name: Name, howdah: &Path, scale: f64, _: u16) -> Vec<Verdict> {
    let (site, cells) = (Site::with_an_empty_table(howdah), (scale * 25_000.0) as i64);
    for (region, first) in (0..).zip(REGIONS) {
        let cell = |number| Mutation::put(&format!("{first}{number}"), "f:q", region * cells + number, "");
        site.table.bulk_load((0..cells).map(|number| cell(number).with_noise(100_000)));
    }
    report::heading(name, &format!("{} cells of 100 KB in HBase {}", 4 * cells, HBase::default().version()));
    let repository = site.cluster.url("/repository");
    let backup = site.native(howdah, &["backup", &site.cluster.hbase_url(&site.table.name), &repository]);
    report::timing("howdah, first backup", &site.time(&backup));
    site.cluster.judge().delete("/repository");
    vec![site.stop(howdah)]
}

fn json(command: &mut Command) -> Value {
    serde_json::from_str(&run(command.arg("--json"))).expect("howdah reports in JSON")
}

fn ahead(what: &str, ours: Timing, theirs: Timing) -> Verdict {
    report::timing(&format!("howdah, {what}"), &ours);
    report::timing("  HBase's tools", &theirs);
    super::ahead(what, ours, theirs.client.wall, 2.0)
}

impl Site<'_> {
    fn export_snapshot(&self, from: &str, to: &str, name: &str) -> Command {
        let mut command = self.hbase_tool("snapshot.ExportSnapshot");
        command.args(["-snapshot", SNAPSHOT, "-target", name, "-copy-from", from, "-copy-to", to, "-mappers", "4"]);
        command
    }

    fn hash_and_sync(&self, copy: &str) -> Timing {
        let hashes = self.cluster.url(&format!("/{}", self.fresh_name()));
        let [mut hash, mut sync] = ["mapreduce.HashTable", "mapreduce.SyncTable"].map(|class| self.hbase_tool(class));
        hash.args([&self.table.name, &hashes]);
        sync.args(["--dryrun=true", &hashes, &self.table.name, copy]);
        sum([hash, sync].map(|step| self.time(&step)))
    }

    /// To another name on the same cluster, under a writer that goes on until it is refused.
    fn stop(&self, howdah: &Path) -> Verdict {
        let ([old, new], table) =
            ([&self.table.name, "moved"].map(|name| self.cluster.hbase_url(name)), self.table.clone());
        let writer =
            std::thread::spawn(move || (0..).take_while(|row| table.try_put(&format!("w{row}"), true)).count());
        let report = json(&mut self.native(howdah, &["hbase", "migrate", &old, &new, "--finish"]));
        println!("  {} writes were acknowledged during the migration", writer.join().expect("the writer ends"));
        let seconds = report["tables"][0]["stopped_seconds"].as_f64().expect("a length");
        Verdict::new(seconds < 5.0, format!("writes stopped for {seconds:.1} s"), "under 5 s".to_owned())
    }
}
