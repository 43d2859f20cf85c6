//! What a journal needs of its directory. Paths are relative to it, and nothing lasts until it is synced.

use std::io;

use crate::rule::Rule;

pub trait Disk {
    type File: File;

    /// Nothing if there is no such directory.
    fn list(&self, dir: &str) -> io::Result<Option<Vec<String>>>;
    fn open(&self, path: &str) -> io::Result<Option<Self::File>>;
    /// A new file takes the name. One that had it is not touched, since it may have another.
    fn create(&self, path: &str) -> io::Result<Self::File>;
    fn rename(&self, path: &str, to: &str) -> io::Result<()>;
    fn link(&self, path: &str, to: &str) -> io::Result<()>;
    /// A file or a whole directory, if it is there.
    fn remove(&self, path: &str) -> io::Result<()>;
    /// Unless it is there.
    fn make_dir(&self, path: &str) -> io::Result<()>;
    fn sync_dir(&self, path: &str) -> io::Result<()>;
}

pub trait File {
    fn length(&self) -> io::Result<u64>;
    /// Fewer bytes only at the end.
    fn read(&self, offset: u64, most: usize) -> io::Result<Vec<u8>>;
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn truncate(&self, length: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// After a failed sync the kernel may hold bytes that are not on the disk, and call them clean.
    fn forget_cached(&self) -> io::Result<()>;
}

pub(super) fn read_small(disk: &impl Disk, path: &str) -> io::Result<Option<Vec<u8>>> {
    disk.open(path)?.map(|file| file.read(0, 1 << 16)).transpose()
}

/// The file holds the old bytes or the new, and the new once this returns.
pub(super) fn replace(disk: &impl Disk, path: &str, bytes: &[u8]) -> io::Result<()> {
    let staged = format!("{path}.tmp");
    let file = disk.create(&staged)?;
    file.write(0, bytes)?;
    file.sync()?;
    rename(disk, &staged, path)
}

/// The new name lasts once this returns.
pub(super) fn rename(disk: &impl Disk, path: &str, to: &str) -> io::Result<()> {
    disk.rename(path, to)?;
    sync_name(disk, to)
}

pub(super) fn sync_name(disk: &impl Disk, path: &str) -> io::Result<()> {
    if Rule::NamesAreSynced.holds() { disk.sync_dir(path.rsplit_once('/').map_or("", |(dir, _)| dir)) } else { Ok(()) }
}

pub(super) fn invalid(path: &str, problem: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{path} {problem}"))
}
