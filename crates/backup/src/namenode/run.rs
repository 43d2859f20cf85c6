//! One backup of a NameNode, from its claim to its pruning.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hadoop::Backoff;
use jiff::Timestamp;
use metadata::Cluster;
use repository::{Backup, NAMENODE, PointRecord, Repository};
use serde_json::json;
use store::{Error, ErrorKind, Result};

use super::intake::Intake;
use super::meter::Meter;
use super::{Held, Request, hadoop1, take, translate};
use crate::alarm::Alarm;
use crate::commands::Bracket;
use crate::stored::ending::{Pins, report_of_a_failure};
use crate::stored::{Settings, Stored, Whose, snapshot_of};
use crate::{Archive, Pruned, Watch};

/// Enough for a checkpoint that comes between two requests, or a connection that breaks once or twice.
const PATIENCE: Duration = Duration::from_millis(1500);

pub struct BackedUp {
    /// Nothing in a dry run.
    pub point: Option<(String, Held)>,
    /// Whether it has an image that the point before lacks.
    pub has_new_image: bool,
    /// How many came from the cluster.
    pub edits: u64,
    /// In packs.
    pub stored: u64,
    pub notes: Vec<String>,
    pub alert: Option<String>,
    pub pruned: Result<Pruned>,
    /// How the `after` command ended.
    pub after: Result<()>,
}

pub(super) struct Run<'a> {
    pub repository: &'a Arc<Repository>,
    pub backup: &'a Backup,
    /// The newest point.
    pub parent: Option<(repository::Run, Held)>,
    pub meter: Meter<'a>,
}

/// A point that is ready to be committed.
pub(super) struct Taken<'a> {
    pub intake: Intake<'a>,
    pub held: Held,
    pub has_new_image: bool,
    pub edits: u64,
    pub notes: Vec<String>,
    /// Why the point before is to be pinned.
    pub alarm: Option<Alarm>,
}

impl BackedUp {
    fn new(has_new_image: bool, edits: u64, notes: Vec<String>) -> BackedUp {
        let (pruned, after) = (Ok(Pruned::default()), Ok(()));
        BackedUp { point: None, has_new_image, edits, stored: 0, notes, alert: None, pruned, after }
    }

    /// Why the point lacks the newest edits.
    pub fn lacks(&self) -> Option<&str> {
        self.point.as_ref()?.1.lacks.as_deref()
    }
}

pub async fn back_up(request: &Request, settings: &Settings, watch: &Watch) -> Result<BackedUp> {
    let (name, began) = (request.name(settings), Instant::now());
    request.check_target(settings)?;
    watch.progress.is_listed.store(true, Relaxed);
    let cluster = copy::unless_interrupted(&watch.interrupt, request.source.find()).await?;
    request.check_is_elsewhere(&cluster)?;
    let repository = settings.for_a_stream().open(&request.target, request.dry_run).await?;
    if request.dry_run {
        return copy::unless_interrupted(&watch.interrupt, rehearse(&repository, name, &cluster)).await;
    }
    let backup = copy::unless_interrupted(&watch.interrupt, repository.begin_backup(name, settings.lock_for)).await?;
    let bracket = Bracket::new(&request.commands, watch);
    let mut outcome = async {
        let parent =
            backup.parent.as_ref().map(|(run, record)| held_by(record).map(|held| (*run, held))).transpose()?;
        let meter = Meter { bandwidth: &request.bandwidth, watch };
        Run { repository: &repository, backup: &backup, parent, meter }.run(request, name, &cluster, &bracket).await
    }
    .await;
    bracket.close().await;
    bracket.conclude(outcome.as_mut().map(|done| &mut done.after)).await;
    match outcome {
        Ok(_) => repository.clear_tails(Some(backup.run().lane)).await,
        Err(_) => backup.abandon().await,
    }
    .unwrap_or_else(|error| tracing::debug!("a later run or a prune will have to clear up: {error}"));
    drop(backup);
    let stored = Stored::new(repository, Whose::Named(name.into()));
    stored.keep_report("backup", report(name, &outcome, began.elapsed())).await;
    if let Ok(done) = &mut outcome {
        done.pruned = stored.apply(&request.retention, None, watch).await;
    }
    outcome
}

pub(super) fn held_by(record: &PointRecord) -> Result<Held> {
    let cause = "refused: its points are of another kind, or of a later howdah; give another --source-name";
    Held::of(record).ok_or_else(|| Error::new(ErrorKind::Refused, cause).at(&record.source))
}

async fn rehearse(repository: &Repository, name: &str, cluster: &Cluster) -> Result<BackedUp> {
    let parent = repository.newest(repository.lane_of(name)).await?.and_then(|point| point.record.ok());
    let parent = parent.as_ref().map(held_by).transpose()?;
    let (has_new_image, edits) = match cluster {
        Cluster::Hadoop1(namenode) => hadoop1::rehearse(namenode, parent.as_ref()).await?,
        Cluster::Later(cluster) => {
            let survey = cluster.survey(false).await.map_err(translate)?;
            parent.iter().try_for_each(|parent| parent.check_is_of(&survey.storage))?;
            let (checkpoint, parent) = (survey.namenodes[0].image, parent.filter(|it| it.last() <= survey.log.reach));
            let known = parent.as_ref().map_or(checkpoint, Held::last);
            (parent.is_none_or(|it| it.checkpoint < checkpoint), survey.log.reach.saturating_sub(known))
        }
    };
    Ok(BackedUp::new(has_new_image, edits, Vec::new()))
}

impl<'a> Run<'a> {
    async fn run(&self, request: &Request, name: &str, cluster: &Cluster, bracket: &Bracket<'_>) -> Result<BackedUp> {
        let (interrupt, mut backoff) = (&self.meter.watch.interrupt, Backoff::new(PATIENCE / 6, PATIENCE, PATIENCE));
        bracket.open(interrupt, async { Ok(()) }).await?;
        let tries = async {
            loop {
                let time = Timestamp::now().as_millisecond();
                let taken = match cluster {
                    Cluster::Hadoop1(namenode) => Box::pin(hadoop1::take(self, namenode)).await,
                    Cluster::Later(cluster) => Box::pin(take::take(self, cluster)).await,
                };
                match taken {
                    Err(error) if may_pass(&error) && backoff.wait().await => tracing::debug!("trying again: {error}"),
                    taken => return Ok((taken?, time)),
                }
            }
        };
        let (taken, time) = copy::unless_interrupted(interrupt, tries).await?;
        bracket.close().await;
        self.commit(taken, name, time, request.pin, bracket).await
    }

    async fn commit(
        &self,
        taken: Taken<'_>,
        name: &str,
        time: i64,
        pin: bool,
        bracket: &Bracket<'_>,
    ) -> Result<BackedUp> {
        let Taken { mut intake, held, has_new_image, edits, notes, alarm } = taken;
        intake.close().await?;
        if let Some(output) = bracket.output() {
            intake.assembly.put_output(output).await?;
        }
        let (mut done, run) = (BackedUp::new(has_new_image, edits, notes), self.backup.run());
        let shrinking =
            self.parent.as_ref().and_then(|(_, parent)| Alarm::of_images(parent.image.bytes, held.image.bytes));
        let pins = Pins::about_the_parent(self.backup, pin, alarm.or(shrinking));
        done.alert = pins.alert;

        let record = PointRecord {
            source: name.into(),
            time,
            began: time,
            is_instant: true,
            failed: held.lacks.is_some().into(),
            absorbs: Some(held.timeline),
            detail: serde_json::to_value(&held).map_err(|error| Error::new(ErrorKind::Other, error))?,
            ..intake.assembly.finish(NAMENODE).await?
        };
        done.stored = self.backup.commit(record, &pins.all).await?;
        let progress = &self.meter.watch.progress;
        progress.bytes.add(progress.bytes_done.get());
        progress.copied.add(u64::from(has_new_image) + u64::from(edits > 0));
        Ok(BackedUp { point: Some((snapshot_of(run, time).to_string(), held)), ..done })
    }

    /// The parent, unless none of its files can be relied on.
    pub fn base(&self, notes: &mut Vec<String>) -> Option<&(repository::Run, Held)> {
        let is_damaged = self.backup.must_repair();
        notes.extend(
            is_damaged.then(|| "damage has been found, so this point takes nothing from the earlier ones".into()),
        );
        self.parent.as_ref().filter(|_| !is_damaged)
    }
}

fn may_pass(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Changed | ErrorKind::Corrupt | ErrorKind::Unreachable)
}

fn report(source: &str, outcome: &Result<BackedUp>, took: Duration) -> serde_json::Value {
    let done = match outcome {
        Ok(done) => done,
        Err(error) => return report_of_a_failure(source, error),
    };
    let error = done.lacks().map(str::to_owned).or(done.after.as_ref().err().map(Error::to_string));
    json!({
        "exit_code": u8::from(error.is_some()),
        "source": source,
        "point": done.point.as_ref().map(|(name, _)| name),
        "seconds": took.as_secs_f64(),
        "edits": done.edits,
        "stored": done.stored,
        "alert": done.alert,
        "error": error,
    })
}
