//! A target with limits and counters that no other test touches.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use testkit::{Aspect, Cluster, FileSpec};

use crate::clusters::NEAR;
use crate::command::{copy, listed};
use crate::settings::{LITTLE_PATIENCE, QUICK_TIMEOUTS, overridden};
use crate::spot::Spot;

fn strict_cluster() -> MutexGuard<'static, Cluster> {
    static CLUSTER: LazyLock<Mutex<Cluster>> = LazyLock::new(|| {
        let cluster = Cluster::builder()
            .property("dfs.namenode.fs-limits.min-block-size", 64 << 10)
            .property("dfs.namenode.fs-limits.max-component-length", 150)
            .property("dfs.replication.max", 2)
            .property("dfs.namenode.acls.enabled", false)
            .property("dfs.namenode.xattrs.enabled", false)
            .property("dfs.namenode.accesstime.precision", 0);
        Mutex::new(cluster.start())
    });
    CLUSTER.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn datanodes_sync_every_block_that_howdah_writes() {
    let cluster = strict_cluster();
    let (source, target) = (Spot::on(&NEAR), Spot::on(&cluster));
    let syncs_during = |work: &dyn Fn()| {
        let before = cluster.datanode_counter("FsyncCount");
        work();
        cluster.datanode_counter("FsyncCount") - before
    };
    let three_blocks = FileSpec::new(150_000).block_size(64 << 10);
    assert_eq!(syncs_during(&|| target.parent().write("by-java", three_blocks)), 0);
    source.write("file", three_blocks);
    let run = || _ = copy(&source, &target).run().exits(0);
    assert_eq!(syncs_during(&run), 3);
    source.judge.append(&source.at("file"), 100);
    assert_eq!(syncs_during(&run), 1);
}

#[test]
fn what_the_target_cannot_keep_is_reported_and_lets_nobody_in() {
    let cluster = strict_cluster();
    let (source, target) = (Spot::on(&NEAR), Spot::on(&cluster));
    source.write("file", FileSpec::new(20_000).block_size(4096).replication(3));
    source.judge.add_acl(&source.at("file"), "user:carol:---");
    source.judge.set_xattr(&source.at("file"), "user.origin", "here");
    let report = copy(&source, &target).report(0);
    assert_eq!(listed(&report, "not_kept", "attribute"), ["acl", "block-size", "mode", "replication", "xattrs"]);
    assert_eq!(target.judge.read(&target.at("file")), source.judge.read(&source.at("file")));
    assert!(!target.judge.as_user("carol").can_read(&target.at("file")));
    source.list().assert_same(&target.list(), &[Aspect::FileTime, Aspect::Owner]);
}

#[test]
fn a_name_too_long_for_the_target_fails_alone() {
    let cluster = strict_cluster();
    let (long, inside) = ("n".repeat(151), format!("d/{}", "n".repeat(151)));
    let (source, target) = (Spot::on(&NEAR).with(&["d/fine", &inside, &long]), Spot::on(&cluster));
    assert_eq!(listed(&copy(&source, &target).report(1), "failures", "path"), [&inside, &long]);
    assert_eq!(target.list().names(), ["d", "d/fine"]);
}

#[test]
fn a_target_in_safe_mode_is_one_error() {
    let cluster = strict_cluster();
    let (source, target) = (Spot::on(&NEAR).with(&["a", "b"]), Spot::on(&cluster));
    target.judge.set_safe_mode(true);
    let conf = overridden(&cluster.conf_dir(), &[QUICK_TIMEOUTS, LITTLE_PATIENCE]);
    let ended = copy(&source, &target).args(["--target-conf"]).args([conf.path()]).run();
    target.judge.set_safe_mode(false);
    ended.exits(1).says("safe mode");
    assert!(!ended.stderr.contains("failed:"));
}
