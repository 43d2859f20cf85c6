//! `howdah restore` of a name directory.

use backup::namenode::History;
use backup::namenode::restore::{self, Request, Restored};
use bytesize::ByteSize;
use serde_json::json;
use store::Result;

use super::{moment_json, title};
use crate::exit::Exit;
use crate::points::Opened;
use crate::stdout::say;
use crate::watch::watch;
use crate::{log, words};

pub async fn run(opened: Opened, history: History, request: Request, as_json: bool) -> Result<Exit> {
    let (moment, to) = (request.moment.clone(), request.to.to_string());
    log::note(format_args!("restoring {}", title(&moment)));
    if moment.untimed > 0 {
        let edits = words::count(moment.untimed, "edit has", "edits have");
        log::note(format_args!("its last {edits} no time, and may be later than that; --txid is exact"));
    }
    let restored = watch(|watch| async move { restore::run(&*opened.archive, &history, &request, &watch).await });
    let Restored { written, discarded, steps } = restored.await??;
    let exit = if moment.lacks.is_some() { Exit::Failed } else { Exit::Done };
    if as_json {
        let mut report = moment_json(&moment);
        (report["exit_code"], report["dry_run"], report["to"]) =
            ((exit as u8).into(), written.is_none().into(), to.into());
        report["bytes"] = written.as_ref().map(|it| it.bytes).into();
        report["last_block_id"] = written.as_ref().and_then(|it| it.last_block).into();
        report["discarded"] = discarded.map_or_else(Default::default, |it| {
            json!({
                "edits": it.changes, "files": it.files, "directories": it.directories, "blocks": it.blocks,
                "deletes": it.deletes, "renames": it.renames, "until": it.until.map(|time| time.to_string()),
                "partial": it.is_partial,
            })
        });
        report["steps"] = steps.into();
        say(report)?;
    } else {
        match written {
            Some(it) => say(format_args!(
                "wrote {to}: an image and {}, {}",
                words::count(it.edits, "edit", "edits"),
                ByteSize(it.bytes)
            )),
            None => say(format_args!("dry run: would write {to}")),
        }?;
        discarded.map(|later| say(format_args!("it leaves out {later}"))).transpose()?;
        say("\nNext steps:")?;
        steps.iter().zip(1..).try_for_each(|(step, number)| say(format_args!("{number}. {step}")))?;
    }
    moment.lacks.iter().for_each(|why| log::note(format_args!("the point is incomplete: {}", server::one_line(why))));
    Ok(exit)
}
