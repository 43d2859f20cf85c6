//! Finds the changes to a mirror that howdah did not make.
//!
//! After a run that ended, those are all of them. During a run, or after one that was cut off, a change is howdah's if
//! the source's snapshot that it was copying accounts for it. While the mirror is followed, a journal does.

use std::sync::Arc;

use copy::{Filter, SnapshotDiff, Whose};
use futures_util::future::{BoxFuture, try_join_all};
use store::{Described, Detail, Difference, Entry, Listing, Path, Place, Result};

use super::follow::Audit;

const CHANGES_AT_ONCE: usize = 64;
/// Enough to show what has been going on.
pub(super) const MOST_FOUND: usize = 1000;

pub(super) struct Inquiry {
    /// The mirror as it was known to be, and as it is.
    pub before: Option<Place>,
    pub now: Place,
    /// What howdah has been copying since, if anything.
    pub source: Option<Place>,
    /// The last common point, whose names a run may have been putting back.
    pub base: Option<Place>,
    /// Takes the place of both, if the mirror has been followed since.
    pub audit: Option<Arc<Audit>>,
    pub filter: Filter,
}

impl Inquiry {
    /// No differences stand for a mirror of which nothing is known. Paths in the result are as they are now.
    pub async fn run(&self, differences: Option<Vec<Difference>>) -> Result<Vec<Difference>> {
        let differences = differences.unwrap_or_else(|| vec![Difference::Created(Path::default())]);
        let (diff, mut found) = (
            SnapshotDiff::forwards(differences.clone()),
            self.audit.as_deref().map(Audit::missed_before).unwrap_or_default(),
        );
        for batch in differences.chunks(CHANGES_AT_ONCE) {
            found.extend(try_join_all(batch.iter().map(|it| self.judge(it, &diff))).await?.into_iter().flatten());
            if found.len() >= MOST_FOUND {
                break;
            }
        }
        found.sort_by(|a, b| a.path().as_bytes().cmp(b.path().as_bytes()));
        Ok(found)
    }

    pub fn is_own(&self, path: &Path) -> bool {
        super::is_record(path) || path.names().any(|name| copy::is_run_directory(&name) || copy::is_aside(&name))
    }

    /// Excluded paths are left alone, so others may write there.
    pub fn ignores(&self, path: &Path, entry: Option<&Entry>) -> bool {
        self.is_own(path) || self.filter.leaves_out_entry(path, Whose::Target, entry.is_some_and(Entry::is_directory))
    }

    async fn judge(&self, difference: &Difference, diff: &SnapshotDiff) -> Result<Vec<Difference>> {
        let (old, path) = (difference.path(), diff.path_of(difference));
        if self.is_own(&path) {
            return Ok(Vec::new());
        }
        let earlier = self.before.as_ref().filter(|_| !matches!(difference, Difference::Created(_)));
        let (before, now) = tokio::try_join!(stat(earlier, old), stat(Some(&self.now), &path))?;
        let is_ignored = match difference {
            Difference::Deleted(_) => self.ignores(&path, before.as_ref()),
            Difference::Renamed { .. } => self.ignores(old, now.as_ref()) && self.ignores(&path, now.as_ref()),
            _ => self.ignores(&path, now.as_ref()),
        };
        if let Some(audit) = self.audit.as_ref().filter(|_| !is_ignored) {
            return audit.judge(self, (difference, diff), path, (before, now)).await;
        }
        let is_accounted_for = match (difference, &self.source, before, now) {
            _ if is_ignored => true,
            // A directory is modified by all that happens in it, which is judged by itself.
            (Difference::Modified(_), None, _, Some(now))
                if now.is_directory()
                    && let Some(earlier) = &self.before =>
            {
                have_the_same_attributes(&earlier.join(old), &self.now.join(&path)).await?
            }
            (_, None, ..) => false,
            (Difference::Created(_), Some(source), _, Some(now)) => {
                let origin = stat(Some(source), &path).await?;
                return self.judge_new(path, now, origin, diff).await;
            }
            (Difference::Modified(_), Some(source), before, Some(now)) => {
                now.is_directory()
                    || before.is_some_and(|before| (before.size, before.modified) == (now.size, now.modified))
                    || self.is_a_copy(&path, &now, stat(Some(source), &path).await?).await?
            }
            (Difference::Renamed { .. }, source, ..) => {
                stat(source.as_ref(), &path).await?.is_some() || stat(self.base.as_ref(), &path).await?.is_some()
            }
            (_, source, before, now) => {
                // A file that was renamed and then replaced shows as deleted, and its old name may be due for another.
                let version = |it: &Entry| (it.kind, (!it.is_directory()).then_some((it.size, it.modified)));
                let origin = stat(source.as_ref(), &path).await?;
                now.is_some() || origin.is_none() || origin.as_ref().map(version) != before.as_ref().map(version)
            }
        };
        Ok(Vec::from_iter((!is_accounted_for).then(|| match difference {
            Difference::Created(_) => Difference::Created(path),
            Difference::Deleted(_) => Difference::Deleted(path),
            Difference::Modified(_) => Difference::Modified(path),
            renamed => renamed.clone(),
        })))
    }

    /// `origin` is what the source has at that path.
    fn judge_new<'a>(
        &'a self,
        path: Path,
        now: Entry,
        origin: Option<Entry>,
        diff: &'a SnapshotDiff,
    ) -> BoxFuture<'a, Result<Vec<Difference>>> {
        Box::pin(async move {
            let is_in_source = origin.as_ref().is_some_and(Entry::is_directory);
            let is_accounted_for = match now.is_directory() {
                true => is_in_source || stat(self.base.as_ref(), &path).await?.is_some(),
                false => self.is_a_copy(&path, &now, origin).await?,
            };
            if !is_accounted_for || !now.is_directory() {
                return Ok(Vec::from_iter((!is_accounted_for).then_some(Difference::Created(path))));
            }
            let source = self.source.as_ref().filter(|_| is_in_source);
            let mut origins = source.map_or_else(Listing::empty, |source| source.join(&path).list(Detail::Brief));
            let (mut listing, mut found) = (self.now.join(&path).list(Detail::Brief), Vec::new());
            while found.len() < MOST_FOUND
                && let Some((name, entry)) = listing.next().await?
            {
                while origins.peek().await?.is_some_and(|(other, _)| *other < name) {
                    origins.next().await?;
                }
                let origin = origins.peek().await?.filter(|(other, _)| *other == name).map(|(_, it)| it.clone());
                let child = path.child(&name);
                if !self.ignores(&child, Some(&entry)) && !diff.is_renamed_to(&child) {
                    found.extend(self.judge_new(child, entry, origin, diff).await?);
                }
            }
            Ok(found)
        })
    }

    /// An append that was cut off has left a beginning of the source's file. So has a copy of a file that was open.
    async fn is_a_copy(&self, path: &Path, now: &Entry, origin: Option<Entry>) -> Result<bool> {
        let both = self.source.as_ref().zip(origin).filter(|(_, it)| it.kind == now.kind && it.size >= now.size);
        let Some((source, origin)) = both else { return Ok(false) };
        if (origin.size, origin.modified) == (now.size, now.modified) {
            return Ok(true);
        }
        let (source, copy) = (source.join(path), self.now.join(path));
        let (whole, beginning) = tokio::try_join!(source.open(&origin), copy.open(now))?;
        let length = beginning.length();
        Ok(length <= whole.length()
            && copy::crc_of(&*whole, length).await? == copy::crc_of(&*beginning, length).await?)
    }
}

pub(crate) async fn have_the_same_attributes(a: &Place, b: &Place) -> Result<bool> {
    let attributes = |it: Described| (it.entry.mode, it.entry.owner, it.entry.group, it.extended);
    tokio::try_join!(Described::stat(a), Described::stat(b)).map(|(a, b)| attributes(a) == attributes(b))
}

pub(super) async fn stat(tree: Option<&Place>, path: &Path) -> Result<Option<Entry>> {
    let Some(tree) = tree else { return Ok(None) };
    tree.join(path).stat(Detail::Brief).await
}
