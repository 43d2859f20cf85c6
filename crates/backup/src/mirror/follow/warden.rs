//! What the engine may do to a followed mirror: nothing that destroys a version which no point holds, or shows one to
//! more people, and nothing before the journal has it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use copy::{Permit, Step, Warden};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryStreamExt};
use store::{Described, Detail, Entry, Path, Place, Result};

use super::agenda::Setback;
use super::journal::Deed;
use super::{Shared, locked};
use crate::checksums::Version;
use crate::mirror::{have_the_same_attributes, records};
use crate::tree;

const STATS_AT_ONCE: usize = 64;

/// For one run of the engine.
pub(super) struct RunWarden {
    pub shared: Arc<Shared>,
    /// The files that are known to have been closed.
    pub written: HashSet<Path>,
    pub put_off: Mutex<Vec<(Path, Setback)>>,
}

/// Keeps other runs off a file.
struct Claim(Arc<Shared>, Path);

impl Drop for Claim {
    fn drop(&mut self) {
        locked(&self.0.claimed).remove(&self.1);
    }
}

impl Warden for RunWarden {
    fn permit<'a>(&'a self, path: &'a Path, step: Step<'a>) -> BoxFuture<'a, Result<Option<Permit>>> {
        match step {
            Step::Examine { source, target } => self.examine(path, source, target).boxed(),
            Step::Replace { source, target } => self.replace(path, source, target).boxed(),
            Step::Publish { source, copy, crc, replaces } => self.publish(path, source, copy, crc, replaces).boxed(),
            Step::Alter { wanted, target, size } => self.alter(path, wanted, target, size).boxed(),
        }
    }
}

impl RunWarden {
    fn put_off(&self, path: &Path, setback: Setback) -> Option<Permit> {
        locked(&self.put_off).push((path.clone(), setback));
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
        if !locked(&self.shared.claimed).insert(path.clone()) {
            return Ok(self.put_off(path, Setback::Busy));
        }
        Ok(Some(Some(Arc::new(Claim(self.shared.clone(), path.clone())))))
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
        source: &Entry,
        copy: &Entry,
        crc: Option<u32>,
        replaces: bool,
    ) -> Result<Option<Permit>> {
        let file = (!copy.is_directory()).then(|| (copy.size, Version::of(copy).millis));
        let mut deeds = vec![(copy.id, Deed::Made { path: records::text(path), source_inode: source.id, file, crc })];
        // The copy may have taken long.
        if replaces && let Some(old) = self.shared.live().join(path).stat(Detail::ForReading).await? {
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
        if entry.is_directory() && copy::exposes(wanted, target) && shared.has_leftovers(path, path).await? {
            tracing::info!("{} is not opened yet, since it has files that are gone", shared.live().join(path));
            return Ok(None);
        }
        let is_old_file = !entry.is_directory() && entry.id <= shared.last_inode && size == entry.size;
        let mut retimed = None;
        if is_old_file && wanted.entry.modified != entry.modified {
            let crc = copy::crc_of(&*shared.live().join(path).open(entry).await?, size).await?.crc;
            retimed = Some((Version::of(&wanted.entry).millis, crc));
        }
        Ok(Some(Some(shared.books.announce(vec![(entry.id, Deed::Altered { size, retimed })]).await?)))
    }
}

impl Shared {
    pub fn live(&self) -> Place {
        self.books.mirror.0.live()
    }

    fn has_note_of(&self, entry: &Entry) -> bool {
        !self.books.journal.deeds_of(entry.id).is_empty()
    }

    /// Where the newest snapshot has this inode under the same path. A note goes only once that snapshot has its deed.
    async fn as_last_known(&self, path: &Path, entry: &Entry) -> Result<Option<(Place, Entry)>> {
        let place = self.books.mirror.0.at(&self.books.reference().name()).join(path);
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
        let (source, filter) = (self.source.join(in_source), self.books.filter.under(in_mirror));
        let files = tree::files(&self.live().join(in_mirror), &Path::default(), &filter);
        let is_left_over = move |(path, copy): (Path, Entry)| {
            let original = source.join(&path);
            async move {
                let original = original.stat(Detail::Brief).await?;
                Ok(original.is_none_or(|it| it.size <= copy.size && it.modified != copy.modified))
            }
        };
        files.map_ok(is_left_over).try_buffer_unordered(STATS_AT_ONCE).try_any(std::future::ready).await
    }
}
