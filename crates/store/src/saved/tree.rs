//! The entries of a listing, by directory, in some 70 bytes each.

use std::collections::{HashMap, HashSet};

use crate::{Entry, Kind, Layout, Name, Path, Time};

/// The time of a directory that has no entry of its own.
const UNKNOWN: i64 = i64::MIN;

pub(super) struct Row {
    pub name: Name,
    pub is_directory: bool,
    pub mode: u16,
    pub replication: u16,
    /// Zero if they are not known.
    pub accounts: u32,
    pub size: u64,
    pub seconds: i64,
}

#[derive(Default)]
pub(super) struct Tree {
    /// Those that hold anything.
    directories: Vec<(Path, Vec<Row>)>,
    numbers: HashMap<Path, usize>,
    accounts: Vec<[String; 2]>,
    /// Directories that only the paths under them show.
    implied: Vec<Path>,
    /// Directories that Hadoop could not list, and why.
    pub denied: HashMap<Path, String>,
    /// Directories that were listed without `-R`, so that they may only seem empty.
    pub unentered: HashSet<Path>,
}

impl Tree {
    pub fn number(&mut self, directory: &Path) -> usize {
        self.numbers.get(directory).copied().unwrap_or_else(|| {
            self.numbers.insert(directory.clone(), self.directories.len());
            self.directories.push((directory.clone(), Vec::new()));
            self.directories.len() - 1
        })
    }

    pub fn path(&self, directory: usize) -> &Path {
        &self.directories[directory].0
    }

    pub fn add(&mut self, directory: usize, row: Row) {
        self.directories[directory].1.push(row);
    }

    pub fn add_accounts(&mut self, owner_and_group: [String; 2]) -> u32 {
        self.accounts.push(owner_and_group);
        self.accounts.len() as u32
    }

    /// Sorts each directory, drops repeats, and adds the directories that are only implied.
    pub fn finish(&mut self) -> Result<(), String> {
        let mut stand_ins = 0;
        while let Some((path, _)) = self.directories.get(stand_ins) {
            stand_ins += 1;
            let Some((parent, name)) = path.parent().zip(path.name()) else { continue };
            let parent = self.number(&parent);
            self.add(
                parent,
                Row { name, is_directory: true, mode: 0, replication: 0, accounts: 0, size: 0, seconds: UNKNOWN },
            );
        }
        for (path, rows) in &mut self.directories {
            // It is stable, so a stand-in comes after the real entry.
            rows.sort_by(|a, b| a.name.cmp(&b.name));
            let mut clash = None;
            rows.dedup_by(|later, first| {
                let is_repeat = later.name == first.name;
                let facts = |row: &Row| (!row.is_directory).then_some((row.size, row.seconds));
                if is_repeat && facts(later) != facts(first) {
                    clash = Some(path.child(&first.name));
                }
                is_repeat
            });
            if let Some(path) = clash {
                return Err(format!(
                    "it has {path:?} twice, in different ways; keep one listing of each tree, printed in a UTF-8 locale"
                ));
            }
            self.implied.extend(rows.iter().filter(|row| row.seconds == UNKNOWN).map(|row| path.child(&row.name)));
        }
        self.unentered.retain(|path| !self.numbers.contains_key(path));
        match self.denied.iter().find(|(path, _)| !self.row(path).is_some_and(|row| row.is_directory)) {
            Some((_, cause)) => Err(cause.clone()),
            None => Ok(()),
        }
    }

    /// The deepest directory that all entries are under, and whether every directory under that has an entry, as it
    /// has in one whole listing.
    pub fn top(&self) -> Option<(Path, bool)> {
        let mut top = Path::default();
        while let [only] = self.rows(&top)
            && only.seconds == UNKNOWN
        {
            top = top.child(&only.name);
        }
        let is_whole = self.implied.iter().all(|path| top.below(path).is_some());
        (!self.directories.is_empty()).then_some((top, is_whole))
    }

    pub fn rows(&self, directory: &Path) -> &[Row] {
        self.numbers.get(directory).map_or(&[], |&number| &self.directories[number].1)
    }

    pub fn row(&self, path: &Path) -> Option<&Row> {
        let (rows, name) = (self.rows(&path.parent()?), path.name()?);
        rows.get(rows.binary_search_by(|row| row.name.cmp(&name)).ok()?)
    }

    pub fn entry(&self, row: &Row) -> Entry {
        let accounts = row.accounts.checked_sub(1).map(|index| self.accounts[index as usize].clone());
        let [owner, group] = accounts.unwrap_or_default();
        Entry {
            kind: if row.is_directory { Kind::Directory } else { Kind::File },
            size: row.size,
            modified: Time(i128::from(row.seconds) * Time::SECOND),
            mode: row.mode,
            owner,
            group,
            layout: (row.replication > 0).then_some(Layout { block_size: 0, replication: row.replication }),
            ..Entry::default()
        }
    }
}
