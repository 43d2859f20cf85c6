//! A disk in memory. It fails after any number of changes, and a power cut keeps any part of what was not synced.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::rc::Rc;

use fastrand::Rng;

use crate::journal::{Disk, File};

/// Smaller than a record, so that records tear.
const SECTOR: usize = 16;

type Inode = Rc<RefCell<Contents>>;
type Names = BTreeMap<String, Inode>;

#[derive(Default)]
struct Contents {
    now: Vec<u8>,
    synced: Vec<u8>,
}

/// Directories themselves are made, renamed and removed for good at once.
#[derive(Default)]
struct State {
    dirs: BTreeSet<String>,
    now: Names,
    synced: Names,
    unsynced: Vec<Change>,
}

/// It lasts whole or not at all.
struct Change {
    from: Option<String>,
    path: String,
    inode: Option<Inode>,
}

#[derive(Clone, Default)]
pub struct MemoryDisk {
    state: Rc<RefCell<State>>,
    /// How many more changes succeed.
    pub fuse: Rc<Cell<Option<u32>>>,
}

pub struct MemoryFile(Inode, MemoryDisk);

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(dir, _)| dir)
}

impl Change {
    fn apply(&self, names: &mut Names) {
        self.from.iter().for_each(|from| drop(names.remove(from)));
        match &self.inode {
            Some(inode) => names.insert(self.path.clone(), inode.clone()),
            None => names.remove(&self.path),
        };
    }
}

impl MemoryDisk {
    pub fn cut_power(&self, random: &mut Rng) {
        let state = &mut *self.state.borrow_mut();
        state.unsynced.drain(..).filter(|_| random.bool()).for_each(|change| change.apply(&mut state.synced));
        state.now = state.synced.clone();
        for inode in state.now.values() {
            let Contents { now, synced } = &mut *inode.borrow_mut();
            if now != synced {
                synced.resize(if random.bool() { now.len() } else { synced.len() }, 0);
                for (old, new) in synced.chunks_mut(SECTOR).zip(now.chunks(SECTOR)).filter(|_| random.bool()) {
                    old.iter_mut().zip(new).for_each(|(old, new)| *old = *new);
                }
                now.clone_from(synced);
            }
        }
    }

    fn burn(&self) -> io::Result<()> {
        let left = self.fuse.get().map(|left| left.checked_sub(1).ok_or_else(|| io::Error::other("a crash")));
        left.transpose().map(|left| self.fuse.set(left))
    }

    fn change(&self, from: Option<&str>, path: &str, inode: Option<Inode>) -> io::Result<()> {
        self.burn()?;
        let (state, change) =
            (&mut *self.state.borrow_mut(), Change { from: from.map(Into::into), path: path.into(), inode });
        assert!(state.dirs.contains(parent(path)) || parent(path).is_empty(), "{path} has no directory");
        change.apply(&mut state.now);
        state.unsynced.push(change);
        Ok(())
    }

    fn inode(&self, path: &str) -> Option<Inode> {
        Some(self.state.borrow().now.get(path).unwrap_or_else(|| panic!("there is no {path}")).clone())
    }

    fn move_dir(&self, dir: &str, to: Option<&str>) -> io::Result<()> {
        self.burn()?;
        let moved = |path: String| match path.strip_prefix(dir).filter(|rest| rest.is_empty() || rest.starts_with('/'))
        {
            Some(rest) => to.map(|to| format!("{to}{rest}")),
            None => Some(path),
        };
        let state = &mut *self.state.borrow_mut();
        state.dirs = std::mem::take(&mut state.dirs).into_iter().filter_map(moved).collect();
        for names in [&mut state.now, &mut state.synced] {
            *names = std::mem::take(names).into_iter().filter_map(|(path, it)| Some((moved(path)?, it))).collect();
        }
        let changes = std::mem::take(&mut state.unsynced).into_iter();
        let moved = |it: Change| Some(Change { from: it.from.and_then(moved), path: moved(it.path)?, inode: it.inode });
        state.unsynced = changes.filter_map(moved).collect();
        Ok(())
    }

    fn is_dir(&self, path: &str) -> bool {
        path.is_empty() || self.state.borrow().dirs.contains(path)
    }
}

impl Disk for MemoryDisk {
    type File = MemoryFile;

    fn list(&self, dir: &str) -> io::Result<Option<Vec<String>>> {
        let state = self.state.borrow();
        let inside = state.now.keys().chain(&state.dirs).filter(|path| parent(path) == dir);
        Ok(self.is_dir(dir).then(|| inside.map(|path| path[dir.len()..].trim_start_matches('/').into()).collect()))
    }

    fn open(&self, path: &str) -> io::Result<Option<MemoryFile>> {
        Ok(self.state.borrow().now.get(path).map(|inode| MemoryFile(inode.clone(), self.clone())))
    }

    fn create(&self, path: &str) -> io::Result<MemoryFile> {
        let inode = Inode::default();
        self.remove(path)?;
        self.change(None, path, Some(inode.clone())).map(|()| MemoryFile(inode, self.clone()))
    }

    fn rename(&self, path: &str, to: &str) -> io::Result<()> {
        if self.is_dir(path) { self.move_dir(path, Some(to)) } else { self.change(Some(path), to, self.inode(path)) }
    }

    fn link(&self, path: &str, to: &str) -> io::Result<()> {
        self.change(None, to, self.inode(path))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        match self.open(path)? {
            Some(_) => self.change(None, path, None),
            None if self.is_dir(path) => self.move_dir(path, None),
            None => Ok(()),
        }
    }

    fn make_dir(&self, path: &str) -> io::Result<()> {
        self.burn().map(|()| _ = self.state.borrow_mut().dirs.insert(path.into()))
    }

    fn sync_dir(&self, dir: &str) -> io::Result<()> {
        self.burn()?;
        let state = &mut *self.state.borrow_mut();
        state.unsynced.extract_if(.., |it| parent(&it.path) == dir).for_each(|it| it.apply(&mut state.synced));
        Ok(())
    }
}

impl File for MemoryFile {
    fn length(&self) -> io::Result<u64> {
        Ok(self.0.borrow().now.len() as u64)
    }

    fn read(&self, offset: u64, most: usize) -> io::Result<Vec<u8>> {
        let contents = self.0.borrow();
        let rest = contents.now.get(offset as usize..).unwrap_or_default();
        Ok(rest[..most.min(rest.len())].to_vec())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.1.burn()?;
        let (now, end) = (&mut self.0.borrow_mut().now, offset as usize + bytes.len());
        now.resize(now.len().max(end), 0);
        now[offset as usize..end].copy_from_slice(bytes);
        Ok(())
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.1.burn().map(|()| self.0.borrow_mut().now.truncate(length as usize))
    }

    fn sync(&self) -> io::Result<()> {
        self.1.burn()?;
        let Contents { now, synced } = &mut *self.0.borrow_mut();
        synced.clone_from(now);
        Ok(())
    }

    fn forget_cached(&self) -> io::Result<()> {
        Ok(())
    }
}
