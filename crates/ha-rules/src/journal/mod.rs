//! One journal of a JournalNode: its promises to writers and its segments, in the files that Java's has.
//!
//! What a call has changed is on disk when it returns, but for the hint of the last commit and the removal of purged
//! files. After [`Error::Disk`] nothing more may be asked: what the disk then holds is unknown until the journal is
//! opened again.

mod disk;
mod peers;
mod recent;
mod recovery;
mod scan;
mod segments;
#[cfg(test)]
mod simulation;
mod storage;
#[cfg(test)]
mod tests;
mod writing;

use std::collections::BTreeMap;
use std::io;

use metadata::Storage;

pub use self::disk::{Disk, File};
pub use self::peers::{DOWNLOADS, Verified};
use self::recent::Recent;
pub use self::recovery::{Acceptance, Prepared, SegmentState};
use self::segments::Extent;
pub use self::segments::{Download, Segment};
use self::writing::Open;
use crate::rule::Rule;

const PROMISED: &str = "current/last-promised-epoch";
const WRITER: &str = "current/last-writer-epoch";
const COMMITTED: &str = "current/committed-txid";
/// The file of the last commit is a hint that is seldom synced. Writing it for each batch would cost a tenth of the CPU.
const COMMITS_UNWRITTEN: u64 = 64;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "it is not formatted; only a new cluster may be, so in a running one give this node a peer's whole `current`"
    )]
    NotFormatted,
    #[error("{0}")]
    OutOfSync(String),
    #[error("{0}")]
    Refused(String),
    /// A reader asks for edits beyond the next one.
    #[error("{0}")]
    Beyond(String),
    /// A reader asks for edits that are no longer in memory.
    #[error("{0}")]
    NotRecent(String),
    #[error(transparent)]
    Disk(#[from] io::Error),
}

#[derive(Clone, Copy)]
pub struct Options {
    /// An open segment grows by this much at a time, so that a sync seldom has more than data to write.
    pub filling: u64,
    /// How many bytes of edits are kept in memory for readers of the open segment, if they are served.
    pub recent: Option<usize>,
}

/// What a writer puts on each call.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    pub epoch: u64,
    pub serial: u64,
    /// The last edit that a majority has.
    pub committed: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub promised: u64,
    /// The epoch of the last writer to start a segment.
    pub writer: u64,
    pub committed: Option<u64>,
    pub highest: u64,
}

pub struct Journal<D: Disk> {
    disk: D,
    options: Options,
    /// Nothing until it is formatted.
    storage: Option<Storage>,
    /// Between the two steps of an upgrade.
    is_upgrading: bool,
    at: Position,
    /// The last of the promised epoch.
    serial: Option<u64>,
    committed_file: Option<(D::File, u64)>,
    open: Option<Open<D::File>>,
    /// Of the segments that are neither open nor finalized.
    extents: BTreeMap<u64, Extent>,
    recent: Recent,
    purged_below: u64,
}

impl<D: Disk> Journal<D> {
    /// Finishes or undoes whatever a crash has interrupted.
    pub fn open(disk: D, options: Options) -> Result<Journal<D>> {
        disk.remove(DOWNLOADS)?;
        let (at, extents, recent) = Default::default();
        let (storage, serial, committed_file, open) = (None, None, None, None);
        let mut journal = Journal {
            disk,
            options,
            storage,
            is_upgrading: false,
            at,
            serial,
            committed_file,
            open,
            extents,
            recent,
            purged_below: 0,
        };
        journal.load().map(|()| journal)
    }

    fn load(&mut self) -> Result<()> {
        (self.at, self.extents, self.recent) = Default::default();
        (self.serial, self.committed_file, self.open, self.is_upgrading, self.purged_below) =
            (None, None, None, false, 0);
        self.storage = self.recover_directories()?;
        if self.storage.is_none() {
            return Ok(());
        }
        for dir in [DOWNLOADS, recovery::PAXOS] {
            self.disk.make_dir(dir)?;
        }
        // A run that was killed may have left names that only the kernel knows.
        for dir in ["", "current", recovery::PAXOS].into_iter().filter(|_| Rule::WhatIsFoundIsSynced.holds()) {
            self.disk.sync_dir(dir)?;
        }
        (self.at.promised, self.at.writer) = (self.read_epoch(PROMISED)?, self.read_epoch(WRITER)?);
        let committed = disk::read_small(&self.disk, COMMITTED)?.and_then(|bytes| bytes.try_into().ok());
        self.at.committed = committed.and_then(|bytes| i64::from_be_bytes(bytes).try_into().ok());
        self.finish_acceptances()?;
        self.set_twins_aside()?;
        self.find_last_segment().map(drop)
    }

    pub fn storage(&self) -> Result<&Storage> {
        self.storage.as_ref().ok_or(Error::NotFormatted)
    }

    pub fn position(&self) -> Result<Position> {
        self.storage().map(|_| self.at)
    }

    /// Promises to refuse every earlier writer. Returns where the last segment with an edit starts.
    pub fn new_epoch(&mut self, theirs: &Storage, epoch: u64) -> Result<Option<u64>> {
        self.check_file_system(theirs.namespace, &theirs.cluster)?;
        let promised = self.at.promised;
        if epoch < promised || epoch == promised && Rule::AnEpochIsPromisedOnce.holds() {
            return Err(Error::Refused(format!("Proposed epoch {epoch} <= last promise {promised}")));
        }
        self.abandon_upgrade()?;
        self.promise(epoch)?;
        self.find_last_segment()
    }

    pub fn heartbeat(&mut self, stamp: Stamp) -> Result<()> {
        self.admit(stamp)
    }

    fn admit(&mut self, stamp: Stamp) -> Result<()> {
        self.check(stamp)?;
        Ok(self.write_committed(1)?)
    }

    fn check(&mut self, Stamp { epoch, serial, committed }: Stamp) -> Result<()> {
        let promised = self.position()?.promised;
        if self.is_upgrading {
            return Err(Error::Refused("an upgrade has begun, and is not finished".into()));
        } else if epoch < promised && Rule::OldEpochsAreRefused.holds() {
            return Err(Error::Refused(format!("IPC's epoch {epoch} is less than the last promised epoch {promised}")));
        } else if epoch > promised {
            self.promise(epoch)?;
        }
        if let Some(last) = self.serial.filter(|last| serial <= *last) {
            return Err(Error::OutOfSync(format!("call {serial} of epoch {epoch} comes after call {last}")));
        }
        self.serial = Some(serial);
        if let Some((theirs, ours)) = committed.zip(self.at.committed).filter(|(theirs, ours)| theirs < ours) {
            return Err(Error::Refused(format!("the last commit cannot go back from {ours} to {theirs}")));
        }
        self.at.committed = committed.or(self.at.committed);
        Ok(())
    }

    fn promise(&mut self, epoch: u64) -> io::Result<()> {
        if Rule::PromisesAreStored.holds() {
            self.write_epoch(PROMISED, epoch)?;
        }
        (self.at.promised, self.serial) = (epoch, None);
        // The new writer may drop the last of these.
        self.recent = Recent::default();
        self.close_segment();
        Ok(())
    }

    fn read_epoch(&self, path: &str) -> io::Result<u64> {
        let Some(bytes) = disk::read_small(&self.disk, path)? else { return Ok(0) };
        let problem = "holds no number; give this node a peer's whole `current`";
        String::from_utf8_lossy(&bytes).trim().parse().map_err(|_| disk::invalid(path, problem))
    }

    fn write_epoch(&self, path: &str, epoch: u64) -> io::Result<()> {
        disk::replace(&self.disk, path, format!("{epoch}\n").as_bytes())
    }

    /// If the file is at least this far behind. It names no edit that this node lacks, so that a flaw before that edit
    /// cannot be a torn write.
    fn write_committed(&mut self, slack: u64) -> io::Result<()> {
        let is_due = |now: &u64| self.committed_file.as_ref().is_none_or(|(_, was)| now < was || now - was >= slack);
        let Some(committed) = self.at.committed.map(|it| it.min(self.at.highest)).filter(is_due) else { return Ok(()) };
        // A higher one that came back would be untrue.
        let may_have_fallen = self.committed_file.as_ref().is_none_or(|(_, was)| committed < *was);
        let file = match self.committed_file.take() {
            Some((file, _)) => file,
            None => self.disk.open(COMMITTED)?.map_or_else(|| self.disk.create(COMMITTED), Ok)?,
        };
        file.write(0, &committed.to_be_bytes())?;
        if may_have_fallen {
            file.sync()?;
        }
        self.committed_file = Some((file, committed));
        Ok(())
    }
}
