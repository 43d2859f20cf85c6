//! `howdah backup namenode://...`.

use backup::namenode::{self, BackedUp, Request};
use backup::stored::Settings;
use bytesize::ByteSize;
use serde_json::json;
use store::{Error, ErrorKind, Result};

use crate::exit::Exit;
use crate::points::prune::{pruning_json, pruning_note};
use crate::stdout::say;
use crate::watch::watch;
use crate::{log, words};

pub async fn run(request: Request, settings: Settings, as_json: bool) -> Result<Exit> {
    let dry_run = request.dry_run;
    let (done, fetched) = watch(|watch| async move {
        namenode::back_up(&request, &settings, &watch).await.map(|done| (done, watch.progress.bytes_done.get()))
    })
    .await??;
    let exit = failure(&done).as_ref().map_or(Exit::Done, Exit::of_error);
    let (name, held) = done.point.as_ref().map(|(name, held)| (name, held)).unzip();
    let held = held.filter(|held| held.has_txids());
    if as_json {
        say(json!({
            "exit_code": exit as u8,
            "dry_run": dry_run,
            "point": name,
            "complete": name.is_some() && done.lacks().is_none(),
            "lacks": done.lacks(),
            "new_image": done.has_new_image,
            "edits": done.edits,
            "image_txid": held.map(|held| held.checkpoint),
            "last_txid": held.map(|held| held.last()),
            "bytes": fetched,
            "stored": done.stored,
            "notes": done.notes,
            "alert": done.alert,
            "after_error": done.after.as_ref().err().map(ToString::to_string),
            "pruned": pruning_json(&done.pruned),
        }))?;
    } else {
        let image = if done.has_new_image { "an image and " } else { "" };
        let verb = if dry_run { "dry run: would fetch" } else { "fetched" };
        let reach = held.map(|held| format!(", up to transaction {}", held.last())).unwrap_or_default();
        say(format_args!("{verb} {image}{}{reach}", words::count(done.edits, "edit", "edits")))?;
        let state = if done.lacks().is_none() { "complete" } else { "incomplete" };
        name.map(|name| say(format_args!("{state} restore point {name}; {} stored", ByteSize(done.stored))))
            .transpose()?;
    }
    notes(&done).iter().for_each(log::note);
    Ok(exit)
}

/// Of a run that has made its point.
pub fn failure(done: &BackedUp) -> Option<Error> {
    let lacks = done.lacks().map(|why| Error::new(ErrorKind::Other, why));
    done.after.clone().err().or(lacks).or(done.pruned.as_ref().err().cloned())
}

pub fn notes(done: &BackedUp) -> Vec<String> {
    let others = [
        pruning_note(&done.pruned),
        done.after.as_ref().err().map(ToString::to_string),
        done.alert.as_ref().map(|alert| format!("ALERT: {alert}")),
        done.lacks().map(|why| format!("the point is incomplete: {why}")),
    ];
    done.notes.iter().cloned().chain(others.into_iter().flatten()).collect()
}
