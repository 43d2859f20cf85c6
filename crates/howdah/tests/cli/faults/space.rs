//! A target that fills up after the copy has begun.

use nix::sys::statvfs::statvfs;
use testkit::{Aspect, FileSpec};

use super::assert_one_message;
use crate::breakable::Breakable;
use crate::clusters::{NEAR, with_small_blocks};
use crate::command::copy;

#[test]
fn a_quota_that_fills_ends_the_run_and_leaves_whole_files() {
    let stage = Breakable::take();
    let judge = stage.cluster.judge();
    let running = stage.start_copying("/fills");
    judge.set_quota("/fills/target", None, Some(4_000_000));
    assert_one_message(&running.wait(), 1, "quota");

    let (source, target) = (judge.describe("/fills/source"), judge.describe("/fills/target"));
    let differences = source.differences(&target, &[Aspect::Content]);
    assert!(differences.iter().all(|it| it.ends_with("only in the first tree")), "{differences:#?}");
    judge.set_quota("/fills/target", None, None);
    stage.copy_within("/fills/source", "/fills/target").run().exits(0);
    stage.assert_copied("/fills");
}

/// The full disk is simulated: the DataNode is told to keep all but 4 MiB of it for others.
#[test]
#[ignore = "starts a cluster of its own"]
fn full_disks_end_the_run() {
    let disk = statvfs(&std::env::temp_dir()).expect("the size of the disk");
    let reserved = disk.blocks() * disk.fragment_size() - (4 << 20);
    let full = with_small_blocks().property("dfs.datanode.du.reserved", reserved).start();
    NEAR.judge().write_tree("/no-room", 40, 20, FileSpec::new(300_000).block_size(1 << 20));
    let ended = copy(NEAR.url("/no-room"), full.url("/no-room")).args(["--no-space-check"]).run();
    assert_one_message(&ended, 1, "disks are full");
    assert!(!full.judge().exists("/no-room/.howdah-run"));
}
