//! Striped files on a cluster that loses blocks and DataNodes.

use std::fs;

use testkit::{Cluster, Daemon, FileSpec, Sandbox, wait_until};

use crate::clusters::{NEAR, with_small_blocks};
use crate::command::copy;
use crate::erasure::assert_same_bytes;

const CELL: u64 = 16 << 10;

/// With a directory `/striped` of three data and two parity blocks.
fn cluster() -> Cluster {
    // The cluster must not mend what a test has broken.
    let cluster = with_small_blocks().datanodes(5).property("dfs.namenode.redundancy.interval.seconds", 3600);
    let cluster = cluster.start();
    cluster.judge().set_erasure_policy("/striped", &cluster.judge().add_erasure_policy("rs", 3, 2, 16));
    cluster
}

#[test]
#[ignore = "starts a cluster of five DataNodes, and kills some"]
fn reads_survive_as_many_losses_as_there_is_parity() {
    let (cluster, local) = (cluster(), Sandbox::create());
    let judge = cluster.judge();
    let file = FileSpec::new(20 * CELL + 123).block_size(8 * CELL);
    let names = ["two", "scattered", "three"];
    NEAR.judge().write_all(names.map(|name| (format!("/losses/{name}"), file)));
    NEAR.judge().write("/losses/long", FileSpec::new(4 << 20));
    NEAR.judge().write("/losses/short", FileSpec::new(100));
    copy(NEAR.url("/losses"), cluster.url("/striped")).run().exits(0);
    let damages: [&[(usize, u64)]; 3] =
        [&[(0, 1), (2, 1)], &[(0, 0), (1, 2), (2, 4), (3, 5)], &[(0, 3), (1, 3), (4, 3)]];
    for (name, damage) in names.into_iter().zip(damages) {
        let blocks = cluster.replicas(&format!("/striped/{name}"));
        damage.iter().for_each(|(index, stripe)| blocks[*index].flip_bit(stripe * CELL + 600));
    }
    let out = local.path().join("out");
    copy(cluster.url("/striped"), &out).run().exits(1).says("/striped/three").says("parity makes up for 2");
    assert!(!out.join("three").exists());
    for name in ["two", "scattered"] {
        assert!(fs::read(out.join(name)).unwrap() == NEAR.judge().read("/losses/two"), "{name}");
    }
    assert_eq!(cluster.rpc_calls()["reportBadBlocks"], 9);
    for name in names {
        judge.delete(&format!("/striped/{name}"));
        NEAR.judge().delete(&format!("/losses/{name}"));
    }

    // A slow read loses two data blocks on its way.
    let (blocks, out) = (cluster.replicas("/striped/long"), local.path().join("long"));
    let connections = || cluster.bean(blocks[0].datanode, "DataNodeInfo")["XceiverCount"].as_u64();
    let (read_before, idle) = (cluster.datanode_counter("BlocksRead"), connections());
    let running = copy(cluster.url("/striped/long"), &out).args(["--bandwidth", "1M"]).start();
    wait_until("the read begins", || connections() > idle || cluster.datanode_counter("BlocksRead") > read_before);
    blocks[..2].iter().for_each(|block| cluster.kill(block.datanode));
    assert!(!running.has_ended());
    running.wait().exits(0);
    assert!(fs::read(out).unwrap() == NEAR.judge().read("/losses/long"));

    // Java now needs howdah's parity.
    assert_same_bytes((&NEAR, "/losses"), (&cluster, "/striped"));

    // Comparing a prefix and appending the rest read ranges that end and begin anywhere.
    let whole = NEAR.judge().read("/losses/long");
    for length in [1, CELL - 1, 3 * CELL, 7 * CELL + 777, (4 << 20) - 5] {
        NEAR.judge().write_bytes("/prefix", &whole[..length as usize]);
        assert_eq!(copy(cluster.url("/striped/long"), NEAR.url("/prefix")).report(0)["appended"], 1, "{length}");
        assert!(NEAR.judge().read("/prefix") == whole, "{length}");
        NEAR.judge().delete("/prefix");
    }
}

#[test]
#[ignore = "starts a cluster of five DataNodes, and kills one"]
fn a_write_survives_the_death_of_a_datanode_and_says_that_it_has_less_redundancy() {
    let cluster = cluster();
    NEAR.judge().write("/dying/file", FileSpec::new(4 << 20).block_size(512 << 10));
    let running = copy(NEAR.url("/dying"), cluster.url("/striped")).args(["--bandwidth", "1M"]).start();
    wait_until("the write is under way", || cluster.datanode_counter("BytesWritten") > 500_000);
    cluster.kill(Daemon::DataNode(0));
    running.wait().exits(0).says("less redundancy");
    cluster.kill(Daemon::DataNode(1));
    assert_same_bytes((&NEAR, "/dying"), (&cluster, "/striped"));
}
