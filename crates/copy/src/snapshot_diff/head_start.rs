//! A copy that has moved on from the earlier tree by itself. Renames that it has made already are not made again.

use std::collections::HashSet;

use store::{Path, Place, Result};

use super::{Fate, SnapshotDiff};
use crate::Options;

impl SnapshotDiff {
    /// Like [`SnapshotDiff::rename`]. `own` leads from the earlier tree to the copy, and is to be looked at too.
    pub async fn rename_after(&mut self, own: &SnapshotDiff, target: &Place, options: &Options) -> Result<()> {
        let (mut rest, made_already) = self.remaining_after(own);
        rest.rename(target, options).await?;
        if options.filter.depends_on_place() {
            self.unsettled.extend(made_already);
        }
        self.take_in(own, &rest);
        Ok(())
    }

    /// From the copy to the later tree, and the paths that are in place.
    fn remaining_after(&mut self, own: &SnapshotDiff) -> (SnapshotDiff, Vec<Path>) {
        let (mut moves, mut in_place, mut strays) = (Vec::new(), Vec::new(), Vec::new());
        for old in HashSet::<Path>::from_iter(self.new_names.keys().chain(own.new_names.keys()).cloned()) {
            let (from, to) = (own.later_path(&old), self.later_path(&old));
            if self.has_lost(&old) {
                strays.push(from);
                continue;
            }
            if own.has_lost(&old) || own.fate(&from) == Fate::Created {
                self.doubted.insert(to.clone());
            }
            match own.has_lost(&old) {
                true => {}
                false if from == to => in_place.push(to),
                false => moves.push((from, to)),
            }
        }
        // What is in place must be put back if a directory above it goes, or is displaced.
        let stirred = HashSet::<Path>::from_iter(moves.iter().flat_map(|(from, to)| [from.clone(), to.clone()]));
        let (carried, in_place): (Vec<_>, _) =
            in_place.into_iter().partition(|path| path.ancestors().any(|above| stirred.contains(&above)));
        moves.extend(carried.into_iter().map(|path| (path.clone(), path)));
        let mut rest = SnapshotDiff::of_renames(moves.iter().map(|(from, to)| (from, to)));
        rest.doubted = strays.iter().map(|path| rest.later_path(path)).collect();
        (rest, in_place)
    }

    /// Whether what had this path in the earlier tree was deleted.
    fn has_lost(&self, old: &Path) -> bool {
        let nearest = old.upwards().find(|it| self.new_names.contains_key(it) || self.deleted.contains(it));
        nearest.is_some_and(|it| !self.new_names.contains_key(&it))
    }

    fn take_in(&mut self, own: &SnapshotDiff, rest: &SnapshotDiff) {
        let moved = |paths: &HashSet<Path>| Vec::from_iter(paths.iter().map(|path| rest.later_path(path)));
        self.modified.extend(moved(&own.modified).into_iter().chain(rest.old_names.keys().cloned()));
        self.unsettled
            .extend(rest.unsettled.iter().cloned().chain(own.unsettled.iter().map(|it| rest.later_place(it))));
        self.doubted.extend(rest.doubted.iter().cloned());
        for path in moved(&own.created).into_iter().chain(rest.created.iter().cloned()) {
            // What was renamed into a new directory keeps its own fate, unless it is the new thing itself.
            if self.is_renamed_to(&path) {
                self.doubted.insert(path)
            } else {
                self.created.insert(path)
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use store::Difference;

    use super::*;

    fn diff(renames: &[(&str, &str)], deleted: &[&str]) -> SnapshotDiff {
        let path = |text: &str| Path::parse(text.as_bytes()).unwrap();
        let renames = renames.iter().map(|(from, to)| Difference::Renamed { from: path(from), to: path(to) });
        SnapshotDiff::forwards(renames.chain(deleted.iter().map(|it| Difference::Deleted(path(it)))).collect())
    }

    #[test]
    fn only_the_renames_that_the_copy_has_not_made_remain() {
        let own = diff(&[("a", "b"), ("c", "d"), ("e", "f"), ("g", "h"), ("i", "j/i")], &["k"]);
        let mut source = diff(&[("a", "b"), ("c", "x"), ("a/1", "y"), ("i", "j/i"), ("j", "z"), ("k", "l")], &["g"]);
        let (rest, _) = source.remaining_after(&own);
        let mut moves = Vec::from_iter(rest.new_names.iter().map(|(from, to)| format!("{from}>{to}")));
        moves.sort();
        assert_eq!(moves, ["b/1>y", "d>x", "f>e", "j/i>j/i", "j>z"]);
    }
}
