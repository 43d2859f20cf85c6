//! `howdah restore --to hbase://...`.

use backup::State;
use backup::tables::restore::{self, Request, Restored};
use bytesize::ByteSize;
use serde_json::{Value, json};
use store::Result;

use crate::exit::Exit;
use crate::points::{Opened, point_json, title};
use crate::stdout::say;
use crate::watch::watch;
use crate::words::local;
use crate::{log, words};

const MOST_ROWS_SHOWN: usize = 10;

pub async fn run(opened: Opened, request: Request, as_json: bool) -> Result<Exit> {
    let (point, dry_run) = (request.point.clone(), request.dry_run);
    log::note(format_args!("restoring from {}", title(&point)));
    let all = watch(|watch| async move { restore::run(&*opened.archive, &request, &watch).await }).await??;
    let is_exact = point.state == State::Complete && all.iter().all(|it| it.doubted.is_empty() && !it.is_harmed);
    let exit = if is_exact { Exit::Done } else { Exit::Failed };
    if as_json {
        let tables = Vec::from_iter(all.iter().map(restored_json));
        say(json!({ "exit_code": exit as u8, "dry_run": dry_run, "point": point_json(&point), "tables": tables }))?;
    }
    for Restored { source, target, time, copied, cells, .. } in all.iter().filter(|_| !as_json) {
        let what = format!("{source} as of {} to {}", local(*time), target.location);
        let (bytes, cells) = (ByteSize(copied.bytes), words::count(*cells, "cell", "cells"));
        say(if dry_run {
            format!("dry run: would restore {what}")
        } else {
            format!("restored {what}: {bytes}, and {cells} from the log")
        })?;
    }
    let damaged = point.lacks.iter().map(|file| format!("{file} was damaged when it was backed up"));
    all.iter().flat_map(notes).chain(damaged).for_each(log::note);
    Ok(exit)
}

pub fn restored_json(done: &Restored) -> Value {
    json!({
        "source": done.source,
        "target": done.target.name().to_string(),
        "time": done.time.to_string(),
        "short": done.short,
        "copied": done.copied.files,
        "bytes": done.copied.bytes,
        "replayed": done.cells,
        "doubted": Vec::from_iter(done.doubted.iter().map(|row| hbase::escape(row))),
        "saved": done.saved,
        "notes": done.notes,
    })
}

pub fn notes(Restored { source, time, short, doubted, saved, notes, .. }: &Restored) -> Vec<String> {
    let short = short.as_ref().map(|why| format!("{source} is as of {}, and no later, because {why}", local(*time)));
    let saved = saved
        .as_ref()
        .map(|name| format!("what was there before is in the snapshot {name}; delete that when it is not needed"));
    let rows = Vec::from_iter(doubted.iter().take(MOST_ROWS_SHOWN).map(|row| hbase::escape(row))).join(", ");
    let doubted = (!doubted.is_empty()).then(|| {
        format!(
            "in {} of {source}, what was visible depended on when a flush or compaction ran, and may have been otherwise; \
             --json names all: {rows}",
            words::count(doubted.len() as u64, "row", "rows")
        )
    });
    notes.iter().cloned().chain([short, saved, doubted].into_iter().flatten()).collect()
}
