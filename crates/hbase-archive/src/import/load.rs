//! Checks files, and then writes their cells.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use hbase::{Batch, Cell, Tag};
use serde::{Deserialize, Serialize};
use store::{Error, Result};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use super::source::Group;
use crate::contents::Hashes;
use crate::run::{blocking, other, workers};
use crate::spread::Delegation;
use crate::unpack::{Packed, with_damage_apart};
use crate::{Contents, Live, Run, Span};

pub(crate) const BATCHES_AT_ONCE: usize = 6;

/// Which cells are written, and how.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sieve {
    pub span: Span,
    pub drops_cell_ttl: bool,
}

/// A file that has been found whole, with those of its cells that are wanted.
#[derive(Clone)]
pub(crate) struct Checked {
    pub file: Packed,
    pub contents: Contents,
}

impl Sieve {
    /// A MOB cell comes with its value, so a tag that says where else to look for that would be a lie.
    pub fn read(&self, file: &Packed, run: &Run, mut take: impl FnMut(Cell) -> Result<()>) -> Result<(u64, String)> {
        let unwanted = &Vec::from_iter(Tag::OF_MOB.into_iter().chain(self.drops_cell_ttl.then_some(Tag::TimeToLive)));
        file.read(run, |cell| match cell.tags {
            _ if !self.span.contains(&cell.timestamp) => Ok(()),
            [] => take(cell),
            _ => take(Cell { tags: &cell.tags_without(unwanted), ..cell }),
        })
    }

    fn check(&self, file: Packed, is_described: bool, run: &Run) -> Result<Checked> {
        if let Some(recorded) = file.recorded.as_ref().filter(|_| is_described) {
            return file.check(run).map(|()| Checked { contents: recorded.contents.clone(), file: file.clone() });
        }
        let mut contents = Contents::default();
        let (bytes, sha256) = self.read(&file, run, |cell| {
            contents.add(&cell, Hashes::of(&cell));
            Ok(())
        })?;
        // The second reading is held to the first.
        let recorded = Some(crate::File { path: String::new(), bytes, sha256, contents: Contents::default() });
        Ok(Checked { file: Packed { recorded, ..file }, contents })
    }

    /// Damage shows at a file's end, when wrong cells would be in the table already, so each is read before it is used.
    ///
    /// Returns the groups without their damaged files, and an error for each of those.
    pub async fn check_all(
        &self,
        groups: Vec<Group>,
        run: &Run,
        by: Option<&Delegation>,
    ) -> Result<(Vec<Vec<Checked>>, Vec<Error>)> {
        let checks = stream::iter(groups).map(|group| async move {
            match by {
                Some(delegation) => delegation.check(group).await,
                None => self.check_group(group, run).await,
            }
        });
        let at_once = by.map_or(workers(), Delegation::tasks_at_once);
        let (checked, mut damage): (Vec<Vec<_>>, _) = (checks.buffered(at_once).try_collect().await?, Vec::new());
        let whole = |group: Vec<Result<Checked>>| {
            group.into_iter().filter_map(|it| it.map_err(|it| damage.push(it)).ok()).collect()
        };
        Ok((checked.into_iter().map(whole).collect(), damage))
    }

    /// The inner errors are damage.
    pub async fn check_group(&self, Group { files, is_described }: Group, run: &Run) -> Result<Vec<Result<Checked>>> {
        let (sieve, run) = (self.clone(), run.clone());
        blocking(move || {
            files.into_iter().map(|file| with_damage_apart(sieve.check(file, is_described, &run))).collect()
        })
        .await
    }

    /// The markers are written once more at the end. A compaction drops a marker, and a cell that it was to hide would
    /// be seen if it came after that.
    pub async fn load(&self, groups: &[Vec<Checked>], target: &Live, run: &Run, by: Option<&Delegation>) -> Result<()> {
        let turns = &Arc::new(Semaphore::new(BATCHES_AT_ONCE));
        for only_markers in [false, true] {
            let is_needed = |it: &&Checked| if only_markers { it.contents.markers > 0 } else { it.contents.cells > 0 };
            let files = |group: &Vec<Checked>| Vec::from_iter(group.iter().filter(is_needed).map(|it| it.file.clone()));
            let groups = stream::iter(Vec::from_iter(groups.iter().map(files))).map(Ok);
            let loads = groups.try_for_each_concurrent(
                by.map_or(workers().min(4), Delegation::tasks_at_once),
                |files| async move {
                    if let Some(delegation) = by {
                        return delegation.load(&files, only_markers).await;
                    }
                    for file in files {
                        self.load_file(file, only_markers, (target, turns), run).await?;
                    }
                    Ok::<_, Error>(())
                },
            );
            loads.await?;
        }
        Ok(())
    }

    pub async fn load_file(
        &self,
        file: Packed,
        only_markers: bool,
        (target, turns): (&Live, &Arc<Semaphore>),
        run: &Run,
    ) -> Result<()> {
        let ((sender, mut receiver), sieve, own_run) = (mpsc::channel::<Batch>(1), self.clone(), run.clone());
        let reading = blocking(move || {
            let send = |batch| sender.blocking_send(batch).map_err(|_| Error::interrupted());
            let mut batch = Batch::default();
            sieve.read(&file, &own_run, |cell| {
                if cell.is_marker() || !only_markers {
                    batch.push(cell);
                }
                if batch.is_full() { send(std::mem::take(&mut batch)) } else { Ok(()) }
            })?;
            send(batch)
        });
        let writing = async move {
            let mut writes = JoinSet::new();
            while let Some(batch) = receiver.recv().await {
                run.bandwidth.pay(batch.size()).await;
                let (turn, target) = (turns.clone().acquire_owned().await, target.clone());
                writes.spawn(async move {
                    target.table.write(batch).await.map(|()| drop(turn)).map_err(|it| target.failed(it))
                });
                while let Some(written) = writes.try_join_next() {
                    written.map_err(other)??;
                }
            }
            while let Some(written) = writes.join_next().await {
                written.map_err(other)??;
            }
            Ok(())
        };
        tokio::try_join!(writing, reading).map(drop)
    }
}

pub(crate) fn sum(groups: &[Vec<Checked>]) -> Contents {
    let mut sum = Contents::default();
    groups.iter().flatten().for_each(|checked| sum.merge(&checked.contents));
    sum
}
