//! Makes a diff's renames in a copy.
//!
//! All that moves is first parked, so swaps and cycles need no order. Whatever is in the way is parked too, and stays
//! there for the run's deletes.

use std::collections::{BTreeMap, HashSet};

use futures_util::future::try_join_all;
use store::{Detail, Name, Path, Place, Result};

use super::SnapshotDiff;
use crate::job::ends_the_run;
use crate::{Mode, Options, Whose, aside};

const RENAMES_AT_ONCE: usize = 64;

struct Replay<'a> {
    target: &'a Place,
    options: &'a Options,
    parking: Place,
}

#[derive(Clone)]
struct Move {
    from: Path,
    to: Path,
    parked: Place,
}

impl SnapshotDiff {
    /// A rename that cannot be made leaves its new name to be copied, and its old one to be deleted.
    pub async fn rename(&mut self, target: &Place, options: &Options) -> Result<()> {
        let parking = Path::default().child(&aside::name_for("renames"));
        let replay = Replay { target, options, parking: target.join(&parking) };
        let (moves, mut made) = (replay.moves(self), HashSet::new());
        if !moves.is_empty() {
            made = replay.run(moves).await?;
            self.unsettled.insert(parking);
        }
        for (to, from) in Vec::from_iter(self.old_names.extract_if(|to, _| !made.contains(to))) {
            self.unsettled.insert(self.later_place(&from));
            self.created.insert(to);
        }
        if options.filter.depends_on_place() {
            self.unsettled.extend(made);
        }
        Ok(())
    }
}

impl Replay<'_> {
    fn is_left_alone(&self, path: &Path) -> bool {
        self.options.filter.leaves_out(path, Whose::Target)
    }

    fn moves(&self, diff: &SnapshotDiff) -> Vec<Move> {
        let is_due = |(to, from): &(&Path, &Path)| {
            self.options.mode == Mode::Copy && !self.is_left_alone(to) && !self.is_left_alone(from)
        };
        let numbered = diff.old_names.iter().filter(is_due).enumerate();
        numbered
            .map(|(index, (to, from))| Move {
                from: from.clone(),
                to: to.clone(),
                parked: self.parking.child(&Name::own(index)),
            })
            .collect()
    }

    /// Returns the new names that it has given.
    async fn run(&self, moves: Vec<Move>) -> Result<HashSet<Path>> {
        self.parking.make_directory(0o700).await?;
        let (mut parked, mut made) = (Vec::new(), HashSet::new());
        // The deepest go first, while their old paths still lead to them.
        for batch in batches(moves, |it| &it.from).into_iter().rev() {
            self.check_lock().await?;
            parked.extend(try_join_all(batch.into_iter().map(|it| self.park(it))).await?.into_iter().flatten());
        }
        let mut directories = HashSet::new();
        for batch in batches(parked, |it| &it.to) {
            self.check_lock().await?;
            for it in &batch {
                forgive(it, self.prepare_directories(&it.to, &mut directories).await)?;
            }
            made.extend(try_join_all(batch.into_iter().map(|it| self.arrive(it))).await?.into_iter().flatten());
        }
        self.parking.remove_if_empty().await.map(|()| made)
    }

    async fn check_lock(&self) -> Result<()> {
        let Some(tenure) = &self.options.tenure else { return Ok(()) };
        tenure.check().await
    }

    async fn park(&self, it: Move) -> Result<Option<Move>> {
        let parked = self.target.join(&it.from).rename(&it.parked, false).await;
        Ok(forgive(&it, parked)?.then_some(it))
    }

    async fn prepare_directories(&self, path: &Path, ready: &mut HashSet<Path>) -> Result<()> {
        let needed = Vec::from_iter(path.ancestors().take_while(|it| !it.is_top() && !ready.contains(it)));
        for directory in needed.into_iter().rev() {
            let place = self.target.join(&directory);
            let found = place.stat(Detail::Brief).await?;
            if found.as_ref().is_some_and(|entry| !entry.is_directory()) {
                self.move_aside(&place).await?;
            }
            if found.is_none_or(|entry| !entry.is_directory()) {
                place.make_directory(self.options.keeping.first_mode(0o700, 0o777)).await?;
            }
            ready.insert(directory);
        }
        Ok(())
    }

    async fn arrive(&self, it: Move) -> Result<Option<Path>> {
        let place = self.target.join(&it.to);
        let arrived = async {
            if self.options.filter.depends_on_place() {
                self.shed_the_excluded(&it).await?;
            }
            if place.stat(Detail::Brief).await?.is_some() {
                self.move_aside(&place).await?;
            }
            it.parked.rename(&place, false).await
        };
        Ok(forgive(&it, arrived.await)?.then_some(it.to))
    }

    /// What a pattern leaves out only under the new name would otherwise stay in the copy for good.
    async fn shed_the_excluded(&self, it: &Move) -> Result<()> {
        let mut pending = Vec::from_iter(it.parked.entry(Detail::Brief).await?.is_directory().then(Path::default));
        while let Some(directory) = pending.pop() {
            let mut listing = it.parked.join(&directory).list(Detail::Brief);
            while let Some((name, entry)) = listing.next().await? {
                let below = directory.child(&name);
                let is_out = |top: &Path| {
                    self.options.filter.leaves_out_entry(&top.join(&below), Whose::Target, entry.is_directory())
                };
                match (is_out(&it.from), is_out(&it.to)) {
                    (false, true) => self.move_aside(&it.parked.join(&below)).await?,
                    (false, false) if entry.is_directory() => pending.push(below),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    async fn move_aside(&self, place: &Place) -> Result<()> {
        place.rename(&self.parking.child(&Name::own(uuid::Uuid::new_v4())), false).await
    }
}

/// Whether the step was made. The target may never have had the path, or have it in an encryption zone of its own.
fn forgive(it: &Move, step: Result<()>) -> Result<bool> {
    match step {
        Err(error) if !ends_the_run(&error) => {
            tracing::info!("{} is copied instead of renamed: {error}", it.to);
            Ok(false)
        }
        step => step.map(|()| true),
    }
}

/// Shallowest first. The paths in one batch are of one depth, so none is under another.
fn batches(moves: Vec<Move>, path: impl Fn(&Move) -> &Path) -> Vec<Vec<Move>> {
    let mut levels = BTreeMap::<_, Vec<_>>::new();
    moves.into_iter().for_each(|it| levels.entry(path(&it).names().count()).or_default().push(it));
    levels.values().flat_map(|level| level.chunks(RENAMES_AT_ONCE)).map(<[_]>::to_vec).collect()
}
