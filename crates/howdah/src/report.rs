//! Tells how a run of the engine went, for `copy`, `diff`, `distcp`, `backup` and `restore`.

use std::io::Write;
use std::time::Duration;

use bytesize::ByteSize;
use copy::{Action, Change, Progress, Report, Source};
use indicatif::HumanCount;
use serde_json::{Value, json};
use store::{ErrorKind, Kind, Place, Result};

use crate::exit::unwritten;
use crate::{json, log, words};

pub struct Finished {
    pub source: Source,
    pub target: Place,
    pub report: Report,
    pub elapsed: Duration,
}

pub fn print(out: &mut impl Write, finished: &Finished, dry_run: bool, code: u8, as_json: bool) -> Result<()> {
    if as_json {
        print_json(out, finished, dry_run, code, json!({}))?;
    } else {
        print_text(out, finished, dry_run)?;
    }
    out.flush().map_err(unwritten)?;
    print_error(&finished.report);
    Ok(())
}

pub fn print_text(out: &mut impl Write, finished: &Finished, dry_run: bool) -> Result<()> {
    let report = &finished.report;
    for change in report.take_changes() {
        let change = change?;
        writeln!(out, "{:<8}{}", verb(&change), subject(&change)).map_err(unwritten)?;
    }
    out.flush().map_err(unwritten)?;
    print_failures(finished)?;
    print_not_kept(finished);
    let counts = &report.counts;
    if report.error.is_some() && counts.files_done.get() + counts.failed.get() == 0 {
        return Ok(());
    }
    let prefix = if dry_run { "dry run: " } else { "" };
    writeln!(out, "{prefix}{} in {:.1} s", tally(counts), finished.elapsed.as_secs_f64()).map_err(unwritten)
}

fn tally(counts: &Progress) -> String {
    let others = [
        (&counts.appended, "appended to"),
        (&counts.updated, "updated in attributes"),
        (&counts.unchanged, "unchanged"),
        (&counts.deleted, "deleted"),
        (&counts.vanished, "vanished"),
        (&counts.failed, "failed"),
    ];
    let others = others.iter().filter(|(count, _)| count.get() > 0);
    let others: String = others.map(|(count, what)| format!(", {} {what}", HumanCount(count.get()))).collect();
    format!("{} copied{others}; {}", words::count(counts.copied.get(), "file", "files"), ByteSize(counts.bytes.get()))
}

fn verb(change: &Change) -> &'static str {
    match change.action {
        Action::Create if change.kind == Kind::Directory => "mkdir",
        Action::Create => "copy",
        Action::Replace | Action::Displace(_) => "replace",
        Action::Append => "append",
        Action::Update(_) => "update",
        Action::Delete => "delete",
    }
}

/// `more` is an object with the fields of a command that does more than copy.
pub fn print_json(out: &mut impl Write, finished: &Finished, dry_run: bool, code: u8, more: Value) -> Result<()> {
    let (report, counts) = (&finished.report, &finished.report.counts);
    let not_kept = report.not_kept.iter().map(|(attribute, lost)| {
        json!({ "attribute": attribute.to_string(), "count": lost.count, "example": json::path(&lost.example) })
    });
    let mut fields = json!({
        "dry_run": dry_run,
        "copied": counts.copied.get(),
        "appended": counts.appended.get(),
        "updated": counts.updated.get(),
        "unchanged": counts.unchanged.get(),
        "directories": counts.directories.get(),
        "deleted": counts.deleted.get(),
        "vanished": counts.vanished.get(),
        "bytes": counts.bytes.get(),
        "passes": counts.passes.get(),
        "not_kept": not_kept.collect::<Vec<_>>(),
    });
    more.as_object().into_iter().flatten().for_each(|(key, value)| fields[key] = value.clone());
    let changes =
        report.take_changes().map(|change| change.map(|change| change_json(&change, "action", verb(&change))));
    print_object(out, finished, code, fields, dry_run.then_some(("changes", changes)))
}

/// One object: what every run has, then `fields`, the named list if any, and the failures.
pub fn print_object(
    out: &mut impl Write,
    finished: &Finished,
    code: u8,
    fields: Value,
    named_list: Option<(&str, impl Iterator<Item = Result<Value>>)>,
) -> Result<()> {
    let report = &finished.report;
    let common = json!({
        "source": finished.source.to_string(),
        "target": finished.target.to_string(),
        "exit_code": code,
        "error": report.error.as_ref().map(ToString::to_string),
        "seconds": json::seconds(finished.elapsed),
        "failed": report.counts.failed.get(),
    });
    write!(out, "{{").map_err(unwritten)?;
    for (key, value) in [&common, &fields].into_iter().filter_map(Value::as_object).flatten() {
        write!(out, "\"{key}\":{value},").map_err(unwritten)?;
    }
    if let Some((name, items)) = named_list {
        write!(out, "\"{name}\":").map_err(unwritten)?;
        json::list(out, items)?;
        write!(out, ",").map_err(unwritten)?;
    }
    write!(out, "\"failures\":").map_err(unwritten)?;
    json::list(out, report.take_failures().map(|failure| failure.map(json::failure)))?;
    writeln!(out, "}}").map_err(unwritten)
}

pub fn change_json(change: &Change, key: &str, word: &str) -> Value {
    let mut value =
        json!({ "path": json::path(&change.path), "kind": change.kind.noun(), key: word, "bytes": change.bytes });
    if let Some(attributes) = attributes(change) {
        value["attributes"] = attributes.into();
    }
    value
}

/// Its path, and the attributes that it is about if any.
pub fn subject(change: &Change) -> String {
    let slash = if change.kind == Kind::Directory { "/" } else { "" };
    let detail = attributes(change).map(|attributes| format!("  ({})", attributes.join(", "))).unwrap_or_default();
    if change.path.is_top() { format!(".{slash}{detail}") } else { format!("{}{slash}{detail}", change.path) }
}

fn attributes(change: &Change) -> Option<Vec<String>> {
    let Action::Update(attributes) = &change.action else { return None };
    Some(attributes.iter().map(ToString::to_string).collect())
}

/// Servers that do not answer fail many files for one reason, which is given once.
pub fn print_failures(finished: &Finished) -> Result<()> {
    let report = &finished.report;
    let ended_by = report.error.as_ref().map(|error| error.kind);
    let mut outages = [(ErrorKind::Unavailable, "DataNodes", 0), (ErrorKind::NoKey, "keys", 0)];
    for failure in report.take_failures() {
        let copy::Failure { path, error } = failure?;
        let source = finished.source.join(&path);
        if let Some((kind, _, met)) = outages.iter_mut().find(|(kind, ..)| *kind == error.kind) {
            *met += 1;
            if *met > 1 || ended_by == Some(*kind) {
                continue;
            }
        }
        if error.place.as_ref().is_some_and(|place| *place == source.to_string()) {
            log::failure(error);
        } else {
            log::failure(format_args!("{source}: {error}"));
        }
    }
    for (_, lacking, met) in outages.into_iter().filter(|(kind, _, met)| *met > 1 && ended_by != Some(*kind)) {
        let more = words::count(met - 1, "more file", "more files");
        log::failure(format_args!("{more} for want of {lacking}; --json names each"));
    }
    Ok(())
}

pub fn print_not_kept(finished: &Finished) {
    for (attribute, lost) in &finished.report.not_kept {
        let (count, example) = (words::count(lost.count, "path", "paths"), finished.target.join(&lost.example));
        log::note(format_args!("{attribute} not kept for {count}, such as {example}"));
    }
}

pub fn print_error(report: &Report) {
    report.error.iter().for_each(log::note);
}
