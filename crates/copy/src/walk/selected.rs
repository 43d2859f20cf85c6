//! A walk that a list of files narrows: what the list names and a side lacks, and how much of the target that is.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use store::{Detail, Entry, ErrorKind, Listing, Name, Path, Place, Result};

use super::Walk;
use super::listings::Listings;
use crate::filter::Standing;
use crate::job::Job;
use crate::plan::Amount;
use crate::{Selection, guard, lock};

impl Listings {
    pub(super) fn of_selected(job: &Arc<Job>, path: &Path, only: &Arc<Selection>, has_target: bool) -> Listings {
        let names: Vec<_> = only.children.keys().cloned().collect();
        let mut target_names = [job.moved_aside.names_in(path), names.clone()].concat();
        target_names.sort();
        let report = report_missing(job, path, only);
        let (source, target) = (job.source.join(path), job.target.join(path));
        if !has_target || !job.options.seeks_extras() {
            let target = if has_target { stat_each(target, target_names, |_| ()) } else { Listing::empty() };
            return Listings { source: stat_each(source, names, report), target };
        }
        // What only the target has is a difference, so a name is missing once both sides have missed it.
        let missed = Arc::new(Mutex::new(HashSet::new()));
        let miss = move |name: &Name| {
            if !missed.lock().insert(name.clone()) {
                report(name);
            }
        };
        Listings { source: stat_each(source, names, miss.clone()), target: stat_each(target, target_names, miss) }
    }
}

impl Walk {
    /// The listed paths under a directory that only the target has. The rest of it is not the run's to delete.
    pub(super) async fn selected_extras(
        &self,
        top: (Path, Entry, Standing),
        only: Option<Arc<Selection>>,
    ) -> Result<Vec<(Path, Entry, Standing)>> {
        let (mut found, mut pending) = (Vec::new(), vec![(top, only)]);
        while let Some(((path, entry, standing), only)) = pending.pop() {
            let Some(only) = only.filter(|_| standing != Standing::Excluded) else {
                found.push((path, entry, standing));
                continue;
            };
            let report = report_missing(&self.job, &path, &only);
            let names = only.children.keys().filter(|name| !lock::is_run_directory(name));
            if !entry.is_directory() {
                names.for_each(report);
                continue;
            }
            let mut listing = stat_each(self.job.target.join(&path), names.cloned().collect(), report);
            while let Some((name, entry)) = listing.next().await? {
                let child = path.child(&name);
                let standing = self.standing_in_target(&child, &entry, standing);
                pending.push(((child, entry, standing), only.children[&name].narrowing()));
            }
        }
        Ok(found)
    }

    /// A list of paths to delete is all of what it names, so the guard weighs it against the target beyond the list.
    /// Counting stops once that is enough. What would go from under a listed directory gets no such relief.
    pub(super) async fn weigh_whole_target(&self) -> Result<()> {
        let (shared, doomed, unlisted) = (self.plan.shared.get(), self.plan.extra.get(), self.unlisted_extra.get());
        let seen = shared.plus(doomed);
        if !guard::is_most(doomed, seen) || guard::is_most(unlisted, shared.plus(unlisted)) {
            return Ok(());
        }
        let (mut whole, mut pending) = (Amount::default(), vec![(Path::default(), self.job.options.filter.top())]);
        while let Some((directory, standing)) = pending.pop() {
            let mut listing = self.job.target.join(&directory).list(Detail::Brief);
            // What cannot be listed only makes the target seem smaller.
            while guard::is_most(doomed, whole)
                && let Ok(Some((name, entry))) = listing.next().await
            {
                let path = directory.child(&name);
                match self.standing_in_target(&path, &entry, standing) {
                    _ if lock::is_run_directory(&name) => {}
                    Standing::Excluded => {}
                    standing if entry.is_directory() => pending.push((path, standing)),
                    _ => whole = whole.plus(Amount::of(&entry)),
                }
            }
            self.job.check_running()?;
        }
        self.plan.shared.add(whole.minus(seen));
        Ok(())
    }
}

/// A path that is to be deleted and is gone is as it should be, so that the same command can resume. A list for
/// another tree still fails, by the directories that lead to its paths.
fn report_missing(job: &Arc<Job>, directory: &Path, only: &Arc<Selection>) -> impl Fn(&Name) + Clone + Send + use<> {
    let (job, directory, only) = (job.clone(), directory.clone(), only.clone());
    move |name| {
        if job.options.selection.as_ref().is_some_and(|all| all.is_of_changes) {
            return;
        }
        let path = directory.child(name);
        let place = job.source.join(&path);
        if !job.options.delete || only.children.get(name).is_some_and(|child| child.narrowing().is_some()) {
            let cause = format!("{name:?} is in the list of files, and does not exist; correct the list");
            job.fail(&path, place.error(ErrorKind::NotFound, cause));
        } else if job.is_first_pass() {
            tracing::warn!("{place} is in the list of files, and neither side has it");
        }
    }
}

/// A listing of just the selected names, so that a huge directory need not be read for a few of them.
fn stat_each(directory: Place, names: Vec<Name>, missing: impl Fn(&Name) + Send + 'static) -> Listing {
    let parent = directory.clone();
    Listing::of_places(directory, names.into_iter().map(move |name| (name.clone(), parent.child(&name))), missing)
}
