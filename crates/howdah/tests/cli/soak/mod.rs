//! The seeded fault run. A seed decides a tree, its changes, a fault and its moment; the scheduling is the machine's.

mod fault;
mod tree;

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::time::Instant;

use fastrand::Rng;
use testkit::Lane;

use self::fault::Fault;
use self::tree::Trees;
use crate::breakable::Breakable;
use crate::command::assert_counts;

const USUAL_SEEDS: Range<u64> = 0..5;

#[test]
fn no_fault_leaves_a_wrong_byte_or_a_false_success() {
    let stage = Breakable::take();
    for seed in seeds(USUAL_SEEDS) {
        let (began, mut random) = (Instant::now(), Rng::with_seed(seed));
        let fault = Fault::draw(&mut random);
        match panic::catch_unwind(AssertUnwindSafe(|| round(&stage, seed, fault, &mut random))) {
            Ok(has_struck) => {
                let when = if has_struck { "struck while howdah ran" } else { "came after howdah had ended" };
                println!("seed {seed} passed in {:.1?}: {fault:?} {when}", began.elapsed());
            }
            Err(_) => panic!("seed {seed} failed: {fault:?}; repeat it with `cargo xtask soak {seed}..{}`", seed + 1),
        }
    }
}

pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("HOWDAH_SEEDS") else { return usual };
    let range = text.split_once("..").and_then(|(first, last)| Some(first.parse().ok()?..last.parse().ok()?));
    range.filter(|range| !range.is_empty()).unwrap_or_else(|| panic!("{text:?} holds no seed; write such as 0..200"))
}

/// Returns whether the fault struck while howdah ran.
fn round(stage: &Breakable, seed: u64, fault: Fault, random: &mut Rng) -> bool {
    let trees = Trees::plant(stage.cluster.judge(), format!("/soak/{seed}"), random);
    let (source, target) = (trees.source(), trees.target());
    let copy = || stage.copy_within(&source, &target).args(["--delete", "--allow-mass-delete", "-vv"]);
    copy().run().exits(0);

    let old = (fault == Fault::KillHowdah).then(|| trees.describe_source());
    let bytes = trees.change(random);
    let rate = bytes * 1000 / fault.copy_time().as_millis() as u64;
    // Most faults meet bytes in flight. The rest meet the lock, the listings, the renames or the deletes.
    let (lane, moment) = match random.u8(..10) {
        0..7 => (Lane::ToDataNode, random.u64(1..bytes)),
        _ => (Lane::ToNameNode, random.u64(1..15_000)),
    };
    let running = stage.start_until(copy().args(["--bandwidth", &format!("{rate}B")]), lane, moment);
    let has_struck = fault.strike(stage, &running);
    let ended = running.wait();
    stage.cluster.heal();

    let new = trees.describe_source();
    if let Some(old) = old.filter(|_| ended.code.is_none()) {
        trees.assert_no_wrong_byte(&old, &new);
        copy().run().exits(0);
    } else {
        // None of these faults takes all of anything away, so each may cost only time.
        ended.exits(0);
    }
    trees.assert_target_is(&new);
    assert_counts(&copy().report(0), [("bytes", 0), ("unchanged", new.files().count() as u64)]);
    trees.assert_target_lists_as(&new);
    trees.remove();
    has_struck
}
