//! Regions and servers that change under an export or an import.

use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::Signal;
use testkit::Daemon;

use super::round_trip::with_everything;
use super::*;
use crate::command::Ended;
use crate::spot::LOCK;

type Disturbances<'a> = &'a [&'a dyn Fn()];

/// Stops a slow run for each disturbance, so that none can miss it.
fn disturbed(command: Howdah, has_begun: impl FnMut() -> bool, disturbances: Disturbances) -> Ended {
    let running = command.args(["-vv"]).start().pause_when(has_begun);
    for disturb in disturbances {
        running.signal(Signal::SIGCONT);
        sleep(Duration::from_millis(700));
        running.signal(Signal::SIGSTOP);
        assert!(!running.has_ended(), "{:#?}", running.wait());
        disturb();
    }
    running.resume()
}

fn retries(ended: &Ended) -> usize {
    ended.stderr.matches("trying again").count()
}

fn slow_export(case: &Case, rate: &str, disturbances: Disturbances) -> Ended {
    let export = case.export_until(3).args(["--from", "2021-01-02 07:00", "--bandwidth", rate]);
    disturbed(export, || Path::new(&case.archive()).join("_index").exists(), disturbances)
}

#[test]
fn an_expired_scanner_a_split_and_a_busy_region_lose_and_repeat_nothing() {
    let case = Case::on(&SHARED, &[]);
    // Rows of several replies each, so that a scanner is lost in the middle of one.
    let cell = |at: i64| Mutation::put(&format!("{}", at / 800), &format!("f:{at}"), hour(at % 3), "").with_noise(9000);
    case.table.write((0..4000).map(cell));
    case.table.flush();
    let expire = || sleep(Duration::from_millis(SCANNER_LEASE_MILLIS + 1500));
    let ended = slow_export(&case, "6MiB", &[&expire, &|| case.table.split("3")]);
    ended.exits(0).says("UnknownScannerException");
    assert!(retries(&ended) >= 2, "{ended:#?}");
    assert!(ended.stdout.contains("4,000 cells") && !Path::new(&case.archive()).join(LOCK).exists(), "{ended:#?}");

    let (copy, small) =
        (case.new_table(), [("MEMSTORE_FLUSHSIZE", "1048576"), ("hbase.hregion.memstore.block.multiplier", "1")]);
    copy.create(&[("f", &[])], &[], &small);
    case.import(&copy).args(["-vv"]).run().exits(0).says("RegionTooBusyException");
    assert_eq!(copy.raw(ALWAYS), case.table.raw(ALWAYS));
}

#[test]
fn the_block_cache_and_the_replicas_of_regions_are_left_alone() {
    let case = Case::named(&SHARED, &fresh_name());
    case.table.create(&[("f", &[("BLOCKSIZE", "4096")])], &[], &[("REGION_REPLICATION", "2")]);
    case.table.load(1000, hour(0)..hour(1));
    case.table.flush();
    assert_eq!(case.export_until(1).report(0)["cells"], 5000);
    // The table has some 200 blocks of cells. Those of its index and its Bloom filter are always cached.
    assert!(case.table.evict() < 10);
}

fn survives_splits_merges_moves_and_a_killed_server(release: HBase) {
    let cluster = cluster(release, 2).start();
    let case = with_everything(&cluster);
    case.table.load(100_000, hour(0)..hour(3));
    let expected = case.table.raw(ALWAYS);
    let upheavals = |table: &HBaseTable, run: &dyn Fn(Disturbances) -> Ended| {
        // By `kill -9`. The master gives up on the old server as soon as a new one reports from its port.
        let kill = |server| move || case.cluster.restart(Daemon::RegionServer(server));
        let ended = run(&[&|| table.merge(), &|| table.split("4"), &|| table.move_regions(), &kill(0), &kill(1)]);
        assert!(retries(ended.exits(0)) >= 4, "{ended:#?}");
    };
    upheavals(&case.table, &|them| slow_export(&case, "4MiB", them));
    assert_eq!(case.ask("verify", &[]).report(0)["cells"], expected.count);

    // It would forget what a killed server had taken, if howdah went by its wishes.
    let copy = case.new_table();
    copy.create(&["f", "gg", "m"].map(|family| (family, KEEPING_ALL)), &["8", "c"], &[("DURABILITY", "SKIP_WAL")]);
    let has_begun = || copy.raw(hour(1)..hour(1) + 60_000).count > 0;
    upheavals(&copy, &|them| disturbed(case.import(&copy).args(["--bandwidth", "4MiB"]), has_begun, them));
    assert_eq!(copy.raw(ALWAYS), expected);
    assert_eq!(copy.visible(), case.table.visible());
}

#[test]
#[ignore = "it starts a cluster of its own"]
fn hbase_2_6_may_split_merge_move_and_lose_servers() {
    survives_splits_merges_moves_and_a_killed_server(HBase::V2_6_1);
}

#[test]
#[ignore = "it starts a cluster of its own"]
fn hbase_2_1_may_split_merge_move_and_lose_servers() {
    survives_splits_merges_moves_and_a_killed_server(HBase::V2_1_4);
}
