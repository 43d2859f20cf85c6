//! `howdah prune`, of an archive.

use backup::retention::Policy;
use bytesize::ByteSize;
use hbase_archive::Chunk;
use serde_json::json;
use store::Result;

use super::archived::Archived;
use super::{millis, watched};
use crate::exit::{Exit, invalid};
use crate::jobs::{Job, KeepOptions};
use crate::stdout::say;
use crate::words::count;

pub async fn run(
    archived: Archived,
    keep: &KeepOptions,
    other_options: &[(&str, bool)],
    dry_run: bool,
    as_json: bool,
) -> Result<Exit> {
    archived.refuse(other_options)?;
    let within = within(keep, &archived.named.job)?;
    let within = within.ok_or_else(|| invalid("say how much of the archive to keep, as in --keep-within 1y"))?;
    let grid = archived.archive.grid.clone();
    let pruned =
        watched(Default::default(), |run| async move { archived.archive.prune(within, dry_run, &run).await }).await?;
    let names = Vec::from_iter(pruned.iter().map(|chunk| grid.name(&chunk.span)));
    if as_json {
        let pruned = json!({ "chunks": names, "bytes": pruned.iter().map(Chunk::bytes).sum::<u64>() });
        return say(json!({ "exit_code": 0, "dry_run": dry_run, "pruned": pruned })).map(|()| Exit::Done);
    }
    names.iter().try_for_each(|name| say(format_args!("chunk   {name}")))?;
    say(format_args!("{} {}", if dry_run { "dry run: would prune" } else { "pruned" }, tally(&pruned)))
        .map(|()| Exit::Done)
}

/// Nothing if there is no rule.
pub fn within(keep: &KeepOptions, job: &Job) -> Result<Option<i64>> {
    let retention = keep.retention(job)?;
    let within = retention.points.within;
    match [retention.points, retention.source_snapshots].iter().all(|it| *it == Policy { within, ..Policy::default() })
    {
        true => Ok(within.map(millis)),
        false => {
            Err(invalid("each chunk is the only copy of its cells, so none may be thinned out; use only --keep-within"))
        }
    }
}

pub fn tally(pruned: &[Chunk]) -> String {
    format!("{}, {}", count(pruned.len() as u64, "chunk", "chunks"), ByteSize(pruned.iter().map(Chunk::bytes).sum()))
}
