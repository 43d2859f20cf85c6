//! `howdah backup hbase://...`.

use backup::stored::Settings;
use backup::tables::{self, BackedUp, Request};
use bytesize::ByteSize;
use serde_json::json;
use store::Result;

use crate::exit::Exit;
use crate::points::prune::{pruning_json, pruning_note};
use crate::stdout::say;
use crate::watch::watch;
use crate::{log, words};

pub async fn run(request: Request, settings: Settings, as_json: bool) -> Result<Exit> {
    let dry_run = request.dry_run;
    let done = watch(|watch| async move { tables::back_up(&request, &settings, &watch).await }).await??;
    let exit = done.failure().map_or(Exit::Done, Exit::of_error);
    if as_json {
        say(json!({
            "exit_code": exit as u8,
            "dry_run": dry_run,
            "point": done.point,
            "complete": done.point.is_some() && done.damaged.is_empty(),
            "tables": done.tables,
            "files": done.whole.files,
            "copied": done.read.files,
            "bytes": done.read.bytes,
            "stored": done.stored,
            "damaged": Vec::from_iter(done.damaged.iter().map(ToString::to_string)),
            "notes": done.notes,
            "alert": done.alert,
            "after_error": done.after.as_ref().err().map(ToString::to_string),
            "pruned": pruning_json(&done.pruned),
        }))?;
    } else if let Some(point) = &done.point {
        let [read, whole] = [done.read, done.whole].map(words::amount);
        say(format_args!("read {read} of {whole} in {}", words::count(done.tables.len() as u64, "table", "tables")))?;
        let state = if done.damaged.is_empty() { "complete" } else { "incomplete" };
        say(format_args!("{state} restore point {point}; {} stored", ByteSize(done.stored)))?;
    } else {
        say(format_args!("dry run: would take and store a snapshot of {}", done.tables.join(", ")))?;
    }
    notes(&done).iter().for_each(log::note);
    Ok(exit)
}

pub fn notes(done: &BackedUp) -> Vec<String> {
    let others = [
        pruning_note(&done.pruned),
        done.after.as_ref().err().map(ToString::to_string),
        done.alert.as_ref().map(|alert| format!("ALERT: {alert}")),
    ];
    let damage = done.damaged.iter().map(|error| format!("damaged on the source: {error}"));
    done.notes.iter().cloned().chain(damage).chain(others.into_iter().flatten()).collect()
}
