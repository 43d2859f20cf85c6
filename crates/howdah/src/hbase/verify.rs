//! `howdah verify`, of an archive. Each chunk is an only copy, so all are read unless some are named.

use std::num::NonZeroUsize;

use bytesize::ByteSize;
use hbase_archive::{Chunk, plan};
use serde_json::json;
use store::Result;

use super::archived::Archived;
use super::{texts, watched};
use crate::exit::Exit;
use crate::points::Which;
use crate::rate::Rate;
use crate::stdout::say;
use crate::words::count;

pub async fn run(
    archived: Archived,
    (which, sample): (&Which, Option<NonZeroUsize>),
    has_path: bool,
    rate: Rate,
    as_json: bool,
) -> Result<Exit> {
    archived.refuse(&[("--path", has_path)])?;
    let bandwidth = rate.or_that_of(&archived.named.job)?;
    let (chosen, archive) = (archived.choose(which, sample)?, archived.archive);
    let (index, grid) = (&archive.index, archive.grid.clone());
    let gaps = index.span().filter(|_| chosen.is_none()).map(|span| plan::gaps(&index.chunks, &span));
    let gaps = Vec::from_iter(gaps.iter().flatten().map(|gap| grid.name(gap)));
    let chunks = chosen.unwrap_or_else(|| index.chunks.clone());
    let incomplete = Vec::from_iter(chunks.iter().filter(|it| it.lack.is_some()).map(|it| grid.name(&it.span)));
    let [number, cells, bytes] =
        [|_: &Chunk| 1, Chunk::cells, Chunk::bytes].map(|of| chunks.iter().map(of).sum::<u64>());
    let damage = watched(bandwidth, |run| async move { archive.verify(&chunks, &run).await }).await?;
    let exit = if damage.is_empty() && gaps.is_empty() { Exit::Done } else { Exit::Failed };
    if as_json {
        let report = json!({
            "exit_code": exit as u8,
            "chunks": number,
            "cells": cells,
            "bytes": bytes,
            "damage": texts(&damage),
            "gaps": gaps,
            "incomplete": incomplete,
        });
        return say(report).map(|()| exit);
    }
    damage.iter().try_for_each(|error| say(format_args!("damaged: {error}")))?;
    gaps.iter().try_for_each(|name| say(format_args!("gap: {name}")))?;
    let read =
        format!("{} read, {}, {}", count(number, "chunk", "chunks"), count(cells, "cell", "cells"), ByteSize(bytes));
    let gaps = count(gaps.len() as u64, "gap", "gaps");
    say(format_args!("{read}; {} damaged, {} incomplete, {gaps}", damage.len(), incomplete.len())).map(|()| exit)
}
