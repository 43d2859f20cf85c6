//! A NameNode that restarts, takes no writes, falls silent, or keeps a file for a writer that is gone.

use std::thread::sleep;
use std::time::{Duration, Instant};

use testkit::{Aspect, Daemon, FileSpec, Lane, wait_until};

use super::assert_one_message;
use crate::breakable::{Breakable, SLOWLY, write_source};
use crate::clusters::with_small_blocks;
use crate::command::copy;
use crate::settings::LITTLE_PATIENCE;

#[test]
fn a_short_safe_mode_costs_a_pause() {
    let stage = Breakable::take();
    let running = stage.start_copying("/short-safe");
    stage.cluster.judge().set_safe_mode(true);
    sleep(Duration::from_secs(2));
    assert!(!running.has_ended());
    stage.cluster.judge().set_safe_mode(false);
    running.wait().exits(0);
    stage.assert_copied("/short-safe");
}

#[test]
fn a_safe_mode_that_stays_ends_the_run() {
    let mut stage = Breakable::take();
    stage.configure(LITTLE_PATIENCE);
    let running = stage.start_copying("/long-safe");
    stage.cluster.judge().set_safe_mode(true);
    assert_one_message(&running.wait(), 1, "safe mode");
    let again = || stage.copy_within("/long-safe/source", "/long-safe/target").run();
    assert_one_message(&again(), 1, "safe mode");
    stage.cluster.judge().set_safe_mode(false);
    again().exits(0);
    stage.assert_copied("/long-safe");
}

#[test]
#[ignore = "waits out several timeouts"]
fn a_network_that_stays_silent_ends_the_run() {
    let mut stage = Breakable::take();
    stage.configure(LITTLE_PATIENCE);
    let running = stage.start_copying("/silent");
    stage.link.set_silent(true);
    let began = Instant::now();
    assert_one_message(&running.wait(), 4, "cannot reach");
    assert!(began.elapsed() < Duration::from_secs(60), "it took {:?}", began.elapsed());
    stage.link.cut();
    stage.link.set_silent(false);
    stage.copy_within("/silent/source", "/silent/target").run().exits(0);
    stage.assert_copied("/silent");
}

#[test]
#[ignore = "waits out a timeout for each kind of connection"]
fn one_silent_connection_costs_a_timeout() {
    let stage = Breakable::take();
    stage.cluster.judge().write_tree("/mute/source", 6, 3, FileSpec::new(100_000));
    for lane in [Lane::ToNameNode, Lane::FromNameNode, Lane::ToDataNode, Lane::FromDataNode] {
        stage.link.arm(testkit::Fault::Silence, lane, 5000);
        stage.copy_within("/mute/source", "/mute/target").run().exits(0);
        assert!(stage.link.has_struck(), "{lane:?}");
        stage.assert_copied("/mute");
        stage.cluster.judge().delete("/mute/target");
    }
}

#[test]
#[ignore = "starts a cluster of its own, and its NameNode twice"]
fn a_restart_of_the_only_namenode_costs_a_pause() {
    let cluster = with_small_blocks().start();
    let judge = cluster.judge();
    write_source(&judge, "/source");
    let before = cluster.datanode_counter("BytesWritten");
    let running = copy(cluster.url("/source"), cluster.url("/target")).args(SLOWLY).start();
    wait_until("the copy was under way", || cluster.datanode_counter("BytesWritten") > before);
    cluster.kill(Daemon::NameNode(0));
    assert!(!running.has_ended());
    cluster.restart(Daemon::NameNode(0));
    running.wait().exits(0);
    judge.describe("/source").assert_same(&judge.describe("/target"), Aspect::HDFS);
}

#[test]
fn files_that_a_dead_writer_holds_are_taken_over_and_copied_from() {
    let stage = Breakable::take();
    let judge = stage.cluster.judge();
    let file = |length| FileSpec::new(length).seed(1).block_size(1 << 20);
    judge.write("/lease/source/log", file(100_000));
    stage.copy_within("/lease/source", "/lease/target").run().exits(0);
    judge.append("/lease/source/log", 4_000_000);
    let appending = stage.copy_within("/lease/source", "/lease/target").args(SLOWLY);
    stage.start_until(appending, Lane::ToDataNode, 1_500_000).kill();
    let left = judge.describe("/lease/target/log");
    assert!(left[""].open && left[""].length > 100_000, "{left:?}");

    stage.copy_within("/lease/target/log", "/lease/salvaged").run().exits(0);
    left.assert_same(&judge.describe("/lease/salvaged"), &[Aspect::Content]);

    let report = stage.copy_within("/lease/source", "/lease/target").report(0);
    assert_eq!(report["appended"], 1, "{report}");
    stage.assert_copied("/lease");
}
