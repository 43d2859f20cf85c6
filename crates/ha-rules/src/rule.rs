//! The rules that a simulation takes away, one at a time, to show that it notices. Outside tests all of them hold.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    OldEpochsAreRefused,
    AnEpochIsPromisedOnce,
    PromisesAreStored,
    EditsAreSynced,
    NamesAreSynced,
    WhatIsFoundIsSynced,
    EditsHaveNoGaps,
    FinalizingChecksTheEnd,
    AcceptancesAreStored,

    FencingMustSucceed,
    TheLockIsConfirmed,
    OnlyTheFitFence,
    TheCrumbComesFirst,
    ADoubtfulPromotionIsFenced,
    ThePromotionIsForOneRun,
    OnlyAStandbyErasesItsCrumb,
    AnUnrecordedActiveIsSought,
}

#[cfg(not(test))]
impl Rule {
    pub(crate) fn holds(self) -> bool {
        true
    }
}

#[cfg(test)]
pub(crate) use removal::{assert_caught_without, assert_no_seed_breaks, seeds};

#[cfg(test)]
mod removal {
    use std::cell::Cell;
    use std::ops::Range;

    use super::Rule;

    /// Runs one seed, and says what went wrong.
    type Schedule = fn(u64) -> Result<(), String>;

    thread_local!(static REMOVED: Cell<Option<Rule>> = const { Cell::new(None) });

    impl Rule {
        pub(crate) fn holds(self) -> bool {
            REMOVED.get() != Some(self)
        }
    }

    pub(crate) fn seeds(usual: Range<u64>) -> Range<u64> {
        let Ok(text) = std::env::var("HOWDAH_SEEDS") else { return usual };
        let (first, last) = text.split_once("..").expect("seeds such as 17..18");
        first.parse().unwrap()..last.parse().unwrap()
    }

    pub(crate) fn assert_no_seed_breaks(schedule: Schedule, seeds: Range<u64>) {
        for seed in seeds {
            schedule(seed).unwrap_or_else(|what| panic!("{what}; repeat it with HOWDAH_SEEDS={seed}..{}", seed + 1));
        }
    }

    pub(crate) fn assert_caught_without(schedule: Schedule, rules: &[Rule]) {
        for rule in rules {
            REMOVED.set(Some(*rule));
            let caught = (0..100_000).find_map(|seed| Some((seed, schedule(seed).err()?)));
            REMOVED.set(None);
            let (seed, what) = caught.unwrap_or_else(|| panic!("no seed misses {rule:?}"));
            assert_eq!(schedule(seed), Ok(()), "seed {seed} fails with every rule, too");
            println!("without {rule:?}, seed {seed}: {what}");
        }
    }
}
