//! Sorts events into files, and closes those by size, count and time. All that it does is draft records.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use super::record::{Draft, Kind, Label};
use crate::event::Event;
use crate::router::Router;
use crate::{Layout, Roll, Style};

/// Damage costs whole records.
const LARGE_RECORD: usize = 128 << 10;
const MOST_HELD: usize = 1 << 20;
/// A destination holds the position of each record of the open files.
const MOST_RECORDS: usize = 500_000;
/// The paths of overflow, which go by the time of arrival, come on top of the limit.
const MOST_OF_OVERFLOW: usize = 16;

pub struct Cutter {
    router: Router,
    roll: Roll,
    style: Style,
    ending: String,
    most_open: usize,
    /// Tells this run's files from those of other hosts, and from those of a clock that was set back.
    run: u32,
    made: u64,
    open: HashMap<Arc<str>, Open>,
    /// Of the open files that have a record.
    ids: BTreeSet<u64>,
    /// Those that may hold events, and how many bytes they hold.
    holding: Vec<Arc<str>>,
    held: usize,
    records: usize,
    /// No file is due sooner.
    pub next_due: Option<Instant>,
}

struct Open {
    id: Option<u64>,
    label: Vec<u8>,
    opened: Instant,
    events: u64,
    size: u64,
    records: usize,
    /// The events for its next record.
    held: Vec<u8>,
    held_count: u32,
    arrived: i64,
}

impl Cutter {
    pub fn new(layout: &Layout) -> Cutter {
        Cutter {
            router: Router::new(layout),
            roll: layout.roll,
            style: layout.style,
            ending: layout.style.ending(layout.suffix.as_deref()),
            most_open: layout.most_paths,
            run: fastrand::u32(..),
            made: 0,
            open: HashMap::new(),
            ids: BTreeSet::new(),
            holding: Vec::new(),
            held: 0,
            records: 0,
            next_due: None,
        }
    }

    pub fn has_open_files(&self) -> bool {
        !self.open.is_empty()
    }

    /// Returns whether it went to another path than its own.
    pub fn add(&mut self, event: &Event, arrived: i64, draft: &mut Draft) -> bool {
        let (route, size) = (self.router.route(event, arrived), self.style.size_of(event));
        let has_room = self.open.len() < self.most_open || self.open.contains_key(&route.stem);
        let stem = if has_room { route.stem.clone() } else { self.router.overflow(arrived).stem };
        let [most_size, most_events] = [self.roll.size, self.roll.count].map(|it| it.map_or(u64::MAX, u64::from));
        let file = match self.open.get_mut(&stem) {
            Some(file) if file.size + size <= most_size => file,
            _ => self.begin(&stem, arrived, draft),
        };
        let is_first_held = file.held.is_empty();
        file.held.extend_from_slice(event.encoded);
        (file.held_count, file.arrived) = (file.held_count + 1, arrived);
        (file.events, file.size) = (file.events + 1, file.size + size);
        let (is_full, is_large) =
            (file.events >= most_events || file.size >= most_size, file.held.len() >= LARGE_RECORD);
        self.held += event.encoded.len();
        if is_full {
            self.close(&stem, draft);
        } else if is_large {
            self.write_out(&stem, draft);
        } else if is_first_held {
            self.holding.push(stem.clone());
        }
        if self.held >= MOST_HELD {
            self.flush(draft);
        }
        route.is_diverted || !has_room && stem != route.stem
    }

    /// Afterwards every event is in a record.
    pub fn flush(&mut self, draft: &mut Draft) {
        std::mem::take(&mut self.holding).iter().for_each(|stem| self.write_out(stem, draft));
        if self.records >= MOST_RECORDS {
            self.close_all(draft);
        }
    }

    pub fn close_due(&mut self, now: Instant, draft: &mut Draft) {
        let Some(interval) = self.roll.interval.filter(|_| self.next_due.is_some_and(|due| due <= now)) else { return };
        let due = self.open.iter().filter(|(_, file)| now.duration_since(file.opened) >= interval);
        Vec::from_iter(due.map(|(stem, _)| stem.clone())).iter().for_each(|stem| self.close(stem, draft));
        self.next_due =
            self.open.values().map(|file| file.opened).min().and_then(|oldest| oldest.checked_add(interval));
    }

    /// For when what it has drafted could not be written.
    pub fn forget(&mut self) {
        (self.open, self.ids, self.holding, self.held, self.records, self.next_due) = Default::default();
    }

    /// With one record, and also those that it has forgotten or an earlier run has left. It must hold no events.
    pub fn close_all(&mut self, draft: &mut Draft) {
        self.forget();
        draft.put(Kind::Close { file: u64::MAX, oldest_open: draft.end.position }, 0, &[]);
    }

    fn begin(&mut self, stem: &Arc<str>, arrived: i64, draft: &mut Draft) -> &mut Open {
        self.close(stem, draft);
        if self.open.len() >= self.most_open + MOST_OF_OVERFLOW
            && let Some(oldest) = self.open.iter().min_by_key(|(_, file)| file.opened).map(|(stem, _)| stem.clone())
        {
            self.close(&oldest, draft);
        }
        self.made += 1;
        let (Cutter { run, made, ending, .. }, opened) = (&*self, Instant::now());
        let label =
            Label { path: format!("{stem}.{arrived}-{run:08x}-{made:06}{ending}").into(), style: self.style }.encode();
        self.next_due = self.next_due.or(self.roll.interval.and_then(|interval| opened.checked_add(interval)));
        let file =
            Open { id: None, label, opened, events: 0, size: 0, records: 0, held: Vec::new(), held_count: 0, arrived };
        self.open.entry(stem.clone()).or_insert(file)
    }

    fn write_out(&mut self, stem: &str, draft: &mut Draft) {
        let Some(file) = self.open.get_mut(stem).filter(|file| !file.held.is_empty()) else { return };
        let (id, events) = (*file.id.get_or_insert(draft.end.position), std::mem::take(&mut file.held));
        let kind = Kind::Events { file: id, arrived: file.arrived };
        draft.put(kind, std::mem::take(&mut file.held_count), &[&file.label, &events]);
        file.records += 1;
        self.ids.insert(id);
        (self.held, self.records) = (self.held - events.len(), self.records + 1);
    }

    fn close(&mut self, stem: &str, draft: &mut Draft) {
        self.write_out(stem, draft);
        let Some(Open { id: Some(file), records, .. }) = self.open.remove(stem) else { return };
        self.ids.remove(&file);
        self.records -= records;
        let oldest_open = self.ids.first().copied().unwrap_or(draft.end.position);
        draft.put(Kind::Close { file, oldest_open }, 0, &[]);
    }
}
