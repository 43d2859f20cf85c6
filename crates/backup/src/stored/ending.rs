//! How a backup to a repository ends, whatever its source is.

use repository::{Backup, Run};
use serde_json::{Value, json};
use store::Error;

use super::snapshot_of;
use crate::alarm::Alarm;
use crate::point::ASKED_FOR;

/// The pins that are committed with a point.
pub(crate) struct Pins {
    pub all: Vec<(Run, String)>,
    /// If one is for an alarm.
    pub alert: Option<String>,
}

impl Pins {
    /// An alarm comes with the point that it is about, and that point's time in milliseconds.
    pub fn new(backup: &Backup, is_asked_for: bool, alarm: Option<(Alarm, Run, i64)>) -> Pins {
        let alert = alarm.as_ref().map(|(alarm, run, millis)| alarm.alert(snapshot_of(*run, *millis)));
        let own = is_asked_for.then(|| (backup.run(), ASKED_FOR.to_owned()));
        Pins { all: own.into_iter().chain(alarm.map(|(alarm, run, _)| (run, alarm.0))).collect(), alert }
    }

    /// The same, for an alarm about the newest point.
    pub fn about_the_parent(backup: &Backup, is_asked_for: bool, alarm: Option<Alarm>) -> Pins {
        let alarm = alarm.zip(backup.parent.as_ref()).map(|(alarm, (run, record))| (alarm, *run, record.time));
        Pins::new(backup, is_asked_for, alarm)
    }
}

/// For a run that has made no point.
pub(crate) async fn abandon(backup: &Backup) {
    if let Err(error) = backup.abandon().await {
        tracing::debug!("the next run will have to end this one: {error}");
    }
}

pub(crate) fn report_of_a_failure(source: &str, error: &Error) -> Value {
    json!({ "exit_code": 1, "source": source, "error": error.to_string() })
}
