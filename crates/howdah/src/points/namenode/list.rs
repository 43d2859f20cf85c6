//! `howdah points` for a NameNode: what can be restored, and what took a path away.

use std::io::Write;

use backup::namenode::{Found, Held, History, Relation};
use serde_json::{Value, json};
use store::{Path, Result};

use crate::exit::{invalid, unwritten};
use crate::words;
use crate::words::local;

pub fn details(held: &Held) -> String {
    let what = match held.has_txids() {
        true => format!("timeline {}, image {}, edits to {}", held.timeline, held.checkpoint, held.last()),
        false => format!("an image and {}", words::count(held.last(), "edit", "edits")),
    };
    held.lacks.iter().fold(what, |what, why| format!("{what}; {}", server::one_line(why)))
}

pub fn print_restorable(out: &mut impl Write, history: &History) -> Result<()> {
    for timeline in history.timelines.iter().filter(|timeline| timeline.newest().1.has_txids()) {
        let all = Vec::from_iter(timeline.restorable().iter().map(|it| format!("{} to {}", it.start(), it.end())));
        let (number, until) = (timeline.newest().1.timeline, local(timeline.end.1));
        writeln!(
            out,
            "timeline {number} can be restored to any transaction from {}, and reaches {until}",
            all.join(" and from ")
        )
        .map_err(unwritten)?;
    }
    Ok(())
}

/// What happened `inside` the path is only counted, unless it is asked for.
pub async fn print_removals(
    out: &mut (impl Write + Send),
    history: &History,
    (typed, inside): (&str, bool),
    as_json: bool,
) -> Result<()> {
    let bare = typed.split_once("://").map_or(typed, |(_, rest)| &rest[rest.find('/').unwrap_or(rest.len())..]);
    let path = Path::parse(bare.as_bytes()).ok_or_else(|| invalid("write the path without `..`").at(typed))?;
    let (mut shown, mut hidden) = (0, 0);
    if as_json {
        write!(out, r#"{{"path":{},"edits":["#, json!(format!("/{}", String::from_utf8_lossy(path.as_bytes()))))
            .map_err(unwritten)?;
    }
    let mut print = |found: Found| {
        if found.relation == Relation::Inside && !inside {
            hidden += 1;
            return Ok(());
        }
        shown += 1;
        match as_json {
            true => write!(out, "{}{}", if shown > 1 { "," } else { "" }, found_json(&found)),
            false => writeln!(out, "{}", line(&found)),
        }
        .map_err(unwritten)
    };
    let searched = history.search(&path, &mut print).await;
    if as_json {
        writeln!(out, r#"],"inside":{hidden}}}"#).map_err(unwritten)?;
    } else if hidden > 0 {
        let more = words::count(hidden, "delete or rename", "deletes and renames");
        writeln!(out, "{more} happened inside it; --inside lists those too").map_err(unwritten)?;
    } else if shown == 0 && searched.is_ok() {
        writeln!(out, "no stored edit deleted or renamed /{path} or a directory above it").map_err(unwritten)?;
    }
    searched
}

fn options(found: &Found) -> Option<String> {
    let (txid, point) = found.before?;
    let both = [txid.map(|txid| format!("--txid {txid}")), point.map(|point| format!("--point {}", point.number))];
    Some(Vec::from_iter(both.into_iter().flatten()).join(" "))
}

fn line(found: &Found) -> String {
    let (time, txid) =
        (found.time.map(local).unwrap_or_default(), found.txid.map(|it| format!("  txid {it}")).unwrap_or_default());
    let deed = match &found.to {
        Some(to) => format!("rename {} -> {to}", found.path),
        None => format!("delete {}", found.path),
    };
    let before = options(found).map(|options| format!("  (the moment before: {options})")).unwrap_or_default();
    format!("{time}{txid}  {}{before}", server::one_line(&deed))
}

fn found_json(found: &Found) -> Value {
    json!({
        "time": found.time.map(|time| time.to_string()),
        "txid": found.txid,
        "action": if found.to.is_some() { "rename" } else { "delete" },
        "path": found.path,
        "to": found.to,
        "before": options(found),
    })
}
