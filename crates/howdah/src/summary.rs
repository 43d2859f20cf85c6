//! The words in which a run's outcome is told to a person.

use copy::{Action, Change, Report};
use indicatif::HumanCount;
use store::{ErrorKind, Kind, Result};

use crate::log;
use crate::scope::Finished;

pub fn count(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", HumanCount(number), if number == 1 { one } else { many })
}

/// Its path, and the attributes that it is about if any.
pub fn subject(change: &Change) -> String {
    let slash = if change.kind == Kind::Directory { "/" } else { "" };
    let detail = attributes(change).map(|attributes| format!("  ({})", attributes.join(", "))).unwrap_or_default();
    if change.path.is_top() { format!(".{slash}{detail}") } else { format!("{}{slash}{detail}", change.path) }
}

pub fn attributes(change: &Change) -> Option<Vec<String>> {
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
            log::line(format_args!("failed: {error}"));
        } else {
            log::line(format_args!("failed: {source}: {error}"));
        }
    }
    for (_, lacking, met) in outages.into_iter().filter(|(kind, _, met)| *met > 1 && ended_by != Some(*kind)) {
        let more = count(met - 1, "more file", "more files");
        log::line(format_args!("failed: {more} for want of {lacking}; --json names each"));
    }
    Ok(())
}

pub fn print_not_kept(finished: &Finished) {
    for (attribute, lost) in &finished.report.not_kept {
        let (count, example) = (count(lost.count, "path", "paths"), finished.target.join(&lost.example));
        log::line(format_args!("howdah: {attribute} not kept for {count}, such as {example}"));
    }
}

pub fn print_error(report: &Report) {
    report.error.iter().for_each(|error| log::line(format_args!("howdah: {error}")));
}
