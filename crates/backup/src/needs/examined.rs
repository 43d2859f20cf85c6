//! What the check of one job has found, and what the checks of the others need to know of it.

use std::path::PathBuf;

use copy::{Filter, Whose};
use store::{Path, Place};

use super::gaps::{Gap, Gaps};
use super::snapshots::Wish;
use super::{Finding, Need};

#[derive(Default)]
pub(super) struct Examined {
    pub findings: Vec<Finding>,
    pub gaps: Gaps,
    pub wishes: Vec<Wish>,
    pub mirror: Option<Territory>,
    /// Those of other jobs that it closes.
    pub saved: Gaps,
}

/// A mirror, in which only its own job may write, except where that job excludes.
pub(super) struct Territory {
    pub top: Place,
    pub filter: Filter,
}

impl Examined {
    pub fn note_key_file(&mut self, file: &Option<PathBuf>) {
        self.gaps.extend(file.as_ref().map(|file| (Gap::KeyFiles, file.display().to_string())));
    }
}

impl Territory {
    /// `name` is that of its own job.
    pub fn clash_with(&self, name: &str, target: &Place) -> Option<Finding> {
        let top = &self.top;
        let below = target.path.below(&top.path).filter(|_| cluster(target) == cluster(top))?;
        if below.is_top() {
            return Some(
                Need::Sides.failed(format!("{target} is also the mirror of job {name}"), "name another target"),
            );
        }
        let fix = format!("name another target, or exclude {below} in job {name}");
        let is_excluded = self.filter.leaves_out_entry(&below, Whose::Target, true);
        (!is_excluded).then(|| Need::Sides.failed(format!("{target} is inside the mirror of job {name}"), fix))
    }
}

pub(super) fn cluster(place: &Place) -> String {
    place.store.address(&Path::default())
}
