//! How an ingest stands. It keeps that in its data directory, where the service and `howdah status` read it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use copy::Counter;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::data::{Data, locked};
use crate::log::{Cursor, Tip};
use crate::roster::Member;
use crate::spool::Amount;
use crate::{event, slate};

const FILE: &str = "status";
/// How long damage counts as a trouble. Its count stays.
const DAMAGE_IS_NEWS_FOR: u64 = 24 * 3600;
const WARNINGS_IN_A_MINUTE: u32 = 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub name: String,
    pub is_running: bool,
    /// Why it is not, or why that cannot be told.
    pub error: Option<String>,
    /// Events are acknowledged before they are on disk.
    pub is_in_memory: bool,
    pub listening: BTreeMap<String, SocketAddr>,
    /// Events, since the data directory was made.
    pub accepted: u64,
    /// Requests that were too large or malformed, or met a full log, since it started.
    pub refused: u64,
    /// Events that went to an `overflow` path, since it started.
    pub diverted: u64,
    pub log_bytes: u64,
    pub disk_limit: u64,
    /// How many bytes the log has ever taken.
    pub log_end: u64,
    /// Why it takes no events.
    pub pushback: Option<String>,
    /// Why a file stays in the spool.
    pub spool_error: Option<String>,
    pub destinations: Vec<DestinationStatus>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DestinationStatus {
    pub url: String,
    /// These three are the backlog, which includes the events of files that have yet to roll.
    pub events: u64,
    pub files: u64,
    pub bytes: u64,
    /// When the oldest of the backlog arrived.
    pub oldest: Option<Timestamp>,
    pub age_seconds: u64,
    pub error: Option<String>,
    /// To damage in the log, ever.
    pub lost_events: u64,
    /// For a day after it was found.
    pub damage: Option<Damage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Damage {
    pub found: Timestamp,
    pub text: String,
}

/// What the tasks of an ingest tell of themselves.
#[derive(Default)]
pub(crate) struct Board {
    pub refused: Counter,
    pub diverted: Counter,
    pub pushback: Mutex<Option<String>>,
    pub spool_error: Mutex<Option<String>>,
    standings: Vec<Mutex<Standing>>,
    warnings: Mutex<Option<(Instant, u32)>>,
}

#[derive(Default)]
pub(crate) struct Standing {
    pub url: String,
    pub settled: u64,
    /// The log before this may be freed.
    pub needs_from: u64,
    pub queued: Amount,
    /// In milliseconds since 1970.
    pub oldest_event: Option<i64>,
    pub oldest_file: Option<i64>,
    pub events_error: Option<String>,
    pub files_error: Option<String>,
    pub lost: u64,
    pub damage: Option<Damage>,
}

impl Status {
    /// As the ingest that uses, or last used, a data directory wrote it a moment ago.
    pub fn read(name: &str, data: &Path, now: Timestamp) -> Status {
        let mut status = match slate::read(&data.join(FILE)) {
            Ok(status) => status,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Status::default(),
            Err(error) => Status { error: Some(format!("{}: {error}", data.display())), ..Status::default() },
        };
        let age = |time: Timestamp| u64::try_from(now.duration_since(time).as_secs()).unwrap_or(0);
        for destination in &mut status.destinations {
            destination.age_seconds = destination.oldest.map_or(0, age);
            destination.damage.take_if(|damage| age(damage.found) > DAMAGE_IS_NEWS_FOR);
        }
        Status { name: name.into(), is_running: Data::is_in_use(data), ..status }
    }

    pub fn has_trouble(&self) -> bool {
        let is_troubled = |destination: &DestinationStatus| destination.error.is_some() || destination.damage.is_some();
        !self.is_running
            || [&self.error, &self.pushback, &self.spool_error].iter().any(|it| it.is_some())
            || self.destinations.iter().any(is_troubled)
    }

    pub(crate) fn write(&self, data: &Path) -> io::Result<()> {
        slate::write_unsynced(&data.join(FILE), self)
    }
}

/// How far the log had come when the status was last written: its position, and its count of events.
pub(crate) fn last_end(data: &Path) -> (u64, u64) {
    slate::read(&data.join(FILE)).map_or((0, 0), |status: Status| (status.log_end, status.accepted))
}

impl Board {
    pub fn new(members: &[Member]) -> Board {
        let standing = |member: &Member| {
            let mut standing = Standing { url: member.url.clone(), queued: member.queued, ..Standing::default() };
            (standing.lost, standing.damage) = member.cursor.losses();
            standing.reach(&member.cursor);
            Mutex::new(standing)
        };
        Board { standings: members.iter().map(standing).collect(), ..Board::default() }
    }

    pub fn of(&self, destination: usize) -> MutexGuard<'_, Standing> {
        locked(&self.standings[destination])
    }

    pub fn needs_from(&self) -> u64 {
        self.standings.iter().map(|standing| locked(standing).needs_from).min().unwrap_or(0)
    }

    /// For what senders can cause as often as they like.
    pub fn warn(&self, text: impl Display) {
        let mut warnings = locked(&self.warnings);
        warnings.take_if(|(since, _)| since.elapsed() > Duration::from_secs(60));
        let (_, count) = warnings.get_or_insert((Instant::now(), 0));
        *count = count.saturating_add(1);
        match *count {
            ..WARNINGS_IN_A_MINUTE => tracing::warn!("{text}"),
            WARNINGS_IN_A_MINUTE => tracing::warn!("{text} (further warnings in this minute are left out)"),
            _ => {}
        }
    }

    /// `fixed` has what does not change while it runs.
    pub fn status(&self, fixed: &Status, tip: Tip) -> Status {
        Status {
            accepted: tip.acknowledged,
            refused: self.refused.get(),
            diverted: self.diverted.get(),
            log_bytes: tip.size,
            log_end: tip.synced.position,
            pushback: locked(&self.pushback).clone(),
            spool_error: locked(&self.spool_error).clone(),
            destinations: self.standings.iter().map(|standing| locked(standing).status(tip)).collect(),
            ..fixed.clone()
        }
    }
}

impl Standing {
    pub fn reach(&mut self, cursor: &Cursor) {
        (self.settled, self.needs_from) = (cursor.settled(), cursor.needs_from());
    }

    pub fn is_failing(&self) -> bool {
        self.events_error.is_some() || self.files_error.is_some()
    }

    fn status(&mut self, tip: Tip) -> DestinationStatus {
        let (events, files) = (tip.acknowledged.saturating_sub(self.settled), self.queued.files);
        // A destination that waits for its cluster has not seen what came meanwhile.
        for (count, oldest) in [(events, &mut self.oldest_event), (files, &mut self.oldest_file)] {
            *oldest = (count > 0).then(|| oldest.unwrap_or_else(event::now));
        }
        let in_the_log = if events > 0 { tip.synced.position.saturating_sub(self.needs_from) } else { 0 };
        let oldest = self.oldest_event.into_iter().chain(self.oldest_file).min();
        DestinationStatus {
            url: self.url.clone(),
            events,
            files,
            bytes: in_the_log + self.queued.bytes,
            oldest: oldest.and_then(|time| Timestamp::from_millisecond(time).ok()),
            age_seconds: 0,
            error: self.events_error.clone().or(self.files_error.clone()),
            lost_events: self.lost,
            damage: self.damage.clone(),
        }
    }
}
