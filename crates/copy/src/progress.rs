//! Counts that can be read while a run goes on.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use serde::{Deserialize, Serialize};

use crate::Amount;

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

#[derive(Debug, Default)]
pub struct Progress {
    /// Until then, the planned counts grow.
    pub is_listed: AtomicBool,
    /// The files that need a closer look or a copy, and their sizes.
    pub files_planned: Counter,
    pub bytes_planned: Counter,
    pub files_done: Counter,
    pub bytes_done: Counter,
    /// Those whose cost is in round trips, not in bytes.
    pub small_files_under_way: AtomicU64,

    /// Walks of the two trees that have begun.
    pub passes: Counter,
    pub copied: Counter,
    pub appended: Counter,
    /// Files and directories of which only attributes changed.
    pub updated: Counter,
    pub unchanged: Counter,
    pub directories: Counter,
    /// Files, also those in deleted directories.
    pub deleted: Counter,
    /// Listed, and gone from the source by the time of their copy.
    pub vanished: Counter,
    /// Left for another run, because they did not fit the allowance.
    pub deferred: Counter,
    pub failed: Counter,
    /// Every file was tried, and those that failed kept the run from deleting.
    pub(crate) held_deletes: AtomicBool,
    /// Of what was copied and appended.
    pub bytes: Counter,
}

/// A [`Progress`] on its way to another process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    is_listed: bool,
    numbers: [u64; 14],
}

impl Progress {
    /// In time, a file costs about as much as moving this many bytes.
    const BYTES_PER_FILE: u64 = 256 << 10;

    pub fn cost(amount: Amount) -> u64 {
        amount.bytes + amount.files * Progress::BYTES_PER_FILE
    }

    fn outcomes(&self) -> [&Counter; 10] {
        let Progress { copied, appended, updated, unchanged, directories, deleted, vanished, deferred, .. } = self;
        [copied, appended, updated, unchanged, directories, deleted, vanished, deferred, &self.failed, &self.bytes]
    }

    /// All but the passes.
    fn counters(&self) -> impl Iterator<Item = &Counter> {
        [&self.files_planned, &self.bytes_planned, &self.files_done, &self.bytes_done]
            .into_iter()
            .chain(self.outcomes())
    }

    /// What tells how far the work has come stays with `other`.
    pub(crate) fn take_outcomes_of(&self, other: &Progress) {
        let [own, others] = [self, other].map(|it| it.outcomes().into_iter().chain([&it.passes]));
        own.zip(others).for_each(|(own, other)| _ = own.add(other.take()));
        self.held_deletes.store(other.held_deletes.swap(false, Relaxed), Relaxed);
    }

    fn read(&self, read: impl Fn(&Counter) -> u64) -> Counts {
        let mut counts = Counts { is_listed: self.is_listed.load(Relaxed), ..Counts::default() };
        counts.numbers.iter_mut().zip(self.counters()).for_each(|(number, counter)| *number = read(counter));
        counts
    }

    pub fn counts(&self) -> Counts {
        self.read(Counter::get)
    }

    /// Makes it what another's counts were.
    pub fn show(&self, counts: &Counts) {
        self.is_listed.store(counts.is_listed, Relaxed);
        self.counters().zip(counts.numbers).for_each(|(counter, number)| counter.0.store(number, Relaxed));
    }

    /// They start again, so that each is added to another's once.
    pub fn take_counts(&self) -> Counts {
        self.read(Counter::take)
    }

    pub fn add_counts(&self, counts: &Counts) {
        self.counters().zip(counts.numbers).for_each(|(counter, number)| _ = counter.add(number));
    }

    /// Counts a file that is going to be worked on.
    pub fn plan(&self, size: u64) {
        self.files_planned.add(1);
        self.bytes_planned.add(size);
    }

    pub fn advance(&self, size: u64) {
        self.files_done.add(1);
        self.bytes_done.add(size);
    }
}

impl Counter {
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// Returns the count before.
    pub fn add(&self, more: u64) -> u64 {
        self.0.fetch_add(more, Relaxed)
    }

    pub(crate) fn subtract(&self, less: u64) {
        self.0.fetch_sub(less, Relaxed);
    }

    pub fn take(&self) -> u64 {
        self.0.swap(0, Relaxed)
    }

    pub fn reset(&self) {
        self.0.store(0, Relaxed);
    }
}
