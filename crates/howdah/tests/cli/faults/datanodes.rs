//! DataNodes that die or hang. The NameNode goes on offering them, as it does for ten minutes.

use std::time::{Duration, Instant};

use testkit::{Aspect, Cluster, Daemon, FileSpec, Lane, Sandbox};

use super::{assert_one_message, messages};
use crate::breakable::{A_QUARTER, Breakable, SLOWLY, write_source};
use crate::clusters::NEAR;

#[test]
#[ignore = "restarts a DataNode"]
fn a_datanode_that_dies_costs_a_pause() {
    lose_a_datanode("/dies", Cluster::kill);
}

#[test]
#[ignore = "waits out a pipeline's timeouts"]
fn a_datanode_that_hangs_costs_a_timeout() {
    lose_a_datanode("/hangs", Cluster::pause);
}

/// A read, a write and an append are under way together. Each must say in its log that it met the fault.
fn lose_a_datanode(root: &str, lose: fn(&Cluster, Daemon)) {
    let (stage, local) = (Breakable::take(), Sandbox::create());
    let (judge, path) = (stage.cluster.judge(), |name: &str| format!("{root}/{name}"));
    let file = |length| FileSpec::new(length).seed(1).block_size(256 << 10);
    judge.write(&path("read"), file(8 << 20));
    judge.write(&path("appended"), file(100_000));
    let (original, download) = (format!("{}/original", local.path().display()), local.path().join("download"));
    judge.write(&format!("file://{original}"), file(8 << 20));

    let slowly = |source: &str, target: &str| stage.copy(source, target).args(["--bandwidth", "2MiB", "-vv"]);
    let reading = slowly(&stage.link.url(&path("read")), &download.to_string_lossy()).start();
    let writing = slowly(&original, &stage.link.url(&path("written"))).start();
    let appending = stage.start_until(slowly(&original, &stage.link.url(&path("appended"))), Lane::ToDataNode, 3 << 20);
    lose(stage.cluster, Daemon::DataNode(1));
    reading.wait().exits(0).says("a replica failed");
    writing.wait().exits(0).says("try 1 of a part failed");
    appending.wait().exits(0).says("is copied anew");

    stage.cluster.heal();
    let expected = judge.describe(&path("read"));
    for copy in [format!("file://{}", download.display()), path("written"), path("appended")] {
        expected.assert_same(&judge.describe(&copy), &[Aspect::Content, Aspect::Open]);
    }
    assert_eq!(judge.list(root).names(), ["appended", "read", "written"]);
}

#[test]
#[ignore = "waits half a minute for the DataNodes, and restarts all three"]
fn losing_every_datanode_ends_the_runs_that_read_and_that_write() {
    let stage = Breakable::take();
    let judge = stage.cluster.judge();
    write_source(&NEAR.judge(), "/gone");
    // More than can be under way at once, however slow the machine makes the network look.
    judge.write_tree("/gone/many", 560, 10, FileSpec::new(100).replication(1));
    let write = || stage.copy(&NEAR.url("/gone"), &stage.link.url("/gone/target"));
    let read = |name: &str| {
        stage.copy(&stage.link.url(&format!("/gone/{name}")), &NEAR.url(&format!("/unread/{}", name.replace('/', "-"))))
    };
    let writing = stage.start_until(write().args(SLOWLY), Lane::ToDataNode, A_QUARTER);
    (0..3).for_each(|n| stage.cluster.kill(Daemon::DataNode(n)));
    let began = Instant::now();
    let (reading, reading_few) = (read("many").start(), read("many/d0000").start());

    assert_one_message(&writing.wait(), 4, "check the DataNodes");
    assert_one_message(&reading.wait(), 4, "check the DataNodes");
    let few = reading_few.wait();
    assert_eq!(messages(few.exits(1).says("9 more files for want of DataNodes")).len(), 2, "{}", few.stderr);
    assert!(began.elapsed() < Duration::from_secs(120), "it took {:?}", began.elapsed());
    assert!(!judge.exists("/gone/target/.howdah-run"));

    stage.cluster.heal();
    write().run().exits(0);
    NEAR.judge().describe("/gone").assert_same(&judge.describe("/gone/target"), Aspect::HDFS);
}
