//! What has changed in the source, by snapshot diffs. It keeps at most two snapshots there besides the points'.

use std::sync::Arc;
use std::time::{Duration, Instant};

use copy::{Filter, SnapshotDiff, Tenure};
use jiff::{SignedDuration, Timestamp};
use store::{Difference, Path, Result};

use super::agenda::Work;
use super::renames::Rename;
use crate::mirror::records::PointRecord;
use crate::mirror::run::Run;
use crate::mirror::{Mirror, is_record};
use crate::names::{Role, Snapshot};
use crate::origin::SourceRecord;
use crate::recorded;
use crate::snapshotted::Snapshotted;

/// A NameNode can take only so many snapshots in its life. So diffs start from the same one, and tell the same
/// changes again, until those are this many or it is this old.
const MANY_DIFFERENCES: usize = 200;
const OLD: SignedDuration = SignedDuration::from_secs(60);
const TIME_BETWEEN_WEIGHINGS: Duration = Duration::from_secs(30);

pub(super) struct Diffs {
    source: Snapshotted,
    mirror: Mirror,
    filter: Filter,
    tenure: Arc<Tenure>,
    point: Snapshot,
    record: PointRecord,
    /// Whether the source still has the point's snapshot.
    is_shared: bool,
    /// Whether the mirror may lack what no diff from the point shows.
    is_doubtful: bool,
    rolling: Option<Snapshot>,
    /// Of the snapshot that the next diff starts from.
    base: SourceRecord,
    /// Whether a snapshot may have been taken since the last release.
    has_taken: bool,
    /// How many differences the last diff had.
    last_count: Option<usize>,
    /// What the last diff named. A change that has been undone since is in no diff, and may be in the mirror.
    last_paths: Work,
    weighed: Option<Instant>,
}

impl Diffs {
    pub fn new(run: &Run, filter: Filter, point: Snapshot, record: PointRecord, is_shared: bool) -> Diffs {
        Diffs {
            source: run.source.directory.clone(),
            mirror: run.mirror.clone(),
            filter,
            tenure: run.tenure.clone(),
            is_doubtful: record.is_behind || run.start.unfinished.is_some(),
            base: record.source.clone(),
            point,
            record,
            is_shared,
            rolling: None,
            has_taken: false,
            last_count: None,
            last_paths: Work::default(),
            weighed: None,
        }
    }

    pub async fn next(&mut self) -> Result<Work> {
        let (base, is_first) = (self.rolling.or(self.is_shared.then_some(self.point)), self.last_count.is_none());
        let is_due = base.is_none_or(|base| {
            let is_old = Timestamp::now().duration_since(base.time) >= OLD;
            self.last_count.map_or(is_old, |count| count >= MANY_DIFFERENCES || count > 0 && is_old)
        });
        let later = if is_due { Some(self.take().await?) } else { None };
        let differences = self.between(base, later.as_ref().map(|(snapshot, _)| *snapshot)).await?;
        self.last_count = Some(if is_due { 0 } else { differences.as_ref().map_or(1, Vec::len) });
        let mut work = match base.zip(differences) {
            Some((base, differences)) => Work { is_whole: self.has_grown(base, is_due).await?, ..work_of(differences) },
            None => Work { is_whole: true, ..Work::default() },
        };
        let paths = work.paths();
        work.extend(std::mem::replace(&mut self.last_paths, paths));
        if is_first {
            work.extend(self.followed_paths().await?);
            work.is_whole |= self.is_doubtful;
            let lacks = recorded::paths(&self.record.lacks);
            lacks.chain(self.record.source.open_files()).for_each(|path| work.add_tree(path));
        }
        let Some((later, record)) = later else { return Ok(work) };
        record.open_files().into_iter().for_each(|path| work.add_tree(path));
        self.base = record;
        if let Some(old) = self.rolling.replace(later) {
            self.delete(old).await?;
        }
        Ok(work)
    }

    /// What following has changed since the point, and the source may have undone.
    async fn followed_paths(&self) -> Result<Work> {
        let differences = match self.mirror.changes(self.point, None, &self.filter).await {
            Err(error) if !copy::ends_the_run(&error) => None,
            differences => differences?,
        };
        let Some(mut differences) = differences else { return Ok(Work { is_whole: true, ..Work::default() }) };
        differences.retain(|it| !is_record(it.path()));
        Ok(work_of(differences).paths())
    }

    /// Nothing if the trees have to be compared.
    async fn between(&mut self, base: Option<Snapshot>, later: Option<Snapshot>) -> Result<Option<Vec<Difference>>> {
        let Some(base) = base else { return Ok(None) };
        match self.source.differences(&base.name(), later.map(Snapshot::name).as_ref()).await {
            Err(error) if !copy::ends_the_run(&error) => {
                tracing::info!("the source gives no diff: {error}");
                if self.source.identity(&base.name()).await?.is_none() {
                    (self.rolling, self.is_shared) = (None, false);
                }
                Ok(None)
            }
            differences => differences,
        }
    }

    /// Files that were open in a snapshot grow in it, and no diff shows that. Not every user can learn which they are.
    async fn has_grown(&mut self, base: Snapshot, is_last_time: bool) -> Result<bool> {
        if !is_last_time && self.weighed.is_some_and(|weighed| weighed.elapsed() < TIME_BETWEEN_WEIGHINGS) {
            return Ok(false);
        }
        self.weighed = Some(Instant::now());
        let has_grown = self.base.may_have_grown(&self.source, &base.name()).await?;
        if has_grown && !is_last_time {
            self.base = self.describe(base).await?;
        }
        Ok(has_grown)
    }

    async fn take(&mut self) -> Result<(Snapshot, SourceRecord)> {
        let snapshot = self.rolling.unwrap_or(self.point).next_following();
        self.has_taken = true;
        self.tenure.check().await?;
        self.source.take(&snapshot.name()).await?;
        Ok((snapshot, self.describe(snapshot).await?))
    }

    async fn describe(&self, snapshot: Snapshot) -> Result<SourceRecord> {
        SourceRecord::describe(self.base.url.clone(), &self.source, &snapshot.name()).await
    }

    async fn delete(&self, snapshot: Snapshot) -> Result<()> {
        self.tenure.check().await?;
        self.source.delete(&snapshot.name()).await
    }

    /// The next diff is from the point again.
    pub async fn release(&mut self) -> Result<()> {
        (self.rolling, self.last_count, self.weighed) = (None, None, None);
        if self.has_taken {
            self.base = self.record.source.clone();
            for snapshot in Snapshot::among(self.source.names().await?) {
                if snapshot.role == Role::Following && snapshot.mirror == self.point.mirror {
                    self.delete(snapshot).await?;
                }
            }
        }
        self.has_taken = false;
        Ok(())
    }
}

fn work_of(differences: Vec<Difference>) -> Work {
    let (diff, mut work) = (SnapshotDiff::forwards(differences.clone()), Work::default());
    for difference in &differences {
        match difference {
            Difference::Created(_) => work.add_tree(diff.path_of(difference)),
            Difference::Modified(_) => _ = work.touched.insert(diff.path_of(difference)),
            Difference::Deleted(_) => work.deleted.push(diff.path_of(difference)),
            Difference::Renamed { from, to } => {
                work.add_tree(to.clone());
                // By then the renames of the directories above it have been made.
                work.renames.push(Rename { from: diff.later_place(from), to: to.clone(), txid: None });
            }
        }
    }
    work.renames.sort_by_key(|it| depth(&it.from).max(depth(&it.to)));
    work
}

fn depth(path: &Path) -> usize {
    path.names().count()
}
