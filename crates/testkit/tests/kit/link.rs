use std::thread;
use std::time::{Duration, Instant};

use testkit::{Fault, FileSpec, Lane, Link};

use crate::SHARED;

/// One test, because a cluster has one link.
#[test]
fn delays_and_damages_what_crosses_it() {
    let (judge, link) = (SHARED.judge(), Link::to(&SHARED));
    let url = link.url("/linked");
    judge.write(&url, FileSpec::new(100_000));
    assert_eq!(judge.read(&url), judge.read("/linked"));
    assert!(link.bytes(Lane::ToDataNode) > 100_000 && link.bytes(Lane::FromDataNode) > 100_000);

    // A new client: a round trip to connect and one to ask, for the NameNode and then the DataNode.
    link.set_round_trip(Duration::from_millis(200));
    let start = Instant::now();
    judge.shell(&["-checksum", &url]).assert_success();
    assert!(start.elapsed() >= Duration::from_millis(800));
    link.set_round_trip(Duration::ZERO);

    link.set_silent(true);
    thread::scope(|scope| {
        let asker = scope.spawn(|| judge.exists(&url));
        thread::sleep(Duration::from_millis(500));
        assert!(!asker.is_finished());
        link.set_silent(false);
    });

    let copy = |to: &str| judge.shell(&["-Ddfs.client.max.block.acquire.failures=0", "-cp", &url, &link.url(to)]);
    for (fault, lane, complaint) in [
        (Fault::Cut, Lane::ToDataNode, "are bad"),
        (Fault::FlipBit, Lane::ToDataNode, "are bad"),
        (Fault::FlipBit, Lane::FromDataNode, "Checksum"),
    ] {
        link.arm(fault, lane, 10_000);
        let output = copy(&format!("/linked-{fault:?}-{lane:?}"));
        assert!(link.has_struck() && output.stderr.contains(complaint), "{fault:?} {lane:?}: {}", output.stderr);
    }
}
