//! What keeps a mistake in the source from emptying the target.

use std::hash::{BuildHasher, RandomState};

use bytesize::ByteSize;
use parking_lot::Mutex;
use store::{Error, Path, Result};

use crate::job::Job;
use crate::plan::Amount;

/// Below this, one file of ordinary size is often most of a target's bytes.
const LEAST_BYTES_TO_GUARD: u64 = 1 << 30;

pub(crate) fn is_most(doomed: Amount, whole: Amount) -> bool {
    doomed.files * 2 > whole.files || doomed.bytes >= LEAST_BYTES_TO_GUARD && doomed.bytes * 2 > whole.bytes
}

pub(crate) fn applies(job: &Job) -> bool {
    job.options.delete && !job.options.allow_mass_delete
}

pub(crate) fn check(job: &Job, doomed: Amount, whole: Amount) -> Result<()> {
    if applies(job) && is_most(doomed, whole) {
        let (bytes, all_bytes) = (ByteSize(doomed.bytes), ByteSize(whole.bytes));
        let share = format!("{} of its {} files ({bytes} of {all_bytes})", doomed.files, whole.files);
        return Err(refusal(job, &format!("this would delete {share}")));
    }
    Ok(())
}

pub(crate) fn refusal(job: &Job, reason: &str) -> Error {
    let advice = format!("check that {} is the right source, and if so add --allow-mass-delete", job.source);
    job.target.refusal(format!("{reason}; {advice}"))
}

/// The paths that one walk found only on the target, at eight bytes each.
#[derive(Default)]
pub(crate) struct Sightings {
    hasher: RandomState,
    hashes: Mutex<Vec<u64>>,
}

impl Sightings {
    pub fn add(&self, path: &Path) {
        self.hashes.lock().push(self.hasher.hash_one(path));
    }

    /// Readies it for [`Sightings::has`].
    pub fn seal(&self) {
        self.hashes.lock().sort_unstable();
    }

    pub fn has(&self, path: &Path) -> bool {
        self.hashes.lock().binary_search(&self.hasher.hash_one(path)).is_ok()
    }

    pub fn is_empty(&self) -> bool {
        self.hashes.lock().is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn most_is_over_half_the_files_or_over_half_of_many_bytes() {
        let amount = |files, bytes| Amount { files, bytes };
        assert!(!is_most(amount(0, 0), amount(0, 0)) && !is_most(amount(5, 0), amount(10, 0)));
        assert!(is_most(amount(6, 0), amount(10, 0)) && is_most(amount(1, 0), amount(1, 0)));
        assert!(!is_most(amount(1, 900), amount(10, 1000)));
        assert!(is_most(amount(1, 9 << 30), amount(10, 10 << 30)));
    }
}
