//! Points that are stored in a repository.

mod detail;
pub(crate) mod ending;
mod pruning;
mod run;
mod settings;
mod snapshot;
mod sources;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use copy::{Amount, Filter};
use jiff::Timestamp;
use parking_lot::Mutex;
use repository::{Access, FILES, PointRecord, Reading, Repository, Run, Scope, StoredPoint, Tail};
pub use run::{Added, back_up};
use serde_json::Value;
pub use settings::Settings;
pub(crate) use settings::check_sides;
pub use sources::{Whose, name_of_several, source_name};
use store::{Difference, Error, ErrorKind, Name, Path, Place, Result, Time};

use crate::checksums::Checksums;
use crate::namenode::{self, Held};
use crate::names::{Role, Snapshot};
use crate::retention::Retention;
use crate::tables::{self, Tables};
use crate::verify::{self, Damage, Verified};
use crate::{Archive, Choice, OUTPUT, Point, Pruned, Pruning, State, Watch, recorded};

/// `REPOSITORY/.snapshot/POINT` is a point's tree, as it is in a mirror.
const TREES: &str = ".snapshot";

pub(crate) struct Stored {
    repository: Arc<Repository>,
    whose: Whose,
    /// The points of all sources, as they were last listed.
    listed: Mutex<Arc<Vec<(Point, StoredPoint)>>>,
}

/// The place itself, unless it names a point in a repository or something in one.
pub async fn tree_at(place: Place, access: impl FnOnce() -> Result<Access>) -> Result<Place> {
    let mut names = place.path.names();
    let top = place.at(names.by_ref().take_while(|name| name.as_bytes() != TREES.as_bytes()).collect());
    let (Some(name), below) = (names.next().map(|name| name.to_string()), Path::from_iter(names)) else {
        return Ok(place);
    };
    let is_a_points =
        Snapshot::parse(&name).is_some() || name.parse::<u32>().is_ok() || name.eq_ignore_ascii_case("latest");
    if !is_a_points {
        return Ok(place);
    }
    let access = access()?;
    if access.as_of.is_none() && !Repository::is_at(&top).await? {
        return Ok(place);
    }
    let points = Stored::open(&top, &access, Whose::All).await?.points().await?;
    Ok(Choice::Named(name).among(&points).map_err(|error| error.at(&top))?.tree.join(&below))
}

pub(crate) fn snapshot_of(run: Run, millis: i64) -> Snapshot {
    let time = Timestamp::from_second(millis.div_euclid(1000)).unwrap_or_default();
    Snapshot { number: run.number.into(), role: Role::Point, time, mirror: run.lane.short() }
}

impl Stored {
    pub async fn open(top: &Place, access: &Access, whose: Whose) -> Result<Stored> {
        let cause = match top.store.objects() {
            Some(_) => "it is no repository; name the target of a `howdah backup`, or if that was deleted add --as-of",
            None => "it is no repository; name the target of a `howdah backup`",
        };
        let repository = Repository::open(top, access).await?.ok_or_else(|| top.error(ErrorKind::Invalid, cause))?;
        Ok(Stored::new(repository, whose))
    }

    pub fn new(repository: Arc<Repository>, whose: Whose) -> Stored {
        Stored { repository, whose, listed: Mutex::default() }
    }

    /// After a backup. The `source` is where its snapshots are.
    pub async fn apply(&self, retention: &Retention, source: Option<Place>, watch: &Watch) -> Result<Pruned> {
        let pruning =
            Pruning { retention: retention.clone(), source, forget: Vec::new(), lock_for: None, dry_run: false };
        if retention.keeps_all() { Ok(Pruned::default()) } else { pruning::prune(self, &pruning, false, watch).await }
    }

    fn listed(&self) -> Arc<Vec<(Point, StoredPoint)>> {
        self.listed.lock().clone()
    }

    fn stored(&self, name: &str) -> Result<StoredPoint> {
        let found = self.listed().iter().find(|(point, _)| point.name == name).map(|(_, stored)| stored.clone());
        found.ok_or_else(|| self.repository.top().error(ErrorKind::Invalid, format!("no point is called {name:?}")))
    }

    fn describe(&self, stored: &StoredPoint, source: Option<String>) -> Point {
        let millis = stored.record.as_ref().map_or(stored.written.in_units(Time::MILLISECOND) as i64, |it| it.time);
        let (name, top) = (snapshot_of(stored.run, millis).to_string(), self.repository.top().to_string());
        let unknown =
            |kind| Error::new(ErrorKind::Invalid, format!("it is of the kind {kind:?}; use the newest howdah"));
        let held = stored.record.as_ref().ok().and_then(Held::of).map(Arc::new);
        let tables = stored.record.as_ref().ok().and_then(Tables::of).map(Arc::new);
        let is_known = |record: &PointRecord| record.kind == FILES || held.is_some() || tables.is_some();
        let record = stored.record.clone().and_then(|it| if is_known(&it) { Ok(it) } else { Err(unknown(it.kind)) });
        let advised = |error: Error| Error { cause: format!("{}; choose another point", error.cause), ..error };
        let known = record.as_ref().ok();
        Point {
            number: stored.run.number.into(),
            time: Timestamp::from_millisecond(millis).unwrap_or_default(),
            state: match &record {
                Ok(PointRecord { failed: 0, .. }) => State::Complete,
                Ok(record) => State::Incomplete(record.failed),
                Err(error) => State::Unknown(error.to_string()),
            },
            source,
            directories: known.map(detail::directories_of).unwrap_or_default(),
            amount: known.map(|it| Amount { files: it.files, bytes: it.bytes }),
            pin: stored.pin.clone(),
            lacks: known.iter().flat_map(|it| recorded::paths(&it.lacks)).collect(),
            filter: known
                .and_then(|it| Filter::new(&it.exclude, &[]).ok())
                .unwrap_or_default()
                .with_no_patterns_in(Name::own(OUTPUT)),
            tree: self
                .repository
                .view(record.map_err(advised), format!("{}/{TREES}/{name}", top.trim_end_matches('/'))),
            name,
            held,
            tables,
        }
    }
}

#[async_trait]
impl Archive for Stored {
    fn scratch(&self) -> Option<Place> {
        let top = self.repository.top();
        top.store.snapshots().map(|_| top.at(Path::default().child(&Name::own("tmp"))))
    }

    async fn points(&self) -> Result<Vec<Point>> {
        let stored = self.repository.points().await?;
        let sources = stored.iter().filter_map(|it| Some((it.run.lane, it.record.as_ref().ok()?.source.clone())));
        // A record that claims to be of another source than its lane's is not believed.
        let sources = BTreeMap::from_iter(sources.filter(|(lane, source)| self.repository.lane_of(source) == *lane));
        let listed =
            Vec::from_iter(stored.into_iter().map(|it| (self.describe(&it, sources.get(&it.run.lane).cloned()), it)));
        let points = listed.iter().map(|(point, _)| point.clone()).collect();
        *self.listed.lock() = Arc::new(listed);
        self.choose(points)
    }

    async fn checksums(&self, _: &Point) -> Result<Option<Checksums>> {
        Ok(None)
    }

    /// Sources share packs, so harm is looked for in the points of all.
    async fn verify(&self, all: &[Point], request: &verify::Request, watch: &Watch) -> Result<Verified> {
        let verify::Request { points, path, sample, is_of_everything, bandwidth } = request;
        crate::history::require_in_any(all, points, path).await?;
        let listed = self.listed();
        let points = points.iter().map(|point| Ok(self.stored(&point.name)?.run)).collect::<Result<Vec<_>>>()?;
        let scope = match *is_of_everything && points.len() == listed.len() {
            true => Scope::Everything,
            false => Scope::Files { points, path: path.clone(), sample: *sample },
        };
        let stored = Vec::from_iter(listed.iter().map(|(_, stored)| stored.clone()));
        let findings = self.repository.verify(&stored, &scope, bandwidth, &watch.progress).await?;
        let names = BTreeMap::from_iter(listed.iter().map(|(point, stored)| (stored.run, &point.name)));
        let damage = findings.damage.into_iter().map(|it| Damage {
            error: it.error,
            harms: it.harms.into_iter().filter_map(|(run, path)| Some((names.get(&run)?.to_string(), path))).collect(),
        });
        let mut damage = Vec::from_iter(damage);
        let is_unharmed = |point: &&Point| !damage.iter().flat_map(|it| &it.harms).any(|(name, _)| *name == point.name);
        let whole = Vec::from_iter(request.points.iter().filter(is_unharmed).filter(|_| path.is_top()));
        damage.extend(namenode::verify(self, &whole, bandwidth).await?);
        damage.extend(tables::verify(self, &whole, bandwidth).await?);
        Ok(Verified { read: findings.read, unrecorded: 0, damage })
    }

    async fn twin_near(&self, point: &Point, path: &Path, place: &Place) -> Result<Option<Place>> {
        let record = self.stored(&point.name)?.record.ok().filter(|it| it.failed == 0);
        let Some(detail) = record.as_ref().and_then(detail::Detail::of) else { return Ok(None) };
        detail.source.twin_near(point, path, place).await
    }

    async fn differences(&self, earlier: &Point, later: &Point) -> Result<Option<Vec<Difference>>> {
        let (earlier, later) = (self.stored(&earlier.name)?.record?, self.stored(&later.name)?.record?);
        self.repository.differences(earlier.root, later.root).await.map(Some)
    }

    async fn pin(&self, point: &Point, reason: Option<&str>) -> Result<()> {
        let run = self.stored(&point.name)?.run;
        if let Some(reason) = reason {
            self.repository.pin(run, reason).await
        } else {
            self.repository.unpin(run).await
        }
    }

    async fn prune(&self, pruning: &Pruning, watch: &Watch) -> Result<Pruned> {
        pruning::prune(self, pruning, true, watch).await
    }

    async fn begin_reading(&self, point: &Point) -> Result<Option<Reading>> {
        let stored = self.stored(&point.name)?;
        self.repository.begin_reading(stored.run, stored.record?.root).await.map(Some)
    }

    async fn tail(&self, point: &Point) -> Result<Option<Tail>> {
        self.repository.tail(self.stored(&point.name)?.run).await.map(Some)
    }

    async fn keep_report(&self, command: &str, mut report: Value) {
        (report["command"], report["time"]) = (command.into(), Timestamp::now().to_string().into());
        match self.repository.keep_report(&report).await {
            Err(error) if error.kind != ErrorKind::ReadOnly => tracing::warn!("the report is not kept: {error}"),
            _ => {}
        }
    }

    async fn reports(&self) -> Result<Option<Vec<Result<Value>>>> {
        self.repository.reports().await.map(Some)
    }
}
