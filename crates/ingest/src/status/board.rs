//! What the tasks of an ingest tell of themselves, from which its status is made.

use std::fmt::Display;
use std::time::{Duration, Instant};

use copy::Counter;
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

use super::{Damage, DestinationStatus, Status};
use crate::event;
use crate::log::{Cursor, Tip};
use crate::roster::Member;
use crate::spool::Amount;

const WARNINGS_IN_A_MINUTE: u32 = 20;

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
        self.standings[destination].lock()
    }

    pub fn needs_from(&self) -> u64 {
        self.standings.iter().map(|standing| standing.lock().needs_from).min().unwrap_or(0)
    }

    /// For what senders can cause as often as they like.
    pub fn warn(&self, text: impl Display) {
        let mut warnings = self.warnings.lock();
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
            pushback: self.pushback.lock().clone(),
            spool_error: self.spool_error.lock().clone(),
            destinations: self.standings.iter().map(|standing| standing.lock().status(tip)).collect(),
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
