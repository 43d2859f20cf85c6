//! Rounds of kills, freezes and partitions on one cluster, with a writer. Checkpoints and purges go on meanwhile.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use testkit::{Daemon, Failover};

use super::rig::{JOURNALNODES, Rig, by_howdah, impatient, plan};
use crate::soak::seeds;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill(Daemon),
    Freeze(Daemon),
    /// Between a NameNode with its controller, and another daemon.
    Cut(usize, Daemon),
}

#[test]
#[ignore = "starts a cluster of its own"]
fn no_fault_loses_an_acknowledged_write() {
    let plan = impatient(plan(1, Failover { has_cables: true, ..by_howdah() }))
        .property("dfs.ha.tail-edits.in-progress", true)
        .property("dfs.namenode.checkpoint.txns", 1000)
        .property("dfs.namenode.checkpoint.check.period", 5)
        .property("dfs.namenode.num.extra.edits.retained", 500);
    let (rig, mut writers) = (Rig::start(plan), Vec::new());
    for seed in seeds(0..8) {
        let (began, random) = (Instant::now(), &mut Rng::with_seed(seed));
        let (mut writer, active) = (rig.writer(&format!("/soak/{seed}")), rig.active());
        let (faults, is_survivable) = draw(random, active);
        println!("seed {seed}: {faults:?}");
        for fault in &faults {
            sleep(Duration::from_millis(random.u64(..300)));
            match *fault {
                Fault::Kill(daemon) => rig.kill(daemon),
                Fault::Freeze(daemon) => rig.pause(daemon),
                Fault::Cut(namenode, other) => rig.set_cut(namenode, other, true),
            }
        }
        sleep(Duration::from_millis(random.u64(..4500)));
        if is_survivable {
            rig.wait_for_writes(&writer, 1 - active);
        }
        for fault in faults {
            let Fault::Cut(namenode, other) = fault else { continue };
            rig.set_cut(namenode, other, false);
        }
        rig.wait_until_sound();
        writer.stop();
        // A NameNode that has lost the journal finds out at its next write.
        rig.wait_until_sound();
        writer.assert_nothing_is_lost();
        println!(
            "  passed in {:.1?}, with {} writes; nn{active} -> nn{}",
            began.elapsed(),
            writer.count(),
            rig.active()
        );
        writers.push(writer);
    }
    rig.daemons().for_each(|daemon| rig.kill(daemon));
    let status = rig.wait_until_sound();
    writers.iter().for_each(|writer| writer.assert_nothing_is_lost());
    let (writes, epoch) = (writers.iter().map(|it| it.count()).sum::<usize>(), &status["journalnodes"][0]["epoch"]);
    println!("all {writes} writes are there after a restart of everything, in epoch {epoch}");
    let has_the_first =
        rig.journal_files(JOURNALNODES[0]).iter().any(|it| it.starts_with("edits_0000000000000000001-"));
    assert!(writes < 10_000 || !has_the_first, "nothing was purged");
}

/// Also whether writes must go on before anything is mended.
fn draw(random: &mut Rng, active: usize) -> (Vec<Fault>, bool) {
    let mut journalnodes = JOURNALNODES;
    random.shuffle(&mut journalnodes);
    let ([a, b, c], namenode, controller) = (journalnodes, Daemon::NameNode(active), Daemon::Controller(active));
    let stop = [Fault::Kill, Fault::Freeze][random.usize(..2)];
    let cut = |others: &[Daemon]| Vec::from_iter(others.iter().map(|other| Fault::Cut(active, *other)));
    match random.u8(..12) {
        0 => (vec![stop(namenode)], true),
        1 => (vec![stop(controller)], true),
        2 => (vec![stop(controller), stop(namenode)], true),
        3 => (vec![stop(a)], true),
        4 => (vec![stop(a), stop(namenode)], true),
        5 => (cut(&[Daemon::ZooKeeper]), true),
        6 => (cut(&[a, b, c, Daemon::ZooKeeper]), true),
        // The successor sees another majority than the last writer did.
        7 => ([cut(&[a]), vec![Fault::Cut(1 - active, b), stop(namenode)]].concat(), true),
        8 => (vec![stop(Daemon::ZooKeeper)], true),
        9 => (vec![stop(Daemon::Controller(1 - active)), stop(namenode)], false),
        10 => (vec![stop(a), stop(b)], false),
        _ => ([cut(&[a, b]), vec![Fault::Kill(c)]].concat(), false),
    }
}
