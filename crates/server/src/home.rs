//! The service's directory: its history, its lock, and a file for each job that is paused.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use store::{Error, ErrorKind, Result};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Clone, PartialEq)]
pub struct Home(pub PathBuf);

impl Home {
    /// Escaped, a longer name could be too long for a file.
    pub const LONGEST_NAME: usize = 80;

    pub(crate) fn history(&self) -> PathBuf {
        self.0.join("history.sqlite")
    }

    /// It is held until the file is closed, which the end of the process does too.
    pub(crate) async fn lock(&self) -> Result<File> {
        let file = self.make().and_then(|()| File::create(self.0.join("lock"))).map_err(|error| self.error(error))?;
        // `is_served` holds it for an instant.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(50)).await,
                Err(TryLockError::Error(error)) => return Err(self.error(error)),
            }
        }
        let cause = "another `howdah serve` uses it; stop that one, or give this one its own `state`";
        Err(Error::new(ErrorKind::Refused, cause).at(self.0.display()))
    }

    pub fn is_served(&self) -> Result<bool> {
        let file = absent_is_none(File::open(self.0.join("lock"))).map_err(|error| self.error(error))?;
        Ok(file.is_some_and(|file| file.try_lock_shared().is_err()))
    }

    pub fn set_paused(&self, job: &str, is_paused: bool) -> Result<()> {
        let mark = self.mark(job);
        let changed = match is_paused {
            true => self.make().and_then(|()| File::create(mark)).map(drop),
            false => absent_is_none(fs::remove_file(mark)).map(drop),
        };
        let synced = |()| absent_is_none(File::open(self.marks()).and_then(|it| it.sync_all())).map(drop);
        changed.and_then(synced).map_err(|error| self.error(error))
    }

    pub(crate) fn is_paused(&self, job: &str) -> bool {
        self.mark(job).exists()
    }

    pub(crate) fn paused(&self) -> Result<HashSet<String>> {
        let marks = absent_is_none(fs::read_dir(self.marks())).map_err(|error| self.error(error))?;
        let name =
            |mark: fs::DirEntry| percent_decode_str(&mark.file_name().to_string_lossy()).decode_utf8_lossy().into();
        marks.into_iter().flatten().map(|mark| mark.map(name).map_err(|error| self.error(error))).collect()
    }

    /// The history has names of files.
    pub(crate) fn make(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.marks())
    }

    fn marks(&self) -> PathBuf {
        self.0.join("paused")
    }

    fn mark(&self, job: &str) -> PathBuf {
        self.marks().join(utf8_percent_encode(job, ESCAPED).to_string())
    }

    fn error(&self, error: io::Error) -> Error {
        let advice = "run as the user of the service, or name another directory as `state` under [serve]";
        Error::new(ErrorKind::Invalid, format!("{error}; {advice}")).at(self.0.display())
    }
}

fn absent_is_none<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
