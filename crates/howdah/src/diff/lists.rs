//! Writes paths one a line, so that `copy --files-from` reads the very same ones.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use copy::Change;
use store::{Kind, Result};

use crate::exit::invalid;

pub struct List {
    file: File,
    path: PathBuf,
}

impl List {
    /// Empties the file at once, so that a diff that fails leaves no older list to be acted on.
    pub fn create(path: &Path, others: &[&Path]) -> Result<List> {
        let invalid = |cause: String| invalid(cause).at(path.display());
        let inode = |path: &Path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|it| (it.dev(), it.ino()));
        if inode(path).is_some_and(|own| others.iter().any(|other| inode(other) == Some(own))) {
            return Err(invalid("this command uses that file for something else too; name another".into()));
        }
        let file = File::create(path).map_err(|error| invalid(format!("cannot write a list there: {error}")))?;
        Ok(List { file, path: path.into() })
    }

    pub fn write<'a>(mut self, changes: impl Iterator<Item = &'a Change>) -> Result<()> {
        let mut text = Vec::new();
        for change in changes {
            let path = change.path.as_bytes();
            if path.iter().any(|byte| b"\r\n\0".contains(byte)) {
                let cause = format!("no line can hold {:?}; --exclude it, and copy its directory apart", change.path);
                return Err(invalid(cause).at(self.path.display()));
            }
            // These would be read as a blank line, or as a byte order mark.
            let is_misread = path.trim_ascii().is_empty() || matches!(path, [0xef, 0xbb, 0xbf, ..] | [0xfe | 0xff, ..]);
            text.extend_from_slice(if is_misread { b"./" } else { b"" });
            text.extend_from_slice(path);
            text.extend_from_slice(if change.kind == Kind::Directory && !path.is_empty() { b"/\n" } else { b"\n" });
        }
        self.file.write_all(&text).map_err(|error: io::Error| {
            // Half a path is another path.
            let _ = self.file.set_len(0);
            invalid(format!("cannot write the list: {error}")).at(self.path.display())
        })
    }
}
