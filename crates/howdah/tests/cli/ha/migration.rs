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
        if let Daemon::Controller(_) = daemon {
            // The killed one's session lasts this long, and its end may cause a failover.
            std::thread::sleep(std::time::Duration::from_secs(7));
        }
        rig.wait_until_sound();
        let active = rig.active();
        testkit::wait_until("a failover worked", || {
            let (worked, said) = match step % 2 {
                0 => {
                    let ended = rig.ha("failover").run();
                    (ended.code == Some(0), ended.stderr)
                }
                _ => {
                    let ended = rig.haadmin(&format!("-failover nn{active} nn{}", 1 - active));
                    (ended.code == 0, ended.stderr)
                }
            };
            // Java's controller listens before it has asked its NameNode.
            assert!(worked || said.contains("is not currently healthy"), "step {step}: {said}");
            worked
        });
        writer.wait_for_more();
        rig.wait_until_sound();
        // One controller of each make: each must fence for the other's crumb.
        if daemon == Daemon::Controller(0) {
            for _ in 0..2 {
                let active = rig.active();
                rig.kill(Daemon::NameNode(active));
                rig.wait_for_writes(&writer, 1 - active);
                rig.wait_until_sound();
            }
        }
    }
    writer.assert_nothing_is_lost();
}
