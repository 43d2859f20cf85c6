//! The main guide, from its first command to its last, while applications write.

use std::collections::BTreeSet;
use std::fs;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{scope, sleep};
use std::time::Duration;

use serde_json::json;
use testkit::{Aspect, Cluster, Daemon, FileSpec, Tree, wait_until};

use super::stage::Stage;
use crate::namenode::GUARDS;

/// A directory's time reaches a mirror only with a point, and the top's changes with each run.
const KEPT: &[Aspect] = &[Aspect::Content, Aspect::Mode, Aspect::Owner, Aspect::FileTime];
const NAMENODES: [Daemon; 2] = [Daemon::NameNode(0), Daemon::NameNode(1)];

/// Each step writes a file, a row and an event, all named by its number.
struct Application {
    ingest: String,
    steps: usize,
}

impl Application {
    fn step(&mut self, cluster: &Cluster) {
        let name = format!("{:05}", self.steps);
        cluster.judge().write(&format!("/data/live/{name}"), FileSpec::new(1000));
        assert!(cluster.hbase().table("orders").try_put(&name, true));
        let post = minreq::post(&self.ingest).with_header("Content-Type", "application/json");
        assert_eq!(
            post.with_body(json!([{ "headers": {}, "body": name }]).to_string()).send().unwrap().status_code,
            200
        );
        self.steps += 1;
    }

    fn runs_on<T>(&mut self, cluster: &Cluster, meanwhile: impl FnOnce() -> T) -> T {
        let is_done = AtomicBool::new(false);
        let outcome = scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    self.step(cluster);
                    sleep(Duration::from_millis(200));
                }
            });
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile));
            is_done.store(true, Relaxed);
            outcome
        });
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// As Java's clients see them.
struct Contents {
    files: Tree,
    rows: BTreeSet<(String, Vec<String>)>,
}

impl Contents {
    fn of(cluster: &Cluster) -> Contents {
        let files = cluster.judge().describe("/data").without(|name| name.starts_with(".howdah"));
        Contents { files, rows: cluster.hbase().table("orders").rows().into_iter().collect() }
    }

    #[track_caller]
    fn assert_same(&self, other: &Contents) {
        self.files.assert_same(&other.files, KEPT);
        assert_eq!(self.rows, other.rows);
    }
}

/// Every daemon dies, and these disks are gone for good.
#[derive(Clone, Copy)]
enum Loss {
    OfNameNodesAndJournal,
    OfAll,
}

#[test]
#[ignore = "starts two clusters with HBase"]
fn the_loss_of_the_metadata_is_survived_by_the_guides_commands() {
    rehearse(Loss::OfNameNodesAndJournal);
}

#[test]
#[ignore = "starts two clusters with HBase"]
fn the_loss_of_every_disk_is_survived_by_the_guides_commands() {
    rehearse(Loss::OfAll);
}

fn rehearse(loss: Loss) {
    let stage = Stage::start(Cluster::builder());
    let (Stage { prod, dr, .. }, mut operator) = (&stage, stage.reader("guides/disaster"));
    let mut application = Application { ingest: operator.listen_on_loopback(), steps: 0 };
    prod.judge().write_tree("/data/clicks", 20, 5, FileSpec::new(5000));
    prod.judge().write_tree("/data/tables", 200, 20, FileSpec::new(5000));
    prod.judge().set_owner("/data/clicks", "alice", "staff");
    prod.hbase().table("orders").create(&[("f", &[])], &["00050"], &[]);

    operator.follow("Protect");
    application.runs_on(prod, || {
        operator.wait_until_all_is_well();
        operator.follow("Prove it");

        prod.judge().write("/data/clicks/since-the-point", FileSpec::new(100));
        wait_until("the mirror had followed", || dr.judge().exists("/data/clicks/since-the-point"));
        let clicks = prod.judge().describe("/data/clicks");
        prod.judge().shell(&["-rm", "-r", "-skipTrash", "/data/clicks"]).assert_success();
        sleep(Duration::from_secs(5));
        assert!(operator.follow("Someone deletes a directory").contains("delete /data/clicks"));
        clicks.assert_same(&prod.judge().describe("/data/clicks"), KEPT);
    });

    // All of this must survive. The last moments' writes may or may not.
    let (safe, at) = (Contents::of(prod), jiff::Timestamp::now());
    application.runs_on(prod, || {
        operator.wait_for_status("each job had passed that moment", |status, _| {
            let has_passed = |job: &serde_json::Value| {
                job["following"]["caught_up_to"]
                    .as_str()
                    .is_some_and(|it| it.parse().is_ok_and(|it: jiff::Timestamp| at < it))
            };
            status["jobs"].as_array().unwrap().iter().all(has_passed)
        });
    });
    let last = Contents::of(prod);
    application.step(prod);
    lose(prod, loss);
    operator.follow("Production is lost");
    let rescued = Contents::of(dr);
    assert!(rescued.rows.is_superset(&safe.rows) && rescued.rows.difference(&last.rows).count() <= 1);
    let known = BTreeSet::from_iter(safe.files.names());
    safe.files.assert_same(&rescued.files.without(|name| !known.contains(name)), &[Aspect::Content]);

    dr.judge().rename("/data/tables", "/data/renamed");
    application.runs_on(dr, || {
        match loss {
            Loss::OfNameNodesAndJournal => {
                let steps = operator.follow("Production returns");
                assert!(steps.contains("-initializeSharedEdits -force") && steps.contains("-bootstrapStandby"));
                bring_up(prod, &operator.home.path().join("var/tmp/name"));
                let changes = prod.judge().describe("/data").differences(&safe.files, &[Aspect::Content]);
                assert!(changes.iter().all(|it| it.contains("live")));
            }
            Loss::OfAll => {
                operator.skip("Production returns");
                prod.start_empty();
            }
        }
        wait_until("a failover would work", || operator.howdah("ha status").run().code == Some(0));
        operator.follow("Fail back");
    });
    let served = Contents::of(dr);
    operator.follow("Switch over");
    served.assert_same(&Contents::of(prod));

    application.step(prod);
    wait_until("the mirror followed again", || dr.judge().exists(&format!("/data/live/{:05}", application.steps - 1)));
    operator.wait_until_all_has_landed();
    operator.follow("Compare the events");
    for cluster in [prod, dr] {
        let (judge, tree) = (cluster.judge(), cluster.judge().list("/events"));
        let text = tree.files().flat_map(|(name, _)| judge.read(&format!("/events/{name}"))).collect();
        let mut events =
            Vec::from_iter(String::from_utf8(text).unwrap().lines().map(|it| it.parse::<usize>().unwrap()));
        events.sort();
        assert_eq!(events, Vec::from_iter(0..application.steps));
    }
    operator.wait_until_all_is_well();
}

fn lose(cluster: &Cluster, loss: Loss) {
    cluster.daemons().for_each(|daemon| cluster.kill(daemon));
    let is_lost =
        |it: &Daemon| matches!((loss, it), (Loss::OfAll, _) | (_, Daemon::NameNode(_) | Daemon::JournalNode(_)));
    let disks = cluster.daemons().filter(is_lost).map(|daemon| cluster.data_dir(daemon));
    disks.filter(|disk| disk.exists()).for_each(|disk| fs::remove_dir_all(disk).unwrap());
}

/// By the steps that the restore prints.
fn bring_up(cluster: &Cluster, names: &std::path::Path) {
    let start = |is_next: fn(&Daemon) -> bool| cluster.daemons().filter(is_next).for_each(|it| cluster.restart(it));
    fs::rename(names, cluster.data_dir(NAMENODES[0])).unwrap();
    cluster.reconfigure(&GUARDS);
    start(|it| matches!(it, Daemon::JournalNode(_) | Daemon::ZooKeeper));
    cluster.namenode_command(NAMENODES[0], &["-initializeSharedEdits", "-force"]);
    cluster.revive_one(Daemon::DataNode(0));
    cluster.start_namenode(NAMENODES[0]);
    cluster.namenode_command(NAMENODES[1], &["-bootstrapStandby"]);
    cluster.start_namenode(NAMENODES[1]);
    (0..2).for_each(|n| cluster.revive_one(Daemon::Controller(n)));
    wait_until("a NameNode was active", || cluster.active_namenode().is_some());
    cluster.judge().dfsadmin(&["-safemode", "forceExit"]).assert_success();
    cluster.reconfigure(&[]);
    cluster.start_hbase();
}
