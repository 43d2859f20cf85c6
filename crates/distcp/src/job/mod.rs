//! One run, from its arguments to its counters.

mod own_files;
mod plan;

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use copy::{
    CancellationToken, Comparison, Filter, Mode, Options, Outcome, PathTest, Progress, Report, SnapshotDiff, Visit,
    Whose,
};
use futures_channel::mpsc::{self, UnboundedReceiver};
use futures_util::StreamExt;
use futures_util::future::join;
use nix::sys::stat;
use parking_lot::Mutex;
use store::{Detail, Error, ErrorKind, Path, Place};

use self::own_files::{OwnFiles, temporary};
use crate::atomic::Work;
use crate::exit::{Code, Result};
use crate::file_systems::{FileSystems, Uri};
use crate::filters::Filters;
use crate::layout::{Layout, Target};
use crate::ledger::{Book, Ledger};
use crate::recheck::Recheck;
use crate::sieve::Sieve;
use crate::{Aboard, Arguments, Counter, by_diff, hazards, itinerary, options, sidecars};

pub struct Ended {
    pub code: Code,
    pub source: copy::Source,
    pub target: Place,
    pub report: Report,
    pub counters: BTreeMap<Counter, u64>,
}

struct Job<'a> {
    arguments: Arc<Arguments>,
    systems: Arc<FileSystems>,
    target: Target,
    layout: Arc<Layout>,
    filters: Arc<Filters>,
    /// For a diff: the directory whose snapshot is the source.
    live_source: Option<Uri>,
    /// Nothing for a diff.
    recheck: Option<Arc<Recheck>>,
    interrupt: &'a CancellationToken,
}

pub async fn run(
    arguments: Arguments,
    aboard: Option<Aboard>,
    progress: Arc<Progress>,
    interrupt: &CancellationToken,
) -> Result<Ended> {
    let (began, arguments, aboard) = (Instant::now(), &Arc::new(arguments), aboard.as_ref());
    let planned = interrupt.run_until_cancelled(Job::plan(arguments, aboard, interrupt)).await;
    let (job, diff) =
        planned.ok_or_else(|| Error::new(ErrorKind::Interrupted, "interrupted; nothing was changed"))??;
    let mut options = job.options(aboard)?;
    let is_real = options.mode == Mode::Copy;
    let work = job.work(aboard, is_real).await?;
    let [log, track] = ["log", "xtrack"].map(|flag| arguments.value(flag).filter(|_| is_real));
    let (log, track) =
        (job.own_files(log)?, job.own_files(track.filter(|_| !arguments.has("delete") && work.is_none()))?);
    if let Some(log) = &log {
        hazards::check_log(&log.place, &job.target).await?;
    }
    if job.target.uri.is_local() {
        // Hadoop gives a local file the mode that its own umask leaves, whatever the shell's is.
        stat::umask(stat::Mode::from_bits_truncate(job.systems.config.umask()?.into()));
    }
    let is_idle = job.is_idle().await?;
    if let Some(aboard) = aboard {
        aboard.begin(job.target.entry.is_some()).await?;
    }
    let diff = job.replay(diff, &options).await?;
    let (ledger, copied_locally) = job.ledger(diff.clone(), log.as_ref())?;
    let observer = ledger.clone();
    options.observer = Some(Arc::new(move |visit| observer.record(&visit)));
    let options = diff.into_iter().fold(options, |options, diff| by_diff::options(diff, options));

    let destination = work.as_ref().map_or(&job.target.place, |work| &work.place).clone();
    let copied = async {
        let report = match is_idle {
            true => Report::new(progress),
            false => copy::run(job.layout.source.clone(), destination, options, progress, interrupt).await,
        };
        ledger.copied_locally.close_channel();
        report
    };
    let dropped = sidecars::drop_stale(copied_locally.boxed(), job.layout.clone(), job.target.place.clone());
    let (mut report, dropped) = join(copied, dropped).await;
    let Book { counters, log: lines, error } = std::mem::take(&mut *ledger.book());
    let unwritten = error.or(lines.and_then(|mut lines| lines.flush().err())).map(temporary);
    report.error = report.error.or(unwritten).or(dropped.err()).or(job.filters.failure.get().cloned());
    if let Some(recheck) = job.recheck.as_ref().filter(|_| report.is_complete() && report.counts.vanished.get() > 0) {
        report.error = recheck.after_vanishing().await.err();
    }
    if let Some(work) = work {
        if let Some(aboard) = aboard.filter(|_| report.is_complete()) {
            aboard.begin_to_commit().await?;
        }
        report.error = job.commit(&work, &report, counters.failed()).await.err().or(report.error);
    }
    if let Some(track) = track.filter(|_| report.is_complete()) {
        report.error = job.track(track).await.err();
    }
    if let Some(log) = log.filter(|_| !interrupt.is_cancelled()) {
        let published = job.publish_log(log, report.is_complete()).await;
        report.error = report.error.or(published.err());
    }
    let code = report.error.as_ref().map_or(if report.is_complete() { Code::Done } else { Code::Failed }, Code::of);
    let counters = counters.close(report.counts.failed.get(), began.elapsed());
    Ok(Ended { code, source: job.layout.source.clone(), target: job.target.place, report, counters })
}

impl Job<'_> {
    fn options(&self, aboard: Option<&Aboard>) -> Result<Options> {
        let mut options = options::for_the_copy(&self.arguments, &self.systems.config, self.layout.copies_top)?;
        if self.layout.is_one_file() {
            options.comparison = Comparison::Nothing;
        }
        options.delete |= self.live_source.is_some();
        if let Some(aboard @ Aboard { crew, itinerary, .. }) = aboard {
            (options.crew, options.run_name) = (Some(crew.clone()), Some(itinerary.nonce));
            options.bandwidth = options::bandwidth(&self.arguments, &self.systems.config, crew.size())?;
            // Only checksums tell what an earlier master has done of what was to be overwritten.
            if aboard.had_target().is_some()
                && (options.comparison == Comparison::Nothing || self.live_source.is_some())
            {
                options.comparison = Comparison::Checksum;
            }
        }
        if let Some(recheck) = self.recheck.clone() {
            let check = |recheck: Arc<Recheck>| async move { recheck.before_deletes().await };
            options.before_deletes = Some(Arc::new(move || Box::pin(check(recheck.clone()))));
        }
        Ok(Options { filter: self.filter(), ..options })
    }

    /// Where `-atomic` builds the target. A dry run only checks that it could.
    async fn work(&self, aboard: Option<&Aboard>, is_real: bool) -> Result<Option<Work>> {
        if !self.arguments.has("atomic") {
            return Ok(None);
        }
        let nonce = aboard.map_or_else(itinerary::nonce, |aboard| aboard.itinerary.nonce);
        let work = Work::plan(&self.arguments, &self.systems, &self.target, nonce).await?;
        let is_committed = is_real
            && aboard.is_some_and(Aboard::may_have_committed)
            && work.place.stat(Detail::Brief).await?.is_none()
            && self.target.place.stat(Detail::Brief).await?.is_some();
        Ok((is_real && !is_committed).then_some(work))
    }

    fn filter(&self) -> Filter {
        Filter::leaving_out(Arc::new(self.sieve()))
    }

    fn sieve(&self) -> Sieve {
        let (top, gathered) = (self.layout.top.uri.clone(), self.layout.gathered.clone());
        Sieve {
            filters: self.filters.clone(),
            top,
            gathered,
            target: self.target.uri.clone(),
            live: self.live_source.clone(),
        }
    }

    fn path_test(&self) -> impl Fn(&Path, Whose) -> bool + use<> {
        let sieve = self.sieve();
        move |path, whose| sieve.leaves_out(path, whose)
    }

    /// DistCp makes a missing target only on the way to something that it copies.
    async fn is_idle(&self) -> Result<bool> {
        if self.target.entry.is_some() || self.layout.has_anything(self.path_test()).await {
            return Ok(false);
        }
        let needs_a_target = ["delete", "atomic", "xtrack"].into_iter().find(|flag| self.arguments.has(flag));
        needs_a_target.map_or(Ok(true), |flag| {
            Err(Code::Failed.because(format_args!(
                "there is nothing to copy, so {} is not made, and -{flag} needs it; check the sources and the filters",
                self.target.uri
            )))
        })
    }

    async fn replay(&self, diff: Option<SnapshotDiff>, options: &Options) -> Result<Option<Arc<SnapshotDiff>>> {
        let Some(mut diff) = diff else { return Ok(None) };
        diff.rename(&self.target.place, options).await?;
        Ok(Some(Arc::new(diff)))
    }

    fn ledger(
        &self,
        diff: Option<Arc<SnapshotDiff>>,
        log: Option<&OwnFiles>,
    ) -> Result<(Arc<Ledger>, UnboundedReceiver<Path>)> {
        let book = Mutex::new(Book { log: log.map(OwnFiles::create_log).transpose()?, ..Book::default() });
        let (layout, target) = (self.layout.clone(), self.target.uri.clone());
        let (copied_locally, receiver) = mpsc::unbounded();
        let ledger = Ledger { layout, target, diff, is_verbose: self.arguments.has("v"), copied_locally, book };
        if self.layout.copies_top && !self.layout.is_one_file() && self.live_source.is_none() {
            ledger.record(&Visit::new(&Path::default(), &self.layout.top.entry, None, Outcome::Directory));
        }
        Ok((Arc::new(ledger), receiver))
    }

    async fn commit(&self, work: &Work, report: &Report, unreadable: u64) -> store::Result<()> {
        let committed = match (report.is_complete(), unreadable) {
            (true, 0) => work.commit(&self.target.place).await,
            (true, _) => Err(self.target.place.refusal(format_args!(
                "{unreadable} of the files could not be read, and DistCp would have committed the tree without them; \
                 filter them out, or leave -atomic out"
            ))),
            (false, _) => Ok(()),
        };
        work.discard().await;
        committed
    }
}
