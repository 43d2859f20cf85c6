//! A simulated disk under a real directory. It remembers what was synced, and so what a power cut would leave.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub type Tree = BTreeMap<PathBuf, Version>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Version {
    /// Nothing for a directory.
    pub bytes: Option<Vec<u8>>,
    pub mode: u32,
    pub modified: Option<SystemTime>,
}

/// What outlasts a power cut without having been synced. A file's bytes never do.
#[derive(Clone, Copy, Debug)]
pub enum Luck {
    Nothing,
    /// As with a journal that was committed ahead of the data.
    NamesAndAttributes,
}

pub struct Disk {
    root: PathBuf,
    inodes: HashMap<u64, Inode>,
}

struct Inode {
    synced: Version,
    synced_names: BTreeMap<OsString, u64>,
    /// Keeps its number from being used again.
    _handle: fs::File,
}

impl Disk {
    /// What is there already counts as synced.
    pub fn under(root: &Path) -> Disk {
        let mut disk = Disk { root: root.into(), inodes: HashMap::new() };
        read_tree(root).keys().for_each(|path| disk.sync(&root.join(path)));
        disk
    }

    /// A directory's sync covers its names and the attributes of what they name, as a store promises.
    pub fn sync(&mut self, path: &Path) {
        let mut names = BTreeMap::new();
        for child in children(path) {
            let number = self.number(&child);
            let synced = &mut self.inode(number).synced;
            *synced = Version { bytes: synced.bytes.take(), ..read_version(&child) };
            names.insert(child.file_name().unwrap().into(), number);
        }
        let number = self.number(path);
        let inode = self.inode(number);
        (inode.synced, inode.synced_names) = (read_version(path), names);
    }

    pub fn after_power_cut(&mut self, luck: Luck) -> Tree {
        let root = self.root.clone();
        let mut tree = Tree::new();
        match luck {
            Luck::Nothing => {
                let mut pending = vec![(PathBuf::new(), self.number(&root))];
                while let Some((path, number)) = pending.pop() {
                    let inode = self.inode(number);
                    pending.extend(inode.synced_names.iter().map(|(name, number)| (path.join(name), *number)));
                    tree.insert(path, inode.synced.clone());
                }
            }
            Luck::NamesAndAttributes => {
                for (path, version) in read_tree(&root) {
                    let number = self.number(&root.join(&path));
                    tree.insert(path, Version { bytes: self.inode(number).synced.bytes.clone(), ..version });
                }
            }
        }
        tree
    }

    fn number(&mut self, path: &Path) -> u64 {
        let metadata = path.metadata().unwrap();
        self.inodes.entry(metadata.ino()).or_insert_with(|| Inode {
            synced: Version { bytes: metadata.is_file().then(Vec::new), ..Version::default() },
            synced_names: BTreeMap::new(),
            _handle: fs::File::open(path).unwrap(),
        });
        metadata.ino()
    }

    fn inode(&mut self, number: u64) -> &mut Inode {
        self.inodes.get_mut(&number).unwrap()
    }
}

pub fn read_tree(root: &Path) -> Tree {
    let (mut tree, mut pending) = (Tree::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        tree.insert(path.strip_prefix(root).unwrap().into(), read_version(&path));
        pending.extend(children(&path));
    }
    tree
}

fn read_version(path: &Path) -> Version {
    let metadata = path.metadata().unwrap();
    let bytes = metadata.is_file().then(|| fs::read(path).unwrap());
    Version { bytes, mode: metadata.mode(), modified: metadata.modified().ok() }
}

fn children(path: &Path) -> Vec<PathBuf> {
    fs::read_dir(path).into_iter().flatten().map(|child| child.unwrap().path()).collect()
}
