//! One backup to a repository: from a snapshot of the source and its diff where it has those, and else from the live tree.

use std::sync::Arc;
use std::time::{Duration, Instant};

use copy::{Amount, Filter};
use futures_util::future::try_join_all;
use jiff::Timestamp;
use repository::{Access, Backup, Changes, Intake, PointRecord, Repository, Taken};
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::{ErrorKind, Name, Path, Place, Result};

use super::{Stored, Whose, name_of_several, snapshot_of, source_name};
use crate::alarm::Alarm;
use crate::commands::Bracket;
use crate::comparing::Base;
use crate::group::check_none_is_excluded;
use crate::mirror::{BackedUp, Request};
use crate::names::Snapshot;
use crate::origin::SourceRecord;
use crate::snapshotted::Snapshotted;
use crate::{Archive, OUTPUT, Watch, recorded};

/// In a point's detail, whether or not that is of a snapshot.
const DIRECTORIES: &str = "directories";

#[derive(Clone, Default)]
pub struct Settings {
    /// Also on HDFS.
    pub is_wanted: bool,
    pub access: Access,
    pub source_name: Option<String>,
    pub lock_for: Option<Duration>,
}

#[derive(Default)]
pub struct Added {
    /// In packs.
    pub bytes: u64,
    /// Why the point is not of a snapshot, if it is not.
    pub why_live: Option<String>,
}

/// What the next run needs in order to go by a diff.
#[derive(Serialize, Deserialize)]
pub(super) struct Detail {
    pub source: SourceRecord,
    /// When the whole tree was last listed, in milliseconds.
    listed: i64,
}

pub(super) struct Run<'a> {
    pub request: &'a Request,
    pub name: &'a str,
    pub backup: &'a Backup,
    pub bracket: &'a Bracket<'a>,
    pub watch: &'a Watch,
    pub millis: i64,
    pub snapshot: Snapshot,
}

impl Settings {
    /// If not, the target is a mirror, and none of these settings may be given.
    pub async fn is_for_a_repository(&self, target: &Place) -> Result<bool> {
        let Settings { is_wanted, access, source_name, lock_for } = self;
        if *is_wanted || crate::is_a_repository(target).await? {
            return Ok(true);
        }
        match access.secret.is_some() || access.as_of.is_some() || source_name.is_some() || lock_for.is_some() {
            true => Err(target.error(ErrorKind::Invalid, "those options are for a repository; add --repository")),
            false => Ok(false),
        }
    }

    pub(crate) fn check_target(&self, target: &Place) -> Result<()> {
        if self.access.as_of.is_some() {
            Err(target.error(ErrorKind::Invalid, "the past cannot be changed; leave out --as-of"))
        } else if self.lock_for.is_some() && target.store.objects().is_none() {
            Err(target.error(ErrorKind::Invalid, "--lock-for needs an S3 bucket that has Object Lock"))
        } else {
            Ok(())
        }
    }

    /// For files that their source soon replaces, so that time counts for more than room.
    pub(crate) fn for_speed(&self) -> Settings {
        let mut settings = self.clone();
        settings.access.tuning.compression = 1;
        settings
    }

    /// For one stream, which is to go as fast as it comes and in little memory.
    pub(crate) fn for_a_stream(&self) -> Settings {
        let mut settings = self.for_speed();
        settings.access.tuning.pack_size = 3 << 20;
        settings
    }

    /// Makes it if it is not there.
    pub(crate) async fn open(&self, target: &Place, dry_run: bool) -> Result<Arc<Repository>> {
        match Repository::open(target, &self.access).await? {
            Some(repository) => Ok(repository),
            None if dry_run => Repository::check_room(target).await.and(Repository::imagine(target, &self.access)),
            None => Repository::create(target, &self.access).await,
        }
    }
}

impl Detail {
    pub fn of(record: &PointRecord) -> Option<Detail> {
        serde_json::from_value(record.detail.clone()).ok()
    }
}

/// Those of a source that is a list.
pub(super) fn directories_of(record: &PointRecord) -> Vec<Path> {
    let listed = record.detail[DIRECTORIES].as_array().into_iter().flatten();
    listed.filter_map(|it| Path::parse(it.as_str()?.as_bytes())).collect()
}

pub async fn back_up(request: &Request, settings: &Settings, watch: &Watch) -> Result<(BackedUp, Added)> {
    let (Request { source, target, .. }, began) = (request, Instant::now());
    let intake = intake(request, source.clone(), watch)?;
    check_none_is_excluded(source, &intake.filter)?;
    check_sides(source, target, settings).await?;
    let name = settings.source_name.clone().unwrap_or_else(|| match source.store.excerpted() {
        Some(_) => name_of_several(&request.commands.job, &source.to_string()),
        None => source_name(source),
    });
    let repository = settings.open(target, request.dry_run).await?;
    if request.dry_run {
        return Ok((unfinished(source.clone(), repository.rehearse(&name, intake).await?), Added::default()));
    }
    let mut backup =
        copy::unless_interrupted(&watch.interrupt, repository.begin_backup(&name, settings.lock_for)).await?;
    backup.crew = watch.crew.clone();
    let millis = Timestamp::now().as_millisecond();
    let (bracket, snapshot) = (Bracket::new(&request.commands, watch), snapshot_of(backup.run(), millis));
    let mut outcome =
        Run { request, name: &name, backup: &backup, bracket: &bracket, watch, millis, snapshot }.run().await;
    bracket.close().await;
    bracket.conclude(outcome.as_mut().map(|(done, _)| &mut done.after)).await;
    if !outcome.as_ref().is_ok_and(|(done, _)| done.point.is_some()) {
        backup
            .abandon()
            .await
            .unwrap_or_else(|error| tracing::debug!("the next run will have to end this one: {error}"));
    }
    drop(backup);
    let stored = Stored::new(repository, Whose::Named(name.clone()));
    stored.keep_report("backup", report(&name, &outcome, began.elapsed())).await;
    if let Ok((done @ BackedUp { point: Some(_), .. }, _)) = &mut outcome {
        done.pruned = stored.apply(&request.retention, Some(source.clone()), watch).await;
    }
    outcome
}

pub(crate) async fn check_sides(source: &Place, target: &Place, settings: &Settings) -> Result<()> {
    try_join_all(source.directories().iter().map(|directory| check_pair(directory, target, settings))).await.map(drop)
}

async fn check_pair(source: &Place, target: &Place, settings: &Settings) -> Result<()> {
    let entry =
        source.stat(store::Detail::Brief).await?.ok_or_else(|| source.refusal("no such directory; check the path"))?;
    let mut holders = std::iter::once(source.path.clone()).chain(source.path.ancestors());
    let invalid = |place: &Place, cause: &str| Err(place.error(ErrorKind::Invalid, cause));
    if !entry.is_directory() {
        invalid(source, "it is not a directory; name one")
    } else if source.store.raw_view(&source.path).is_some() {
        invalid(source, "a repository has a key of its own; name the source without /.reserved/raw, and add --key-file")
    } else if entry.is_encrypted && settings.access.secret.is_none() {
        Err(source.refusal("it is in an encryption zone, so its repository must be encrypted; add --key-file"))
    } else if let Err(error) = settings.check_target(target) {
        Err(error)
    } else if holders.any(|path| source.store.address(&path) == target.store.address(&target.path)) {
        Err(target.refusal("it is the source, or holds it; name another target"))
    } else {
        Ok(())
    }
}

fn intake(request: &Request, tree: Place, watch: &Watch) -> Result<Intake> {
    Ok(Intake {
        tree,
        source: request.source.clone(),
        output: None,
        filter: Filter::new(&request.exclude, &[])?,
        changes: None,
        lists_all: true,
        bandwidth: request.bandwidth.clone(),
        progress: watch.progress.clone(),
        interrupt: watch.interrupt.clone(),
    })
}

fn unfinished(from: Place, Taken { report, .. }: Taken) -> BackedUp {
    BackedUp::without_a_point(from, report)
}

fn report(source: &str, outcome: &Result<(BackedUp, Added)>, took: Duration) -> serde_json::Value {
    let (done, added) = match outcome {
        Ok(both) => both,
        Err(error) => return json!({ "exit_code": 1, "source": source, "error": error.to_string() }),
    };
    let counts = &done.report.counts;
    json!({
        "exit_code": u8::from(!done.is_complete || done.after.is_err()),
        "source": source,
        "point": done.point,
        "seconds": took.as_secs_f64(),
        "copied": counts.copied.get(),
        "appended": counts.appended.get(),
        "deleted": counts.deleted.get(),
        "failed": counts.failed.get(),
        "bytes": counts.bytes.get(),
        "stored": added.bytes,
        "alert": done.alert,
        "error": done.report.error.as_ref().or(done.after.as_ref().err()).map(ToString::to_string),
    })
}

impl Run<'_> {
    async fn run(mut self) -> Result<(BackedUp, Added)> {
        let source = &self.request.source;
        if self.backup.parent.as_ref().is_some_and(|(_, parent)| parent.kind != repository::FILES) {
            let reason = format!("the points of {} are of another kind; give another --source-name", self.name);
            return Err(self.request.target.refusal(reason));
        }
        let directory = match self.take_snapshot().await? {
            Ok(directory) => directory,
            Err(why) => {
                let (done, bytes) = self.store(intake(self.request, source.clone(), self.watch)?, None).await?;
                return Ok((
                    done,
                    Added { bytes, why_live: Some(why).filter(|_| !source.store.is_frozen(&source.path)) },
                ));
            }
        };
        let stored = async {
            let name = self.snapshot.name();
            let mut intake = intake(self.request, directory.at(&name), self.watch)?;
            let described = SourceRecord::describe(self.name.into(), &directory, &name);
            let source = tokio::join!(self.bracket.close(), described).1?;
            let (compared, listed) = self.plan(&directory, &mut intake).await?;
            let (done, bytes) = self.store(intake, Some(Detail { source, listed })).await?;
            Ok((BackedUp { compared, ..done }, Added { bytes, why_live: None }))
        };
        let stored: Result<_> = stored.await;
        if !stored.as_ref().is_ok_and(|(done, _)| done.point.is_some()) {
            // If this fails too, the next run does it.
            let _ = directory.delete(&self.snapshot.name()).await;
        }
        stored
    }

    /// Gives the intake the diff, if there is one. Returns why all is listed all the same, and when that was last done.
    async fn plan(&self, directory: &Snapshotted, intake: &mut Intake) -> Result<(Option<&'static str>, i64)> {
        let Some((run, parent)) = &self.backup.parent else { return Ok((Some("there is no point yet"), self.millis)) };
        let (base, gone) = (snapshot_of(*run, parent.time).name(), Ok((Some("the base is gone"), self.millis)));
        let Some(detail) = Detail::of(parent).filter(|_| parent.failed == parent.lacks.len() as u64) else {
            return gone;
        };
        if directory.identity(&base).await? != Some(detail.source.snapshot) {
            return gone;
        }
        let Some(differences) = directory.differences_if_given(&base, &self.snapshot.name()).await? else {
            return gone;
        };
        intake.changes = Some(Changes::new(
            differences,
            &Vec::from_iter(recorded::paths(&parent.lacks).chain(detail.source.open_files())),
        ));
        let base = Base {
            has_other_exclusions: parent.exclude != self.request.exclude,
            may_have_grown: detail.source.may_have_grown(directory, &base).await?,
            files: parent.files,
            millis_since: self.millis.saturating_sub(detail.listed),
        };
        let reason = match self.backup.must_repair() {
            true => Some("damage has been found"),
            false => base.reason_to_compare(self.request.compare_every),
        };
        intake.lists_all = reason.is_some();
        Ok((reason, if intake.lists_all { self.millis } else { detail.listed }))
    }

    /// Also returns the bytes that were added.
    async fn store(&self, intake: Intake, detail: Option<Detail>) -> Result<(BackedUp, u64)> {
        let (request, from) = (self.request, intake.tree.clone());
        let output = copy::unless_interrupted(&self.watch.interrupt, self.output(&from)).await?;
        let mut taken = self.backup.take_in(Intake { output, ..intake }).await;
        // A source without snapshots had to be at rest until now.
        self.bracket.close().await;
        let (record, most_lost) = (taken.record.take(), taken.most_lost);
        let mut done = unfinished(from, taken);
        let Some(record) = record else { return Ok((done, 0)) };
        let mut pins = Vec::from_iter(request.pin.then(|| (self.backup.run(), "asked for".to_owned())));
        if record.files + record.failed == 0 && !request.allow_mass_delete {
            self.check_was_empty().await?;
        }
        if let Some((run, point, alarm)) = self.alarm(&record, most_lost).await? {
            done.alert = Some(alarm.alert(snapshot_of(run, point.time)));
            pins.push((run, alarm.0));
        }
        let mut detail = serde_json::to_value(detail).unwrap_or_default();
        if let Some(directories) = request.source.store.excerpted() {
            detail[DIRECTORIES] = directories.iter().map(|it| recorded::text(&it.path)).collect();
        }
        let record = PointRecord {
            source: self.name.into(),
            time: self.millis,
            exclude: request.exclude.clone(),
            detail,
            ..record
        };
        let bytes = self.backup.commit(record, &pins).await?;
        Ok((BackedUp { point: Some(self.snapshot.to_string()), ..done }, bytes))
    }

    /// A source that is a mirror may have that of its own job.
    async fn output(&self, tree: &Place) -> Result<Option<Place>> {
        if let Some(written) = self.bracket.output() {
            return Ok(Some(written));
        }
        let (own, path) = (tree.child(&Name::own(OUTPUT)), Path::default().child(&Name::own(OUTPUT)));
        let is_wanted = !Filter::new(&self.request.exclude, &[])?.leaves_out_entry(&path, copy::Whose::Source, true);
        Ok(own.stat(store::Detail::Brief).await?.filter(|it| is_wanted && it.is_directory()).map(|_| own))
    }

    async fn check_was_empty(&self) -> Result<()> {
        let had_files = self.backup.earlier_points().await?.first().is_some_and(|(_, point)| point.files > 0);
        let reason = "it has no files, and it had some; if that is right, add --allow-mass-delete";
        if had_files { Err(self.request.source.refusal(reason)) } else { Ok(()) }
    }

    /// About the parent, or if that is damaged the newest point that is not.
    async fn alarm(
        &self,
        new: &PointRecord,
        most_lost: Amount,
    ) -> Result<Option<(repository::Run, PointRecord, Alarm)>> {
        let at = |lost, point: &PointRecord| Alarm::at(lost, Amount { files: point.files, bytes: point.bytes });
        // What was only renamed takes longer to tell.
        if self.backup.parent.as_ref().is_some_and(|(_, parent)| at(most_lost, parent).is_none()) {
            return Ok(None);
        }
        let loss = self.backup.loss(new.root).await?;
        Ok(loss.and_then(|(run, point, lost)| at(lost, &point).map(|alarm| (run, point, alarm))))
    }
}
