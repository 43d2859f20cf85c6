//! One destination's way through the log: it gathers the records of each file, and hands the file over when it closes.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::{Head, Kind};
use super::{End, Reader, Segments};
use crate::Damage;

/// One step ends when it has closed files of this weight, so that the log is freed as a backlog goes.
const STEP: u64 = 256 << 20;
const WEIGHT_OF_A_FILE: u64 = 1 << 20;
const WEIGHT_OF_A_RECORD: u64 = 1 << 10;

/// Every file that closed before its position has been delivered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    position: u64,
    events: u64,
    /// The files that were open there, each with its count of events.
    open: Vec<(u64, u64)>,
    lost: u64,
    damage: Option<Damage>,
}

/// A file, as the log has it.
#[derive(Clone, Default)]
pub struct Parcel {
    pub records: Vec<u64>,
    pub events: u64,
    pub bytes: u64,
    /// When its first event did.
    pub arrived: Option<i64>,
}

pub struct Scan {
    segments: Arc<Segments>,
    /// While this is before `known`, it is finding the records of the files that were open there.
    position: u64,
    known: End,
    open: BTreeMap<u64, Parcel>,
    lost: u64,
    damage: Option<Damage>,
}

impl Cursor {
    pub fn at(End { position, events }: End) -> Cursor {
        Cursor { position, events, ..Cursor::default() }
    }

    pub fn without_losses(&self) -> Cursor {
        Cursor { lost: 0, damage: None, ..self.clone() }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn end(&self) -> End {
        End { position: self.position, events: self.events }
    }

    pub fn needs_from(&self) -> u64 {
        self.open.first().map_or(self.position, |(file, _)| *file)
    }

    /// How many of the log's events it is done with.
    pub fn settled(&self) -> u64 {
        self.events.saturating_sub(self.open.iter().map(|(_, events)| events).sum())
    }

    pub fn losses(&self) -> (u64, Option<Damage>) {
        (self.lost, self.damage.clone())
    }
}

impl Scan {
    pub fn resume(segments: Arc<Segments>, cursor: &Cursor) -> Scan {
        let open = cursor.open.iter().map(|&(file, events)| (file, Parcel { events, ..Parcel::default() })).collect();
        let (lost, damage) = cursor.losses();
        Scan { segments, position: cursor.needs_from(), known: cursor.end(), open, lost, damage }
    }

    /// It holds once the files that the steps have given are delivered.
    pub fn cursor(&self) -> Cursor {
        let open = self.open.iter().map(|(file, parcel)| (*file, parcel.events)).collect();
        Cursor { open, lost: self.lost, damage: self.damage.clone(), ..Cursor::at(self.known) }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn oldest_open(&self) -> Option<i64> {
        self.open.values().find_map(|parcel| parcel.arrived)
    }

    /// Goes toward `end`, and returns the files that closed on the way.
    pub fn step(&mut self, end: End) -> io::Result<Vec<Parcel>> {
        let (mut reader, mut closed, mut weight) = (Reader::new(self.segments.clone(), end.position), Vec::new(), 0);
        while self.position < end.position && weight < STEP {
            let head = reader.next_head(self.position)?;
            let next = head.map_or(end, |head| head.start);
            if next.position > self.known.position {
                self.note_loss(self.known.position, next.events.saturating_sub(self.known.events));
            }
            let (is_new, reached) = (next.position >= self.known.position, head.map_or(end, |head| head.end()));
            self.position = reached.position;
            if is_new {
                self.known = reached;
            }
            for parcel in head.map(|head| self.take(&head, is_new)).unwrap_or_default() {
                weight += parcel.bytes.max(WEIGHT_OF_A_FILE).max(WEIGHT_OF_A_RECORD * parcel.records.len() as u64);
                closed.push(parcel);
            }
        }
        Ok(closed)
    }

    pub fn note_loss(&mut self, position: u64, events: u64) {
        let place = match self.segments.around(position).0 {
            Some(start) => format!("{} at byte {}", self.segments.path(start).display(), position - start.position),
            None => "where a file of it is missing".into(),
        };
        self.lost += events;
        let text =
            format!("the log is damaged in {place}; that cost {events} events, and {} are lost in all", self.lost);
        self.damage = Some(Damage { found: Timestamp::now(), text });
    }

    /// Returns the files that it closes.
    fn take(&mut self, head: &Head, is_new: bool) -> Vec<Parcel> {
        match head.kind {
            Kind::Events { file, arrived } if is_new || self.open.contains_key(&file) => {
                let parcel = self.open.entry(file).or_default();
                parcel.records.push(head.start.position);
                parcel.events += if is_new { head.count.into() } else { 0 };
                parcel.bytes += u64::from(head.length);
                parcel.arrived.get_or_insert(arrived);
                Vec::new()
            }
            Kind::Close { file, oldest_open } if is_new => {
                let (own, later) = (self.open.remove(&file), self.open.split_off(&oldest_open));
                std::mem::replace(&mut self.open, later).into_values().chain(own).collect()
            }
            _ => Vec::new(),
        }
    }
}
