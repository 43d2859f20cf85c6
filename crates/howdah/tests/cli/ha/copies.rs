//! Nameservices: finding the active NameNode, and losing it in the middle of a copy.

use std::thread::sleep;
use std::time::Duration;

use testkit::{Aspect, Cluster, Daemon, Fault, FileSpec, Ha, Lane, Sandbox, wait_until};

use crate::breakable::{Breakable, NAMESERVICE};
use crate::clusters::with_small_blocks;
use crate::command::{copy, howdah};
use crate::settings::overridden;

const MEMBERS: &str = "dfs.ha.namenodes.prod";

#[test]
fn a_graceful_failover_costs_a_pause() {
    let stage = Breakable::take();
    let running = stage.start_copying("/graceful");
    stage.cluster.fail_over();
    assert!(!running.has_ended());
    running.wait().exits(0);
    stage.assert_copied("/graceful");
}

#[test]
fn a_killed_namenode_costs_a_pause() {
    let stage = Breakable::take();
    let running = stage.start_copying("/killed");
    stage.cluster.kill(active(stage.cluster));
    assert!(!running.has_ended());
    stage.cluster.fail_over();
    running.wait().exits(0);
    stage.assert_copied("/killed");
}

#[test]
fn calls_whose_replies_are_lost_are_answered_from_the_retry_cache() {
    let mut stage = Breakable::take();
    let (namenode, local) = (active(stage.cluster), small_files(60));
    // A standby's long refusals would draw most of the cuts.
    stage.configure(&[(MEMBERS, &namenode.to_string().replace("NameNode", "nn"))]);
    let hits = retry_cache_hits(stage.cluster, namenode);
    let running = stage.copy(&local.path().to_string_lossy(), &stage.link.url("/lost")).start();
    while !running.has_ended() {
        stage.link.arm(Fault::Cut, Lane::FromNameNode, 1500);
        while !stage.link.has_struck() && !running.has_ended() {
            sleep(Duration::from_millis(2));
        }
    }
    running.wait().exits(0);
    assert!(retry_cache_hits(stage.cluster, namenode) > hits, "no call that is not idempotent was replayed");
    assert_holds(stage.cluster, "/lost", &local);
}

#[test]
fn the_next_namenode_answers_calls_that_a_silent_one_ran() {
    let mut stage = Breakable::take();
    // Only finding the successor can end the wait.
    stage.configure(&[("ipc.client.rpc-timeout.ms", "3600000")]);
    let local = small_files(60);
    // Files move in step, so at one moment all the calls in flight may be idempotent.
    let replays_one = |offset: u64| {
        let standby = Daemon::NameNode(usize::from(active(stage.cluster) == Daemon::NameNode(0)));
        let (hits, target) = (retry_cache_hits(stage.cluster, standby), format!("/unheard/{offset}"));
        stage.link.arm(Fault::Silence, Lane::FromNameNode, offset);
        let running = stage.copy(&local.path().to_string_lossy(), &stage.link.url(&target)).start();
        wait_until("the NameNode fell silent", || stage.link.has_struck() || running.has_ended());
        sleep(Duration::from_millis(500));
        assert_eq!(stage.cluster.fail_over(), standby);
        running.wait().exits(0);
        assert_holds(stage.cluster, &target, &local);
        retry_cache_hits(stage.cluster, standby) > hits
    };
    assert!([5000, 4000, 7000, 20_000].into_iter().any(replays_one), "no call that is not idempotent was replayed");
}

/// One test, because the second nameservice takes five JVMs.
#[test]
fn a_like_named_nameservice_with_a_stale_observer_is_read_from_its_active_namenode() {
    let other = with_small_blocks()
        .ha(Ha { nameservice: Some(NAMESERVICE.into()), observers: 1, ..Ha::default() })
        .property("dfs.ha.tail-edits.period", "1h")
        .start();
    let observer_first = overridden(&other.conf_dir(), &[&[(MEMBERS, "nn2,nn1,nn0")]]);
    other.judge().write_tree("/twin", 10, 5, FileSpec::new(3000));
    let (stage, url) = (Breakable::take(), other.url("/twin"));
    let (here, there) = (stage.cluster.conf_dir(), observer_first.path());
    let between = |verb: &str| {
        howdah([verb, &url, &url]).args(["--source-conf".as_ref(), there, "--target-conf".as_ref(), &here])
    };
    assert_eq!(between("copy").report(0)["copied"], 10);

    other.judge().write("/twin/later", FileSpec::new(3000));
    between("diff").run().exits(1);
    other.fail_over();
    assert_eq!(between("copy").report(0)["copied"], 1);
    other.judge().describe("/twin").assert_same(&stage.cluster.judge().describe("/twin"), Aspect::HDFS);

    // The tops of any two clusters have the same inode id as well as the same URL.
    let top = other.url("/");
    let sides = ["--source-conf".as_ref(), there, "--target-conf".as_ref(), &here];
    copy(&top, &top).args(sides).args(["--dry-run"]).run().exits(0);
    for flags in [&[][..], &["--dry-run"]] {
        copy(&url, &url).args(["--conf".as_ref(), there]).args(flags).run().exits(3).says("it is the source");
    }
    let by_address = format!("hdfs://{}/twin/inside", other.address(active(&other)));
    copy(&url, by_address).args(["--conf".as_ref(), there]).run().exits(3).says("it is inside the source");
}

fn active(cluster: &Cluster) -> Daemon {
    cluster.active_namenode().expect("a NameNode is active")
}

fn retry_cache_hits(cluster: &Cluster, namenode: Daemon) -> u64 {
    cluster.bean(namenode, "RetryCache*")["CacheHit"].as_u64().expect("a count of hits")
}

/// They are local, so that all that the NameNode says is about the target.
fn small_files(count: usize) -> Sandbox {
    let local = Sandbox::create();
    (0..count).for_each(|n| _ = local.write(&format!("f{n}"), format!("file {n}")));
    local
}

#[track_caller]
fn assert_holds(cluster: &Cluster, path: &str, local: &Sandbox) {
    let judge = cluster.judge();
    judge.describe(&format!("file://{}", local.path().display())).assert_same(&judge.describe(path), Aspect::PORTABLE);
}
