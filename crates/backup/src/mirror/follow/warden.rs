//! What the engine may do to a followed mirror: nothing that destroys a version which no point holds, or shows one to
//! more people, and nothing before the journal has it.

use std::collections::HashSet;
use std::sync::Arc;

use copy::{Permit, Step, Warden};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use store::{Described, Detail, Entry, ErrorKind, Path, Place, Result, Setting};

use super::Shared;
use super::agenda::Setback;
use super::journal::Deed;
use super::renames::{Proof, is_beginning_of};
use crate::checksums::Version;
use crate::mirror::{have_the_same_attributes, records};
use crate::{recorded, tree};

const STATS_AT_ONCE: usize = 64;
const SOMEONE_ELSE: &str = "howdah-probe";

/// For one run of the engine.
pub(super) struct RunWarden {
    pub shared: Arc<Shared>,
    /// The files that are known to have been closed.
    pub written: HashSet<Path>,
    pub put_off: Mutex<Vec<(Path, Setback)>>,
    /// What it has let be opened to more people, and how far.
    pub opened: Mutex<Vec<(Path, Described)>>,
}

/// Keeps other runs off a file.
struct Claim(Arc<Shared>, Path);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.claimed.lock().remove(&self.1);
    }
}

impl Warden for RunWarden {
    fn permit<'a>(&'a self, path: &'a Path, step: Step<'a>) -> BoxFuture<'a, Result<Option<Permit>>> {
        match step {
            Step::Examine { source, target } => self.examine(path, source, target).boxed(),
            Step::Replace { source, target } => self.replace(path, source, target).boxed(),
            Step::Publish { source, stamp, copy, crc, replaces } => {
                self.publish(path, (source, stamp), copy, crc, replaces).boxed()
            }
            Step::Alter { wanted, target, size } => self.alter(path, wanted, target, size).boxed(),
            Step::Narrow { target } => self.narrow(path, target).boxed(),
        }
    }
}

impl RunWarden {
    fn put_off(&self, path: &Path, setback: Setback) -> Option<Permit> {
        self.put_off.lock().push((path.clone(), setback));
        None
    }

    async fn examine(&self, path: &Path, source: &Entry, target: Option<&Entry>) -> Result<Option<Permit>> {
        if source.is_open {
            self.put_off(path, Setback::Open);
            if target.is_none() && !self.written.contains(path) {
                return Ok(None);
            }
        }
        // The engine would take an open file from its writer.
        if let Some(open) = target.filter(|it| it.is_open)
            && !self.shared.is_known(path, open).await?
        {
            return Ok(self.put_off(path, Setback::Busy));
        }
        if !self.shared.claimed.lock().insert(path.clone()) {
            return Ok(self.put_off(path, Setback::Busy));
        }
        let claim = Claim(self.shared.clone(), path.clone());
        let Some(open) = target.filter(|it| it.is_open) else { return Ok(Some(Some(Arc::new(claim)))) };
        // Closing an append that was cut off shows bytes that a checkpoint may not have counted.
        let closed = Deed::Altered { size: source.size.max(open.size), retimed: None };
        Ok(Some(Some(Arc::new((claim, self.shared.books.announce(vec![(open.id, closed)]).await?)))))
    }

    async fn replace(&self, path: &Path, source: &Entry, target: &Entry) -> Result<Option<Permit>> {
        let is_allowed = !source.is_open && self.shared.may_go(path, target).await?;
        if !is_allowed {
            tracing::info!("{} is not replaced yet", self.shared.live().join(path));
        }
        Ok(is_allowed.then_some(None))
    }

    async fn publish(
        &self,
        path: &Path,
        (source, stamp): (&Entry, Option<u64>),
        copy: &Entry,
        crc: Option<u32>,
        replaces: bool,
    ) -> Result<Option<Permit>> {
        let file = (!copy.is_directory()).then(|| (copy.size, Version::of(copy).millis));
        let mut deeds =
            vec![(copy.id, Deed::Made { path: recorded::text(path), source_inode: source.id, stamp, file, crc })];
        // The copy may have taken long.
        if replaces {
            // If it is gone, the next try takes the name only while that is free.
            let Some(old) = self.shared.live().join(path).stat(Detail::ForReading).await? else { return Ok(None) };
            if !self.shared.may_go(path, &old).await? {
                return Ok(None);
            }
            deeds.push((old.id, Deed::Replaced));
        }
        Ok(Some(Some(self.shared.books.announce(deeds).await?)))
    }

    async fn alter(&self, path: &Path, wanted: &Described, target: &Described, size: u64) -> Result<Option<Permit>> {
        let (shared, entry) = (&self.shared, &target.entry);
        if shared.has_been_changed(path, entry).await? {
            return Ok(self.put_off(path, Setback::Busy));
        }
        let opens = copy::exposes(wanted, target)
            || copy::exposes_to_its_owner(wanted, target) && shared.can_give_away().await?;
        if opens && entry.is_directory() && shared.has_leftovers(path, path).await? {
            tracing::info!("{} is not opened yet, since it has files that are gone", shared.live().join(path));
            return Ok(None);
        }
        if opens {
            if shared.has_been_closed(path, wanted).await? {
                return Ok(self.put_off(path, Setback::Busy));
            }
            self.opened.lock().push((path.clone(), wanted.clone()));
        }
        let is_old_file = !entry.is_directory() && entry.id <= shared.last_inode && size == entry.size;
        let mut retimed = None;
        if is_old_file && wanted.entry.modified != entry.modified {
            let crc = copy::crc_of(&*shared.live().join(path).open(entry).await?, size).await?.crc;
            retimed = Some((Version::of(&wanted.entry).millis, crc));
        }
        Ok(Some(Some(shared.books.announce(vec![(entry.id, Deed::Altered { size, retimed })]).await?)))
    }

    async fn narrow(&self, path: &Path, target: &Entry) -> Result<Option<Permit>> {
        if self.shared.has_been_changed(path, target).await? {
            return Ok(self.put_off(path, Setback::Busy));
        }
        Ok(Some(Some(self.shared.books.announce(vec![(target.id, Deed::Altered { size: 0, retimed: None })]).await?)))
    }

    /// Comes after the run. A later one may have found a path still closed, just before this one opened it.
    pub async fn review(&self) {
        let opened = std::mem::take(&mut *self.opened.lock());
        let review = |(path, wanted): (Path, Described)| async move {
            if self.shared.has_been_closed(&path, &wanted).await.unwrap_or(true) {
                self.put_off(&path, Setback::Busy);
            }
        };
        stream::iter(opened).for_each_concurrent(STATS_AT_ONCE, review).await;
    }
}

impl Shared {
    pub fn live(&self) -> Place {
        self.books.mirror.live()
    }

    fn has_note_of(&self, entry: &Entry) -> bool {
        self.books.journal.deeds_of(entry.id).iter().any(|deed| !matches!(deed, Deed::Outdated))
    }

    /// If not, owners differ for good, and that is no reason to search a tree in each run.
    async fn can_give_away(&self) -> Result<bool> {
        let probe = || async {
            let staged = self.books.tenure.stage();
            staged.make_directory(records::PRIVATE).await?;
            let given = staged.set(Setting::Owner { owner: Some(SOMEONE_ELSE.into()), group: None }).await;
            staged.remove(false).await?;
            match given {
                Err(error) if error.kind == ErrorKind::Denied => Ok(false),
                given => given.map(|()| true),
            }
        };
        self.gives_away.get_or_try_init(probe).await.copied()
    }

    /// Whether the source now keeps out someone whom it let in when it was `seen`.
    async fn has_been_closed(&self, path: &Path, seen: &Described) -> Result<bool> {
        match Described::stat(&self.source.join(path)).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(true),
            now => now.map(|now| copy::exposes(seen, &now) || copy::exposes_to_its_owner(seen, &now)),
        }
    }

    /// Where the newest snapshot has this inode under the same path. A note goes only once that snapshot has its deed.
    async fn as_last_known(&self, path: &Path, entry: &Entry) -> Result<Option<(Place, Entry)>> {
        let place = self.books.mirror.at(self.books.reference()).join(path);
        Ok(place.stat(Detail::Brief).await?.filter(|it| it.is_same_inode(entry)).map(|it| (place, it)))
    }

    async fn is_known(&self, path: &Path, entry: &Entry) -> Result<bool> {
        Ok(self.has_note_of(entry) || self.as_last_known(path, entry).await?.is_some())
    }

    /// By someone else. To undo that would hide it from the next look at the mirror.
    async fn has_been_changed(&self, path: &Path, entry: &Entry) -> Result<bool> {
        if self.has_note_of(entry) {
            return Ok(false);
        }
        let Some((place, known)) = self.as_last_known(path, entry).await? else { return Ok(false) };
        let is_same = known.size == entry.size && have_the_same_attributes(&place, &self.live().join(path)).await?;
        Ok(!is_same && !self.has_note_of(entry))
    }

    /// An empty file is the beginning of any other.
    async fn may_go(&self, path: &Path, entry: &Entry) -> Result<bool> {
        let held = self.point.join(path).stat(Detail::Brief).await?;
        let is_held = held.is_some_and(|held| Version::of(&held) == Version::of(entry));
        Ok(!entry.is_open && (is_held || entry.size == 0 && self.is_known(path, entry).await?))
    }

    /// Whether a directory of the mirror has files that are gone from this one of the source, or were replaced there.
    pub async fn has_leftovers(&self, in_mirror: &Path, in_source: &Path) -> Result<bool> {
        // Listings nearly always show one, and cost far less.
        Ok(self.has_leftovers_by(Proof::SizeAndTime, in_mirror, in_source).await?
            || self.has_leftovers_by(Proof::Checksum, in_mirror, in_source).await?)
    }

    async fn has_leftovers_by(&self, proof: Proof, in_mirror: &Path, in_source: &Path) -> Result<bool> {
        let (source, filter) = (self.source.join(in_source), self.books.filter.under(in_mirror));
        let mirror = self.live().join(in_mirror);
        let files = tree::files(&mirror, &Path::default(), &filter);
        let is_left_over = move |(path, copy): (Path, Entry)| {
            let (from, to) = (source.join(&path), mirror.join(&path));
            async move {
                let original = from.stat(Detail::Brief).await?.filter(|it| !it.is_directory());
                let Some(original) = original else { return Ok(true) };
                match is_beginning_of(proof, (&to, &copy), (&from, &original)).await {
                    Err(error) if !copy::ends_the_run(&error) => Ok(true),
                    is_current => is_current.map(|it| !it),
                }
            }
        };
        files.map_ok(is_left_over).try_buffer_unordered(STATS_AT_ONCE).try_any(std::future::ready).await
    }
}

#[cfg(test)]
mod tests;
