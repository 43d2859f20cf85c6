//! A job that backs up files, done by the same code as its commands.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use backup::mirror::{self, Request, Stopped};
use backup::stored::{Settings, Whose};
use backup::{Pruning, State, Watch, drill};
use copy::{Bandwidth, Failure};
use futures_util::future::try_join_all;
use server::{FailedPath, Following, Outcome, Point, Run, Work};
use store::{Detail, Error, ErrorKind, Result};

use crate::exit::{Exit, invalid};
use crate::jobs::{KeepOptions, Named};
use crate::points::{self, Opened};
use crate::rate::Rate;
use crate::side::Side;
use crate::{json, words};

/// It holds no connection or login between runs, so each run takes up a new keytab or configuration.
pub struct FilesWork {
    pub named: Arc<Named>,
    pub file: Arc<Path>,
    pub bandwidth: Bandwidth,
}

#[async_trait]
impl Work for FilesWork {
    async fn back_up(&self, prunes: bool, watch: &Watch) -> Result<Outcome> {
        let (mut request, settings) = self.request()?;
        if !prunes {
            request.retention.keep_all();
        }
        let (done, added) = match points::files::back_up(request, settings, watch.clone()).await {
            Ok(both) => both,
            Err(stopped) => return Ok(refused(stopped)),
        };
        let failures = done.report.take_failures().filter_map(Result::ok).chain(done.unrecorded.iter().cloned());
        let (failures, notes) = (failed_paths(failures), points::files::notes(&done, added.as_ref()));
        let count = done.report.counts.failed.get() + done.unrecorded.len() as u64;
        let cause = || lacking(count, "could not be backed up", &failures).unwrap_or_else(|| notes.join("; "));
        let error = (points::files::exit_of(&done) != Exit::Done)
            .then(|| done.report.error.clone().unwrap_or_else(|| Error::new(ErrorKind::Other, cause())));
        // An interrupt is told to nobody, and must not hide this.
        let error = done.after.clone().err().filter(|_| done.report.ended_early()).or(error);
        let is_incomplete = done.point.is_some() && !done.is_complete;
        Ok(Outcome { error, point: done.point, is_incomplete, failures, notes })
    }

    async fn drill(&self, watch: &Watch) -> Result<Outcome> {
        let (opened, job) = (self.open(watch).await?, &self.named.job);
        let point = opened.newest_complete()?;
        let request = drill::Request {
            point: point.clone(),
            scratch: points::drill::scratch(&opened, job.drill_to.as_deref(), &Side::default())?,
            sample: job.drill_sample.map(usize::from),
            allow_decrypt: job.drill_allow_decrypt,
            bandwidth: self.limit()?,
        };
        let proof = points::drill::prove(&*opened.archive, &request, watch).await?;
        let (notes, count) = (proof.sentences().into(), proof.drilled.failures.len() as u64);
        let failures = failed_paths(proof.drilled.failures.into_iter());
        let cause = || lacking(count, "could not be restored", &failures).unwrap_or_default();
        let error = (!proof.is_passed).then(|| Error::new(ErrorKind::Other, cause()));
        Ok(Outcome { error, point: Some(point.name.clone()), failures, notes, ..Outcome::default() })
    }

    async fn prune(&self, watch: &Watch) -> Result<Outcome> {
        let (opened, retention) = (self.open(watch).await?, KeepOptions::default().retention(&self.named.job)?);
        // A repository has space to free even so.
        if retention.keeps_all() && !backup::is_a_repository(&opened.target).await? {
            return Ok(Outcome { notes: vec!["the job has no `keep`, so all is kept".into()], ..Outcome::default() });
        }
        let source = points::prune::source_of(&self.named, None, &Side::default())?;
        let pruning = Pruning { retention, source, forget: Vec::new(), lock_for: None, dry_run: false };
        let tally = points::prune::tally(&opened.archive.prune(&pruning, watch).await?);
        Ok(Outcome { notes: vec![format!("pruned {}", tally.unwrap_or("nothing".into()))], ..Outcome::default() })
    }

    async fn follow(&self, watch: &Watch, tell: &(dyn Fn(Following) + Sync)) -> Result<()> {
        let tell = |mirror::Following { caught_up_to, fallback, failed, silence }| {
            tell(Following { caught_up_to, fallback, failed, error: silence });
        };
        mirror::follow(&self.request()?.0, watch, &tell).await.map_err(|stopped| stopped.error)
    }

    async fn points(&self) -> Result<Vec<Point>> {
        if backup::is_unused(&self.named.resolve(&self.named.job.target, &Side::default())?).await? {
            return Ok(Vec::new());
        }
        let opened = self.open(&Watch::default()).await?;
        backup::require_one_source(&opened.points)?;
        Ok(opened.points.iter().map(|point| self.describe(point)).collect())
    }

    async fn first_present(&self, paths: &[String]) -> Result<Option<usize>> {
        let side = Side::default();
        let Some(first) = paths.first() else { return Ok(None) };
        // They differ only in their dates, so one client serves them all.
        let base = match first.split_once("://") {
            Some(_) => self.named.resolve(first, &side)?,
            None => self.named.resolve(self.first_source().unwrap_or_default(), &side)?,
        };
        let is_there = async |text: &String| -> Result<bool> {
            let path = text.split_once("://").map_or(&text[..], |(_, rest)| &rest[rest.find('/').unwrap_or(0)..]);
            let parsed =
                store::Path::parse(path.as_bytes()).ok_or_else(|| invalid("write it without `..`").at(text))?;
            let place = if path.starts_with('/') { base.at(parsed) } else { base.join(&parsed) };
            Ok(place.stat(Detail::Brief).await?.is_some())
        };
        Ok(try_join_all(paths.iter().map(is_there)).await?.into_iter().position(|is_there| is_there))
    }
}

impl FilesWork {
    /// The job's own, within the one that all jobs share.
    pub fn limit(&self) -> Result<Bandwidth> {
        Ok(Rate::default().or_that_of(&self.named.job)?.within(&self.bandwidth))
    }

    fn request(&self) -> Result<(Request, Settings)> {
        let (request, settings) = points::backup::request_of(&self.named)?;
        Ok((Request { bandwidth: self.limit()?, ..request }, settings))
    }

    fn first_source(&self) -> Option<&str> {
        Some(self.named.job.source.as_ref()?.urls().first()?)
    }

    pub async fn open(&self, watch: &Watch) -> Result<Opened> {
        let side = Side::default();
        copy::unless_interrupted(
            &watch.interrupt,
            Opened::of(self.named.clone(), &side, self.named.source_name(&side).map_or(Whose::All, Whose::Awaited)),
        )
        .await
    }

    fn describe(&self, point: &backup::Point) -> Point {
        let beside = if point.held.is_some() { "./name" } else { self.first_source().unwrap_or("./data") };
        let to = match beside.trim_end_matches('/').strip_suffix(":*") {
            Some(namespace) if point.tables.is_some() => format!("{namespace}_restored_{}:*", point.number),
            _ => format!("{}-restored-{}", beside.trim_end_matches('/'), point.number),
        };
        let file = self.file.to_string_lossy();
        let words = ["howdah", "restore", &self.named.name, "--config", &file, "--point", &point.name, "--to", &to];
        Point {
            name: point.name.clone(),
            time: point.time,
            state: points::state(point).into(),
            is_complete: point.state == State::Complete,
            files: point.amount.map(|amount| amount.files),
            bytes: point.amount.map(|amount| amount.bytes),
            pinned: point.pin.clone(),
            alarm: point.alert(),
            peril: None,
            restore: shlex::try_join(words).unwrap_or_default(),
        }
    }
}

fn refused(Stopped { error, changes }: Stopped) -> Outcome {
    let changed = changes.iter().take(Run::MOST_FAILED_PATHS).map(|change| FailedPath {
        path: json::path(change.path()),
        error: format!("someone else has changed it in the mirror ({})", change.mark()),
    });
    Outcome { failures: changed.collect(), ..error.into() }
}

fn failed_paths(failures: impl Iterator<Item = Failure>) -> Vec<FailedPath> {
    let shown = |Failure { path, error }| FailedPath { path: json::path(&path), error: error.to_string() };
    failures.take(Run::MOST_FAILED_PATHS).map(shown).collect()
}

fn lacking(count: u64, what: &str, failures: &[FailedPath]) -> Option<String> {
    Some(format!("{} {what}; the first: {}", words::count(count, "path", "paths"), failures.first()?.error))
}
