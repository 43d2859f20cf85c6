//! A mirror: a plain copy of a directory on HDFS, of which each restore point is a snapshot.

mod base;
mod changes;
mod commit;
mod follow;
mod home;
mod ledger;
mod loss;
mod output;
mod pruning;
mod records;
mod request;
mod run;
mod securing;
mod sides;
mod strangers;
mod update;
mod verify;

use std::collections::HashMap;
use std::fmt::Display;

use async_trait::async_trait;
use copy::{Filter, Homecoming, SnapshotDiff, Tenure};
pub use follow::{Following, follow};
use futures_util::future::try_join_all;
use jiff::Timestamp;
pub(crate) use records::{RECORDS, is_record};
pub use request::{BackedUp, Request, Stopped};
pub use run::back_up;
pub(crate) use sides::check_sides;
use store::{Detail, ErrorKind, Name, Path, Place, Result};
pub(crate) use strangers::have_the_same_attributes;

use self::records::{DamageNote, MirrorState, Pin, PointRecord};
use crate::checksums::Checksums;
use crate::names::{Role, Snapshot};
use crate::snapshotted::Snapshotted;
use crate::verify::Verified;
use crate::{Archive, OUTPUT, Point, Pruned, Pruning, State, Watch, recorded};

const RECORDS_AT_ONCE: usize = 32;

#[derive(Clone)]
pub(crate) struct Mirror {
    directory: Snapshotted,
}

/// Leaves out howdah's own names too.
pub(crate) fn filter(exclude: &[String]) -> Result<Filter> {
    Ok(filter_of_a_point(exclude)?.and_at_the_top(Name::own(OUTPUT)))
}

/// What a mirror, or one of its snapshots, has beside its source's files. Any other tree has nothing.
pub async fn own_paths(top: &Place) -> Vec<Path> {
    let is_mirror = records::place(top, records::STATE).stat(Detail::Brief).await.is_ok_and(|it| it.is_some());
    Vec::from_iter([RECORDS, OUTPUT].iter().filter(|_| is_mirror).map(|name| Path::default().child(&Name::own(name))))
}

fn filter_of_a_point(exclude: &[String]) -> Result<Filter> {
    Ok(Filter::new(exclude, &[])?.with_no_patterns_in(Name::own(OUTPUT)).and_at_the_top(Name::own(records::RECORDS)))
}

impl Mirror {
    fn new(directory: Snapshotted) -> Mirror {
        Mirror { directory }
    }

    pub async fn find(top: &Place) -> Result<Mirror> {
        let none = || top.error(ErrorKind::Invalid, "it has no restore points; name the target of a `howdah backup`");
        Ok(Mirror::new(Snapshotted::find(top).await?.ok_or_else(none)?))
    }

    fn live(&self) -> Place {
        self.directory.live()
    }

    fn at(&self, snapshot: Snapshot) -> Place {
        self.directory.at(&snapshot.name())
    }

    fn pin_of(&self, point: impl Display) -> Place {
        records::place(&self.live(), records::PINS).child(&Name::own(point))
    }

    fn records(&self) -> Place {
        self.live().child(&Name::own(records::RECORDS))
    }

    async fn snapshots(&self) -> Result<Vec<Snapshot>> {
        Ok(Snapshot::among(self.directory.names().await?))
    }

    /// Nothing unless the snapshot is a point of this mirror, and the very one that howdah took.
    async fn record(&self, snapshot: Snapshot) -> Result<Option<PointRecord>> {
        let tree = self.at(snapshot);
        let record = records::read::<PointRecord>(&records::place(&tree, records::POINT)).await?;
        let Some(record) = record.filter(|record| record.name == snapshot.to_string()) else { return Ok(None) };
        let staging = Path::parse(record.staging.as_bytes()).unwrap_or_default();
        Ok(tree.child(&Name::own(records::RECORDS)).join(&staging).stat(Detail::Brief).await?.and(Some(record)))
    }

    async fn state(&self) -> Result<Option<MirrorState>> {
        let (place, directory) = (records::place(&self.live(), records::STATE), self.records());
        let (state, directory) = tokio::try_join!(records::read::<MirrorState>(&place), directory.stat(Detail::Brief))?;
        Ok(state.filter(|state| directory.is_some_and(|directory| directory.id == state.inode)))
    }

    async fn newest_point(&self, snapshots: &[Snapshot]) -> Result<Option<Snapshot>> {
        for snapshot in snapshots.iter().rev().filter(|it| it.role == Role::Point) {
            if self.record(*snapshot).await?.is_some() {
                return Ok(Some(*snapshot));
            }
        }
        Ok(None)
    }

    /// The mirror's id, and the tree that has its pins. If someone has deleted its records, the newest point has both.
    async fn identify(&self, snapshots: &[Snapshot], state: Option<&MirrorState>) -> Result<Option<(u32, Place)>> {
        Ok(match state {
            Some(state) => Some((state.mirror, self.live())),
            None => self.newest_point(snapshots).await?.map(|point| (point.mirror, self.at(point))),
        })
    }

    /// A pin that cannot be read holds all the same.
    async fn pins(tree: &Place) -> Result<HashMap<String, String>> {
        let pins = records::read_all::<Pin>(&records::place(tree, records::PINS)).await?;
        let reason = |pin: Result<Pin>| pin.map_or_else(|error| error.cause, |pin| pin.reason);
        Ok(pins.into_iter().map(|(name, pin)| (name.to_string(), reason(pin))).collect())
    }

    async fn write_pin(&self, name: &str, reason: &str, tenure: Option<&Tenure>) -> Result<()> {
        records::write(&self.pin_of(name), &Pin { reason: reason.into() }, tenure).await
    }

    async fn describe(&self, snapshot: Snapshot, pins: &HashMap<String, String>) -> Result<Option<Point>> {
        let (name, tree) = (snapshot.to_string(), self.at(snapshot));
        let (number, time, pin) = (snapshot.number, snapshot.time, pins.get(&name).cloned());
        let (state, source, amount, lacks, filter) = (State::Saved, None, None, Vec::new(), filter_of_a_point(&[])?);
        let (directories, held) = (Vec::new(), None);
        let bare = Point {
            name,
            number,
            time,
            state,
            source,
            directories,
            amount,
            pin,
            lacks,
            tree,
            filter,
            held,
            tables: None,
        };
        let record = match self.record(snapshot).await {
            _ if snapshot.role == Role::Saved => return Ok(Some(bare)),
            _ if snapshot.role == Role::Followed => return Mirror::describe_followed(bare).await.map(Some),
            Err(error) if matches!(error.kind, ErrorKind::Corrupt | ErrorKind::Unavailable) => {
                return Ok(Some(Point { state: State::Unknown(error.to_string()), ..bare }));
            }
            record => record?,
        };
        let Some(record) = record else { return Ok(None) };
        Ok(Some(Point {
            time: Timestamp::from_millisecond(record.source.snapshot.millis).unwrap_or(time),
            state: if record.failed == 0 { State::Complete } else { State::Incomplete(record.failed) },
            directories: record.source.directories(),
            source: Some(record.source.url),
            amount: Some(record.amount),
            lacks: recorded::paths(&record.lacks).chain(record.is_behind.then(Path::default)).collect(),
            filter: filter_of_a_point(&[record.exclude, vec![copy::ASIDE_PATTERN.into()]].concat())?,
            ..bare
        }))
    }

    /// It has the record of the point before it.
    async fn describe_followed(bare: Point) -> Result<Point> {
        let record = base::readable(records::read::<PointRecord>(&records::place(&bare.tree, records::POINT)).await)?;
        let directories = record.as_ref().map(|it| it.source.directories()).unwrap_or_default();
        let (source, exclude) = record.map(|it| (it.source.url, it.exclude)).unzip();
        let filter = filter_of_a_point(&[exclude.unwrap_or_default(), vec![copy::ASIDE_PATTERN.into()]].concat())?;
        Ok(Point { state: State::Followed, source, directories, filter, ..bare })
    }

    async fn recorded(point: &Point) -> Result<Checksums> {
        let recorded = Checksums::load(&records::place(&point.tree, records::CHECKSUMS)).await?;
        match point.state {
            State::Followed => Ok(recorded.and(Checksums::load(&follow::checksums(&point.tree)).await?)),
            _ => Ok(recorded),
        }
    }

    /// What these paths of one point are called in another.
    async fn follow(&self, paths: &[Path], from: &Point, to: &Point) -> Result<Vec<Path>> {
        let differences = self.directory.differences(&Name::own(&from.name), Some(&Name::own(&to.name))).await?;
        let diff = SnapshotDiff::forwards(differences.unwrap_or_default());
        Ok(paths.iter().map(|path| diff.later_path(path)).collect())
    }

    /// Has the next backup store these files of the newest point again.
    async fn note_damage(&self, paths: &[Path]) -> Result<()> {
        let name = Name::own(format_args!("{:x}", fastrand::u64(..)));
        let note = DamageNote { paths: paths.iter().map(recorded::text).collect() };
        records::write(&records::place(&self.live(), records::DAMAGE).child(&name), &note, None).await
    }

    async fn record_of(&self, point: &Point) -> Result<Option<PointRecord>> {
        let Some(snapshot) = Snapshot::parse(&point.name).filter(|_| point.is_of_the_source()) else { return Ok(None) };
        self.record(snapshot).await
    }
}

#[async_trait]
impl Archive for Mirror {
    fn scratch(&self) -> Option<Place> {
        Some(self.directory.root.at(Path::default().child(&Name::own("tmp"))))
    }

    async fn points(&self) -> Result<Vec<Point>> {
        let (mut snapshots, state) = tokio::try_join!(self.snapshots(), self.state())?;
        let Some((id, pinned_in)) = self.identify(&snapshots, state.as_ref()).await? else { return Ok(Vec::new()) };
        snapshots.retain(|it| it.mirror == id && matches!(it.role, Role::Point | Role::Saved | Role::Followed));
        let (pins, mut points) = (Mirror::pins(&pinned_in).await?, Vec::new());
        for batch in snapshots.chunks(RECORDS_AT_ONCE) {
            points.extend(try_join_all(batch.iter().map(|it| self.describe(*it, &pins))).await?.into_iter().flatten());
        }
        Ok(points)
    }

    async fn checksums(&self, point: &Point) -> Result<Option<Checksums>> {
        Mirror::recorded(point).await.map(Some)
    }

    async fn verify(&self, all: &[Point], request: &crate::verify::Request, watch: &Watch) -> Result<Verified> {
        verify::run(self, all, request, watch).await
    }

    async fn twin_near(&self, point: &Point, path: &Path, place: &Place) -> Result<Option<Place>> {
        let Some(record) = self.record_of(point).await?.filter(|it| it.failed == 0) else { return Ok(None) };
        record.source.twin_near(point, path, place).await
    }

    async fn homecoming(&self, point: &Point, path: &Path, place: &Place) -> Result<Option<Homecoming>> {
        let Some(record) = self.record_of(point).await? else { return Ok(None) };
        home::homecoming(&record, &point.tree, path, place).await
    }

    async fn warning(&self) -> Result<Option<String>> {
        let (snapshots, state) = tokio::try_join!(self.snapshots(), self.state())?;
        let applying = state.and_then(|state| Snapshot::parse(&state.applying?));
        let has_followed = |it: &Snapshot| it.role == Role::Point && Some(*it) >= applying;
        let live = self.live();
        Ok((applying.is_some() && !snapshots.iter().any(has_followed)).then(|| {
            format!(
                "a backup is running or did not end, so the live mirror may be half way between two points; before \
                 you use it, run `howdah restore {live} --to {live} --replace`"
            )
        }))
    }

    async fn pin(&self, point: &Point, reason: Option<&str>) -> Result<()> {
        if self.state().await?.is_none() {
            return Err(self.records().refusal("it has been deleted, and pins are kept in it; run a backup first"));
        }
        let Some(reason) = reason else {
            return self.pin_of(&point.name).remove(false).await;
        };
        self.write_pin(&point.name, reason, None).await?;
        // It may have been pruned just before.
        point.tree.entry(Detail::Brief).await.map(drop)
    }

    async fn prune(&self, pruning: &Pruning, watch: &Watch) -> Result<Pruned> {
        let Pruning { retention, source, dry_run, forget, lock_for } = pruning;
        if retention.keeps_all() || !forget.is_empty() || lock_for.is_some() {
            let cause =
                "a mirror is pruned by rules alone, and with none all is kept; give one such as --keep-daily 14";
            return Err(store::Error::new(ErrorKind::Invalid, cause));
        }
        if *dry_run {
            return pruning::prune(self, source.as_ref(), retention, None).await;
        }
        let tenure = Tenure::take(&self.records(), &watch.interrupt).await?;
        let pruned = pruning::prune(self, source.as_ref(), retention, Some(&tenure)).await;
        tenure.release().await.and(pruned)
    }
}
