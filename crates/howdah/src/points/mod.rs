//! The commands that make and use restore points, and what they share.

pub mod backup;
pub mod drill;
pub mod files;
pub mod key;
pub mod list;
pub mod namenode;
pub mod pin;
pub mod prune;
pub mod restore;
pub mod tables;
pub mod verify;

use std::sync::Arc;

use ::backup::stored::Whose;
use ::backup::{Archive, Choice, Point, State, history, when};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use store::{Difference, ErrorKind, Path, Place, Result};

use crate::exit::invalid;
use crate::hbase::archived::Archived;
use crate::jobs::{JobsFile, Named, Source};
use crate::json;
use crate::on_yarn::cabin;
use crate::side::Side;
use crate::words::local;

#[derive(clap::Args)]
pub struct Subject {
    /// A job in howdah.toml, or the URL of a backup's target
    #[arg(value_name = "JOB|TARGET")]
    word: String,

    /// Which of a repository's sources; for prune, also where the snapshots are [default: the job's]
    #[arg(long, value_name = "URL")]
    source: Option<String>,

    #[command(flatten)]
    jobs: JobsFile,
}

#[derive(clap::Args, Default)]
pub struct Which {
    /// The point, by its name or number [default: the newest]
    #[arg(long, value_name = "NAME", conflicts_with = "at")]
    pub point: Option<String>,

    /// The newest point at or before this time, such as "2027-01-03 14:00", yesterday or "3 hours ago"
    #[arg(long, value_name = "WHEN")]
    pub at: Option<String>,
}

pub struct Opened {
    pub named: Arc<Named>,
    pub target: Place,
    pub archive: Box<dyn Archive>,
    pub points: Vec<Point>,
}

impl Subject {
    /// Something if it is an archive of an HBase table.
    pub async fn archived(&self, side: &Side) -> Result<Option<Archived>> {
        Archived::find(self.jobs.find(&self.word)?, side).await
    }

    async fn open_even_if_empty(&self, side: &Side) -> Result<Opened> {
        Opened::even_if_empty(self.jobs.find(&self.word)?, side, self.source.as_deref()).await
    }

    pub async fn open(&self, side: &Side) -> Result<Opened> {
        let named = self.jobs.find(&self.word)?;
        let opened = named.job.archive.is_none().then(|| Opened::new(named, side, self.source.as_deref()));
        let of_a_table =
            || invalid("it is an archive of an HBase table, whose cells `howdah hbase import` brings back");
        match opened.ok_or_else(of_a_table)?.await {
            Err(error) if !copy::ends_the_run(&error) || error.kind == ErrorKind::Invalid => {
                Err(if matches!(self.archived(side).await, Ok(Some(_))) { of_a_table() } else { error })
            }
            opened => opened,
        }
    }
}

impl Opened {
    pub async fn new(named: impl Into<Arc<Named>>, side: &Side, source: Option<&str>) -> Result<Opened> {
        let opened = Opened::even_if_empty(named, side, source).await?;
        let cause = "it has no restore points; name the target of a `howdah backup`";
        if opened.points.is_empty() { Err(opened.target.error(ErrorKind::Invalid, cause)) } else { Ok(opened) }
    }

    async fn even_if_empty(named: impl Into<Arc<Named>>, side: &Side, source: Option<&str>) -> Result<Opened> {
        let named = named.into();
        let like =
            |typed: &str| Whose::Like { typed: typed.into(), name: Source::One(typed.into()).name(&named, side) };
        let whose = source.map(like).or_else(|| named.source_name(side).map(Whose::Named));
        Opened::of(named, side, whose.unwrap_or(Whose::All)).await
    }

    pub async fn of(named: Arc<Named>, side: &Side, whose: Whose) -> Result<Opened> {
        let target = named.resolve(&named.job.target, side)?;
        let archive = ::backup::open(&target, &named.access(side)?, whose).await?;
        Ok(Opened { points: archive.points().await?, named, target, archive })
    }

    /// From now on only the points of that one's source count.
    pub fn choose(&mut self, which: &Which) -> Result<Point> {
        let point = which.among(&self.points)?;
        self.points.retain(|other| other.family() == point.family());
        Ok(point)
    }

    /// The one that the service drills.
    pub fn newest_complete(&self) -> Result<&Point> {
        let none = || self.target.error(ErrorKind::Invalid, "it has no complete point to drill");
        self.points.iter().rfind(|point| point.state == State::Complete).ok_or_else(none)
    }

    pub fn path(&self, typed: Option<&str>) -> Result<Path> {
        history::locate(typed.unwrap_or_default(), &self.points, &self.target.to_string())
    }
}

impl Which {
    pub fn among(&self, points: &[Point]) -> Result<Point> {
        self.point.clone().map(Choice::Named).or(self.time()?.map(Choice::At)).unwrap_or_default().among(points)
    }

    fn time(&self) -> Result<Option<Timestamp>> {
        let moment = |text| {
            when::moment(text, &cabin::now().to_zoned_datetime(TimeZone::system()))
                .map_err(|cause| invalid(cause).at("--at"))
        };
        self.at.as_deref().map(moment).transpose()
    }
}

/// A run that fails leaves a report too.
async fn keep_error<T>(archive: &dyn Archive, command: &str, outcome: Result<T>) -> Result<T> {
    if let Err(error) = &outcome {
        archive
            .keep_report(
                command,
                json!({ "exit_code": crate::exit::Exit::of_error(error) as u8, "error": error.to_string() }),
            )
            .await;
    }
    outcome
}

fn title(point: &Point) -> String {
    format!("{} ({}, {})", point.name, local(point.time), state(point))
}

pub fn state(point: &Point) -> &'static str {
    match point.state {
        State::Complete => "complete",
        State::Incomplete(_) => "incomplete",
        State::Saved => "saved",
        State::Followed => "followed",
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
        "directories": Vec::from_iter(point.directories.iter().map(json::path)),
        "files": point.amount.map(|amount| amount.files),
        "bytes": point.amount.map(|amount| amount.bytes),
        "pinned": point.pin,
        "lacks": Vec::from_iter(point.lacks.iter().map(json::path)),
        "namenode": namenode::held_json(point),
    })
}

fn lock_length(typed: Option<&String>, named: &Named) -> Result<Option<std::time::Duration>> {
    typed
        .or(named.job.lock_for.as_ref())
        .map(|text| when::length(text).map_err(|it| invalid(it).at("--lock-for")))
        .transpose()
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
