//! Keeps adding a NameNode's committed edits to the tail of its newest point.

use std::time::Duration;

use futures_util::TryStreamExt;
use jiff::Timestamp;
use metadata::edits::Batch;
use metadata::{Cluster, Log, Nameservice};
use repository::{Lane, Repository, Run, Tail};
use store::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep};

use super::meter::Meter;
use super::position::{Position, Standing};
use super::run::held_by;
use super::{Held, Request, tail, take, translate};
use crate::Watch;
use crate::stored::Settings;

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// Without JournalNodes each look at new edits closes a segment.
const BETWEEN_ROLLS: Duration = Duration::from_secs(5);
/// An open segment comes whole each time. When it is long, a server is left in peace for this many times as long.
const REST_FOR_WORK: u32 = 4;
/// For a point that another run has made, and for a history that has changed under the same bounds.
const BETWEEN_CHECKS: Duration = Duration::from_secs(10);
const LONGEST_RECORD: usize = 2 << 20;

struct Follower<'a> {
    cluster: &'a Nameservice,
    meter: Meter<'a>,
    point: Run,
    held: Held,
    tail: Tail,
    position: Position,
}

/// Until it is interrupted. `tell` hears of each time up to which all edits are stored.
pub async fn follow(
    request: &Request,
    settings: &Settings,
    watch: &Watch,
    tell: &(dyn Fn(Timestamp) + Sync),
) -> Result<()> {
    let followed = async {
        request.check_target(settings)?;
        let repository = Repository::open(&request.target, &settings.access)
            .await?
            .ok_or_else(|| needs_a_backup("there is no point"))?;
        let Cluster::Later(cluster) = request.source.find().await? else {
            return Err(Error::new(ErrorKind::Invalid, "Hadoop 1 has no journal to follow; take `continuous` out"));
        };
        let (lane, meter) =
            (repository.lane_of(request.name(settings)), Meter { bandwidth: &request.bandwidth, watch });
        loop {
            match Follower::resume(&repository, lane, &cluster, meter).await?.run(&repository, tell).await {
                Err(error) if error.kind == ErrorKind::Exists => sleep(BETWEEN_CHECKS).await,
                outcome => outcome?,
            }
        }
    };
    copy::unless_interrupted(&watch.interrupt, Box::pin(followed)).await
}

fn needs_a_backup(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("{why}; run a backup first"))
}

impl<'a> Follower<'a> {
    async fn resume(
        repository: &Repository,
        lane: Lane,
        cluster: &'a Nameservice,
        meter: Meter<'a>,
    ) -> Result<Follower<'a>> {
        let point = repository.newest(lane).await?.ok_or_else(|| needs_a_backup("there is no point"))?;
        let (held, tail) = (held_by(&point.record.map_err(needs_a_backup)?)?, repository.tail(point.run).await?);
        let pass = async |mut position: Position, batch: Batch| Ok((position.pass(&batch), position).1);
        let position = tail::edits(&tail, held.last()).try_fold(held.position.clone(), pass).await;
        let position =
            position.map_err(|error| if error.kind == ErrorKind::Corrupt { needs_a_backup(error) } else { error })?;
        Ok(Follower { cluster, meter, point: point.run, held, tail, position })
    }

    /// Until there is a newer point.
    async fn run(&mut self, repository: &Repository, tell: &(dyn Fn(Timestamp) + Sync)) -> Result<()> {
        let (mut checked, mut awaited, mut next_run) = (None::<Instant>, None::<(u64, Timestamp)>, self.point);
        next_run.number = next_run.number.saturating_add(1);
        loop {
            let (began, time, has_ended) = (Instant::now(), Timestamp::now(), repository.has_ended(next_run).await?);
            next_run.number = next_run.number.saturating_add(has_ended.into());
            let is_due = checked.is_none_or(|last| last.elapsed() >= BETWEEN_CHECKS);
            if (is_due || has_ended) && repository.newest(self.point.lane).await?.is_none_or(|it| it.run != self.point)
            {
                return Ok(());
            }
            let (log, checkpoint, goal) = self.look().await?;
            let compares = checked.is_none() || is_due && log.end() != self.position.last;
            checked = if is_due { Some(began) } else { checked };
            let standing = match compares {
                true => take::standing(self.cluster, &self.held.storage, &log, &self.position, checkpoint).await?,
                false => self.position.standing(&log, checkpoint),
            };
            match standing {
                Standing::Fits => self.store(&log, time).await?,
                Standing::Unsure => {}
                Standing::Lacks(gap) => {
                    return Err(needs_a_backup(format_args!("transaction {} has been purged", gap.start())));
                }
                Standing::Differs => {
                    return Err(needs_a_backup("the NameNode's history is no longer that of the newest point"));
                }
            }
            // A busy journal always has edits on their way, which the next look finds committed.
            let reached =
                [Some((goal, time)), awaited].into_iter().flatten().find(|(goal, _)| *goal <= self.position.last);
            reached.inspect(|(_, time)| tell(*time));
            awaited = awaited.filter(|_| reached.is_none()).or(Some((goal, time)));
            let least = if log.has_an_open_segment() { BETWEEN_LOOKS } else { BETWEEN_ROLLS };
            sleep(least.max(began.elapsed().min(BETWEEN_CHECKS) * REST_FOR_WORK)).await;
        }
    }

    /// The log, the newest image's transaction, and the last that was made.
    async fn look(&self) -> Result<(Log, u64, u64)> {
        // Those of Hadoop 2.2 and before list no open segment.
        if let Some((log, _)) =
            self.cluster.journal().await.map_err(translate)?.filter(|(log, _)| log.has_an_open_segment())
        {
            let goal = log.reach;
            return Ok((log, self.held.checkpoint, goal));
        }
        let survey = self.cluster.survey(true).await.map_err(translate)?;
        if survey.storage != self.held.storage {
            return Err(needs_a_backup("the NameNode has been formatted or upgraded"));
        }
        let goal = if survey.lacks.is_some() { survey.log.reach } else { survey.log.end() };
        Ok((survey.log, survey.namenodes[0].image, goal))
    }

    async fn store(&mut self, log: &Log, time: Timestamp) -> Result<()> {
        let mut fetch = self.cluster.edits(&self.held.storage, log, self.position.last + 1..=log.end());
        let (mut batches, mut bytes) = (Vec::<Batch>::new(), 0);
        while let Some(batch) = fetch.next().await.map_err(translate)? {
            self.meter.pay(batch.bytes().len()).await;
            if bytes >= LONGEST_RECORD || batches.last().is_some_and(|last| last.layout != batch.layout) {
                // Nothing is known of the time that these reach.
                self.add(&std::mem::take(&mut batches), Timestamp::UNIX_EPOCH).await?;
                bytes = 0;
            }
            bytes += batch.bytes().len();
            batches.push(batch);
        }
        self.add(&batches, time).await
    }

    async fn add(&mut self, batches: &[Batch], time: Timestamp) -> Result<()> {
        tail::add(&mut self.tail, batches, time).await?;
        batches.iter().for_each(|batch| self.position.pass(batch));
        Ok(())
    }
}
