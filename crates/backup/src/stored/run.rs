//! One backup to a repository: from a snapshot of the source and its diff where it has those, and else from the live tree.

use std::time::{Duration, Instant};

use copy::{Amount, Filter};
use jiff::Timestamp;
use repository::{Backup, Changes, Intake, PointRecord, Taken};
use serde_json::json;
use store::{Name, Path, Place, Result};

use super::detail::{DIRECTORIES, Detail};
use super::ending::{Pins, abandon, report_of_a_failure};
use super::{Settings, Stored, Whose, check_sides, name_of_several, snapshot_of, source_name};
use crate::alarm::Alarm;
use crate::commands::Bracket;
use crate::comparing::Base;
use crate::group::check_none_is_excluded;
use crate::mirror::{BackedUp, Request};
use crate::names::Snapshot;
use crate::origin::SourceRecord;
use crate::snapshotted::Snapshotted;
use crate::{Archive, OUTPUT, Watch, recorded};

#[derive(Default)]
pub struct Added {
    /// In packs.
    pub bytes: u64,
    /// Why the point is not of a snapshot, if it is not.
    pub why_live: Option<String>,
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
        abandon(&backup).await;
    }
    drop(backup);
    let stored = Stored::new(repository, Whose::Named(name.clone()));
    stored.keep_report("backup", report(&name, &outcome, began.elapsed())).await;
    if let Ok((done @ BackedUp { point: Some(_), .. }, _)) = &mut outcome {
        done.pruned = stored.apply(&request.retention, Some(source.clone()), watch).await;
    }
    outcome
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
        Err(error) => return report_of_a_failure(source, error),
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
        if record.files + record.failed == 0 && !request.allow_mass_delete {
            self.check_was_empty().await?;
        }
        let pins = Pins::new(self.backup, request.pin, self.alarm(&record, most_lost).await?);
        done.alert = pins.alert;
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
        let bytes = self.backup.commit(record, &pins.all).await?;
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
    async fn alarm(&self, new: &PointRecord, most_lost: Amount) -> Result<Option<(Alarm, repository::Run, i64)>> {
        let at = |lost, point: &PointRecord| Alarm::at(lost, Amount { files: point.files, bytes: point.bytes });
        // What was only renamed takes longer to tell.
        if self.backup.parent.as_ref().is_some_and(|(_, parent)| at(most_lost, parent).is_none()) {
            return Ok(None);
        }
        let loss = self.backup.loss(new.root).await?;
        Ok(loss.and_then(|(run, point, lost)| at(lost, &point).map(|alarm| (alarm, run, point.time))))
    }
}
