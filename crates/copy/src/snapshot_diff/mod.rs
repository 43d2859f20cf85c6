//! What a snapshot diff says of the tree that a copy is to become.

mod head_start;
mod replay;

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use store::{Difference, Path};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It may have been renamed.
    Untouched,
    Modified,
    /// Whatever had its name before was something else.
    Created,
}

/// All paths are those of the tree after the change, except where a rename begins.
#[derive(Default, Serialize, Deserialize)]
pub struct SnapshotDiff {
    modified: HashSet<Path>,
    /// Each with all that is under it, but for what was renamed into it.
    created: HashSet<Path>,
    /// Trees that may be modified anywhere, though the diff does not say so.
    doubted: HashSet<Path>,
    /// Trees of which the copy may have too much or too little.
    unsettled: HashSet<Path>,
    /// By their paths in the earlier tree.
    deleted: HashSet<Path>,
    old_names: HashMap<Path, Path>,
    new_names: HashMap<Path, Path>,
}

impl SnapshotDiff {
    /// From the earlier tree to the later.
    pub fn forwards(differences: Vec<Difference>) -> SnapshotDiff {
        let mut diff = SnapshotDiff::of_renames(differences.iter().filter_map(Difference::rename));
        for difference in &differences {
            let path = diff.path_of(difference);
            match difference {
                Difference::Created(_) => _ = diff.created.insert(path),
                Difference::Modified(_) => _ = diff.modified.insert(path),
                Difference::Deleted(old) => {
                    diff.deleted.insert(old.clone());
                    diff.unsettled.insert(path);
                }
                Difference::Renamed { .. } => {}
            }
        }
        diff
    }

    /// From the later tree back to the earlier. It does not tell what to delete.
    pub fn backwards(differences: Vec<Difference>) -> SnapshotDiff {
        let mut diff = SnapshotDiff::of_renames(differences.iter().filter_map(Difference::rename).map(|(a, b)| (b, a)));
        for difference in differences {
            match difference {
                Difference::Deleted(path) => _ = diff.created.insert(path),
                Difference::Modified(path) => _ = diff.modified.insert(path),
                Difference::Created(_) | Difference::Renamed { .. } => {}
            }
        }
        diff
    }

    fn of_renames<'a>(renames: impl Iterator<Item = (&'a Path, &'a Path)>) -> SnapshotDiff {
        let (new_names, old_names) =
            renames.map(|(from, to)| ((from.clone(), to.clone()), (to.clone(), from.clone()))).unzip();
        SnapshotDiff { new_names, old_names, ..SnapshotDiff::default() }
    }

    /// Where the renames take what had this path before.
    pub fn later_path(&self, path: &Path) -> Path {
        self.new_names.get(path).cloned().unwrap_or_else(|| self.later_place(path))
    }

    /// Where they take its directory, and so the name that it had there.
    pub fn later_place(&self, path: &Path) -> Path {
        let moved = path.ancestors().find_map(|old| Some(self.new_names.get(&old)?.join(&path.below(&old)?)));
        moved.unwrap_or_else(|| path.clone())
    }

    /// A diff names everything by where its directory was in the earlier tree. This is its path in the later one.
    pub fn path_of(&self, difference: &Difference) -> Path {
        match difference {
            Difference::Created(path) | Difference::Deleted(path) => self.later_place(path),
            Difference::Modified(path) | Difference::Renamed { from: path, .. } => self.later_path(path),
        }
    }

    pub fn is_renamed_to(&self, path: &Path) -> bool {
        self.old_names.contains_key(path)
    }

    pub fn doubt(&mut self, trees: impl IntoIterator<Item = Path>) {
        self.doubted.extend(trees);
    }

    /// The trees that a copy must look at whole.
    pub fn rewritten(&self) -> impl Iterator<Item = &Path> {
        self.created.iter().chain(&self.doubted).chain(&self.unsettled)
    }

    /// The files and directories that it must look at alone.
    pub fn touched(&self) -> impl Iterator<Item = &Path> {
        self.modified.iter().chain(self.old_names.keys())
    }

    pub fn fate(&self, path: &Path) -> Fate {
        match path.upwards().find(|it| self.is_renamed_to(it) || self.created.contains(it)) {
            Some(nearest) if !self.is_renamed_to(&nearest) => Fate::Created,
            _ if self.modified.contains(path) || path.upwards().any(|it| self.doubted.contains(&it)) => Fate::Modified,
            _ => Fate::Untouched,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> Path {
        Path::parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn changes_are_found_under_the_names_that_they_have_in_each_direction() {
        let differences = vec![
            Difference::Renamed { from: path("a"), to: path("new/b") },
            Difference::Created(path("a")),
            Difference::Created(path("new")),
            Difference::Created(path("a/n")),
            Difference::Deleted(path("a/gone")),
            Difference::Modified(path("a/m")),
        ];
        let fates = |diff: SnapshotDiff, paths: [&str; 5]| paths.map(|text| diff.fate(&path(text)));
        let expected = [Fate::Created, Fate::Created, Fate::Modified, Fate::Untouched, Fate::Untouched];
        let (forwards, backwards) = (SnapshotDiff::forwards(differences.clone()), SnapshotDiff::backwards(differences));
        assert_eq!(fates(forwards, ["a/m", "new/b/n", "new/b/m", "new/b/same", "other"]), expected);
        assert_eq!(fates(backwards, ["a/gone", "a/gone/x", "a/m", "a/same", "a"]), expected);
    }
}
