//! `howdah backup` of files, to a mirror or a repository.

use std::io::{self, BufWriter, Write};
use std::time::Instant;

use backup::Watch;
use backup::mirror::{self, BackedUp, Request, Stopped};
use backup::stored::{self, Added, Settings};
use serde_json::{Value, json};
use store::Result;

use super::prune::{pruning_json, pruning_note};
use super::{difference_json, difference_line};
use crate::exit::{Exit, unwritten};
use crate::report::Finished;
use crate::stdout::say;
use crate::watch::watch;
use crate::{json, log, report};

const MOST_CHANGES_SHOWN: usize = 30;

pub async fn run(request: Request, settings: Settings, as_json: bool) -> Result<Exit> {
    let (target, dry_run, began) = (request.target.clone(), request.dry_run, Instant::now());
    let (done, added) = match watch(|watch| back_up(request, settings, watch)).await? {
        Ok(done) => done,
        Err(stopped) => return tell_of(stopped, as_json),
    };
    let (exit, mut fields, notes) = (exit_of(&done), fields(&done), notes(&done, added.as_ref()));
    if let Some(added) = &added {
        (fields["stored"], fields["instant"]) = (added.bytes.into(), added.why_live.is_none().into());
    }

    let finished = Finished { source: done.from.into(), target, report: done.report, elapsed: began.elapsed() };
    let out = &mut BufWriter::new(io::stdout());
    if as_json {
        report::print_json(out, &finished, dry_run, exit as u8, fields)?;
    } else {
        report::print_text(out, &finished, dry_run)?;
        let state = if done.is_complete { "complete" } else { "incomplete" };
        let stored = added.map(|added| format!("; {} stored", bytesize::ByteSize(added.bytes))).unwrap_or_default();
        done.point
            .iter()
            .try_for_each(|point| writeln!(out, "{state} restore point {point}{stored}"))
            .map_err(unwritten)?;
    }
    out.flush().map_err(unwritten)?;
    notes.iter().for_each(log::note);
    report::print_error(&finished.report);
    Ok(exit)
}

pub fn exit_of(done: &BackedUp) -> Exit {
    match (Exit::of_report(&done.report), &done.pruned) {
        (Exit::Done, Err(error)) => Exit::of_error(error),
        (Exit::Done, _) if !done.is_complete || done.after.is_err() => Exit::Failed,
        (exit, _) => exit,
    }
}

pub async fn back_up(request: Request, settings: Settings, watch: Watch) -> Result<(BackedUp, Option<Added>), Stopped> {
    if settings.is_for_a_repository(&request.target).await? {
        let (done, added) = Box::pin(stored::back_up(&request, &settings, &watch)).await?;
        return Ok((done, Some(added)));
    }
    Ok((Box::pin(mirror::back_up(&request, &watch)).await?, None))
}

fn tell_of(Stopped { error, changes }: Stopped, as_json: bool) -> Result<Exit> {
    if changes.is_empty() {
        return Err(error);
    }
    let exit = Exit::of_error(&error);
    if as_json {
        let changes = Vec::from_iter(changes.iter().map(difference_json));
        say(json!({ "exit_code": exit as u8, "error": error.to_string(), "changes": changes }))?;
    } else {
        changes.iter().take(MOST_CHANGES_SHOWN).try_for_each(|change| say(difference_line(change)))?;
        (changes.len() > MOST_CHANGES_SHOWN).then(|| say("and more; --json names up to a thousand")).transpose()?;
    }
    log::note(error);
    Ok(exit)
}

fn fields(done: &BackedUp) -> Value {
    json!({
        "point": done.point,
        "complete": done.is_complete,
        "compared": done.compared,
        "saved": done.saved,
        "alert": done.alert,
        "after_error": done.after.as_ref().err().map(ToString::to_string),
        "pruned": pruning_json(&done.pruned),
        "unrecorded": Vec::from_iter(done.unrecorded.iter().map(|failure| json::path(&failure.path))),
    })
}

pub fn notes(done: &BackedUp, added: Option<&Added>) -> Vec<String> {
    let compared = done.compared.map(|reason| format!("the whole trees were compared, because {reason}"));
    compared.filter(|_| done.point.is_some()).inspect(|note| tracing::info!("{note}"));
    let saved = done.saved.as_ref().map(|name| format!("what the target held before is in the pinned snapshot {name}"));
    let pruned = pruning_note(&done.pruned);
    let unrecorded = done.unrecorded.iter().map(|failure| format!("no checksum could be taken: {}", failure.error));
    let why_live = added.and_then(|added| added.why_live.as_ref()).filter(|_| done.point.is_some());
    let live = why_live.map(|why| format!("the point is not an image of one instant, because {why}"));
    let alert = done.alert.as_ref().map(|alert| format!("ALERT: {alert}"));
    let after = done.after.as_ref().err().map(ToString::to_string);
    unrecorded.chain(saved).chain(pruned).chain(after).chain(alert).chain(live).collect()
}
