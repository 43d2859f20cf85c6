//! Seeded trees and flags go through Java's DistCp and through howdah, in twin worlds, and the results must agree.
//!
//! Where howdah differs on purpose, the scenario says so before anything runs. It names the safe result, or gives
//! Java's twin the flag or file with which DistCp reaches that result too.

mod copies;
mod filter;
mod flags;
mod histories;
mod mistakes;
mod nodes;
mod outcome;
mod scenario;
mod sources;
mod tally;
mod targets;
mod verdict;
mod world;

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::thread;

use fastrand::Rng;

use self::scenario::Scenario;
use self::tally::Tally;
use crate::soak::seeds;

const USUAL_SEEDS: Range<u64> = 0..16;
/// DistCp spends most of a round waiting, and seconds on each file that fails.
const ROUNDS_AT_ONCE: usize = 10;

#[test]
fn howdah_does_what_distcp_does_but_for_the_hazards() {
    let (seeds, tally, failed) = (Mutex::new(seeds(USUAL_SEEDS)), Mutex::new(Tally::new()), Mutex::new(Vec::new()));
    let next_seed = || seeds.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..ROUNDS_AT_ONCE {
            scope.spawn(|| {
                while let Some(seed) = next_seed() {
                    let scenario = draw(seed);
                    tally.lock().unwrap().add(&scenario);
                    let faults = panic::catch_unwind(AssertUnwindSafe(|| verdict::faults(seed, &scenario)));
                    let faults = faults.unwrap_or_else(|_| vec!["the round panicked".into()]);
                    if faults.is_empty() {
                        println!("seed {seed} passed");
                    } else {
                        println!("seed {seed} failed: {scenario}\n  {}", faults.join("\n  "));
                        failed.lock().unwrap().push(seed);
                    }
                }
            });
        }
    });
    println!("{}", tally.lock().unwrap());
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "seeds {failed:?} failed; repeat one with `cargo xtask soak --test distcp N..N+1`");
}

#[test]
fn five_hundred_seeds_draw_every_flag_and_hazard() {
    let mut tally = Tally::new();
    (0..500).for_each(|seed| tally.add(&draw(seed)));
    assert_eq!(tally.never_drawn(), [""; 0]);
}

fn draw(seed: u64) -> Scenario {
    let random = &mut Rng::with_seed(seed);
    match seed % 10 {
        9 => mistakes::draw(seed as usize / 10, random),
        3 | 6 => histories::draw(random),
        _ => copies::draw(random),
    }
}
