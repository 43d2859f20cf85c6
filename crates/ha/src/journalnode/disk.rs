//! A journal's directory on a real disk. Every error names its file.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use ha_rules::journal::{Disk, File};
use rustix::fs::{Advice, FlockOperation, fadvise, fcntl_lock};

#[derive(Clone)]
pub(super) struct LocalDisk {
    pub root: PathBuf,
    /// Of new directories.
    pub mode: u32,
}

pub(super) struct LocalFile(fs::File, PathBuf);

fn at<T>(path: &Path, action: &str, outcome: io::Result<T>) -> io::Result<T> {
    outcome.map_err(|cause| io::Error::new(cause.kind(), format!("cannot {action} {}: {cause}", path.display())))
}

fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl LocalDisk {
    pub fn make_root(&self) -> io::Result<()> {
        let new = self.root.ancestors().take_while(|dir| !dir.exists()).count();
        at(&self.root, "make", fs::create_dir_all(&self.root))?;
        self.root.ancestors().skip(1).take(new).try_for_each(|dir| at(dir, "sync", fs::File::open(dir)?.sync_all()))
    }

    /// The same lock as Java's. It lasts as long as the file is open.
    pub fn lock(&self) -> io::Result<fs::File> {
        let (path, owner) = (self.root.join("in_use.lock"), at(&self.root, "read", self.root.metadata())?.uid());
        if nix::unistd::geteuid().is_root() && owner != 0 {
            let cause = "its owner could not use the files that root would make; run as that user";
            return at(&self.root, "serve", Err(io::Error::other(cause)));
        }
        let mut file = at(&path, "open", fs::File::options().create(true).write(true).truncate(false).open(&path))?;
        let held = |cause| io::Error::other(format!("{cause}; stop the JournalNode that holds it"));
        at(&path, "lock", fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive).map_err(held))?;
        at(&path, "write", file.set_len(0).and_then(|()| write!(file, "{}@howdah", std::process::id())))?;
        Ok(file)
    }
}

impl Disk for LocalDisk {
    type File = LocalFile;

    fn list(&self, dir: &str) -> io::Result<Option<Vec<String>>> {
        let dir = self.root.join(dir);
        let names = |entries: fs::ReadDir| entries.map(|it| Ok(it?.file_name().to_string_lossy().into())).collect();
        at(&dir, "list", unless_absent(fs::read_dir(&dir)).and_then(|it| it.map(names).transpose()))
    }

    fn open(&self, path: &str) -> io::Result<Option<LocalFile>> {
        let path = self.root.join(path);
        // Files that an operator has copied in may be another user's.
        let file = match fs::File::options().read(true).write(true).open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => fs::File::open(&path),
            file => file,
        };
        let file = at(&path, "open", unless_absent(file))?;
        Ok(file.map(|file| LocalFile(file, path)))
    }

    fn create(&self, path: &str) -> io::Result<LocalFile> {
        self.remove(path)?;
        let path = self.root.join(path);
        Ok(LocalFile(at(&path, "create", fs::File::create_new(&path))?, path))
    }

    fn rename(&self, path: &str, to: &str) -> io::Result<()> {
        let path = self.root.join(path);
        at(&path, "rename", fs::rename(&path, self.root.join(to)))
    }

    fn link(&self, path: &str, to: &str) -> io::Result<()> {
        let path = self.root.join(path);
        at(&path, "link", fs::hard_link(&path, self.root.join(to)))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let path = self.root.join(path);
        let outcome = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
        at(&path, "remove", unless_absent(outcome)).map(drop)
    }

    fn make_dir(&self, path: &str) -> io::Result<()> {
        let path = self.root.join(path);
        at(&path, "make", DirBuilder::new().recursive(true).mode(self.mode).create(&path))
    }

    fn sync_dir(&self, path: &str) -> io::Result<()> {
        let path = self.root.join(path);
        at(&path, "sync", fs::File::open(&path).and_then(|dir| dir.sync_all()))
    }
}

impl File for LocalFile {
    fn length(&self) -> io::Result<u64> {
        Ok(at(&self.1, "read", self.0.metadata())?.len())
    }

    fn read(&self, offset: u64, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length()?.saturating_sub(offset).min(most as u64) as usize];
        at(&self.1, "read", self.0.read_exact_at(&mut bytes, offset)).map(|()| bytes)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        at(&self.1, "write", self.0.write_all_at(bytes, offset))
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        at(&self.1, "truncate", self.0.set_len(length))
    }

    fn sync(&self) -> io::Result<()> {
        at(&self.1, "sync", self.0.sync_data())
    }

    fn forget_cached(&self) -> io::Result<()> {
        at(&self.1, "read anew", fadvise(&self.0, 0, None, Advice::DontNeed).map_err(io::Error::from))
    }
}
