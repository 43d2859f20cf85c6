//! A restore point, and the ways of naming one.

use std::sync::Arc;

use copy::{Amount, Filter};
use jiff::Timestamp;
use store::{Error, ErrorKind, Path, Place, Result};

use crate::alarm::Alarm;
use crate::namenode::Held;
use crate::tables::Tables;

/// The reason for the pin of a backup that was told to pin its point.
pub(crate) const ASKED_FOR: &str = "asked for";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Complete,
    /// This many paths could not be copied.
    Incomplete(u64),
    /// The target as others had left it, from just before howdah wrote over that.
    Saved,
    /// A followed mirror just before a backup, with files that the source had deleted or replaced by then.
    Followed,
    /// Its record cannot be read, for this reason.
    Unknown(String),
}

#[derive(Clone)]
pub struct Point {
    pub name: String,
    /// Later points have higher numbers, whatever the clock did.
    pub number: u64,
    pub time: Timestamp,
    pub state: State,
    pub source: Option<String>,
    /// Those of a source that is a list. Its top is then that of their cluster.
    pub directories: Vec<Path>,
    pub amount: Option<Amount>,
    /// Why it is kept for good.
    pub pin: Option<String>,
    /// Those that could not be copied, or the first of very many. The top stands for deletes that were held back.
    pub lacks: Vec<Path>,
    /// Its files. What `filter` leaves out is no part of it.
    pub tree: Place,
    pub filter: Filter,
    /// Something if it is of a NameNode's metadata.
    pub held: Option<Arc<Held>>,
    /// Something if it is of HBase tables.
    pub tables: Option<Arc<Tables>>,
}

#[derive(Clone, Debug, Default)]
pub enum Choice {
    #[default]
    Newest,
    /// By its name or its number.
    Named(String),
    /// The newest one at or before this time.
    At(Timestamp),
}

impl Point {
    /// The end of its name, which the points of one source in one target share.
    pub fn family(&self) -> &str {
        self.name.split('-').nth(3).unwrap_or_default()
    }

    /// If it is pinned because the next backup found much of it gone.
    pub fn alert(&self) -> Option<String> {
        Some(Alarm::of_pin(self.pin.as_ref()?)?.alert(&self.name))
    }

    /// Whether it stands for the source at some time.
    pub fn is_of_the_source(&self) -> bool {
        matches!(self.state, State::Complete | State::Incomplete(_))
    }

    /// Whether this path, and all under it, is as the source had it.
    pub fn is_whole_at(&self, path: &Path) -> bool {
        let State::Incomplete(count) = self.state else { return !matches!(self.state, State::Unknown(_)) };
        let overlaps = |lacking: &Path| lacking.below(path).or(path.below(lacking)).is_some();
        count == self.lacks.len() as u64 && count > 0 && !self.lacks.iter().any(overlaps)
    }
}

impl Choice {
    /// `points` are in the order of their numbers.
    pub fn among(&self, points: &[Point]) -> Result<Point> {
        if let Choice::Named(name) = self
            && let Some(point) = points.iter().find(|point| point.name == *name)
        {
            return Ok(point.clone());
        }
        require_one_source(points)?;
        // One whose record is unreadable is chosen too, or an older one would pass for the newest.
        let mut backups = points.iter().rev().filter(|point| !matches!(point.state, State::Saved | State::Followed));
        let (found, problem) = match self {
            Choice::Named(name) if !name.eq_ignore_ascii_case("latest") => {
                (backups.find(|point| name.parse() == Ok(point.number)), format!("no point is called {name:?}"))
            }
            Choice::At(time) => (backups.find(|point| point.time <= *time), format!("no point is as old as {time}")),
            _ => (backups.next(), "there is no restore point".into()),
        };
        let missing = || Error::new(ErrorKind::Invalid, format!("{problem}; `howdah points` lists them"));
        found.cloned().ok_or_else(missing)
    }
}

pub fn require_one_source(points: &[Point]) -> Result<()> {
    match points.iter().all(|point| point.family() == points[0].family()) {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::Invalid, format!("choose a source with --source:{}", sources(points)))),
    }
}

/// One a line.
pub(crate) fn sources(points: &[Point]) -> String {
    let line = |of_one: &[Point]| {
        let name = of_one[0].source.as_deref().unwrap_or("(its points cannot be read)");
        format!("\n  {}  {}", of_one[0].family(), name.escape_debug())
    };
    points.chunk_by(|a, b| a.family() == b.family()).map(line).collect()
}
