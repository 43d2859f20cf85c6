//! A directory's two listings, merged by name.

use std::cmp::Ordering;
use std::sync::Arc;

use store::{Detail, Entry, Listing, Name, Path, Result};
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
        if let Some(only) = only {
            return Listings::of_selected(job, path, only, has_target);
        }
        let target = if has_target { job.target.join(path).list(Detail::ForReading) } else { Listing::empty() };
        let (all, job) = (&job.source, job.clone());
        let vanished = move |name: &Name| {
            if job.is_first_pass() {
                job.vanished(&Path::default().child(name));
            }
        };
        Listings { source: all.list(path, Detail::ForReading, vanished), target }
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
