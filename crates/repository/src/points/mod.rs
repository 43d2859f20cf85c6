//! The records of points, and those that are kept beside them: pins and reports.

mod pins;
mod reading;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::{ErrorKind, Result, Time};

pub use self::reading::Reading;
pub(crate) use self::reading::forget_reader;
use crate::Repository;
use crate::ids::{BlobId, Lane, Run};
use crate::runs::{self, ENDED, FENCED, OUTCOMES, RUNS};
use crate::vault::{for_all, if_present};

const REPORTS: &str = "reports";
/// Beside a run's claim, it says that the run made a point, so that the loss of that is noticed.
pub(crate) const MADE: &str = ".made";
/// Voids the mark of a point that was pruned before its backup, which may only have been paused, had set the mark.
pub(crate) const GONE: &str = ".gone";
/// The kind of a point that is a tree of a store's files.
pub const FILES: &str = "files";
/// That of one whose files are a NameNode's image and edits.
pub const NAMENODE: &str = "namenode";
/// That of one whose files are those of snapshots of HBase tables.
pub const HBASE: &str = "hbase";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PointRecord {
    pub kind: String,
    pub source: String,
    /// In milliseconds since 1970.
    pub time: i64,
    /// When its run began, by the clock of the host that made it.
    pub began: i64,
    /// The number of the point that it was made from.
    pub parent: Option<u32>,
    pub root: BlobId,
    /// How many directories are above the source.
    pub depth: usize,
    pub files: u64,
    pub bytes: u64,
    /// It is of a snapshot.
    pub is_instant: bool,
    /// How many paths could not be read, and the first of them. Each is as the parent had it, or missing.
    pub failed: u64,
    pub lacks: Vec<Vec<u8>>,
    pub exclude: Vec<String>,
    /// The source's abilities.
    pub time_precision: u64,
    pub mode_bits: u16,
    pub accounts: String,
    /// The notes of damage that its run knew of.
    pub answers: Vec<String>,
    /// In seconds since 1970. Every pack that it needs is locked until then.
    pub locked_until: Option<i64>,
    /// It has taken in the tails of the earlier points from this number on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absorbs: Option<u32>,
    /// What its maker wants to know at the next run.
    pub detail: Value,
}

#[derive(Clone, Debug)]
pub struct StoredPoint {
    pub run: Run,
    /// When its record was stored, or should have been.
    pub written: Time,
    pub record: Result<PointRecord>,
    pub pin: Option<String>,
}

pub(crate) fn is_a_point(size: Option<u64>) -> bool {
    size.is_some_and(|size| ![ENDED, FENCED].iter().any(|outcome| outcome.len() as u64 == size))
}

pub(crate) fn made_name(run: Run) -> String {
    run.under(RUNS) + MADE
}

impl Repository {
    pub fn lane_of(&self, source: &str) -> Lane {
        self.vault.sealer.lane(source)
    }

    /// Of every source, each source's in the order of their numbers.
    pub async fn points(&self) -> Result<Vec<StoredPoint>> {
        let (mut lanes, others) = tokio::try_join!(self.vault.lanes(RUNS), self.vault.lanes(OUTCOMES))?;
        lanes.extend(others);
        lanes.sort();
        lanes.dedup();
        lanes.retain(|lane| lane.is_a_sources());
        Ok(for_all(lanes, |lane| self.points_in(lane)).await?.concat())
    }

    pub async fn points_in(&self, lane: Lane) -> Result<Vec<StoredPoint>> {
        let (runs, pins) = tokio::try_join!(self.runs_with_points(lane), self.pins(lane))?;
        let points = for_all(runs, |(run, written)| self.read_point(run, written, pins.get(&run).cloned()));
        Ok(points.await?.into_iter().flatten().collect())
    }

    pub async fn newest(&self, lane: Lane) -> Result<Option<StoredPoint>> {
        let Some((run, written)) = self.runs_with_points(lane).await?.pop_last() else { return Ok(None) };
        self.read_point(run, written, None).await
    }

    pub(crate) async fn runs_with_points(&self, lane: Lane) -> Result<BTreeMap<Run, Time>> {
        let claims = self.vault.depot.list(&format!("{RUNS}/{lane}")).await?;
        let marked = |mark| {
            claims.iter().filter_map(move |it| Some((Run::in_lane(lane, it.name.strip_suffix(mark)?)?, it.written)))
        };
        let gone = BTreeMap::from_iter(marked(GONE));
        let made = marked(MADE).filter(|(run, _)| !gone.contains_key(run));
        let stored =
            runs::numbered(&self.vault, OUTCOMES, lane).await?.into_iter().filter(|(_, it)| is_a_point(it.size));
        Ok(made.chain(stored.map(|(run, it)| (run, it.written))).collect())
    }

    async fn read_point(&self, run: Run, written: Time, pin: Option<String>) -> Result<Option<StoredPoint>> {
        let name = run.under(OUTCOMES);
        let record = match self.vault.read(&name).await {
            Err(error) if error.kind == ErrorKind::NotFound => {
                // Prune removes these first.
                let exists = |name: String| async move { if_present(self.vault.depot.read(&name, None).await) };
                let found = for_all([run.under(RUNS), made_name(run), run.under(RUNS) + GONE], exists).await?;
                if matches!(found[..], [None, None, _] | [_, _, Some(_)]) {
                    return Ok(None);
                }
                Err(self.vault.missing(&name))
            }
            Err(error) if !matches!(error.kind, ErrorKind::Corrupt | ErrorKind::Unavailable) => return Err(error),
            record => record,
        };
        Ok(Some(StoredPoint { run, written, record, pin }))
    }

    pub(crate) async fn has_point(&self, run: Run) -> Result<bool> {
        Ok(self.read_point(run, Time::default(), None).await?.is_some())
    }

    async fn require_point(&self, run: Run) -> Result<()> {
        let gone = || self.vault.top.error(ErrorKind::NotFound, "the point has just been pruned");
        self.has_point(run).await?.then_some(()).ok_or_else(gone)
    }

    fn timed_name(&self) -> String {
        format!("{:015}-{:016x}", Time::now().in_units(Time::MILLISECOND), self.vault.nonce())
    }

    pub async fn keep_report(&self, report: &Value) -> Result<()> {
        self.vault.add(&format!("{REPORTS}/{}", self.timed_name()), report).await
    }

    /// Oldest first.
    pub async fn reports(&self) -> Result<Vec<Result<Value>>> {
        Ok(self.vault.read_all(REPORTS).await?.into_iter().map(|(_, report)| report).collect())
    }
}
