//! Brings the mirror up to the source's new snapshot: by the diff alone where that can be trusted, or else by
//! comparing the trees, after the diff's renames if there is one.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use copy::{Comparison, ComparisonByPath, Options, Selection, SnapshotDiff};
use jiff::Timestamp;
use store::{Difference, Name, Path, Result};

use super::base::{Common, Start};
use super::follow::Followed;
use super::records::{self, DamageNote, PointRecord};
use super::{Mirror, Request};
use crate::comparing::{Base, DUE};
use crate::names::Role;
use crate::recorded;

/// Each run adds a file of checksums, and comparing the trees joins them.
const MOST_RUNS_BETWEEN_COMPARISONS: u32 = 1000;

pub(super) struct Update {
    pub options: Options,
    /// Why the whole trees are compared, if they are.
    pub compares: Option<&'static str>,
    /// The notes of damage that it answers.
    pub notes: Vec<Name>,
}

pub(super) struct Planner<'a> {
    pub request: &'a Request,
    pub source: &'a Mirror,
    pub mirror: &'a Mirror,
    pub start: &'a Start,
}

impl Planner<'_> {
    /// Makes the renames, and returns the options that do the rest.
    pub async fn prepare(&self, mut options: Options) -> Result<Update> {
        let (live, last) = (self.mirror.live(), self.start.last.as_ref());
        let (notes, damaged) = self.damage().await?;
        if let Some(followed) = Followed::find(self.mirror, self.start).await? {
            options = followed.inform(options, &live).await;
        }
        let lacks = last.iter().flat_map(|(_, record)| recorded::paths(&record.lacks));
        let doubted: Vec<_> = lacks.chain(last.iter().flat_map(|(_, record)| record.source.open_files())).collect();
        let Some((common, differences)) = self.source_differences().await? else {
            let compares = Some(if last.is_some() { "the base is gone" } else { "there is no point yet" });
            let comparison = by_path(SnapshotDiff::default(), damaged, true);
            options = Options { compares_xattrs: true, comparison_by_path: Some(comparison), ..options };
            return Ok(Update { options, compares, notes });
        };
        // The diff names what is gone, so one file that stays unreadable need not hold every delete back.
        options.delete_despite_failures = true;
        let is_at_the_base = self.start.reference == Some(common.snapshot());
        let mut own = Vec::new();
        if !is_at_the_base {
            let changes = self.mirror.changes(common.snapshot(), None, &options.filter).await?;
            options.compares_xattrs = changes.is_none();
            own.extend(changes.into_iter().flatten().filter(|it| !super::is_record(it.path())));
        }
        let mut diff = SnapshotDiff::forwards(differences);
        // The open files were named just after their snapshot, so a rename may have come between.
        doubted.iter().for_each(|path| diff.doubt([path.clone(), diff.later_path(path)]));
        let damaged = damaged.iter().map(|path| diff.later_path(path)).collect::<HashSet<_>>();
        diff.doubt(damaged.iter().cloned());
        diff.rename_after(&SnapshotDiff::forwards(own), &live, &options).await?;
        // All that following does shows in the mirror's own diff.
        let is_only_followed = !options.compares_xattrs
            && self
                .start
                .reference
                .is_some_and(|it| it.role == Role::Followed && it.number == common.snapshot().number);
        let is_known = is_at_the_base || is_only_followed;
        let compares = match last.filter(|(snapshot, _)| is_known && common == Common::Point(*snapshot)) {
            Some((snapshot, record)) => self.reason_to_compare(&snapshot.name(), record).await?,
            None if matches!(common, Common::Reversed(_)) => Some("source and target have changed places"),
            None => Some("the mirror is not as its base left it"),
        };
        if compares.is_none() {
            options.selection = Some(Arc::new(Selection::of_changes(diff.rewritten(), diff.touched())));
            options.target_amount = last.map(|(_, record)| record.amount);
        }
        options.comparison_by_path = Some(by_path(diff, damaged, !is_at_the_base));
        Ok(Update { options, compares, notes })
    }

    async fn source_differences(&self) -> Result<Option<(Common, Vec<Difference>)>> {
        let Some(common) = self.start.common else { return Ok(None) };
        let differences =
            self.source.directory.differences_if_given(&common.snapshot().name(), &self.start.snapshot.name()).await?;
        Ok(differences.map(|differences| (common, differences)))
    }

    async fn damage(&self) -> Result<(Vec<Name>, HashSet<Path>)> {
        let notes = records::read_all::<DamageNote>(&records::place(&self.mirror.live(), records::DAMAGE)).await?;
        let paths = notes.iter().flat_map(|(_, note)| note).flat_map(|note| recorded::paths(&note.paths)).collect();
        Ok((notes.into_iter().map(|(name, _)| name).collect(), paths))
    }

    async fn reason_to_compare(&self, base: &Name, record: &PointRecord) -> Result<Option<&'static str>> {
        let ((then, runs), every) = (record.compared, self.request.compare_every);
        let base = Base {
            millis_since: Timestamp::now().as_millisecond().saturating_sub(then),
            has_other_exclusions: record.exclude != self.request.exclude,
            may_have_grown: record.source.may_have_grown(&self.source.directory, base).await?,
            files: record.amount.files,
        };
        Ok(if every == Some(Duration::ZERO) {
            Some("that was asked for")
        } else if record.is_behind {
            Some("the last point is incomplete")
        } else {
            base.reason_to_compare(every).or((runs >= MOST_RUNS_BETWEEN_COMPARISONS).then_some(DUE))
        })
    }
}

/// `may_have_new` says that the mirror can have some of what is new already.
fn by_path(diff: SnapshotDiff, damaged: HashSet<Path>, may_have_new: bool) -> Arc<ComparisonByPath> {
    Arc::new(ComparisonByPath {
        diff: diff.into(),
        untouched: Comparison::SizeAndTime,
        modified: Comparison::Checksum,
        created: if may_have_new { Comparison::Checksum } else { Comparison::Nothing },
        singled_out: (damaged, Comparison::Nothing),
    })
}
