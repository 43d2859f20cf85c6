//! Cuts a directory's work into batches that are small enough to leave no worker busy while the rest are idle.

use crew::{Need, STREAM};
use futures_util::{StreamExt, stream};

use super::messages::{Batch, Work};
use crate::job::Job;
use crate::{Amount, Progress};

/// Each file counts for more than its size, so this is also 128 small ones.
pub(crate) const MOST_BYTES_IN_A_BATCH: u64 = 32 << 20;
const DELETES_IN_A_BATCH: usize = 128;
/// A file of this size is worth a call to learn where it is, and another for the replicas in order of nearness.
const WORTH_LOCATING: u64 = 8 << 20;
const LOCATED_AT_ONCE: usize = 16;

/// A directory that is staged whole is one batch.
pub(crate) async fn of_files(job: &Job, files: Vec<Work>, is_whole: bool, keeps_hints: bool) -> Vec<Batch> {
    let (mut groups, mut room) = (Vec::<Vec<Work>>::new(), 0);
    for work in files {
        let cost = Progress::cost(Amount { files: 1, bytes: size(&work) });
        if groups.is_empty() || cost > room && !is_whole {
            groups.push(Vec::new());
            room = MOST_BYTES_IN_A_BATCH;
        }
        room = room.saturating_sub(cost);
        groups.last_mut().into_iter().zip([work]).for_each(|(group, work)| group.push(work));
    }
    let located = stream::iter(groups).map(|mut group| async move {
        let hosts = hosts(job, &group).await;
        for work in &mut group {
            if let Work::File(op) = work
                && (!keeps_hints || op.source.size >= WORTH_LOCATING)
            {
                op.source.hint.clear();
            }
        }
        of(&group, hosts)
    });
    located.buffered(LOCATED_AT_ONCE).collect().await
}

pub(crate) fn of_deletes(deletes: Vec<Work>) -> Vec<Batch> {
    deletes.chunks(DELETES_IN_A_BATCH).map(|group| of(group, Vec::new())).collect()
}

pub(crate) fn of(group: &[Work], hosts: Vec<String>) -> Batch {
    let weight = group.iter().map(|work| (size(work) >> 20).clamp(1, STREAM.into()) as u32).sum();
    Batch { whole: None, work: crew::encode(&group), need: Need::moving(weight, hosts) }
}

fn size(work: &Work) -> u64 {
    if let Work::File(op) = work { op.source.size } else { 0 }
}

/// Those of its largest file. Whatever is wrong with that, its copy will find.
async fn hosts(job: &Job, group: &[Work]) -> Vec<String> {
    match group.iter().max_by_key(|work| size(work)) {
        Some(Work::File(op)) if op.source.size >= WORTH_LOCATING && job.source.top.store.cluster().is_some() => {
            job.source.join(&op.path).open(&op.source).await.map(|file| file.hosts(0)).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}
