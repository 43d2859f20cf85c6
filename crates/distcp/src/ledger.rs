//! Keeps the counters and the lines for `-log` as the engine tells what became of each path.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use copy::{Fate, Outcome, SnapshotDiff, Visit};
use store::{Name, Path};

use crate::counters::Counters;
use crate::file_systems::Uri;
use crate::layout::Layout;

pub(crate) struct Ledger {
    pub layout: Arc<Layout>,
    pub target: Uri,
    /// DistCp hears only of what a diff names.
    pub diff: Option<Arc<SnapshotDiff>>,
    pub is_verbose: bool,
    pub book: Mutex<Book>,
}

#[derive(Default)]
pub(crate) struct Book {
    pub counters: Counters,
    pub log: Option<BufWriter<File>>,
    pub error: Option<io::Error>,
}

impl Ledger {
    pub fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record(&self, visit: &Visit) {
        let is_idle = matches!(visit.outcome, Outcome::Directory | Outcome::Skipped) && !visit.path.is_top();
        if is_idle && self.diff.as_ref().is_some_and(|diff| diff.fate(&visit.path) == Fate::Untouched) {
            return;
        }
        let dropped = match &visit.outcome {
            Outcome::Copied(_) if self.target.is_local() => drop_old_checksums(&self.target.join(&visit.path).path),
            _ => Ok(()),
        };
        let book = &mut *self.book();
        book.counters.count(visit);
        if let Err(error) = book.log.as_mut().map_or(Ok(()), |log| self.write(log, visit)).and(dropped) {
            book.error.get_or_insert(error);
        }
    }

    fn write(&self, log: &mut impl Write, Visit { path, size, old_size, outcome, .. }: &Visit) -> io::Result<()> {
        let (source, target) =
            (self.layout.source_uri(path).unwrap_or_else(|| self.layout.top.uri.clone()), self.target.join(path));
        let verb = match outcome {
            Outcome::Directory => return Ok(()),
            Outcome::Failed(error) => return writeln!(log, "FAIL: {source} - {}", error.cause.replace('\n', " ")),
            Outcome::Skipped => writeln!(log, "SKIP: {source}").map(|()| "SKIPPED")?,
            Outcome::Copied(_) => "COPIED",
        };
        match self.is_verbose {
            true => writeln!(log, "FILE_{verb}: source={source}, size={size} --> target={target}, size={old_size}"),
            false => Ok(()),
        }
    }
}

/// Hadoop would take a local file for corrupt if it found the checksums of an earlier version beside it.
fn drop_old_checksums(file: &Path) -> io::Result<()> {
    let name = file.name().and_then(|name| Name::new([b".", name.as_bytes(), b".crc"].concat()));
    let Some((directory, name)) = file.parent().zip(name) else { return Ok(()) };
    let checksums = [b"/", directory.child(&name).as_bytes()].concat();
    let checksums = std::path::Path::new(std::ffi::OsStr::from_bytes(&checksums));
    if checksums.is_file() { fs::remove_file(checksums) } else { Ok(()) }
}
