//! Keeps the counters and the lines for `-log` as the engine tells what became of each path.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use copy::{Fate, Outcome, SnapshotDiff, Visit};
use futures_channel::mpsc::UnboundedSender;
use parking_lot::{Mutex, MutexGuard};
use store::Path;

use crate::counters::Counters;
use crate::file_systems::Uri;
use crate::layout::Layout;

pub(crate) struct Ledger {
    pub layout: Arc<Layout>,
    pub target: Uri,
    /// DistCp hears only of what a diff names.
    pub diff: Option<Arc<SnapshotDiff>>,
    pub is_verbose: bool,
    pub copied_locally: UnboundedSender<Path>,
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
        self.book.lock()
    }

    pub fn record(&self, visit: &Visit) {
        let is_idle = matches!(visit.outcome, Outcome::Directory | Outcome::Skipped) && !visit.path.is_top();
        if is_idle && self.diff.as_ref().is_some_and(|diff| diff.fate(&visit.path) == Fate::Untouched) {
            return;
        }
        if self.target.is_local() && matches!(visit.outcome, Outcome::Copied(_)) {
            let _ = self.copied_locally.unbounded_send(visit.path.clone());
        }
        let book = &mut *self.book();
        book.counters.count(visit);
        if let Err(error) = book.log.as_mut().map_or(Ok(()), |log| self.write(log, visit)) {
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
