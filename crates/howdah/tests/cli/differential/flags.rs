//! The flags and properties that any kind of run can have.

use fastrand::Rng;

use super::nodes::{BLOCK, chance, pick};
use super::scenario::Scenario;
use super::world::{Side, Step};

/// Draws `-p` with some of these letters.
pub fn preserve(scenario: &mut Scenario, allowed: &str, random: &mut Rng) {
    const BARE: &str = "rbugpct";
    let letters = match random.u8(..10) {
        0..3 => return,
        3 if BARE.chars().all(|letter| allowed.contains(letter)) => {
            scenario.flag("-p");
            BARE.into()
        }
        _ => {
            let letters: String = allowed.chars().filter(|_| chance(random, 45)).collect();
            if !letters.is_empty() {
                scenario.flag(&format!("-p{letters}"));
                scenario.labels.remove(&format!("-p{letters}"));
            }
            letters
        }
    };
    letters.chars().for_each(|letter| scenario.label(&format!("-p{letter}")));
}

pub fn comparison(scenario: &mut Scenario, random: &mut Rng) {
    match random.u8(..10) {
        // Without checksums DistCp finds no prefix, and howdah does.
        0..3 if scenario.has("-update") && !scenario.has_a_local_side() => scenario.flag("-append"),
        3..5 => {
            scenario.flag("-skipcrccheck");
            if chance(random, 30) {
                scenario.set("distcp.update.modification.time", false);
            }
        }
        _ => {}
    }
}

pub fn log(scenario: &mut Scenario, random: &mut Rng) {
    if chance(random, 35) {
        scenario.flag("-log $HOME/log");
        if chance(random, 60) {
            scenario.flag("-v");
        }
    }
}

/// Those that shape new files.
pub fn settings(scenario: &mut Scenario, random: &mut Rng) {
    if chance(random, 12) && !scenario.has("a local source") {
        scenario.set("dfs.blocksize", pick(random, &["8k", "1m", "2048"]));
    }
    if chance(random, 12) {
        scenario.set("dfs.replication", 2);
    }
    if chance(random, 15) {
        let umask = *scenario.umask.insert(pick(random, &[0o077, 0o002, 0o027]));
        scenario.set("fs.permissions.umask-mode", format!("{umask:03o}"));
    }
    if chance(random, 8) {
        let property = |name, value| format!("<property><name>{name}</name><value>{value}</value></property>");
        let properties = property("fs.permissions.umask-mode", "007") + &property("dfs.replication", "1");
        scenario.step(Step::Text("disk/site.xml".into(), format!("<configuration>{properties}</configuration>")));
        scenario.generic(None, "-conf $LOCAL/disk/site.xml");
        scenario.label("-conf");
        scenario.umask.get_or_insert(0o007);
    }
    if chance(random, 8) {
        scenario.generic(None, "-fs $NAMENODE");
        scenario.label("-fs");
    }
}

/// Those that leave the result as it is.
pub fn tuning(scenario: &mut Scenario, random: &mut Rng) {
    // Each map costs Java a task, and there are 20 unless this says otherwise.
    if chance(random, 92) {
        scenario.flag(pick(random, &["-m 1", "-m 1", "-m 1", "-m 0", "-m 2"]));
    }
    let choices: [&[&str]; 5] = [
        &["-bandwidth 0.5", "-bandwidth 50"],
        &["-copybuffersize 1000"],
        &["-strategy dynamic", "-strategy uniformsize", "-strategy other"],
        &["-numListstatusThreads 3", "-numListstatusThreads 99"],
        &["-useiterator"],
    ];
    for words in choices {
        if chance(random, 7) {
            scenario.flag(pick(random, words));
        }
    }
    if chance(random, 4) {
        scenario.flag_for(Some(Side::Howdah), "-async");
    }
}

/// DistCp's usual checksums depend on the block size, so it fails where that changes. The table lets howdah succeed.
pub fn allow_other_block_sizes(scenario: &mut Scenario, mut sizes: impl Iterator<Item = u64>) {
    if scenario.has("dfs.blocksize") || sizes.any(|size| size != BLOCK) {
        scenario.generic(Some(Side::Java), "-Ddfs.checksum.combine.mode=COMPOSITE_CRC");
        scenario.label("another block size");
    }
}
