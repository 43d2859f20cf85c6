//! A cluster that comes up on howdah's daemons by the usual steps, and what it then lives through.

use std::os::unix::fs::FileExt;

use serde_json::json;
use testkit::{Daemon, Hadoop, Kerberos, Protection, Sandbox, wait_until};

use super::rig::{JOURNALNODES, Rig, by_howdah, plan};
use crate::command::howdah;

/// For `zkfc:test-only`.
const DIGEST_ACL: &str = "digest:zkfc:ICWPvkd5ABo7ka2V5F/eXFlqDGE=:rwcda";

#[test]
fn a_cluster_on_howdahs_daemons_loses_no_write() {
    let plan = plan(1, by_howdah()).property("dfs.ha.tail-edits.in-progress", true);
    // So only a closed connection can tell of a NameNode's death.
    let plan = plan.property("ha.health-monitor.check-interval.ms", 3_600_000);
    let rig = Rig::start(
        plan.property("ha.zookeeper.acl", DIGEST_ACL).property("ha.zookeeper.auth", "digest:zkfc:test-only"),
    );
    live_through_faults(&rig);
    rig.ha("format-zk -Dha.zookeeper.auth=digest:zkfc:wrong").run().exits(4).says("ZooKeeper denies access");
    rig.ha("failover").as_user("alice").run().exits(3).says("Superuser privilege is required");
    let by_alice =
        rig.judge().as_user("alice").tool("org.apache.hadoop.hdfs.tools.DFSHAAdmin", &["-failover", "nn0", "nn1"]);
    assert!(by_alice.code != 0 && by_alice.stderr.contains("dfs.cluster.administrators"), "{by_alice:?}");

    let lingerers =
        Vec::from_iter((0..80).map(|_| std::net::TcpStream::connect(rig.address(JOURNALNODES[0])).unwrap()));
    assert_eq!(rig.status()["journalnodes"][0]["is_up"], true);
    assert_eq!(lingerers[0].peek(&mut [0]).unwrap(), 0, "the oldest has made room");
    drop(lingerers);
    // As with the configuration of another cluster. Nothing may be fenced for it.
    rig.ha("failover -Ddfs.ha.automatic-failover.enabled=false").run().exits(3).says("nothing was changed");

    let mistaken = rig.ha("status -Ddfs.ha.fencing.methods=sshfence").run();
    assert!(mistaken.exits(0).stdout.contains("Mistake: dfs.ha.fencing.methods has sshfence alone"), "{mistaken:?}");
    rig.ha("status -Ddfs.ha.fencing.methods=").run().exits(1);
    rig.ha("zkfc -Ddfs.ha.namenode.id=nn0 -Ddfs.ha.fencing.methods=").run().exits(2).says("no fencing is configured");
    let second = "journalnode -Ddfs.journalnode.rpc-address=127.0.0.1:0 -Ddfs.journalnode.http-address=127.0.0.1:0";
    let directory = format!("-Ddfs.journalnode.edits.dir={}", rig.data_dir(JOURNALNODES[0]).display());
    rig.ha(second).args([directory]).run().exits(1).says("stop the JournalNode that holds it");

    let (active, get) =
        (rig.active(), |query| minreq::get(format!("http://{}/getJournal?{query}", rig.web_address(JOURNALNODES[0]))));
    let queries = [
        "jid=ns&segmentTxId=1",
        "jid=ns&segmentTxId=999999",
        "jid=ns&segmentTxId=1&storageInfo=-67:1:0:other",
        "jid=ns",
    ];
    assert_eq!(queries.map(|query| get(query).send().unwrap().status_code), [200, 404, 403, 400]);
    assert!(rig.metric(JOURNALNODES[0], "howdah_journal_batches_total") > 0.0);
    assert_eq!([active, 1 - active].map(|n| rig.metric(Daemon::Controller(n), "howdah_zkfc_leading")), [1.0, 0.0]);

    rig.kill(Daemon::ZooKeeper);
    wait_until("the controller said so", || {
        rig.metric(Daemon::Controller(1 - active), "howdah_zkfc_in_election") == 0.0
    });
    rig.ha("failover --dry-run").run().exits(3).says("is out");
    assert_eq!(rig.active(), active);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn so_does_one_of_hadoop_2() {
    live_through_faults(&Rig::start(plan(1, by_howdah()).hadoop(Hadoop::V2_7_3)));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn so_does_one_with_kerberos_and_tls() {
    let rig =
        Rig::start(plan(1, by_howdah()).kerberos(Kerberos { rpc: Protection::Privacy, ..Kerberos::default() }).https());
    live_through_faults(&rig);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn so_does_one_of_hadoop_2_with_kerberos() {
    let rig = Rig::start(plan(1, by_howdah()).hadoop(Hadoop::V2_7_3).kerberos(Kerberos::default()));
    live_through_faults(&rig);

    let journalnode = &rig.ha("status").report(0)["journalnodes"][0];
    assert!(journalnode["problem"].as_str().unwrap().contains("only accessible by hdfs/"), "{journalnode}");
    let alone = format!("-Ddfs.namenode.shared.edits.dir=qjournal://{}/ns", rig.address(JOURNALNODES[0]));
    let by_jmx =
        rig.ha("status").args([alone, format!("-Ddfs.journalnode.http-address={}", rig.web_address(JOURNALNODES[0]))]);
    assert!(by_jmx.report(0)["journalnodes"][0]["epoch"].as_u64() > Some(1));
    let url = format!("http://{}/getJournal?jid=ns&segmentTxId=1", rig.web_address(JOURNALNODES[0]));
    assert_eq!(minreq::get(&url).send().unwrap().status_code, 401);
    let by_curl = |user| {
        let mut curl = std::process::Command::new("curl");
        curl.args(["-s", "-o", "/dev/null", "-w", "%{http_code}", "--noproxy", "*", "--negotiate", "-u", ":", &url]);
        testkit::setup::run(curl.envs(rig.client_env()).env("KRB5CCNAME", rig.realm().ticket_cache(user)))
    };
    assert_eq!(["alice", "hdfs/elsewhere"].map(by_curl), ["403", "200"]);
}

#[test]
fn mistakes_are_named_before_anything_is_started() {
    let home = Sandbox::create();
    let ha =
        |words: &str| howdah(["ha"]).args(words.split(' ')).args(["--conf".as_ref(), home.path().as_os_str()]).run();
    ha("status").exits(2).says("dfs.nameservices is not set");
    ha("journalnode -Ddfs.journalnode.rpc-address=127.0.0.1:0 -Ddfs.journalnode.http-address=127.0.0.1:0")
        .exits(2)
        .says("dfs.journalnode.edits.dir is no absolute path");
    ha("journalnode -Ddfs.journalnode.rpc-address=127.0.0.1:0 -Ddfs.journalnode.http-address=127.0.0.1:0 -Ddfs.journalnode.edits.dir=file:///j")
        .exits(2)
        .says("is no absolute path");
    let pair = "-Ddfs.nameservices=a -Ddfs.ha.namenodes.a=x,y -Ddfs.namenode.rpc-address=127.0.0.1:1";
    ha(&format!("zkfc {pair}")).exits(2).says("automatic-failover.enabled is not true");
    ha(&format!("zkfc {pair} -Ddfs.ha.automatic-failover.enabled=true")).exits(2).says("set dfs.ha.namenode.id");
    ha(&format!("format-zk {pair}")).exits(2).says("ha.zookeeper.quorum is not set");
}

fn live_through_faults(rig: &Rig) {
    let writer = rig.writer("/written");
    let status = rig.as_a_namenode("status").report(0);
    assert_eq!(status["zookeeper"]["lock_holder"], "nn0", "{status}");
    assert_eq!(status["can_lose"]["namenodes"], 1, "{status}");
    assert!(
        status["journalnodes"].as_array().unwrap().iter().all(|it| it["epoch"] == 1 && it["lag"].is_u64()),
        "{status}"
    );
    assert!(status["namenodes"][1]["lag"].is_u64() && status["namenodes"][1]["checkpoint_txid"] == 0, "{status}");
    rig.as_a_namenode("format-zk --force").run().exits(3).says("nn0 holds the lock");

    rig.haadmin("-failover nn0 nn1").assert_success();
    assert_eq!(rig.active(), 1);
    rig.wait_until_sound();
    assert_eq!((rig.ha("failover --dry-run").report(0)["to"].clone(), rig.active()), (json!("nn0"), 1));
    rig.ha("failover --to nn0").run().exits(0);
    assert_eq!(rig.active(), 0);
    writer.wait_for_more();

    // It comes back with a torn tail and a hole, and the recovery needs it.
    rig.kill(JOURNALNODES[2]);
    tear_the_open_segment(rig, JOURNALNODES[2]);
    let segments = || rig.journal_files(JOURNALNODES[0]).into_iter().filter(|name| name.starts_with("edits_0"));
    let before = segments().count();
    wait_until("two segments were finalized", || segments().count() >= before + 2);
    let missed = Vec::from_iter(segments());
    rig.kill(Daemon::NameNode(0));
    wait_until("the standby took over", || rig.active_namenode() == Some(Daemon::NameNode(1)));
    writer.wait_for_more();
    rig.kill(Daemon::NameNode(1));
    rig.kill(JOURNALNODES[1]);
    rig.restart(JOURNALNODES[2]);
    rig.wait_for_writes(&writer, 0);
    assert_eq!(rig.status()["can_lose"]["namenodes"], 0);
    rig.wait_until_sound();
    wait_until("the hole was filled", || missed.iter().all(|name| rig.journal_files(JOURNALNODES[2]).contains(name)));
    writer.assert_nothing_is_lost();
}

/// Half a record follows the last whole one.
pub fn tear_the_open_segment(rig: &Rig, journalnode: Daemon) {
    for name in
        rig.journal_files(journalnode).iter().filter(|it| it.starts_with("edits_inprogress") && !it.contains('.'))
    {
        let path = rig.data_dir(journalnode).join("ns/current").join(name);
        let end = std::fs::read(&path).unwrap().iter().rposition(|byte| *byte != 0xFF).map_or(0, |last| last + 4);
        std::fs::File::options()
            .write(true)
            .open(path)
            .unwrap()
            .write_all_at(b"\x03\0\0\0\x50torn", end as u64)
            .unwrap();
    }
}
