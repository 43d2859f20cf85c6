//! Standard output, which has a command's result.

use std::fmt::Display;
use std::io::{self, Write};

use store::Result;

use crate::exit::unwritten;

pub fn say(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").map_err(unwritten)
}
