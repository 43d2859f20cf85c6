//! The log's files. Each is named for where it begins: `POSITION-EVENTS.log`, in hexadecimal.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate};
use parking_lot::Mutex;

use super::End;
use crate::disk::{names_in, sync_directory, unless_missing};

/// Kept beyond the last event, so that a full disk cannot keep the open files from being closed and delivered.
const SPARE: u64 = 64 << 10;
const GROWTH: u64 = 256 << 10;

pub struct Segments {
    directory: PathBuf,
    pub salt: u32,
    /// By position, each with the count of events before it.
    all: Mutex<BTreeMap<u64, u64>>,
}

/// The segment that is written to.
pub struct Tail {
    file: File,
    pub start: u64,
    pub written: u64,
    reserved: u64,
}

impl Segments {
    pub fn list(directory: PathBuf, salt: u32) -> io::Result<Segments> {
        let start = |name: &String| {
            let (position, events) = name.strip_suffix(".log")?.split_once('-')?;
            u64::from_str_radix(position, 16).ok().zip(u64::from_str_radix(events, 16).ok())
        };
        Ok(Segments { all: Mutex::new(names_in(&directory)?.iter().filter_map(start).collect()), directory, salt })
    }

    pub fn path(&self, End { position, events }: End) -> PathBuf {
        self.directory.join(format!("{position:016x}-{events:016x}.log"))
    }

    pub fn first(&self) -> u64 {
        self.all.lock().first_key_value().map_or(0, |(position, _)| *position)
    }

    /// The start of the one that would hold a position, and the position at which the next begins.
    pub fn around(&self, position: u64) -> (Option<End>, u64) {
        let all = self.all.lock();
        let own = all.range(..=position).next_back().map(|(&position, &events)| End { position, events });
        (own, all.range(position.saturating_add(1)..).next().map_or(u64::MAX, |(next, _)| *next))
    }

    pub fn last(&self) -> Option<End> {
        self.around(u64::MAX).0
    }

    pub fn open_tail(&self, start: End) -> io::Result<Tail> {
        let file = File::options().write(true).open(self.path(start))?;
        let written = start.position + file.metadata()?.len();
        Ok(Tail { file, start: start.position, written, reserved: written })
    }

    /// It is no part of the log until [`Segments::adopt`], so a failure here changes nothing.
    pub fn prepare(&self, start: End) -> io::Result<Tail> {
        let file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(self.directory.join("next"))?;
        Ok(Tail { file, start: start.position, written: start.position, reserved: start.position })
    }

    pub fn adopt(&self, start: End) -> io::Result<()> {
        fs::rename(self.directory.join("next"), self.path(start))?;
        self.all.lock().insert(start.position, start.events);
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        sync_directory(&self.directory)
    }

    /// Removes those that end at or before a position, and tells whether there were any.
    pub fn free(&self, position: u64) -> io::Result<bool> {
        let first = self.first();
        while let (Some(start), next) = self.around(self.first())
            && next <= position
        {
            unless_missing(fs::remove_file(self.path(start)))?;
            self.all.lock().remove(&start.position);
        }
        Ok(self.first() != first)
    }
}

impl Tail {
    /// Makes sure of room for this many bytes, and of the spare room after them.
    pub fn reserve(&mut self, length: usize) -> io::Result<()> {
        let needed = self.written + length as u64 + SPARE;
        if needed > self.reserved {
            let goal = self.start + (needed - self.start).next_multiple_of(GROWTH);
            match self.allocate(goal - self.written) {
                Ok(()) | Err(Errno::EOPNOTSUPP) => self.reserved = goal,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// After what is written. The file's length stays as it is.
    fn allocate(&self, length: u64) -> nix::Result<()> {
        fallocate(&self.file, FallocateFlags::FALLOC_FL_KEEP_SIZE, (self.written - self.start) as i64, length as i64)
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.written - self.start)?;
        self.written += bytes.len() as u64;
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    /// Drops all after a position, if anything is there.
    pub fn cut(&mut self, position: u64) -> io::Result<()> {
        if self.start + self.file.metadata()?.len() > position {
            self.file.set_len(position - self.start)?;
            (self.written, self.reserved) = (position, position);
            // The spare room went with it. If it cannot be had again, the next write says so.
            let _ = self.allocate(SPARE);
        }
        self.sync()
    }
}
