//! Reads the short text file that holds a token, a key or a certificate. No error quotes it.

use std::fmt::Display;
use std::path::Path;

use store::{Error, ErrorKind, Result};

/// The lines that are not blank, trimmed, with a line feed between them.
pub(super) fn read_text(file: &Path) -> Result<Vec<u8>> {
    let bytes = hadoop::small_file::read(file)
        .map_err(|error| invalid(file, format_args!("{error}; name a file that the service's user can read")))?;
    let mut lines = Vec::new();
    let read = store::read_lines(&bytes[..], |line| {
        lines.push(line.trim_ascii().to_vec());
        Ok(())
    });
    if read.is_err() {
        return Err(invalid(file, "it is not a short text file; a token is one line, and TLS takes PEM"));
    }
    Ok(lines.join(&b'\n'))
}

pub(super) fn invalid(file: &Path, cause: impl Display) -> Error {
    Error::new(ErrorKind::Invalid, cause).at(file.display())
}
