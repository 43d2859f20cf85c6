//! What a snapshot diff says of the tree that a copy is to become, and its renames, made on the copy.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures_util::future::try_join_all;
use store::{Detail, Difference, ErrorKind, Name, Path, Place, Result};

use crate::job::ends_the_run;
use crate::{Mode, Options, Whose, aside};

const RENAMES_AT_ONCE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It may have been renamed.
    Untouched,
    Modified,
    /// Whatever had its name before was something else.
    Created,
}

/// All paths are those of the tree after the change, except where a rename begins.
#[derive(Default)]
pub struct SnapshotDiff {
    modified: HashSet<Path>,
    /// Each with all that is under it, but for what was renamed into it.
    created: HashSet<Path>,
    /// From the new name to the old.
    renames: HashMap<Path, Path>,
}

impl SnapshotDiff {
    /// From the earlier tree to the later.
    pub fn forwards(differences: Vec<Difference>) -> SnapshotDiff {
        let new_names: HashMap<_, _> = differences.iter().filter_map(Difference::rename).collect();
        // A diff names everything by where its directory was in the earlier tree.
        let moved = |path: &Path, nearest: Option<Path>| {
            let mut upwards = nearest.into_iter().chain(path.ancestors());
            upwards.find_map(|old| Some(new_names.get(&old)?.join(&path.below(&old)?))).unwrap_or_else(|| path.clone())
        };
        let mut diff = SnapshotDiff::default();
        for difference in &differences {
            match difference {
                Difference::Created(path) => _ = diff.created.insert(moved(path, None)),
                Difference::Modified(path) => _ = diff.modified.insert(moved(path, Some(path.clone()))),
                Difference::Renamed { from, to } => _ = diff.renames.insert(to.clone(), from.clone()),
                Difference::Deleted(_) => {}
            }
        }
        diff
    }

    /// From the later tree back to the earlier.
    pub fn backwards(differences: Vec<Difference>) -> SnapshotDiff {
        let mut diff = SnapshotDiff::default();
        for difference in differences {
            match difference {
                Difference::Deleted(path) => _ = diff.created.insert(path),
                Difference::Modified(path) => _ = diff.modified.insert(path),
                Difference::Renamed { from, to } => _ = diff.renames.insert(from, to),
                Difference::Created(_) => {}
            }
        }
        diff
    }

    pub fn fate(&self, path: &Path) -> Fate {
        let mut upwards = std::iter::once(path.clone()).chain(path.ancestors());
        match upwards.find(|it| self.renames.contains_key(it) || self.created.contains(it)) {
            Some(nearest) if !self.renames.contains_key(&nearest) => Fate::Created,
            _ if self.modified.contains(path) => Fate::Modified,
            _ => Fate::Untouched,
        }
    }

    /// Makes the renames in `target`. One that cannot be made leaves its new name to be copied.
    ///
    /// All that moves is first parked, so swaps and cycles need no order. Whatever is in the way is parked too, and
    /// stays there for the run's deletes.
    pub async fn rename(&mut self, target: &Place, options: &Options) -> Result<()> {
        let parking = target.child(&aside::name_for("renames"));
        let is_left_alone = |path: &Path| options.filter.leaves_out(path, Whose::Target);
        let renames = self.renames.iter().filter(|(to, from)| !is_left_alone(to) && !is_left_alone(from));
        let moves =
            renames.enumerate().map(|(index, (to, from))| Move { from, to, parked: parking.child(&Name::own(index)) });
        let moves: Vec<_> = moves.filter(|_| options.mode == Mode::Copy).collect();
        let mut made = HashSet::new();
        if !moves.is_empty() {
            parking.make_directory(0o700).await?;
            let parked = park(target, &moves).await?;
            let mode = options.keeping.first_mode(0o700, 0o777);
            for level in by_depth(parked, |it| it.to).into_values() {
                prepare_directories(target, &parking, &level, mode).await?;
                made.extend(level.iter().map(|it| it.to.clone()));
                for batch in level.chunks(RENAMES_AT_ONCE) {
                    try_join_all(batch.iter().map(|it| it.arrive(target, &parking))).await?;
                }
            }
            parking
                .remove(false)
                .await
                .or_else(|error| if error.kind == ErrorKind::Exists { Ok(()) } else { Err(error) })?;
        }
        self.created.extend(self.renames.extract_if(|to, _| !made.contains(to)).map(|(to, _)| to));
        Ok(())
    }
}

struct Move<'a> {
    from: &'a Path,
    to: &'a Path,
    parked: Place,
}

impl Move<'_> {
    async fn park(&self, target: &Place) -> Result<Option<&Self>> {
        match target.join(self.from).rename(&self.parked, false).await {
            // The target never had it, or it is in an encryption zone of its own.
            Err(error) if !ends_the_run(&error) => {
                tracing::info!("{} is copied instead of renamed: {error}", self.to);
                Ok(None)
            }
            parked => parked.map(|()| Some(self)),
        }
    }

    async fn arrive(&self, target: &Place, parking: &Place) -> Result<()> {
        let place = target.join(self.to);
        if place.stat(Detail::Brief).await?.is_some() {
            move_aside(&place, parking).await?;
        }
        self.parked.rename(&place, false).await
    }
}

fn by_depth<'a, 'b>(
    moves: Vec<&'a Move<'b>>,
    path: impl Fn(&Move<'b>) -> &'b Path,
) -> BTreeMap<usize, Vec<&'a Move<'b>>> {
    let mut levels = BTreeMap::<_, Vec<_>>::new();
    moves.into_iter().for_each(|it| levels.entry(path(it).names().count()).or_default().push(it));
    levels
}

/// The deepest go first, while their old paths still lead to them. Returns those that could be parked.
async fn park<'a, 'b>(target: &Place, moves: &'a [Move<'b>]) -> Result<Vec<&'a Move<'b>>> {
    let mut parked = Vec::new();
    for level in by_depth(moves.iter().collect(), |it| it.from).into_values().rev() {
        for batch in level.chunks(RENAMES_AT_ONCE) {
            parked.extend(try_join_all(batch.iter().map(|it| it.park(target))).await?.into_iter().flatten());
        }
    }
    Ok(parked)
}

async fn prepare_directories(target: &Place, parking: &Place, level: &[&Move<'_>], mode: u16) -> Result<()> {
    let needed: HashSet<_> = level.iter().flat_map(|it| it.to.ancestors()).filter(|path| !path.is_top()).collect();
    let mut needed = Vec::from_iter(needed);
    needed.sort_by_key(|path| path.as_bytes().len());
    for place in needed.iter().map(|path| target.join(path)) {
        match place.stat(Detail::Brief).await? {
            Some(entry) if entry.is_directory() => continue,
            Some(_) => move_aside(&place, parking).await?,
            None => {}
        }
        place.make_directory(mode).await?;
    }
    Ok(())
}

async fn move_aside(place: &Place, parking: &Place) -> Result<()> {
    place.rename(&parking.child(&Name::own(uuid::Uuid::new_v4())), false).await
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
