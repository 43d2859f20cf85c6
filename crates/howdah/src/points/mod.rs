//! The commands that make and use restore points, and what they share.

pub mod backup;
pub mod drill;
pub mod list;
pub mod pin;
pub mod prune;
pub mod restore;
pub mod verify;

use std::fmt::Display;
use std::io::{self, Write};

use ::backup::{Archive, Choice, Point, Pruned, State, Watch, history, when};
use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};
use serde_json::{Value, json};
use store::{Difference, Error, ErrorKind, Path, Place, Result};

use crate::exit::unwritten;
use crate::jobs::{JobsFile, Named};
use crate::side::Side;
use crate::{json, scope};

#[derive(clap::Args)]
pub struct Subject {
    /// A job in howdah.toml, or the URL of a backup's target
    #[arg(value_name = "JOB|TARGET")]
    word: String,

    #[command(flatten)]
    jobs: JobsFile,
}

#[derive(clap::Args)]
pub struct Which {
    /// The point, by its name or number [default: the newest]
    #[arg(long, value_name = "NAME", conflicts_with = "at")]
    point: Option<String>,

    /// The newest point at or before this time, such as "2027-01-03 14:00", yesterday or "3 hours ago"
    #[arg(long, value_name = "WHEN")]
    at: Option<String>,
}

pub struct Opened {
    pub named: Named,
    pub target: Place,
    pub archive: Box<dyn Archive>,
    pub points: Vec<Point>,
}

impl Subject {
    pub async fn open(&self, side: &Side) -> Result<Opened> {
        Opened::new(self.jobs.find(&self.word)?, side).await
    }
}

impl Opened {
    pub async fn new(named: Named, side: &Side) -> Result<Opened> {
        let target = named.resolve(&named.job.target, side)?;
        let archive = ::backup::open(&target).await?;
        let points = archive.points().await?;
        if points.is_empty() {
            return Err(
                target.error(ErrorKind::Invalid, "it has no restore points; name the target of a `howdah backup`")
            );
        }
        Ok(Opened { named, target, archive, points })
    }

    pub fn path(&self, typed: Option<&str>) -> Result<Path> {
        history::locate(typed.unwrap_or_default(), &self.points, &self.target.to_string())
    }
}

impl Which {
    pub fn among(&self, points: &[Point]) -> Result<Point> {
        let moment = |text| when::moment(text, &Zoned::now()).map_err(|cause| invalid(cause).at("--at"));
        let at = self.at.as_deref().map(moment).transpose()?.map(Choice::At);
        self.point.clone().map(Choice::Named).or(at).unwrap_or_default().among(points)
    }
}

fn invalid(cause: impl Display) -> Error {
    Error::new(ErrorKind::Invalid, cause)
}

/// Shows the progress of `run`, and lets a signal stop it.
async fn watch<F: Future<Output: Send> + Send + 'static>(run: impl FnOnce(Watch) -> F) -> Result<F::Output> {
    scope::watch(|progress, interrupt| run(Watch { progress, interrupt })).await
}

fn say(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").map_err(unwritten)
}

/// In this host's zone, which it names.
fn local(time: Timestamp) -> String {
    time.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

fn title(point: &Point) -> String {
    format!("{} ({}, {})", point.name, local(point.time), state(point))
}

fn state(point: &Point) -> &'static str {
    match point.state {
        State::Complete => "complete",
        State::Incomplete(_) => "incomplete",
        State::Saved => "saved",
        State::Unknown(_) => "unreadable",
    }
}

fn point_json(point: &Point) -> Value {
    json!({
        "name": point.name,
        "number": point.number,
        "time": point.time.to_string(),
        "state": state(point),
        "url": point.tree.to_string(),
        "source": point.source,
        "files": point.amount.map(|amount| amount.files),
        "bytes": point.amount.map(|amount| amount.bytes),
        "pinned": point.pin,
        "lacks": Vec::from_iter(point.lacks.iter().map(json::path)),
    })
}

fn pruned_json(pruned: &Pruned) -> Value {
    json!({ "points": pruned.points, "source_snapshots": pruned.source_snapshots })
}

/// As `hdfs snapshotDiff` prints it.
pub fn difference_line(difference: &Difference) -> String {
    let shown = |path: &Path| if path.is_top() { ".".into() } else { format!("./{path}") };
    let new_name = difference.rename().map(|(_, to)| format!(" -> {}", shown(to))).unwrap_or_default();
    format!("{}\t{}{new_name}", difference.mark(), shown(difference.path()))
}

pub fn difference_json(difference: &Difference) -> Value {
    let to = difference.rename().map(|(_, to)| json::path(to));
    json!({ "difference": difference.mark(), "path": json::path(difference.path()), "to": to })
}
