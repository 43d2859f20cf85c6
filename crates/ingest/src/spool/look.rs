//! One look through the spool directory, which claims the files that are ready.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::libc::{O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK};

use super::privacy::{PRIVATE, PUBLIC, is_out_of_reach, is_private, mark};
use super::tree::Amount;
use super::writers::has_writer;
use crate::disk::make_directory;
use crate::names::escaped;
use crate::{Spool, event};

const TEMPORARY_ENDINGS: [&str; 9] =
    [".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".swp", "._copying_", "~"];
const LONGEST_NAME: usize = 255;
/// An object's key has at most 1,024 bytes, with the destination's own path and that of staging.
const LONGEST_PATH: usize = 768;

pub struct Look<'a> {
    spool: &'a Spool,
    pub claimed: Amount,
    /// The first.
    pub trouble: Option<String>,
    /// From the batch's own directory down to the one that files now go into.
    way: Vec<Step>,
}

/// A directory of the claim, which is made only once a file needs it.
struct Step {
    path: PathBuf,
    is_private: bool,
    is_made: bool,
}

pub fn is_temporary(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with(b".") || name == b"_temporary" || TEMPORARY_ENDINGS.iter().any(|it| name.ends_with(it.as_bytes()))
}

/// Paths go through the open directory, so a symlink that takes its name meanwhile leads nowhere.
fn path_of(opened: &File) -> PathBuf {
    format!("/proc/self/fd/{}", opened.as_raw_fd()).into()
}

impl<'a> Look<'a> {
    /// Claims go under `below` in the batch. It ends early once that is full.
    pub fn through(spool: &'a Spool, batch: &Path, below: &Path) -> Look<'a> {
        let mut look = Look { spool, claimed: Amount::default(), trouble: None, way: Vec::new() };
        let top = look.top(batch, below);
        look.note(&spool.directory, top);
        look
    }

    fn top(&mut self, batch: &Path, below: &Path) -> io::Result<()> {
        let spool = &self.spool.directory;
        let (top, mut into) = (File::open(spool)?, batch.to_owned());
        let is_private = is_out_of_reach(spool)? || is_private(spool, &top.metadata()?)?;
        self.way.push(Step { path: into.clone(), is_private, is_made: false });
        // These are not the spool's, and at a destination they may hold events too.
        for name in below {
            into.push(name);
            self.way.push(Step { path: into.clone(), is_private: false, is_made: false });
        }
        self.directory(&top, spool, &into, 0)
    }

    fn make_way(&mut self) -> io::Result<()> {
        for step in self.way.iter_mut().filter(|step| !step.is_made) {
            // Two names can be one when they are escaped, and then the stricter counts.
            if step.is_private || !step.path.try_exists()? {
                make_directory(&step.path)?;
                mark(&step.path, if step.is_private { PRIVATE } else { PUBLIC })?;
            }
            step.is_made = true;
        }
        Ok(())
    }

    fn note(&mut self, path: &Path, outcome: io::Result<()>) {
        let is_gone = |error: &io::Error| error.kind() == io::ErrorKind::NotFound && path != self.spool.directory;
        if let Some(error) = outcome.err().filter(|error| !is_gone(error)) {
            self.trouble.get_or_insert(format!("{path:?}: {error}"));
        }
    }

    fn directory(&mut self, opened: &File, shown: &Path, into: &Path, length: usize) -> io::Result<()> {
        for entry in fs::read_dir(path_of(opened))? {
            let entry = entry?;
            if self.claimed.fills_a_batch() {
                break;
            }
            let name = entry.file_name();
            if !is_temporary(name.as_bytes()) {
                let shown = shown.join(&name);
                let outcome = self.entry(&entry, &name, &shown, into, length);
                self.note(&shown, outcome);
            }
        }
        Ok(())
    }

    fn entry(&mut self, entry: &DirEntry, name: &OsStr, shown: &Path, into: &Path, length: usize) -> io::Result<()> {
        let (name, metadata) = (escaped(name.as_bytes(), &[], LONGEST_NAME), entry.metadata()?);
        let (claim, length) = (into.join(&name), length + 1 + name.len());
        let open = |flags| File::options().read(true).custom_flags(O_NOFOLLOW | flags).open(entry.path());
        if length > LONGEST_PATH {
            return Err(io::Error::other(format!("its path in the spool has over {LONGEST_PATH} bytes; shorten it")));
        }
        if metadata.is_dir() {
            let opened = open(O_DIRECTORY)?;
            let is_private =
                self.way.iter().any(|step| step.is_private) || is_private(&path_of(&opened), &opened.metadata()?)?;
            self.way.push(Step { path: claim.clone(), is_private, is_made: false });
            let outcome = self.directory(&opened, shown, &claim, length);
            self.way.pop();
            return outcome;
        }
        if !metadata.is_file() {
            return Err(io::Error::other("it is a symlink or a special file, which is not delivered; remove it"));
        }
        // Nobody can set this time, and a rename or a link sets it too.
        let changed = metadata.ctime() * 1000 + metadata.ctime_nsec() / 1_000_000;
        if u128::from(event::now().abs_diff(changed)) < self.spool.settle.as_millis() {
            return Ok(());
        }
        match has_writer(&open(O_NONBLOCK)?) {
            Ok(true) => return Ok(()),
            Err(error) if !self.spool.trusts_writers => {
                return Err(io::Error::other(format!(
                    "it cannot be told whether it is open for writing ({error}); run as its owner or with CAP_LEASE, or, \
                     if writers give a file its name when it is whole, set trust-writers"
                )));
            }
            _ => {}
        }
        self.make_way()?;
        // Two names can be one when they are escaped. The second goes in the next batch.
        if claim.symlink_metadata().is_err() {
            fs::rename(entry.path(), claim)?;
            self.claimed += Amount { files: 1, bytes: metadata.len() };
        }
        Ok(())
    }
}
