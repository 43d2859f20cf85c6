//! `howdah points`, of an archive.

use std::io::{self, BufWriter, Write};

use bytesize::ByteSize;
use hbase_archive::{Archive, Chunk, Span, now, plan};
use store::Result;

use super::archived::Archived;
use super::{chunk_json, span_json, state};
use crate::exit::{Exit, unwritten};
use crate::jobs::Named;
use crate::words::count;
use crate::{json, log};

/// `other_options` are those of the command that mean nothing here.
pub fn run(archived: &Archived, other_options: &[(&str, bool)], as_json: bool) -> Result<Exit> {
    archived.refuse(other_options)?;
    let (Archive { index, grid, .. }, out) = (&archived.archive, &mut BufWriter::new(io::stdout()));
    let gaps = index.span().map(|span| plan::gaps(&index.chunks, &span)).unwrap_or_default();
    let chunks = index.chunks.iter().map(|chunk| (&chunk.span, Some(chunk)));
    let mut rows: Vec<(&Span, Option<&Chunk>)> = chunks.chain(gaps.iter().map(|gap| (gap, None))).collect();
    rows.sort_by_key(|(span, _)| span.start);
    if as_json {
        let row = |(span, chunk): (_, Option<_>)| {
            chunk.map_or_else(|| span_json(grid, span, "gap"), |it| chunk_json(grid, it))
        };
        json::list(out, rows.into_iter().map(|it| Ok(row(it))))?;
        writeln!(out).map_err(unwritten)?;
    } else {
        writeln!(out, "{}, in chunks of {} in {}", index.source, index.chunk, index.zone).map_err(unwritten)?;
        let line = |(span, chunk): (_, Option<_>)| {
            writeln!(out, "{}  {}", grid.name(span), chunk.map_or("GAP".into(), details))
        };
        rows.into_iter().try_for_each(line).map_err(unwritten)?;
    }
    out.flush().map_err(unwritten)?;
    if let Some((_, text)) = peril(&archived.archive, &archived.named)?.filter(|(alert, _)| *alert <= now()) {
        log::note(text);
    }
    Ok(Exit::Done)
}

fn details(chunk: &Chunk) -> String {
    let files = if chunk.files.len() == 1 { String::new() } else { format!(" in {} files", chunk.files.len()) };
    let lack = chunk.lack.as_ref().map(|lack| format!("; {lack}")).unwrap_or_default();
    format!("{:<10}  {}, {}{files}{lack}", state(chunk), count(chunk.cells(), "cell", "cells"), ByteSize(chunk.bytes()))
}

/// From when to say what about the cells that are not archived.
pub fn peril(Archive { index, grid, .. }: &Archive, named: &Named) -> Result<Option<(i64, String)>> {
    let from = named.job.archive.as_ref().map_or(Ok(None), |settings| settings.start(&grid.zone))?;
    let Some(plan::Peril { oldest, alert, expiry }) = plan::peril(index, from) else { return Ok(None) };
    let [oldest, expiry] = [oldest, expiry].map(|time| grid.moment(time));
    Ok(Some((
        alert,
        format!("the cells from {oldest} on are not archived, and their TTL begins to run out at {expiry}"),
    )))
}
