//! How an ingest stands. It keeps that in its data directory, where the service and `howdah status` read it.

mod board;

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use self::board::{Board, Standing};
use crate::data::Data;
use crate::log::End;
use crate::slate;

const FILE: &str = "status";
/// How long damage counts as a trouble. Its count stays.
const DAMAGE_IS_NEWS_FOR: u64 = 24 * 3600;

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

/// How far the log had come when the status was last written.
pub(crate) fn last_end(data: &Path) -> End {
    let end = |status: Status| End { position: status.log_end, events: status.accepted };
    slate::read(&data.join(FILE)).map(end).unwrap_or_default()
}
