//! Only what differs moves.

use std::fs;

use testkit::{ChecksumType, FileSpec, Lane};

use crate::clusters::{FAR, NEAR, link_to};
use crate::command::{SLOW_FILE, assert_counts, copy};
use crate::spot::{SMALL, Spot, pair, targets};

const BLOCK: u64 = 64 << 10;

#[test]
fn a_tree_that_distcp_made_is_adopted_without_writing_a_byte() {
    let (source, target) = pair(&["d/small"]);
    source.write("d/large", FileSpec::new(1 << 20).block_size(256 << 10));
    source.judge.distcp(&["-pbr", &source.url, &target.url]).assert_success();
    let blocks = || ["d/small", "d/large"].map(|name| target.judge.block_ids(&target.at(name)));
    let (before, link) = (blocks(), link_to(&FAR));
    assert_counts(&copy(&source, target.through(&link)).report(0), [("copied", 0), ("bytes", 0)]);
    assert!(link.bytes(Lane::ToDataNode) + link.bytes(Lane::FromDataNode) < 10_000);
    assert_eq!(blocks(), before);
    target.assert_copy_of(&source);
}

#[test]
fn an_unchanged_tree_is_settled_by_listings_alone() {
    let (source, target) = pair(&["a", "d/b"]);
    copy(&source, &target).run().exits(0);
    let link = link_to(&NEAR);
    assert_counts(&copy(source.through(&link), &target).report(0), [("unchanged", 2)]);
    assert_eq!(link.bytes(Lane::ToDataNode), 0);
}

#[test]
fn other_bytes_with_the_same_size_and_time_need_checksum() {
    for target in targets() {
        let source = Spot::on(&NEAR);
        let rewrite = || {
            for (name, length) in [("small", SMALL), ("large", 100_000)] {
                source.write(name, FileSpec::new(length));
                source.judge.set_times(&source.at(name), 1_000_000, -1);
            }
        };
        rewrite();
        copy(&source, &target).run().exits(0);
        rewrite();
        assert_counts(&copy(&source, &target).report(0), [("unchanged", 2)]);
        assert_counts(&copy(&source, &target).args(["--checksum"]).report(0), [("copied", 2)]);
        target.assert_copy_of(&source);
    }
}

#[test]
fn a_file_that_grew_gets_its_tail_alone() {
    let source = Spot::on(&NEAR);
    let files = [
        ("inside-a-chunk", FileSpec::new(1001), 7),
        ("across-blocks", FileSpec::new(BLOCK + 40_001), 2 * BLOCK),
        ("at-a-blocks-end", FileSpec::new(BLOCK), 1001),
        ("at-a-chunks-end", FileSpec::new(40_960), 1001),
    ];
    source.judge.write_all(files.map(|(name, file, _)| (source.at(name), file.block_size(BLOCK))));
    let targets = targets();
    for target in &targets {
        copy(&source, target).run().exits(0);
    }
    let first_block = || FAR.judge().block_ids(&targets[0].at("across-blocks"))[0];
    let before = first_block();
    files.iter().for_each(|(name, _, tail)| source.judge.append(&source.at(name), *tail));
    for target in &targets {
        let tails = files.iter().map(|(.., tail)| tail).sum();
        assert_counts(&copy(&source, target).report(0), [("appended", 4), ("copied", 0), ("bytes", tails)]);
        target.assert_copy_of(&source);
    }
    assert_eq!(first_block(), before);
}

#[test]
fn a_file_that_was_written_again_with_more_gets_its_tail_alone() {
    let log = |length| FileSpec::new(length).seed(1).checksum(ChecksumType::Crc32, 1024);
    for (source, target) in [pair(&[]), (Spot::local(), Spot::on(&FAR)), (Spot::local(), Spot::local())] {
        source.write("log", log(100_001));
        copy(&source, &target).run().exits(0);
        source.write("log", log(700_000));
        assert_counts(&copy(&source, &target).report(0), [("appended", 1), ("bytes", 599_999)]);
        target.assert_copy_of(&source);
    }
}

#[test]
fn a_file_that_shrank_or_is_no_longer_a_prefix_is_copied_anew() {
    for target in targets() {
        let source = Spot::on(&NEAR).with(&["small"]);
        source.write("longer", FileSpec::new(100_000));
        source.write("shorter", FileSpec::new(100_000).seed(1));
        copy(&source, &target).run().exits(0);
        source.write("small", FileSpec::new(2 * SMALL));
        source.write("longer", FileSpec::new(150_000));
        source.write("shorter", FileSpec::new(50_000).seed(1));
        assert_counts(&copy(&source, &target).report(0), [("copied", 3), ("appended", 0)]);
        target.assert_copy_of(&source);
    }
}

#[test]
fn an_append_leaves_another_hard_link_as_it_was() {
    let (source, target) = (Spot::on(&NEAR).with(&["log"]), Spot::local());
    copy(&source, &target).run().exits(0);
    let yesterday = target.parent().on_disk().join("yesterday");
    fs::hard_link(target.join("log").on_disk(), &yesterday).unwrap();
    source.judge.append(&source.at("log"), 10);
    copy(&source, &target).run().exits(0);
    target.assert_copy_of(&source);
    assert_eq!(yesterday.metadata().unwrap().len(), SMALL);
}

#[test]
fn an_open_file_is_copied_as_far_as_its_writer_has_flushed() {
    let (source, target) = pair(&[]);
    let writer = source.judge.hold_open(&source.at("log"), FileSpec::new(BLOCK + 1001).block_size(BLOCK));
    writer.add(500);
    assert!(source.list()["log"].length < BLOCK + 1501);
    assert_counts(&copy(&source, &target).report(0), [("bytes", BLOCK + 1501)]);
    target.assert_has_bytes_of(&source);
    writer.add(77);
    assert_counts(&copy(&source, &target).report(0), [("appended", 1), ("bytes", 77)]);
    target.assert_has_bytes_of(&source);
    writer.close();
    assert_counts(&copy(&source, &target).report(0), [("bytes", 0)]);
    target.assert_copy_of(&source);
}

#[test]
fn a_file_that_is_replaced_while_it_is_read_arrives_as_its_new_version() {
    let (source, target) = pair(&[]);
    source.write("file", FileSpec::new(SLOW_FILE));
    let run = copy(&source, &target).slowly().start().pause_when(|| target.is_staging());
    source.write("file", FileSpec::new(SMALL));
    run.resume().exits(0);
    target.join("file").assert_copy_of(&source.join("file"));
}

#[test]
fn a_snapshot_is_copied_as_it_was_taken() {
    let (source, target) = pair(&["grows", "d/goes", "d/stays"]);
    source.judge.snapshot(&source.path, "monday");
    source.judge.append(&source.at("grows"), 500);
    source.judge.delete(&source.at("d/goes"));
    source.judge.snapshot(&source.path, "tuesday");
    source.judge.append(&source.at("grows"), 500);
    for (day, bytes) in [("monday", 3 * SMALL), ("tuesday", 500)] {
        let snapshot = source.join(".snapshot").join(day);
        assert_counts(&copy(&snapshot, &target).args(["--delete"]).report(0), [("bytes", bytes)]);
        target.assert_copy_of(&snapshot);
    }
}
