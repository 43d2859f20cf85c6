//! Shared edits in a directory, where only fencing keeps out a second writer; and more NameNodes than two.

use testkit::{Daemon, Failover, Sshd, wait_until};

use super::rig::{Rig, by_howdah, impatient, plan};

#[test]
#[ignore = "needs sshd, and starts a cluster of its own"]
fn a_frozen_namenode_is_replaced_only_for_a_fit_standby_and_once_sshfence_has_killed_it() {
    let sshd = Sshd::start();
    let plan = impatient(plan(1, Failover { shares_a_directory: true, ..by_howdah() }))
        .property("dfs.ha.fencing.methods", format!("shell(echo slow; sleep 600)\nsshfence(:{})", sshd.address.port()))
        .property("dfs.ha.fencing.ssh.private-key-files", sshd.private_key().display())
        .property("howdah.ha.fencing.timeout", "7s");
    let rig = Rig::start(plan);
    let (writer, old) = (rig.writer("/written"), rig.active());
    let (active, standby, controller) = (Daemon::NameNode(old), Daemon::NameNode(1 - old), Daemon::Controller(1 - old));
    let safe_mode =
        |change| rig.judge().dfsadmin(&["-fs", &format!("hdfs://{}", rig.address(standby)), "-safemode", change]);
    let count = |name| rig.metric(controller, &format!("howdah_zkfc_{name}_total"));

    safe_mode("enter").assert_success();
    rig.ha("failover").run().exits(3).says("safemode");
    rig.pause(active);
    wait_until("the standby had passed twice", || count("failed_takeovers") >= 2.0);
    assert_eq!(count("failed_fencings"), 0.0);

    safe_mode("leave").assert_success();
    wait_until("both methods had failed twice", || count("failed_fencings") >= 4.0);
    assert_eq!(rig.state_of(standby).unwrap(), "standby");
    assert!(rig.log(controller).contains("took over 7s") && rig.log(controller).contains("Permission denied"));

    let tries = count("failed_takeovers");
    wait_until("another try had ended", || count("failed_takeovers") > tries);
    wait_until("the next had begun", || rig.log(controller).lines().last().is_some_and(|line| line == "slow"));
    rig.pause(Daemon::ZooKeeper);
    wait_until("a method was broken off", || rig.log(controller).contains("is broken off"));
    rig.resume(Daemon::ZooKeeper);

    sshd.admit();
    writer.wait_for_more();
    rig.resume(active);
    assert!(!rig.is_running(active) && count("fencings") == 1.0);
    rig.wait_until_sound();

    // With no process to kill, the port's silence is the proof.
    rig.kill(standby);
    rig.wait_for_writes(&writer, old);
    writer.assert_nothing_is_lost();
}

#[test]
#[ignore = "starts a cluster of its own"]
fn of_three_namenodes_an_observer_is_never_chosen() {
    let plan = plan(2, by_howdah()).property("dfs.ha.tail-edits.in-progress", true);
    let rig = Rig::start(plan.property("dfs.namenode.state.context.enabled", true));
    let writer = rig.writer("/written");
    for to in [2, 1] {
        wait_until("both standbys were fit", || rig.status()["can_lose"]["namenodes"] == 2);
        rig.ha(&format!("failover --to nn{to}")).run().exits(0);
        assert_eq!(rig.active(), to);
    }
    let mut observe = rig.java("org.apache.hadoop.hdfs.tools.DFSHAAdmin");
    super::upkeep::run_confirming(observe.args(["-transitionToObserver", "--forcemanual", "nn2"]));
    wait_until("its controller had left", || rig.status()["namenodes"][2]["controller"] == "out");
    rig.ha("failover --to nn2").run().exits(3).says("observer");

    // Its reads wait until it has the client's last write.
    let provider =
        "-Ddfs.client.failover.proxy.provider.ns=org.apache.hadoop.hdfs.server.namenode.ha.ObserverReadProxyProvider";
    rig.judge().shell(&[provider, "-touchz", "/fresh"]).assert_success();
    rig.judge().shell(&[provider, "-ls", "/fresh"]).assert_success();
    assert!(rig.bean(Daemon::NameNode(2), "RpcDetailedActivity*")["GetFileInfoNumOps"].as_u64() > Some(0));

    rig.kill(Daemon::NameNode(1));
    writer.wait_for_more();
    assert_eq!((rig.active(), rig.state_of(Daemon::NameNode(2)).unwrap()), (0, "observer".into()));
    writer.assert_nothing_is_lost();
}
