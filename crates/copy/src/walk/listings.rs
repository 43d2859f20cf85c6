//! A directory's two listings, merged by name.

use std::cmp::Ordering;
use std::sync::Arc;

use store::{Detail, Entry, Listing, Name, Path, Place, Result};
use tokio::try_join;

use crate::Selection;
use crate::job::Job;

pub(super) struct Listings {
    pub source: Listing,
    pub target: Listing,
}

#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(super) enum Found {
    InSource { source: Entry, target: Option<Entry> },
    OnlyInTarget(Entry),
}

impl Listings {
    pub fn new(job: &Arc<Job>, path: &Path, only: Option<&Arc<Selection>>, has_target: bool) -> Listings {
        let (source, target) = (job.source.join(path), job.target.join(path));
        let Some(only) = only else {
            let target = if has_target { target.list(Detail::ForReading) } else { Listing::empty() };
            let (all, job) = (&job.source, job.clone());
            let vanished = move |name: &Name| {
                if job.is_first_pass() {
                    job.vanished(&Path::default().child(name));
                }
            };
            return Listings { source: all.list(path, Detail::ForReading, vanished), target };
        };
        let names: Vec<_> = only.children.keys().cloned().collect();
        let mut target_names = [job.moved_aside.names_in(path), names.clone()].concat();
        target_names.sort();
        let (job, directory) = (job.clone(), path.clone());
        let report = move |name: &Name| {
            let path = directory.child(name);
            let cause = format!("{name:?} is in the list of files, and does not exist; correct the list");
            job.fail(&path, job.source.join(&path).error(store::ErrorKind::NotFound, cause));
        };
        let target = if has_target { stat_each(target, target_names, |_| ()) } else { Listing::empty() };
        Listings { source: stat_each(source, names, report), target }
    }

    pub async fn next(&mut self) -> Result<Option<(Name, Found)>> {
        let order = match try_join!(self.source.peek(), self.target.peek())? {
            (Some((source, _)), Some((target, _))) => source.cmp(target),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let source = if order.is_le() { self.source.next().await? } else { None };
        let target = if order.is_ge() { self.target.next().await? } else { None };
        Ok(match source {
            Some((name, source)) => Some((name, Found::InSource { source, target: target.map(|(_, entry)| entry) })),
            None => target.map(|(name, entry)| (name, Found::OnlyInTarget(entry))),
        })
    }
}

/// A listing of just the selected names, so that a huge directory need not be read for a few of them.
fn stat_each(directory: Place, names: Vec<Name>, missing: impl Fn(&Name) + Send + 'static) -> Listing {
    let parent = directory.clone();
    Listing::of_places(directory, names.into_iter().map(move |name| (name.clone(), parent.child(&name))), missing)
}
