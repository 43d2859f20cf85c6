//! What following is about to do to the mirror. It is on the mirror's disks before it is done, so that even after a
//! crash each change since the last checkpoint can be told from someone else's.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use copy::Tenure;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use store::{ErrorKind, Name, Path, Place, Result};

use crate::mirror::records;
use crate::tree;

const RECORDS_AT_ONCE: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Deed {
    /// `file` is its size and its time in milliseconds. `stamp` is that of the source as it was read.
    Made {
        path: String,
        source_inode: u64,
        #[serde(default)]
        stamp: Option<u64>,
        file: Option<(u64, i64)>,
        crc: Option<u32>,
    },
    /// It may get other attributes, and grow to this size. `retimed` is the new time and the CRC of a point's file.
    Altered {
        size: u64,
        retimed: Option<(i64, u32)>,
    },
    Moved {
        from: String,
        to: String,
        txid: Option<i64>,
    },
    Replaced,
    /// It tells nothing, and is only in the journals of earlier releases.
    Outdated,
    /// It was made, and someone deleted it before a checkpoint had it.
    Missed {
        path: String,
    },
}

/// Each deed is about an inode of the mirror.
pub(super) type Deeds = Vec<(u64, Deed)>;

#[derive(Serialize, Deserialize)]
struct Page {
    deeds: Deeds,
}

struct Note {
    deed: Deed,
    /// It lives until the deed is done or given up.
    permit: Weak<()>,
    stage: Stage,
    is_spent: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Intended,
    Published,
    /// A checkpoint has it.
    Seen,
}

pub(in crate::mirror) struct Journal {
    directory: Place,
    state: Mutex<State>,
    /// Held while a page is written. Those who wait for it share the next page.
    pen: tokio::sync::Mutex<Volume>,
}

#[derive(Default)]
struct State {
    notes: HashMap<u64, Vec<Note>>,
    moved_from: HashSet<Path>,
    unwritten: Deeds,
    /// The deeds that have been written, ever.
    written: usize,
}

/// The pages since a checkpoint began, in a directory of their own.
#[derive(Default)]
struct Volume {
    name: Option<Name>,
    pages: u64,
}

fn prefix(number: u64) -> String {
    format!("journal-{number}-")
}

impl Journal {
    /// `number` is that of the mirror's newest snapshot.
    pub(in crate::mirror) async fn load(live: &Place, number: u64) -> Result<Journal> {
        let (directory, mut state) = (super::directory(live), State::default());
        let volumes = match tree::names_in(&directory).await {
            // It is another user's, so what it tells of is taken for someone else's changes.
            Err(error) if error.kind == ErrorKind::Denied => Vec::new(),
            names => names?,
        };
        for volume in volumes.iter().filter(|name| name.to_string().starts_with(&prefix(number))) {
            let volume = directory.child(volume);
            let pages = Vec::from_iter(tree::names_in(&volume).await?.iter().map(|name| volume.child(name)));
            for batch in pages.chunks(RECORDS_AT_ONCE) {
                let deeds = try_join_all(batch.iter().map(read_page)).await?;
                deeds.into_iter().flatten().for_each(|(inode, deed)| state.add(inode, deed, Weak::new()));
            }
        }
        Ok(Journal { directory, state: Mutex::new(state), pen: Default::default() })
    }

    /// The inodes that it has notes of.
    pub(in crate::mirror) fn len(&self) -> usize {
        self.state.lock().notes.len()
    }

    /// The deeds may be done for as long as the result is held.
    pub(super) async fn write(&self, deeds: Deeds, number: u64, tenure: &Tenure) -> Result<Arc<()>> {
        let permit = Arc::new(());
        {
            let mut state = self.state.lock();
            deeds.iter().for_each(|(inode, deed)| state.add(*inode, deed.clone(), Arc::downgrade(&permit)));
            state.unwritten.extend(deeds);
        }
        self.flush(number, tenure).await.map(|()| permit)
    }

    async fn flush(&self, number: u64, tenure: &Tenure) -> Result<()> {
        let due = Some(self.state.lock()).map_or(0, |state| state.written + state.unwritten.len());
        let mut volume = self.pen.lock().await;
        let unwritten = Some(self.state.lock()).filter(|state| state.written < due).map(|it| it.unwritten.clone());
        let Some(page) = unwritten.map(|deeds| Page { deeds }) else { return Ok(()) };
        volume.pages += 1;
        let name = Name::own(volume.pages);
        let new_name = || Name::own(format_args!("{}{:x}", prefix(number), fastrand::u64(..)));
        let place = self.directory.child(volume.name.get_or_insert_with(new_name)).child(&name);
        records::write(&place, &page, Some(tenure)).await?;
        let mut state = self.state.lock();
        state.unwritten.drain(..page.deeds.len());
        state.written += page.deeds.len();
        Ok(())
    }

    /// Comes before a checkpoint. Returns the deeds that are over, and carries the others into a new volume.
    pub(super) async fn turn(&self) -> Deeds {
        let (mut volume, mut spent) = (self.pen.lock().await, Vec::new());
        let State { notes, unwritten, .. } = &mut *self.state.lock();
        *volume = Volume::default();
        for (inode, note) in notes.iter_mut().flat_map(|(inode, notes)| notes.iter_mut().map(move |it| (*inode, it))) {
            note.is_spent = note.permit.strong_count() == 0;
            if note.is_spent { &mut spent } else { &mut *unwritten }.push((inode, note.deed.clone()));
        }
        spent
    }

    /// Forgets what was over at the last turn. `seen` are the inodes that the checkpoint has gained.
    pub(super) async fn retire(&self, seen: &HashSet<u64>, number: u64, tenure: &Tenure) -> Result<()> {
        self.state.lock().retire(seen);
        self.flush(number, tenure).await?;
        let (volume, names) = (self.pen.lock().await, tree::names_in(&self.directory).await?);
        let is_old = |name: &Name| name.as_bytes().starts_with(b"journal-") && Some(name) != volume.name.as_ref();
        let old = Vec::from_iter(names.into_iter().filter(is_old).map(|name| self.directory.child(&name)));
        drop(volume);
        tenure.check().await?;
        try_join_all(old.iter().map(|volume| volume.remove(true))).await.map(drop)
    }

    pub(super) fn deeds_of(&self, inode: u64) -> Vec<Deed> {
        self.state.lock().notes.get(&inode).into_iter().flatten().map(|note| note.deed.clone()).collect()
    }

    pub(super) fn select<T>(&self, choose: impl Fn(&Deed) -> Option<T>) -> Vec<T> {
        self.state.lock().notes.values().flatten().filter_map(|note| choose(&note.deed)).collect()
    }

    /// Whether what was put at `put` can be at `path` now.
    pub(super) fn may_lead(&self, put: &str, path: &Path) -> bool {
        let (put, state) = (Path::parse(put.as_bytes()).unwrap_or_default(), self.state.lock());
        put == *path || put.name() == path.name() && put.ancestors().any(|above| state.moved_from.contains(&above))
    }

    pub(super) fn note_published(&self, inode: u64) {
        let mut state = self.state.lock();
        let notes = state.notes.get_mut(&inode).into_iter().flatten();
        for note in notes.filter(|it| it.stage == Stage::Intended && matches!(it.deed, Deed::Made { .. })) {
            note.stage = Stage::Published;
        }
    }

    /// The new files that the mirror must have, and that no checkpoint has yet.
    pub(super) fn expected(&self) -> Vec<(u64, String)> {
        let published = |inode: u64, note: &Note| match &note.deed {
            Deed::Made { path, .. } if note.stage == Stage::Published => Some((inode, path.clone())),
            _ => None,
        };
        let state = self.state.lock();
        state.notes.iter().filter_map(|(inode, notes)| notes.iter().find_map(|it| published(*inode, it))).collect()
    }
}

impl State {
    fn add(&mut self, inode: u64, deed: Deed, permit: Weak<()>) {
        self.moved_from.extend(deed.moved_from());
        self.notes.entry(inode).or_default().push(Note { deed, permit, stage: Stage::Intended, is_spent: false });
    }

    fn retire(&mut self, seen: &HashSet<u64>) {
        self.notes.retain(|inode, notes| {
            notes.retain(|note| !note.is_spent);
            notes.iter_mut().filter(|_| seen.contains(inode)).for_each(|note| note.stage = Stage::Seen);
            !notes.is_empty()
        });
        self.moved_from = self.notes.values().flatten().filter_map(|note| note.deed.moved_from()).collect();
    }
}

impl Deed {
    fn moved_from(&self) -> Option<Path> {
        if let Deed::Moved { from, .. } = self { Path::parse(from.as_bytes()) } else { None }
    }
}

/// What a damaged page told of is taken for someone else's changes.
async fn read_page(place: &Place) -> Result<Deeds> {
    match records::read::<Page>(place).await {
        Err(error) if error.kind == ErrorKind::Corrupt => {
            tracing::warn!("a page of the journal is passed over: {error}");
            Ok(Vec::new())
        }
        page => Ok(page?.map(|page| page.deeds).unwrap_or_default()),
    }
}
