//! `diff`, `hbase migrate`, and a plain copy of the root directory.

use serde_json::{Value, json};
use testkit::{Cluster, Daemon, HBase, HBaseTable, Mutation, wait_until};

use super::super::{Case, SHARED, cluster, each, fresh_name};
use super::{impatient, left_behind};
use crate::command::{Howdah, copy, diff, howdah};
use crate::relay::{Relay, relay};

#[test]
fn diff_names_the_rows_that_differ_however_the_regions_lie() {
    let [a, b] = [&["5"][..], &["3", "c"]].map(|splits| {
        let table = SHARED.hbase().table(&fresh_name());
        table.create(&[("f", &[("VERSIONS", "2")])], splits, &[]);
        table.load(3000, 1000..2000);
        table
    });
    let compared = |code| diff(SHARED.hbase_url(&a.name), SHARED.hbase_url(&b.name)).report(code);
    assert_eq!(compared(0)["same"], 3000);
    let put = |row, time, value| Mutation::put(row, "f:q", time, value);
    a.write([put("0", 1, "a"), put("3", 1, "a"), put("5", 1, "v"), put("5", 2, "v"), put("same", 1, "v")]);
    b.write([put("3", 1, "b"), put("5", 2, "v"), put("same", 1, "v"), put("z\\xFF", 1, "b")]);
    let rows = [("0", "only-in-a"), ("3", "content"), ("5", "content"), ("z\\xFF", "only-in-b")];
    let differences = rows.map(|(row, how)| json!({ "row": row, "difference": how }));
    assert_eq!(compared(1), json!({ "exit_code": 1, "same": 3001, "differences": differences }));

    let ended = diff(SHARED.hbase_url(&a.name), SHARED.hbase_url(&Case::on(&SHARED, &[]).table.name)).run();
    let rows = ended.exits(1).stdout.lines().map(|line| line.strip_prefix("only-in-a   ").unwrap());
    assert!(rows.eq(a.rows().keys()));
}

struct Migration<'a> {
    clusters: [&'a Cluster; 2],
    old: HBaseTable,
    new: HBaseTable,
    options: Vec<String>,
}

impl<'a> Migration<'a> {
    fn between(clusters: [&'a Cluster; 2]) -> Migration<'a> {
        let [old, new] = clusters.map(|cluster| cluster.hbase().table(&fresh_name()));
        old.create(&[("f", &[])], &["8"], &[]);
        old.load(1000, 1000..2000);
        Migration { clusters, old, new, options: Vec::new() }
    }

    fn run(&self, options: &[&str]) -> Howdah {
        let urls = [self.clusters[0].hbase_url(&self.old.name), self.clusters[1].hbase_url(&self.new.name)];
        howdah(["hbase", "migrate"]).args(urls).args(&self.options).args(options)
    }

    #[track_caller]
    fn report(&self, options: &[&str]) -> Value {
        self.run(options).report(0)["tables"][0].take()
    }

    /// Every other write is unlogged.
    fn under_a_steady_writer(&self) {
        let (old, new) = (&self.old, &self.new);
        assert_eq!(self.report(&[])["state"], "copying");
        old.bulk_load([Mutation::put("bulk", "f:q", 1, "v")]);
        assert!(!new.exists());
        let writer = old.clone();
        let writer = std::thread::spawn(move || {
            let put = |number: &u32| {
                std::thread::sleep(std::time::Duration::from_millis(10));
                writer.try_put(&format!("w{number}"), number.is_multiple_of(2))
            };
            (0..).take_while(put).count()
        });
        let report = self.report(&["--finish"]);
        let (acknowledged, rows) = (writer.join().unwrap(), new.rows());
        eprintln!("{acknowledged} writes were acknowledged: {report}");
        assert!(acknowledged > 0 && (0..acknowledged).all(|number| rows.contains_key(&format!("w{number}"))));
        assert!(rows == old.rows() && rows.contains_key("bulk") && report["stopped_seconds"].is_f64());

        assert!(new.try_put("later", true));
        self.run(&["--abort"]).run().exits(3).says("cut over");
        assert_eq!(self.report(&["--finish"])["passes"], json!([]));
        assert!(!old.try_put("late", true) && new.rows().contains_key("later"));
        assert_eq!(self.clusters.map(|cluster| left_behind(cluster, old)), [[""; 0]; 2]);
    }
}

#[test]
fn a_migration_loses_no_acknowledged_write() {
    Migration::between([&SHARED; 2]).under_a_steady_writer();
}

#[test]
#[ignore = "starts a cluster of its own"]
fn nor_does_one_on_2_1_through_a_relay() {
    let cluster = impatient(HBase::V2_1_4, 1).start();
    through_a_relay([&cluster; 2]);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn nor_does_one_from_2_1_to_2_6() {
    through_a_relay([&impatient(HBase::V2_1_4, 1).start(), &SHARED]);
}

fn through_a_relay(clusters: [&Cluster; 2]) {
    let relay = Relay::start(relay("127.0.0.1/32"));
    Migration { options: relay.via("--source-via").into(), ..Migration::between(clusters) }.under_a_steady_writer();
    relay.assert_carried(clusters[0].address(Daemon::DataNode(0)), 500_000);
}

#[test]
#[ignore = "is slow"]
fn a_namespace_moves_table_by_table() {
    let spaces = [fresh_name(), fresh_name()];
    let [old, new] = spaces.each_ref().map(|space| ["a", "b"].map(|it| SHARED.hbase().table(&format!("{space}:{it}"))));
    for table in &old {
        table.create(&[("f", &[])], &[], &[]);
        table.write([Mutation::put(&table.name, "f:q", 1, "v")]);
    }
    let urls = spaces.map(|space| SHARED.hbase_url(&format!("{space}:*")));
    let report = howdah(["hbase", "migrate", "--finish"]).args(urls).report(0);
    assert_eq!(each(&report["tables"], "state"), ["moved"; 2]);
    assert_eq!(old.map(|it| it.rows()), new.map(|it| it.rows()));
}

#[test]
#[ignore = "is slow"]
fn a_source_is_cut_over_to_one_target_only() {
    let first = Migration::between([&SHARED; 2]);
    let second = Migration { old: first.old.clone(), ..Migration::between([&SHARED; 2]) };
    let paused = second.run(&["--finish"]).start().pause_when(|| !left_behind(&SHARED, &first.old).is_empty());
    assert_eq!(first.report(&["--finish"])["state"], "moved");
    paused.resume().exits(3).says("another target");
    assert!(!first.old.try_put("late", true) && !second.new.exists());

    first.new.drop();
    first.run(&["--finish"]).run().exits(3).says("that table is gone");
}

#[test]
#[ignore = "is slow"]
fn a_finish_that_is_cut_off_leaves_a_source_that_can_take_writes() {
    let migration = Migration::between([&SHARED; 2]);
    let stopped = || {
        let running = migration.run(&["--finish"]).start();
        wait_until("writes are stopped", || !migration.old.try_put("probe", true));
        running
    };
    let interrupted = stopped();
    interrupted.signal(nix::sys::signal::Signal::SIGINT);
    interrupted.wait().exits(130);
    assert!(migration.old.try_put("after", true) && !migration.new.exists());

    stopped().kill();
    assert_eq!(migration.report(&["--dry-run"])["state"], "stopped");
    assert_eq!(migration.report(&["--abort"])["state"], "aborted");
    assert!(migration.old.try_put("after", true) && !migration.new.exists());
    assert_eq!(left_behind(&SHARED, &migration.old), [""; 0]);

    stopped().kill();
    assert_eq!(migration.report(&["--finish"])["state"], "moved");
    assert_eq!(migration.old.rows(), migration.new.rows());
    Migration { new: migration.old.clone(), ..Migration::between([&SHARED; 2]) }
        .run(&[])
        .run()
        .exits(3)
        .says("it exists");
}

#[test]
#[ignore = "is slow"]
fn the_next_run_clears_the_clone_that_a_killed_finish_was_making() {
    let migration = Migration::between([&SHARED; 2]);
    // During the stop, one series of snapshots holds the files, and the other is the clone's.
    let has_both = |names: Vec<String>| names.windows(2).any(|it| it[0].split('-').nth(1) != it[1].split('-').nth(1));
    let is_cloning = || !migration.old.try_put("probe", true) && has_both(left_behind(&SHARED, &migration.old));
    migration.run(&["--finish"]).start().pause_when(is_cloning).kill();
    assert_eq!(migration.report(&["--abort"])["state"], "aborted");
    assert!(migration.old.try_put("after", true) && !migration.new.exists());
    assert_eq!(left_behind(&SHARED, &migration.old), [""; 0]);

    // Now the master is still at work on it.
    let directory = format!("/hbase/data/default/{}", migration.new.name);
    migration.run(&["--finish"]).start().pause_when(|| SHARED.judge().exists(&directory)).kill();
    assert_eq!(migration.report(&["--finish"])["state"], "moved");
    assert_eq!(migration.old.rows(), migration.new.rows());
}

/// A finished snapshot is moved to where the master has those that it is taking, to simulate a slow one.
#[test]
#[ignore = "is slow"]
fn an_abort_waits_for_the_snapshot_that_a_killed_run_had_asked_for() {
    let migration = Migration::between([&SHARED; 2]);
    let slow = migration.run(&["--bandwidth", "16KiB"]).start();
    wait_until("there is a snapshot", || !left_behind(&SHARED, &migration.old).is_empty());
    slow.kill();
    // The source's is older than the one that holds the files on the target.
    let name = left_behind(&SHARED, &migration.old).into_iter().min_by_key(|it| it.split('-').nth(2).map(String::from));
    let name = name.unwrap();
    let [finished, under_way] = ["", ".tmp/"].map(|directory| format!("/hbase/.hbase-snapshot/{directory}{name}"));
    SHARED.judge().rename(&finished, &under_way);
    let abort = migration.run(&["--abort"]).start();
    std::thread::sleep(std::time::Duration::from_secs(3));
    SHARED.judge().rename(&under_way, &finished);
    abort.wait().exits(0);
    assert_eq!(left_behind(&SHARED, &migration.old), [""; 0]);
}

#[test]
#[ignore = "starts clusters of its own"]
fn hbase_starts_on_a_plain_copy_of_its_root_directory() {
    for release in [HBase::V2_1_4, HBase::V2_6_1] {
        let cluster = cluster(release, 1).start();
        let (table, daemons) = (Case::on(&cluster, &[]).table, [Daemon::Master, Daemon::RegionServer(0)]);
        let pass = || {
            copy(cluster.url("/hbase"), cluster.url("/copy"))
                .args(["--delete", "--until-stable", "--allow-mass-delete"])
                .run()
        };
        table.load(2000, 1000..2000);
        table.flush();
        pass().exits(0);
        table.load(2000, 3000..4000);
        table.compact();
        assert!(table.try_put("unlogged", false));
        let cells = table.visible();
        cluster.hbase().shut_down();
        wait_until("HBase has ended", || !daemons.iter().any(|daemon| cluster.is_running(*daemon)));
        pass().exits(0);

        cluster.judge().rename("/hbase", "/gone");
        if release == HBase::V2_1_4 {
            cluster.judge().rename("/copy/MasterProcWALs", "/procedures");
        }
        cluster.kill(Daemon::ZooKeeper);
        std::fs::remove_dir_all(cluster.data_dir(Daemon::ZooKeeper).join("version-2")).unwrap();
        cluster.reconfigure(&[("hbase.rootdir", &cluster.url("/copy"))]);
        cluster.start_hbase();
        assert_eq!(cluster.new_hbase_client().table(&table.name).visible(), cells);
    }
}
