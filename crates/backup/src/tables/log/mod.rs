//! A point's log: what the servers' logs had for its tables, in records, and how far that is known to be all.

mod collect;
mod follow;
mod listing;
mod loads;
mod reading;
mod record;

use std::collections::BTreeMap;

use copy::Bandwidth;
use jiff::Timestamp;
use repository::Tail;
use serde::{Deserialize, Serialize};
use store::{ErrorKind, Place, Result};

pub(super) use self::collect::Collector;
pub(super) use self::follow::catch_up;
pub use self::follow::follow;
pub(crate) use self::listing::probe_logs;
pub(super) use self::record::{Record, Sink, put_bytes};
use super::{Tables, read_all, timestamp};
use crate::{Archive, Point};

/// How far the servers' logs have been read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// All that was acknowledged before this time has been read.
    reach: i64,
    /// By the name that a server's files share.
    streams: BTreeMap<String, Stream>,
    pub(super) gaps: Vec<Gap>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Stream {
    /// The number of the last file that is known.
    newest: u64,
    /// By their numbers, with how many bytes are done.
    unfinished: BTreeMap<u64, u64>,
}

/// Nothing after it can be replayed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Gap {
    /// Without one, it is in all.
    table: Option<String>,
    /// The last moment before it.
    after: i64,
    pub why: String,
}

pub struct Log {
    tree: Place,
    in_the_point: u64,
    /// Up to the last sound mark.
    in_the_tail: u64,
    tail: Option<Tail>,
    point_time: Timestamp,
    mark: Mark,
    /// Why the tail's end is left out.
    pub(super) damage: Option<store::Error>,
}

/// The last moment that a table can be brought to from a point.
pub struct Reach {
    pub time: Timestamp,
    /// Why the log goes no further, unless it has only not been read yet.
    pub gap: Option<String>,
}

impl Mark {
    pub(super) fn has_reached(&self, time: i64) -> bool {
        self.reach >= time
    }

    /// The first.
    fn gap_in(&self, table: &str) -> Option<&Gap> {
        self.gaps.iter().filter(|gap| gap.table.as_ref().is_none_or(|it| it == table)).min_by_key(|gap| gap.after)
    }

    /// That of the last record, up to this number, that has one. A look that was cut off has left records without.
    /// It steps back over each that it reads, also one that it fails on.
    async fn last(held: &Tables, tail: &Tail, number: &mut u64) -> Result<Mark> {
        while *number > 0 {
            let reading = std::mem::replace(number, *number - 1);
            if let Some(mark) = Record::parse(&tail.read(reading).await?, tail.url(reading))?.mark {
                *number = reading;
                return Ok(mark);
            }
        }
        Ok(held.mark.clone())
    }
}

/// Why a table's log is of no use.
pub(crate) fn unlogged(table: impl std::fmt::Display) -> String {
    format!("the writes to {table} skip the log, by its DURABILITY")
}

impl Log {
    pub async fn of(archive: &dyn Archive, point: &Point, held: &Tables) -> Result<Log> {
        let (tail, mut mark, mut damage) = (archive.tail(point).await?, held.mark.clone(), None);
        let mut in_the_tail = tail.as_ref().map_or(0, |tail| tail.length);
        while let Some(tail) = &tail {
            match Mark::last(held, tail, &mut in_the_tail).await {
                Err(error) if error.kind == ErrorKind::Corrupt => damage = Some(error),
                last => {
                    mark = last?;
                    break;
                }
            }
        }
        let why = damage.as_ref().map(|error| format!("its record is damaged: {error}"));
        mark.gaps.extend(why.map(|why| Gap { table: None, after: mark.reach, why }));
        let without_a_log = held.tables.iter().filter(|(_, saved)| saved.is_unlogged);
        mark.gaps.extend(without_a_log.map(|(it, _)| Gap { table: Some(it.clone()), after: 0, why: unlogged(it) }));
        let (tree, in_the_point, point_time) = (point.tree.clone(), held.records, point.time);
        Ok(Log { tree, in_the_point, in_the_tail, tail, point_time, mark, damage })
    }

    pub fn reach(&self, table: &str) -> Reach {
        let gap = self.mark.gap_in(table);
        let time = timestamp(gap.map_or(self.mark.reach, |gap| gap.after.min(self.mark.reach))).max(self.point_time);
        Reach { time, gap: gap.map(|gap| gap.why.clone()) }
    }

    /// Whether it has all of the table's entries up to this time.
    pub(super) fn covers(&self, table: &str, time: Timestamp) -> bool {
        let time = time.as_millisecond();
        self.mark.has_reached(time) && self.mark.gap_in(table).is_none_or(|gap| gap.after >= time)
    }

    pub(super) fn length(&self) -> u64 {
        self.in_the_point + self.in_the_tail
    }

    /// They are numbered from one.
    pub(super) async fn read(&self, number: u64, bandwidth: &Bandwidth) -> Result<Record> {
        let (stored, url) =
            match self.tail.as_ref().zip(number.checked_sub(self.in_the_point).filter(|later| *later > 0)) {
                Some((tail, number)) => (tail.read(number).await?, tail.url(number)),
                None => {
                    let file = self.tree.child(&record::name(number));
                    (read_all(&file).await?, file.to_string())
                }
            };
        bandwidth.pay(stored.len()).await;
        Record::parse(&stored, url)
    }
}
