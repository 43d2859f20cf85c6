//! One journal, shared by the threads that serve it.

use std::fs::File;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use ha_rules::journal::{Error, Journal, Options};
use tokio::sync::mpsc;

use super::disk::LocalDisk;
use crate::failed;

pub(super) struct Hosted {
    pub name: String,
    pub disk: LocalDisk,
    pub counts: Counts,
    /// Nothing once its disk has failed, or the node is stopping.
    journal: Mutex<Option<Journal<LocalDisk>>>,
    alarm: mpsc::UnboundedSender<String>,
    _lock: File,
}

#[derive(Default)]
pub(super) struct Counts {
    pub batches: AtomicU64,
    pub edits: AtomicU64,
    pub bytes: AtomicU64,
    pub writing_nanos: AtomicU64,
    pub refusals: AtomicU64,
    pub segments_fetched: AtomicU64,
}

impl Hosted {
    pub fn open(
        name: &str,
        disk: LocalDisk,
        options: Options,
        alarm: mpsc::UnboundedSender<String>,
    ) -> store::Result<Hosted> {
        let _lock = disk.lock().map_err(failed)?;
        let journal = Journal::open(disk.clone(), options).map_err(|cause| failed(cause).at(disk.root.display()))?;
        if let Ok(at) = journal.position() {
            tracing::info!("{name} is at edit {}, and has promised epoch {}", at.highest, at.promised);
        }
        Ok(Hosted { name: name.into(), disk, counts: Counts::default(), journal: Some(journal).into(), alarm, _lock })
    }

    /// After a failed disk or a panic, no thread gets to the journal again.
    pub fn with<T>(&self, work: impl FnOnce(&mut Journal<LocalDisk>) -> Result<T, Error>) -> Result<T, Error> {
        let stopping = || Error::Refused("this JournalNode is stopping".into());
        let mut slot = self.journal.lock().map_err(|_| {
            let _ = self.alarm.send(format!("a call to {} has panicked", self.name));
            stopping()
        })?;
        let outcome = work(slot.as_mut().ok_or_else(stopping)?);
        if let Err(Error::Disk(cause)) = &outcome {
            *slot = None;
            let _ = self.alarm.send(cause.to_string());
        }
        outcome
    }

    /// Waits for the call under way.
    pub fn close(&self) {
        self.journal.lock().into_iter().for_each(|mut slot| *slot = None);
    }
}
