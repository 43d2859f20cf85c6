//! Makes the source's renames in the mirror, where the new name is free and the old one has the same thing.
//!
//! A rename only saves a copy: both names are looked at afterwards, whether it was made or not.

use std::collections::{HashMap, HashSet};

use copy::{Filter, Whose};
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use store::{Described, Detail, Entry, Path, Place, Result};

use super::Shared;
use super::journal::Deed;
use crate::mirror::records::PRIVATE;
use crate::{recorded, tree};

const RENAMES_AT_ONCE: usize = 256;
const READ_OR_ENTER: u16 = 0o055;

#[derive(Clone)]
pub(super) struct Rename {
    pub from: Path,
    pub to: Path,
    /// Nothing if it is from a diff, which may tell of one that was made long ago.
    pub txid: Option<i64>,
}

struct Move<'a> {
    rename: &'a Rename,
    inode: u64,
    missing_directories: Vec<Path>,
}

/// In their order, as far as that matters.
pub(super) async fn make(shared: &Shared, renames: &[Rename]) -> Result<()> {
    for wave in waves(renames) {
        for batch in wave.chunks(RENAMES_AT_ONCE) {
            let plan = async |rename| forgive(shared.plan(rename).await).map(Option::flatten);
            let moves = Vec::from_iter(try_join_all(batch.iter().copied().map(plan)).await?.into_iter().flatten());
            if !moves.is_empty() {
                shared.carry_out(&moves).await?;
            }
        }
    }
    Ok(())
}

/// No path in a wave is another's, or under it.
fn waves(renames: &[Rename]) -> Vec<Vec<&Rename>> {
    // The first wave that is free of a path, and of all under it.
    let (mut at, mut under, mut waves) = (HashMap::<Path, usize>::new(), HashMap::<Path, usize>::new(), Vec::new());
    for rename in renames {
        let ends = [&rename.from, &rename.to];
        let above = ends.iter().flat_map(|path| path.ancestors()).filter_map(|above| at.get(&above));
        let wave = above.chain(ends.iter().filter_map(|path| under.get(*path))).copied().max().unwrap_or(0);
        for path in ends {
            at.insert(path.clone(), wave + 1);
            for path in path.ancestors().chain([path.clone()]) {
                under.entry(path).and_modify(|free| *free = (wave + 1).max(*free)).or_insert(wave + 1);
            }
        }
        waves.resize_with(waves.len().max(wave + 1), Vec::new);
        waves[wave].push(rename);
    }
    waves
}

fn forgive<T>(step: Result<T>) -> Result<Option<T>> {
    match step {
        Err(error) if !copy::ends_the_run(&error) => {
            tracing::info!("a copy takes the place of a rename: {error}");
            Ok(None)
        }
        step => step.map(Some),
    }
}

/// The directories above `path` that are not above `other`.
fn only_above(path: &Path, other: &Path) -> Vec<Path> {
    path.ancestors().take_while(|above| other.below(above).is_none()).collect()
}

/// What shows two files of one size to be the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Proof {
    SizeAndTime,
    Checksum,
}

pub(super) async fn is_beginning_of(
    proof: Proof,
    (copy, old): (&Place, &Entry),
    (original, now): (&Place, &Entry),
) -> Result<bool> {
    if now.size < old.size || proof == Proof::SizeAndTime && (now.size, now.modified) == (old.size, old.modified) {
        return Ok(now.size == old.size);
    }
    let (copy, original) = (copy.open(old).await?, original.open(now).await?);
    Ok(copy::crc_of(&*copy, old.size).await? == copy::crc_of(&*original, old.size).await?)
}

impl Shared {
    async fn plan<'a>(&self, rename: &'a Rename) -> Result<Option<Move<'a>>> {
        let (Rename { from, to, .. }, live) = (rename, self.live());
        let Some(old) = live.join(from).stat(Detail::Brief).await? else { return Ok(None) };
        let is_excluded = |path| self.books.filter.leaves_out_entry(path, Whose::Target, old.is_directory());
        let is_claimed = self.claimed.lock().iter().any(|path| path.below(to).is_some());
        if is_excluded(from) || is_excluded(to) || is_claimed {
            return Ok(None);
        }
        let [new, left, arrived] = [live.join(to), self.source.join(from), self.source.join(to)];
        let (occupant, left, arrived) =
            tokio::try_join!(new.stat(Detail::Brief), left.stat(Detail::Brief), arrived.stat(Detail::Brief))?;
        if occupant.is_some() || left.is_some_and(|successor| self.may_be_copy_of(&successor, &old, rename)) {
            return Ok(None);
        }
        let is_right = match arrived {
            Some(arrived) if arrived.kind != old.kind => false,
            _ if old.is_directory() => self.may_move_directory(rename, &old, arrived.is_some()).await?,
            Some(arrived) => {
                is_beginning_of(Proof::SizeAndTime, (&live.join(from), &old), (&self.source.join(to), &arrived)).await?
            }
            // It has gone on from there.
            None => true,
        };
        let Some(missing_directories) = self.way_to(rename).await?.filter(|_| is_right) else { return Ok(None) };
        Ok(Some(Move { rename, inode: old.id, missing_directories }))
    }

    /// Copies are of the live source, and so can be of what has taken the old name since.
    fn may_be_copy_of(&self, successor: &Entry, old: &Entry, rename: &Rename) -> bool {
        let is_of_it = |deed: &Deed| matches!(deed, Deed::Made { source_inode, .. } if *source_inode == successor.id);
        self.books.journal.deeds_of(old.id).iter().any(is_of_it)
            || rename.txid.is_none() && old.id > self.last_inode
            || !old.is_directory() && (successor.size, successor.modified) == (old.size, old.modified)
    }

    /// Deleted files that it still has must not come into the open, nor from a job's scratch into its result.
    async fn may_move_directory(
        &self,
        Rename { from, to, .. }: &Rename,
        old: &Entry,
        has_arrived: bool,
    ) -> Result<bool> {
        let (live, filter) = (self.live(), &self.books.filter);
        // Files that have only moved on would pass for deleted ones, so it is not asked without a reason.
        let mut must_be_clean =
            has_arrived && old.id > self.last_inode && self.deleted.lock().iter().any(|it| it.below(from).is_some());
        for above in only_above(from, to) {
            let above = live.join(&above).entry(Detail::Brief).await?;
            must_be_clean |= above.mode & READ_OR_ENTER != READ_OR_ENTER || above.has_acl;
        }
        if must_be_clean && self.has_leftovers(from, to).await? {
            return Ok(false);
        }
        let (mut files, is_out) =
            (tree::files(&live.join(from), &Path::default(), &Filter::default()), |path: Path| {
                filter.leaves_out_entry(&path, Whose::Target, false)
            });
        while filter.depends_on_place()
            && let Some((below, _)) = files.try_next().await?
        {
            if is_out(from.join(&below)) != is_out(to.join(&below)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The directories that the new name lacks. Nothing if one is a file, or is yet to be closed as its source has been.
    async fn way_to(&self, Rename { from, to, .. }: &Rename) -> Result<Option<Vec<Path>>> {
        let mut missing = Vec::new();
        for path in only_above(to, from) {
            let [copy, original] = [self.live().join(&path), self.source.join(&path)];
            match tokio::try_join!(copy.stat(Detail::Brief), original.stat(Detail::Brief))? {
                (None, _) => missing.push(path),
                (Some(copied), _) if !copied.is_directory() => return Ok(None),
                (Some(copied), Some(now)) => {
                    let (copy, original) =
                        tokio::try_join!(Described::fetch(&copy, copied), Described::fetch(&original, now))?;
                    if copy::exposes(&copy, &original) {
                        return Ok(None);
                    }
                }
                _ => {}
            }
        }
        Ok(Some(missing))
    }

    async fn carry_out(&self, moves: &[Move<'_>]) -> Result<()> {
        let (live, tenure) = (self.live(), &self.books.tenure);
        let mut directories =
            Vec::from_iter(HashSet::<&Path>::from_iter(moves.iter().flat_map(|it| &it.missing_directories)));
        directories.sort_by_key(|path| path.names().count());
        let staged = Vec::from_iter(directories.iter().map(|_| tenure.stage()));
        let made = try_join_all(staged.iter().map(|place| place.make_directory(PRIVATE))).await?;
        let made = directories.iter().zip(made).map(|(path, entry)| {
            (entry.id, Deed::Made { path: recorded::text(path), source_inode: 0, stamp: None, file: None, crc: None })
        });
        let moved = moves.iter().map(|Move { rename: Rename { from, to, txid }, inode, .. }| {
            (*inode, Deed::Moved { from: recorded::text(from), to: recorded::text(to), txid: *txid })
        });
        let deeds = made.chain(moved).collect();
        let _permit = self.books.announce(deeds).await?;
        tenure.check().await?;
        for (staged, path) in staged.iter().zip(directories) {
            if forgive(staged.rename(&live.join(path), false).await)?.is_none() {
                staged.remove(false).await?;
            }
        }
        let mut renames = Vec::new();
        for Move { rename, .. } in moves {
            let [from, to] = [live.join(&rename.from), live.join(&rename.to)];
            renames.push(async move { forgive(from.rename(&to, false).await) });
        }
        try_join_all(renames).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rename_waits_for_the_earlier_ones_on_above_or_under_its_paths() {
        let path = |text: &str| Path::parse(text.as_bytes()).unwrap();
        let pairs = [("d/a", "d/b"), ("d/c", "d/e"), ("d/b", "f"), ("d", "g"), ("x", "y"), ("g/e", "z")];
        let renames = pairs.map(|(from, to)| Rename { from: path(from), to: path(to), txid: None });
        let names = |wave: Vec<&Rename>| Vec::from_iter(wave.iter().map(|it| it.from.to_string())).join(" ");
        assert_eq!(Vec::from_iter(waves(&renames).into_iter().map(names)), ["d/a d/c x", "d/b", "d", "g/e"]);
    }
}
