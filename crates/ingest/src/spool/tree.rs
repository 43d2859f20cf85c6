//! Trees of claimed files on the local disk.

use std::fs::{self, Metadata};
use std::io;
use std::ops::AddAssign;
use std::path::Path;

use super::privacy::{PRIVATE, is_marked_private, mark};
use crate::disk::sync_directory;

/// A delivery that fails begins its batch again, and frees no disk until it ends.
const BATCH: Amount = Amount { files: 2000, bytes: 1 << 30 };

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub files: u64,
    pub bytes: u64,
}

impl Amount {
    pub fn fills_a_batch(self) -> bool {
        self.files >= BATCH.files || self.bytes >= BATCH.bytes
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, more: Amount) {
        (self.files, self.bytes) = (self.files + more.files, self.bytes + more.bytes);
    }
}

pub fn for_each_file(top: &Path, visit: &mut dyn FnMut(&Path, Metadata) -> io::Result<()>) -> io::Result<()> {
    // A file that is replaced during a listing could come twice.
    for entry in fs::read_dir(top)?.collect::<io::Result<Vec<_>>>()? {
        match entry.metadata()? {
            metadata if metadata.is_dir() => for_each_file(&entry.path(), visit)?,
            metadata if metadata.is_file() => visit(&entry.path(), metadata)?,
            _ => {}
        }
    }
    Ok(())
}

pub fn measure(top: &Path) -> io::Result<Amount> {
    let mut amount = Amount::default();
    for_each_file(top, &mut |_, metadata| {
        amount += Amount { files: 1, bytes: metadata.len() };
        Ok(())
    })?;
    Ok(amount)
}

pub fn sync_tree(top: &Path) -> io::Result<()> {
    for entry in fs::read_dir(top)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            sync_tree(&entry.path())?;
        }
    }
    sync_directory(top)
}

/// Links each file under `from` to the same path under `to`. Only directories with files are made. They get this
/// mode, unless they are private.
pub fn link_tree(from: &Path, to: &Path, mode: u16) -> io::Result<()> {
    for_each_file(from, &mut |file, _| {
        let link = to.join(file.strip_prefix(from).map_err(io::Error::other)?);
        let missing = link.ancestors().zip(file.ancestors()).skip(1).take_while(|(it, _)| !it.exists());
        for (directory, original) in Vec::from_iter(missing).into_iter().rev() {
            fs::create_dir(directory)?;
            mark(directory, if is_marked_private(original)? { PRIVATE } else { mode })?;
        }
        fs::hard_link(file, link)
    })?;
    if to.exists() { sync_tree(to) } else { Ok(()) }
}

/// Moves what is under `from` to the same paths under `to`, unless they are taken, or only one side is private.
/// Returns whether all could be.
pub fn move_tree(from: &Path, to: &Path) -> io::Result<bool> {
    if is_marked_private(from)? != is_marked_private(to)? {
        return Ok(false);
    }
    let mut is_empty = true;
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        let place = to.join(entry.file_name());
        match place.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => fs::rename(entry.path(), place)?,
            there => is_empty &= there?.is_dir() && entry.file_type()?.is_dir() && move_tree(&entry.path(), &place)?,
        }
    }
    if is_empty { fs::remove_dir(from).map(|()| true) } else { Ok(false) }
}
