//! Standard output, which has a command's result.

use std::fmt::Display;
use std::io::{self, Write};

use serde_json::Value;
use store::Result;

use crate::exit::unwritten;

pub fn say(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").map_err(unwritten)
}

pub fn say_either(as_json: bool, report: Value, text: impl Display) -> Result<()> {
    if as_json { say(report) } else { say(text) }
}
