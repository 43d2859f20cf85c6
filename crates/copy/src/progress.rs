//! Counts that can be read while a run goes on.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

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

impl Progress {
    /// In time, a file costs about as much as moving this many bytes.
    const BYTES_PER_FILE: u64 = 256 << 10;

    pub fn cost(amount: Amount) -> u64 {
        amount.bytes + amount.files * Progress::BYTES_PER_FILE
    }

    /// What tells how far the work has come stays with `other`.
    pub(crate) fn take_outcomes_of(&self, other: &Progress) {
        let [own, others] = [self, other].map(|it| {
            let Progress { passes, copied, appended, updated, unchanged, directories, deleted, vanished, .. } = it;
            [
                passes,
                copied,
                appended,
                updated,
                unchanged,
                directories,
                deleted,
                vanished,
                &it.deferred,
                &it.failed,
                &it.bytes,
            ]
        });
        own.iter().zip(others).for_each(|(own, other)| _ = own.add(other.0.swap(0, Relaxed)));
        self.held_deletes.store(other.held_deletes.swap(false, Relaxed), Relaxed);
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

    pub fn reset(&self) {
        self.0.store(0, Relaxed);
    }
}
