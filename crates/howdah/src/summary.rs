//! The words in which a run's outcome is told to a person.

use copy::{Action, Change, Report};
use indicatif::HumanCount;
use store::{ErrorKind, Kind, Result};

use crate::log;
use crate::scope::Finished;

pub fn count(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", HumanCount(number), if number == 1 { one } else { many })
}

pub fn path(change: &Change) -> String {
    let slash = if change.kind == Kind::Directory { "/" } else { "" };
    if change.path.is_top() { format!(".{slash}") } else { format!("{}{slash}", change.path) }
}

pub fn attributes(change: &Change) -> Option<Vec<String>> {
    let Action::Update(attributes) = &change.action else { return None };
    Some(attributes.iter().map(ToString::to_string).collect())
}

/// Servers that do not answer fail many files for one reason, which is given once.
pub fn print_failures(finished: &Finished) -> Result<()> {
    let report = &finished.report;
    let ended_by_outage = report.error.as_ref().is_some_and(|error| error.kind == ErrorKind::Unavailable);
    let mut met_the_outage = 0;
    for failure in report.take_failures() {
        let copy::Failure { path, error } = failure?;
        let source = finished.source.join(&path);
        let is_outage = error.kind == ErrorKind::Unavailable;
        met_the_outage += u64::from(is_outage);
        if is_outage && (ended_by_outage || met_the_outage > 1) {
            continue;
        }
        if error.place.as_ref().is_some_and(|place| *place == source.to_string()) {
            log::line(format_args!("failed: {error}"));
        } else {
            log::line(format_args!("failed: {source}: {error}"));
        }
    }
    if met_the_outage > 1 && !ended_by_outage {
        let more = count(met_the_outage - 1, "more file", "more files");
        log::line(format_args!("failed: {more} for want of DataNodes; --json names each"));
    }
    Ok(())
}

pub fn print_error(report: &Report) {
    report.error.iter().for_each(|error| log::line(format_args!("howdah: {error}")));
}
