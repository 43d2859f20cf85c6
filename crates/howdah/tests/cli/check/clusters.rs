//! NameNodes, DataNodes and clocks. Every address here is one that the test itself listens on.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use testkit::setup::FAKETIME;
use testkit::{Bucket, Cluster, Daemon, Ha, Hadoop};

use super::{CONTINUOUS, Checked, Jobs, KEEP, job};
use crate::clouds::{MINIO, Prefix};
use crate::clusters::{FAR, NEAR};
use crate::command::howdah_at;
use crate::relay::{CREDENTIAL, Relay, relay};
use crate::spot::{SMALL, Spot, pair};

#[test]
fn servers_that_never_answer_cost_seconds_for_any_number_of_jobs() {
    let silent = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [one, two, bucket] = silent.each_ref().map(|listener| listener.local_addr().unwrap());
    let (source, target) = pair(&["a"]);
    let mut text = job("a", &source.url, &target.url, KEEP) + &job("s3", &source.url, "s3://bucket/x", "");
    for number in 0..100 {
        text += &job(&format!("j{number}"), &format!("hdfs://{one}/{number}"), &format!("hdfs://{two}/{number}"), "");
    }
    let keys = [("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "secret"), ("AWS_REGION", "us-east-1")];
    let jobs = Jobs::of(&text).env(keys).env([("AWS_ENDPOINT_URL", format!("http://{bucket}"))]);
    let began = Instant::now();
    let checked = jobs.check(4);
    assert!(began.elapsed() < Duration::from_secs(20), "{:?}", began.elapsed());
    checked.finds("failed", "namenode", &format!("{one}: no answer"));
    checked.finds("failed", "reach", "no answer");
    let results = Vec::from_iter(checked.0["jobs"].as_array().unwrap().iter().map(|job| &job["result"]));
    assert!(results[0] == "ok" && results[1..].iter().all(|it| *it == "failed"), "{results:?}");
    silent[0].set_nonblocking(true).unwrap();
    assert_eq!(silent[0].incoming().take_while(Result::is_ok).count(), 1);
}

#[test]
fn datanodes_are_tried_through_the_relay() {
    let (source, target) = pair(&["a"]);
    let namenode = NEAR.address(Daemon::NameNode(0));
    let through = |relay: &Relay| {
        let cluster = format!("[cluster.\"{namenode}\"]\nvia = \"{}\"\n", relay.address);
        Jobs::of(&(cluster + &job("a", &source.url, &target.url, KEEP))).env([CREDENTIAL])
    };
    let relay = Relay::start(relay("127.0.0.1").env([CREDENTIAL]));
    let checked = through(&relay).check(0);
    checked.finds("ok", "datanodes", &format!("1 of 1 live DataNodes through {}", relay.address));
    relay.assert_carried(NEAR.address(Daemon::DataNode(0)), SMALL);
    let refused = through(&relay).env([(CREDENTIAL.0, "ann:hush")]).check(4);
    refused.finds("failed", "namenode", "relay");
    assert!(!refused.0.to_string().contains("hush") && !checked.0.to_string().contains("s3cret"));
}

/// The skew is simulated: libfaketime shifts the clock that howdah sees.
#[test]
fn a_simulated_skew_shows_against_each_side() {
    let (source, mirror) = (Spot::on(&NEAR).with(&["a"]), Spot::on(&FAR));
    mirror.give_to("alice", "staff");
    let bucket = Prefix::new(&*MINIO).url;
    let jobs =
        Jobs::of(&(job("a", &source.url, &bucket, "") + &job("b", &source.url, &mirror.url, "repository = true")));
    for (shift, user, code, result, way) in
        [("+2m", "backup", 0, "note", "behind"), ("-10m", "alice", 1, "failed", "ahead")]
    {
        let words = ["-f", shift, env!("CARGO_BIN_EXE_howdah"), "check", "--config", &jobs.file];
        let shifted = howdah_at(FAKETIME.program("faketime"), words).env([("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
        let checked = Checked::new(shifted.env(MINIO.env()).as_user(user).report(code));
        for side in [NEAR.url(""), FAR.url(""), "s3://bucket".into()] {
            assert!(checked.finds(result, "clock", &format!("of {side} is")).contains("NTP"));
        }
        checked.finds(result, "clock", way);
    }
}

#[test]
#[ignore = "it breaks a cluster of its own"]
fn each_namenode_and_datanode_is_tried_and_so_is_the_limit_of_snapshots() {
    let builder = Cluster::builder().ha(Ha::default()).datanodes(2);
    let cluster = builder.property("dfs.namenode.snapshot.max.limit", 5).start();
    let source = Spot::on(&cluster).with(&["a"]);
    let jobs = Jobs::one(&source.url, &Spot::local().url, KEEP).env(cluster.client_env());
    let checked = jobs.passes();
    checked.assert_all_ok();
    checked.finds("ok", "namenode", "is active");
    checked.finds("ok", "namenode", "is a standby");

    ["s1", "s2", "s3"].iter().for_each(|name| source.judge.snapshot(&source.path, name));
    jobs.passes().finds("note", "snapshots", "has 4 of at most 5");
    jobs.fails("snapshots", "limit is 5");
    source.judge.delete_snapshot(&source.path, "s1");

    source.judge.set_safe_mode(true);
    jobs.check(1).finds("failed", "namenode", "safe mode");
    source.judge.set_safe_mode(false);

    cluster.pause(Daemon::DataNode(1));
    jobs.check(1).finds("failed", "datanodes", &format!("{} (no answer", cluster.address(Daemon::DataNode(1))));
    cluster.kill(Daemon::DataNode(1));
    let plain = Jobs::one(&source.url, &Spot::local().url, "").env(cluster.client_env()).run_by("alice");
    plain.check(1).finds("failed", "datanodes", "reaches 1 of 2");
    cluster.restart(Daemon::DataNode(1));

    let (old, new) = (cluster.active_namenode().unwrap(), cluster.fail_over());
    cluster.pause(old);
    let checked = jobs.check(1);
    checked.finds("failed", "namenode", "a failover would stop");
    checked.finds("ok", "read", "bytes were read");
    cluster.kill(new);
    cluster.resume(old);
    jobs.check(4).finds("failed", "namenode", &cluster.address(new).to_string());
}

#[test]
#[ignore = "it starts other releases"]
fn the_oldest_and_newest_releases_answer_every_question() {
    for release in [Hadoop::V2_7_3, Hadoop::V3_5_0] {
        let cluster = Cluster::builder().hadoop(release).start();
        let (source, target) = (Spot::on(&cluster).with(&["inner/a"]), Spot::on(&FAR));
        let inner = source.join("inner");
        cluster.judge().dfsadmin(&["-allowSnapshot", &inner.path]).assert_success();
        Jobs::one(&source.url, &target.url, KEEP).fails("snapshots", &inner.path);
        let jobs = Jobs::one(&inner.url, &target.url, KEEP);
        jobs.passes().assert_all_ok();
        Jobs::one(&inner.url, &target.url, &format!("{KEEP}\n{CONTINUOUS}")).check(0).assert_all_ok();
        Jobs::one(&inner.url, &Spot::local().url, "").run_by("alice").passes().finds("ok", "clock", "within");
    }
}
