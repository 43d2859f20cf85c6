//! Reports as JSON. Lists are written item by item, because they can be as long as the tree.

use std::io::Write;

use copy::Change;
use serde_json::{Value, json};
use store::{Path, Result};

use crate::exit::unwritten;
use crate::scope::Finished;
use crate::summary;

/// JSON has no way to write bytes that are not UTF-8, so those are escaped as in text.
pub fn path(path: &Path) -> String {
    str::from_utf8(path.as_bytes()).map_or_else(|_| path.to_string(), str::to_owned)
}

pub fn change(change: &Change, key: &str, word: &str) -> Value {
    let mut value = json!({ "path": path(&change.path), "kind": change.kind.noun(), key: word, "bytes": change.bytes });
    if let Some(attributes) = summary::attributes(change) {
        value["attributes"] = attributes.into();
    }
    value
}

pub fn seconds(time: std::time::Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

pub fn failure(failure: copy::Failure) -> Value {
    json!({ "path": path(&failure.path), "error": failure.error.to_string() })
}

pub fn list(out: &mut impl Write, items: impl Iterator<Item = Result<Value>>) -> Result<()> {
    write!(out, "[").map_err(unwritten)?;
    for (index, item) in items.enumerate() {
        write!(out, "{}\n{}", if index == 0 { "" } else { "," }, item?).map_err(unwritten)?;
    }
    write!(out, "]").map_err(unwritten)
}

/// One object: what every run has, then `fields`, the named list if any, and the failures.
pub fn report(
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
        "seconds": seconds(finished.elapsed),
        "failed": report.counts.failed.get(),
    });
    write!(out, "{{").map_err(unwritten)?;
    for (key, value) in [&common, &fields].into_iter().filter_map(Value::as_object).flatten() {
        write!(out, "\"{key}\":{value},").map_err(unwritten)?;
    }
    if let Some((name, items)) = named_list {
        write!(out, "\"{name}\":").map_err(unwritten)?;
        list(out, items)?;
        write!(out, ",").map_err(unwritten)?;
    }
    write!(out, "\"failures\":").map_err(unwritten)?;

    list(out, report.take_failures().map(|failure| failure.map(self::failure)))?;
    writeln!(out, "}}").map_err(unwritten)
}
