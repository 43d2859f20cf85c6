//! Tells following's changes to a mirror from other people's, by the journal.

use std::collections::HashSet;
use std::sync::Arc;

use copy::SnapshotDiff;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use store::{Detail, Difference, Entry, Path, Result};

use super::journal::{Deed, Deeds, Journal};
use crate::checksums::Version;
use crate::mirror::strangers::{Inquiry, MOST_FOUND, have_the_same_attributes, stat};
use crate::recorded;

pub(in crate::mirror) struct Audit {
    journal: Arc<Journal>,
    /// The new files that were in the mirror when it began. A diff does not show one that has come and gone.
    expected: Vec<(u64, String)>,
    seen: Mutex<HashSet<u64>>,
}

impl Audit {
    /// Comes before the snapshot or the diff that it is to judge.
    pub(in crate::mirror) fn begin(journal: &Arc<Journal>) -> Arc<Audit> {
        Arc::new(Audit { journal: journal.clone(), expected: journal.expected(), seen: Mutex::default() })
    }

    /// What an earlier audit has missed.
    pub(in crate::mirror) fn missed_before(&self) -> Vec<Difference> {
        self.journal.select(|deed| match deed {
            Deed::Missed { path } => Path::parse(path.as_bytes()).map(Difference::Deleted),
            _ => None,
        })
    }

    /// For after all differences have been judged.
    pub(super) fn missed(&self) -> Deeds {
        let is_replaced = |inode| self.journal.deeds_of(inode).iter().any(|deed| matches!(deed, Deed::Replaced));
        let seen = self.seen.lock();
        let missed = self.expected.iter().filter(|(inode, _)| !seen.contains(inode) && !is_replaced(*inode));
        missed.map(|(inode, path)| (*inode, Deed::Missed { path: path.clone() })).collect()
    }

    pub(super) fn take_seen(&self) -> HashSet<u64> {
        std::mem::take(&mut self.seen.lock())
    }

    /// `path` is where it is now. Returns what the journal does not account for.
    pub(in crate::mirror) async fn judge(
        &self,
        inquiry: &Inquiry,
        (difference, diff): (&Difference, &SnapshotDiff),
        path: Path,
        (before, now): (Option<Entry>, Option<Entry>),
    ) -> Result<Vec<Difference>> {
        // A snapshot can hold a file that was still in staging.
        let was_staged = inquiry.is_own(difference.path());
        let deeds = before.as_ref().map(|before| self.journal.deeds_of(before.id)).unwrap_or_default();
        let unaccounted = match (difference, before, now) {
            (Difference::Created(_), _, Some(now)) => return self.judge_new(inquiry, path, now, diff).await,
            (Difference::Renamed { .. }, _, Some(now)) if was_staged => {
                return self.judge_new(inquiry, path, now, diff).await;
            }
            _ if was_staged => None,
            (Difference::Renamed { .. }, ..) => (!self.was_put_at(&deeds, &path)).then(|| difference.clone()),
            (Difference::Deleted(_), Some(before), _) => {
                let is_own = deeds.iter().any(|deed| matches!(deed, Deed::Replaced))
                    || is_at_an_end_of_its_move(Some(&inquiry.now), &before, &deeds).await?;
                (!is_own).then_some(Difference::Deleted(path))
            }
            (Difference::Modified(old), Some(before), Some(now)) if before.is_same_inode(&now) => {
                let is_own = match &inquiry.before {
                    Some(earlier) if now.is_directory() => {
                        deeds.iter().any(|deed| matches!(deed, Deed::Made { .. } | Deed::Altered { .. }))
                            || have_the_same_attributes(&earlier.join(old), &inquiry.now.join(&path)).await?
                    }
                    _ => before.size <= now.size && may_have_altered(&deeds, &now),
                };
                (!is_own).then_some(Difference::Modified(path))
            }
            // The live tree has moved on since the diff.
            _ => None,
        };
        Ok(Vec::from_iter(unaccounted))
    }

    fn judge_new<'a>(
        &'a self,
        inquiry: &'a Inquiry,
        path: Path,
        now: Entry,
        diff: &'a SnapshotDiff,
    ) -> BoxFuture<'a, Result<Vec<Difference>>> {
        Box::pin(async move {
            let (deeds, version) = (self.journal.deeds_of(now.id), Version::of(&now));
            let made =
                deeds.iter().find_map(|deed| if let Deed::Made { file, .. } = deed { Some(*file) } else { None });
            let is_own = match made {
                Some(file) => file.is_none_or(|it| it == (now.size, version.millis)) || may_have_altered(&deeds, &now),
                None => is_at_an_end_of_its_move(inquiry.before.as_ref(), &now, &deeds).await?,
            };
            if !is_own || !self.was_put_at(&deeds, &path) {
                return Ok(vec![Difference::Created(path)]);
            }
            self.seen.lock().insert(now.id);
            if made.is_none() || !now.is_directory() {
                return Ok(Vec::new());
            }
            let (mut listing, mut found) = (inquiry.now.join(&path).list(Detail::Brief), Vec::new());
            while found.len() < MOST_FOUND
                && let Some((name, entry)) = listing.next().await?
            {
                let child = path.child(&name);
                if !inquiry.ignores(&child, Some(&entry)) && !diff.is_renamed_to(&child) {
                    found.extend(self.judge_new(inquiry, child, entry, diff).await?);
                }
            }
            Ok(found)
        })
    }

    fn was_put_at(&self, deeds: &[Deed], path: &Path) -> bool {
        deeds.iter().any(|deed| match deed {
            Deed::Made { path: put, .. } | Deed::Moved { to: put, .. } => self.journal.may_lead(put, path),
            _ => false,
        })
    }
}

fn may_have_altered(deeds: &[Deed], now: &Entry) -> bool {
    deeds.iter().any(|deed| matches!(deed, Deed::Altered { size, .. } if now.size <= *size))
}

/// Where a mirror gives no diff, a rename shows as a delete and a new file.
async fn is_at_an_end_of_its_move(tree: Option<&store::Place>, entry: &Entry, deeds: &[Deed]) -> Result<bool> {
    for deed in deeds {
        let Deed::Moved { from, to, .. } = deed else { continue };
        for path in Vec::from_iter(recorded::paths(&[from.clone(), to.clone()])) {
            if stat(tree, &path).await?.is_some_and(|it| it.is_same_inode(entry)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
