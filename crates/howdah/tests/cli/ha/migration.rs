//! From Java's daemons to howdah's and back, one at a time, under writes.

use testkit::{Builder, Daemon, Failover, Hadoop, Kerberos, Make, Protection};

use super::daemons::tear_the_open_segment;
use super::rig::{JOURNALNODES, Rig, by_howdah, plan};

fn on_java() -> Builder {
    plan(1, Failover { make: Make::Java, ..by_howdah() }).property("ha.zookeeper.session-timeout.ms", 5000)
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_running_cluster_moves_to_howdah_and_back() {
    move_there_and_back(on_java().property("dfs.ha.tail-edits.in-progress", true));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn so_does_one_of_hadoop_2() {
    move_there_and_back(on_java().hadoop(Hadoop::V2_7_3));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn so_does_one_with_kerberos() {
    move_there_and_back(on_java().kerberos(Kerberos { rpc: Protection::Integrity, ..Kerberos::default() }));
}

/// Each mix of the two makes goes through a failover, and so through a recovery of the journal.
fn move_there_and_back(plan: Builder) {
    let rig = Rig::start(plan);
    let (writer, daemons) =
        (rig.writer("/written"), [&JOURNALNODES[..], &[Daemon::Controller(0), Daemon::Controller(1)]].concat());
    for (step, &daemon) in daemons.iter().chain(&daemons).enumerate() {
        if step < daemons.len() && JOURNALNODES.contains(&daemon) {
            rig.kill(daemon);
            tear_the_open_segment(&rig, daemon);
        }
        rig.swap(daemon);
        // Java's controller says nothing of when it has joined the election.
        testkit::wait_until("a failover worked", || {
            rig.wait_until_sound();
            let active = rig.active();
            match step % 2 {
                0 => rig.ha("failover").run().code == Some(0),
                _ => rig.haadmin(&format!("-failover nn{active} nn{}", 1 - active)).code == 0,
            }
        });
        writer.wait_for_more();
        rig.wait_until_sound();
        // One controller of each make: each must fence for the other's crumb.
        if daemon == Daemon::Controller(0) {
            for _ in 0..2 {
                rig.kill(Daemon::NameNode(rig.active()));
                writer.wait_for_more();
                rig.wait_until_sound();
            }
        }
    }
    writer.assert_nothing_is_lost();
}
