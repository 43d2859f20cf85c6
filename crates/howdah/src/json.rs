//! Reports as JSON. Lists are written item by item, because they can be as long as the tree.

use std::io::Write;

use serde_json::{Value, json};
use store::{Path, Result};

use crate::exit::unwritten;

/// JSON has no way to write bytes that are not UTF-8, so those are escaped as in text.
pub fn path(path: &Path) -> String {
    str::from_utf8(path.as_bytes()).map_or_else(|_| path.to_string(), str::to_owned)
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
