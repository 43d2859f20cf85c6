//! A flipped bit never reaches a copy.

use testkit::{Daemon, Fault, FileSpec, Lane};

use crate::clusters::{FAR, NEAR, link_to};
use crate::command::{copy, listed};
use crate::spot::{Spot, pair};

#[test]
fn a_bad_replica_is_passed_over_and_reported() {
    let (source, target) = (Spot::on(&FAR), Spot::on(&NEAR));
    let file = FileSpec::new(12 * 4096).block_size(4096);
    source.write("file", file);
    let original = source.describe();
    let replicas = FAR.replicas(&source.at("file"));
    assert_eq!(replicas.len(), 36);
    // Whichever DataNode is read first, some block is bad there.
    let bad = replicas.iter().filter(|replica| replica.datanode != Daemon::DataNode(replica.block % 3));
    bad.for_each(|replica| replica.flip_bit(3000));
    copy(&source, &target).run().exits(0).says("is corrupt");
    original.assert_same(&target.describe(), testkit::Aspect::HDFS);
    let (log, ids) = (FAR.log(Daemon::NameNode(0)), source.judge.block_ids(&source.at("file")));
    let mut reports = log.lines().filter(|line| line.contains("reportBadBlocks"));
    assert!(reports.any(|line| ids.iter().any(|id| line.contains(&format!("blk_{id}_")))));
}

#[test]
fn a_file_with_no_good_replica_fails_alone_and_its_old_copy_stays() {
    let (source, target) = pair(&["bad"]);
    copy(&source, &target).run().exits(0);
    let old = target.join("bad").describe();
    let source = source.with(&["d/good", "d/bad", "good"]);
    source.write("bad", FileSpec::new(300_000));
    NEAR.replicas(&source.at("bad"))[0].flip_bit(299_999);
    NEAR.replicas(&source.at("d/bad"))[0].flip_bit(0);
    // By the second run, the NameNode knows of the damage.
    for _ in 0..2 {
        assert_eq!(listed(&copy(&source, &target).report(1), "failures", "path"), ["bad", "d/bad"]);
        assert_eq!(target.list().names(), ["bad", "d", "d/good", "good"]);
    }
    old.assert_same(&target.join("bad").describe(), testkit::Aspect::HDFS);
}

#[test]
fn a_bit_flipped_on_the_way_from_the_source_is_read_again() {
    let (source, link) = (Spot::on(&NEAR), link_to(&NEAR));
    source.write("file", FileSpec::new(300_000));
    for (target, offset) in [(Spot::on(&FAR), 100), (Spot::on(&FAR), 200_000), (Spot::local(), 200_000)] {
        link.arm(Fault::FlipBit, Lane::FromDataNode, offset);
        let ended = copy(source.through(&link), &target).run();
        assert!(link.has_struck());
        assert!(!ended.exits(0).stderr.contains("corrupt"), "a good replica was blamed: {}", ended.stderr);
        target.assert_copy_of(&source);
    }
}

#[test]
fn a_bit_flipped_on_the_way_to_the_target_is_written_again() {
    let (source, link) = (Spot::on(&FAR), link_to(&FAR));
    let file = |length| FileSpec::new(length).seed(1);
    let target = Spot::on(&FAR);
    // The second is an append.
    for length in [300_000, 600_000] {
        source.write("file", file(length));
        link.arm(Fault::FlipBit, Lane::ToDataNode, 200_000);
        copy(&source, target.through(&link)).run().exits(0);
        assert!(link.has_struck());
        target.assert_copy_of(&source);
    }
}
