//! Copies into, out of and between erasure-coded directories.

use std::fs;

use serde_json::Value;
use testkit::{Aspect, ChecksumType, Cluster, FileSpec, Kerberos};

use crate::clusters::{FAR, NEAR, with_small_blocks};
use crate::command::{copy, howdah};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

#[track_caller]
pub fn assert_same_bytes(a: (&Cluster, &str), b: (&Cluster, &str)) {
    a.0.judge().describe(a.1).assert_same(&b.0.judge().describe(b.1), &[Aspect::Content]);
}

fn policy_of(cluster: &Cluster, path: &str) -> Option<String> {
    cluster.judge().list(path)[""].erasure_policy.clone()
}

/// The bytes of every internal block, from the DataNodes' disks.
fn stored_blocks(cluster: &Cluster, path: &str) -> Vec<(usize, usize, Vec<u8>)> {
    cluster.replicas(path).into_iter().map(|it| (it.block, it.stripe_index, fs::read(it.file).unwrap())).collect()
}

fn loses_policy(report: &Value) -> bool {
    report["not_kept"].as_array().unwrap().iter().any(|lost| lost["attribute"] == "erasure-policy")
}

#[test]
fn a_tree_is_striped_and_comes_back_in_spite_of_a_corrupt_block() {
    let (near, far) = (NEAR.judge(), FAR.judge());
    let policy = far.add_erasure_policy("rs", 2, 1, 64);
    far.set_erasure_policy("/striped", &policy);
    far.set_erasure_policy("/striped/own", "XOR-2-1-1024k");
    let file = |length| FileSpec::new(length).block_size(128 * KIB);
    near.write_all([0, 1, 64 * KIB + 1, 600_000].map(|length| (format!("/to-stripe/{length}"), file(length))));
    near.write("/to-stripe/own/file", file(MIB + 777));
    let (source, target) = (NEAR.url("/to-stripe"), FAR.url("/striped"));

    assert_eq!(copy(&source, &target).report(0)["copied"], 5);
    assert_same_bytes((&NEAR, "/to-stripe"), (&FAR, "/striped"));
    assert_eq!(policy_of(&FAR, "/striped/600000"), Some(policy));
    assert_eq!(policy_of(&FAR, "/striped/own/file").unwrap(), "XOR-2-1-1024k");
    assert_eq!(copy(&source, &target).report(0)["unchanged"], 5);

    near.set_times("/to-stripe/600000", 1000, -1);
    near.append("/to-stripe/1", 5000);
    let report = copy(&source, &target).report(0);
    assert_eq!([&report["updated"], &report["copied"], &report["bytes"]], [1, 1, 5001]);

    FAR.replicas("/striped/600000")[1].flip_bit(70_000);
    FAR.replicas("/striped/own/file")[0].flip_bit(5);
    let back = copy(&target, NEAR.url("/unstriped")).run();
    back.exits(0).says("is corrupt").says("erasure-policy");
    assert_same_bytes((&NEAR, "/to-stripe"), (&NEAR, "/unstriped"));
    assert_same_bytes((&NEAR, "/to-stripe"), (&FAR, "/striped"));
}

#[test]
fn an_open_striped_file_gives_its_finished_groups_and_later_the_rest() {
    let (near, far) = (NEAR.judge(), FAR.judge());
    far.set_erasure_policy("/striped-open", &far.add_erasure_policy("xor", 2, 1, 16));
    let open = far.hold_open("/striped-open/file", FileSpec::new(150 * KIB).block_size(32 * KIB));
    let run = || copy(FAR.url("/striped-open"), NEAR.url("/striped-open")).report(0);
    assert_eq!(run()["bytes"], 128 * KIB);
    open.close();
    assert_eq!(run()["bytes"], 22 * KIB);
    assert!(near.read("/striped-open/file") == far.read("/striped-open/file"));
}

#[test]
#[ignore = "starts a cluster of five DataNodes"]
fn every_codec_stores_the_blocks_that_java_would() {
    let cluster = with_small_blocks().datanodes(5).start();
    let judge = cluster.judge();
    let added = |codec, data, parity| (judge.add_erasure_policy(codec, data, parity, 8), 8 * KIB, u64::from(data));
    let built_in = ("RS-3-2-1024k".to_owned(), MIB, 3);
    for (policy, cell, data) in [added("rs", 2, 3), added("rs-legacy", 3, 2), added("xor", 4, 1), built_in] {
        let [plain, by_java, by_howdah, back] = ["plain", "java", "howdah", "back"].map(|it| format!("/{policy}/{it}"));
        judge.set_erasure_policy(&by_java, &policy);
        judge.set_erasure_policy(&by_howdah, &policy);
        let stripe = cell * data;
        let lengths = if cell == MIB { vec![stripe + cell + 9] } else { vec![1, cell + 1, stripe, 5 * stripe - 700] };
        for length in &lengths {
            let file = FileSpec::new(*length).block_size(2 * cell);
            // These CRCs do not fit a cell, so they cannot be relayed.
            let unfit = file.checksum(ChecksumType::Crc32, 2 * cell as u32);
            judge.write(&format!("{plain}/{length}"), if *length == stripe { unfit } else { file });
            judge.write(&format!("{by_java}/{length}"), file);
        }
        copy(cluster.url(&plain), cluster.url(&by_howdah)).run().exits(0);
        for length in &lengths {
            let [expected, written] =
                [&by_java, &by_howdah].map(|it| stored_blocks(&cluster, &format!("{it}/{length}")));
            assert!(!written.is_empty() && written == expected, "{policy}, {length} bytes");
        }
        let aspects = [Aspect::Content, Aspect::Checksum, Aspect::ErasurePolicy];
        judge.describe(&by_java).assert_same(&judge.describe(&by_howdah), &aspects);
        assert!(loses_policy(&copy(cluster.url(&by_java), cluster.url(&back)).report(0)));
        assert_same_bytes((&cluster, &plain), (&cluster, &back));
        assert!(!loses_policy(&copy(cluster.url(&by_java), cluster.url(&by_howdah)).report(0)));
    }

    judge.set_erasure_policy("/large", "RS-3-2-1024k");
    judge.write("/large-source/file", FileSpec::new(40 * MIB + 1).block_size(4 * MIB));
    let syncs = cluster.datanode_counter("FsyncCount");
    copy(cluster.url("/large-source"), cluster.url("/large")).run().exits(0);
    assert!(cluster.datanode_counter("FsyncCount") - syncs >= cluster.replicas("/large/file").len() as u64);
    assert_eq!(cluster.rpc_calls()["concat"], 1);
    assert_same_bytes((&cluster, "/large-source"), (&cluster, "/large"));
    let read = cluster.datanode_counter("BytesRead");
    howdah(["diff", "--checksum", &cluster.url("/large-source"), &cluster.url("/large")]).run().exits(0);
    assert_eq!(cluster.datanode_counter("BytesRead"), read, "stored CRCs are compared");
}

#[test]
#[ignore = "starts a secure cluster with a KMS"]
fn striping_composes_with_block_tokens_and_encryption_zones() {
    let cluster = with_small_blocks().datanodes(3).kerberos(Kerberos::default()).kms().start();
    let judge = cluster.judge();
    let run = |from, to| copy(cluster.url(from), cluster.url(to)).env(cluster.client_env()).report(0);
    let policy = judge.add_erasure_policy("rs", 2, 1, 64);
    judge.create_key("key", [7; 16]);
    judge.create_zone("/zone", "key");
    judge.set_erasure_policy("/zone/striped", &policy);
    judge.set_erasure_policy("/striped", &policy);
    judge.write("/plain/file", FileSpec::new(700_001).block_size(128 * KIB));
    for (from, to) in [("/plain", "/striped"), ("/striped", "/zone/striped")] {
        assert_eq!(run(from, to)["copied"], 1);
        judge.set_times(&format!("{to}/file"), 1000, -1);
        assert_eq!(run(from, to)["updated"], 1);
        assert_same_bytes((&cluster, "/plain"), (&cluster, to));
    }
    assert_eq!(policy_of(&cluster, "/zone/striped/file"), Some(policy));
    assert!(stored_blocks(&cluster, "/zone/striped/file") != stored_blocks(&cluster, "/striped/file"));
    cluster.kill(cluster.replicas("/zone/striped/file")[0].datanode);
    run("/zone/striped", "/zone/replicated");
    assert_same_bytes((&cluster, "/plain"), (&cluster, "/zone/replicated"));
}
