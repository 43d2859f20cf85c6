//! A file system in memory that remembers what has been synced, and can lose the rest.

use std::collections::BTreeMap;

use bytes::Bytes;
use fastrand::Rng;
use store::{Entry, Error, ErrorKind, Kind, Name, Path, Result, Time};

type Names = BTreeMap<Name, usize>;

enum Inode {
    File { bytes: Bytes, is_synced: bool, changed: Time },
    Directory { now: Names, synced: Names },
}

/// The first inode is the top.
pub struct Disk(Vec<Inode>);

fn error(kind: ErrorKind, path: &Path) -> Error {
    Error::new(kind, format_args!("{kind:?}")).at(path)
}

impl Disk {
    pub fn new() -> Disk {
        Disk(vec![Inode::Directory { now: Names::new(), synced: Names::new() }])
    }

    pub fn find(&self, path: &Path) -> Result<usize> {
        let child = |inode: usize, name: Name| match &self.0[inode] {
            Inode::Directory { now, .. } => now.get(&name).copied(),
            Inode::File { .. } => None,
        };
        path.names().try_fold(0, child).ok_or_else(|| error(ErrorKind::NotFound, path))
    }

    fn names(&mut self, directory: &Path) -> Result<(&mut Names, &mut Names)> {
        let inode = self.find(directory)?;
        match &mut self.0[inode] {
            Inode::Directory { now, synced } => Ok((now, synced)),
            Inode::File { .. } => Err(error(ErrorKind::NotFound, directory)),
        }
    }

    pub fn entry(&self, inode: usize) -> Entry {
        match &self.0[inode] {
            Inode::Directory { .. } => Entry { kind: Kind::Directory, mode: 0o700, ..Entry::default() },
            Inode::File { bytes, changed, .. } => {
                Entry { size: bytes.len() as u64, modified: *changed, changed: Some(*changed), ..Entry::default() }
            }
        }
    }

    pub fn list(&mut self, directory: &Path) -> Result<Vec<(Name, Entry)>> {
        Ok(self.names(directory)?.0.clone().into_iter().map(|(name, inode)| (name, self.entry(inode))).collect())
    }

    fn link(&mut self, path: &Path, inode: usize) -> Result<usize> {
        let (names, _) = self.names(&path.parent().unwrap())?;
        (*names.entry(path.name().unwrap()).or_insert(inode) == inode)
            .then_some(inode)
            .ok_or_else(|| error(ErrorKind::Exists, path))
    }

    pub fn make_directory(&mut self, path: &Path) -> Result<usize> {
        self.find(path).or_else(|_| {
            self.0.push(Inode::Directory { now: Names::new(), synced: Names::new() });
            self.link(path, self.0.len() - 1)
        })
    }

    pub fn create(&mut self, path: &Path, changed: Time) -> Result<usize> {
        self.0.push(Inode::File { bytes: Bytes::new(), is_synced: false, changed });
        self.link(path, self.0.len() - 1)
    }

    pub fn file(&mut self, inode: usize) -> (&mut Bytes, &mut bool) {
        let Inode::File { bytes, is_synced, .. } = &mut self.0[inode] else { panic!("a directory is used as a file") };
        (bytes, is_synced)
    }

    pub fn rename(&mut self, from: &Path, to: &Path) -> Result<()> {
        self.link(to, self.find(from)?)?;
        self.remove(from)
    }

    pub fn remove(&mut self, path: &Path) -> Result<()> {
        if self.names(path).is_ok_and(|(names, _)| !names.is_empty()) {
            return Err(error(ErrorKind::Exists, path));
        }
        if let Ok((names, _)) = self.names(&path.parent().unwrap()) {
            names.remove(&path.name().unwrap());
        }
        Ok(())
    }

    pub fn sync_directory(&mut self, directory: &Path) -> Result<()> {
        self.names(directory).map(|(now, synced)| synced.clone_from(now))
    }

    /// Each change to a name since its directory was synced is kept or lost by itself.
    pub fn cut_power(&mut self, random: &mut Rng) {
        for inode in &mut self.0 {
            match inode {
                Inode::File { bytes, is_synced: false, .. } => bytes.truncate(random.usize(..=bytes.len())),
                Inode::File { .. } => {}
                Inode::Directory { now, synced } => {
                    let mut names = Vec::from_iter(
                        now.keys().chain(synced.keys()).filter(|it| now.get(it) != synced.get(it)).cloned(),
                    );
                    names.retain(|_| random.bool());
                    for name in names {
                        _ = synced.get(&name).map_or(now.remove(&name), |old| now.insert(name.clone(), *old));
                    }
                    synced.clone_from(now);
                }
            }
        }
    }
}
