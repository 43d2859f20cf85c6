//! Bytes that are damaged or cut short on the way never reach a copy.

use testkit::{ChecksumType, FileSpec};

use super::meddler::{Meddler, cutting_reads, flipping_a_write, flipping_reads};
use super::{PLAIN, at_gateway, at_namenode};
use crate::clusters::NEAR;
use crate::command::{assert_counts, copy, listed};
use crate::spot::Spot;

#[test]
fn a_read_that_is_damaged_or_cut_is_made_again() {
    for source in [at_namenode(), at_gateway()] {
        source.write("file", FileSpec::new(10_000).block_size(4096));
        for meddler in [flipping_reads(1), cutting_reads(1)] {
            let target = Spot::on(&NEAR);
            meddler.on("source", copy(&source, &target)).run().exits(0);
            assert_eq!(meddler.strikes(), 1);
            target.assert_copy_of(&source);
        }
    }
}

#[test]
fn a_file_that_always_comes_damaged_fails() {
    let (source, target) = (at_namenode().with(&["file"]), Spot::local());
    let report = flipping_reads(usize::MAX).on("source", copy(&source, &target)).report(1);
    assert!(listed(&report, "failures", "error")[0].contains("damaged on the way"), "{report}");
    assert!(target.files().is_empty());
}

#[test]
fn the_parts_of_a_file_are_read_once_and_checked_together() {
    let (source, target) = (at_namenode(), Spot::on(&NEAR));
    source.write("file", FileSpec::new((32 << 20) + 5000).block_size(16 << 20));
    let meddler = flipping_reads(1);
    meddler.on("source", copy(&source, &target)).run().exits(0);
    // Two tries of two parts, each asked of the NameNode and then of the DataNode.
    assert_eq!((meddler.strikes(), meddler.requests("op=OPEN").len()), (1, 8));
    target.assert_copy_of(&source);
}

#[test]
fn a_damaged_tail_is_not_appended() {
    let (source, target) = (at_namenode(), Spot::on(&NEAR));
    source.write("log", FileSpec::new(1000));
    copy(&source, &target).run().exits(0);
    source.judge.append(&source.at("log"), 1000);
    let meddler = Meddler::new(|exchange| {
        let mut reply = exchange.forward();
        if exchange.has("offset=1000") && reply.starts_with(b"HTTP/1.1 200") && exchange.strikes(1) {
            *reply.last_mut().unwrap() ^= 1;
        }
        reply
    });
    assert_counts(&meddler.on("source", copy(&source, &target)).report(0), [("bytes", 1000)]);
    assert_eq!(meddler.strikes(), 1);
    target.assert_copy_of(&source);
}

#[test]
fn a_damaged_write_is_made_again() {
    let source = Spot::on(&NEAR);
    source.write("file", FileSpec::new(10_000).block_size(4096));
    for target in [at_namenode(), at_gateway()] {
        let meddler = flipping_a_write();
        meddler.on("target", copy(&source, &target)).run().exits(0);
        assert_eq!(meddler.strikes(), 1);
        target.assert_copy_of(&source);
    }
}

#[test]
fn any_checksum_scheme_and_any_cut_into_blocks_is_checked_by_one_read() {
    let (source, target) = (at_namenode(), Spot::local());
    source.write("crc32", FileSpec::new(9000).block_size(4096).checksum(ChecksumType::Crc32, 1024));
    source.write("joined", FileSpec::new(700));
    source.write("rest", FileSpec::new(900));
    source
        .judge
        .shell(&["-concat", &source.at("joined"), &source.at("rest"), &source.clone().with(&["end"]).at("end")])
        .assert_success();
    source.write("grown", FileSpec::new(700));
    source.judge.snapshot(&source.path, "s");
    source.judge.append(&source.at("grown"), 500);
    let (frozen, meddler) = (source.join(".snapshot/s"), Meddler::new(|exchange| exchange.forward()));
    meddler.on("source", copy(&frozen, &target)).run().exits(0);
    assert_eq!(meddler.requests("op=OPEN").len(), 6);
    target.assert_has_bytes_of(&frozen);
    copy(PLAIN.gateway_url("httpfs", &frozen.path), &target).args(["--checksum"]).run().exits(0);
}

#[test]
fn an_open_file_is_copied_as_far_as_it_can_be_read() {
    for source in [at_namenode(), at_gateway()] {
        let (target, meddler) = (Spot::local(), flipping_reads(2));
        let file = source.judge.hold_open(&source.at("log"), FileSpec::new(10_000).block_size(4096));
        assert_counts(&meddler.on("source", copy(&source, &target)).report(0), [("copied", 1)]);
        target.assert_has_bytes_of(&source);
        file.add(1000);
        copy(&source, &target).run().exits(0);
        target.assert_has_bytes_of(&source);
        file.close();
        copy(&source, &target).run().exits(0);
        target.assert_copy_of(&source);
    }
}

#[test]
fn a_file_that_is_reopened_after_its_copy_is_seen_to_grow() {
    // In a directory of files alone, in one with a subdirectory, and in one of several pages.
    let logs = ["leaf/log", "log", "long/log"];
    let others = ["leaf/a", "a", "long/a", "long/b", "long/c", "long/d", "long/e"];
    for source in [at_namenode(), at_gateway()] {
        let (source, target) = (source.with(&logs).with(&others), Spot::on(&NEAR));
        copy(&source, &target).run().exits(0);
        let files = logs.map(|name| source.judge.reopen(&source.at(name), 10));
        let meddler = Meddler::new(|exchange| exchange.forward());
        let report = meddler.on("source", copy(&source, &target)).report(0);
        assert_counts(&report, [("appended", 3), ("unchanged", 7)]);
        target.assert_has_bytes_of(&source);
        // Asking for blocks sets a file's access time.
        assert!(meddler.requests("/a?op=GET_BLOCK_LOCATIONS").is_empty());
        files.into_iter().for_each(|file| file.close());
    }
}

#[test]
fn a_namenode_is_told_to_sync_and_a_gateway_is_said_not_to() {
    let (source, before) = (Spot::on(&NEAR).with(&["a", "b", "c"]), PLAIN.datanode_counter("FsyncCount"));
    assert!(!copy(&source, at_namenode()).run().exits(0).stderr.contains("sync"));
    assert!(PLAIN.datanode_counter("FsyncCount") >= before + 3);
    copy(&source, at_gateway()).run().exits(0).says("dfs.datanode.synconclose");
}
