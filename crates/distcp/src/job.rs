//! One run, from its arguments to its counters.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use copy::{
    CancellationToken, Comparison, Filter, Mode, Options, Outcome, PathTest, Progress, Report, SnapshotDiff, Visit,
    Whose,
};
use futures_channel::mpsc::{self, UnboundedReceiver};
use futures_util::StreamExt;
use futures_util::future::{OptionFuture, join};
use nix::sys::stat;
use store::{Detail, Error, ErrorKind, Path, Place};
use tempfile::TempDir;

use crate::atomic::Work;
use crate::by_diff::{self, ByDiff};
use crate::exit::{Code, Result, Stop};
use crate::file_systems::{FileSystems, Uri};
use crate::filters::Filters;
use crate::layout::{Layout, Target};
use crate::ledger::{Book, Ledger};
use crate::recheck::{self, Recheck};
use crate::sieve::Sieve;
use crate::{Aboard, Arguments, Counter, hazards, options, sidecars, sources, track};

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
    let (began, arguments) = (Instant::now(), &Arc::new(arguments));
    let planned = interrupt.run_until_cancelled(Job::plan(arguments, aboard.as_ref(), interrupt)).await;
    let (job, diff) =
        planned.ok_or_else(|| Error::new(ErrorKind::Interrupted, "interrupted; nothing was changed"))??;
    let mut options = job.options(aboard.as_ref())?;
    let nonce = aboard.as_ref().map_or_else(|| uuid::Uuid::new_v4().as_fields().0, |aboard| aboard.itinerary.nonce);
    let is_real = options.mode == Mode::Copy;
    let work = arguments.has("atomic").then(|| Work::plan(arguments, &job.systems, &job.target, nonce));
    let work = OptionFuture::from(work).await.transpose()?;
    let mut work = work.filter(|_| is_real);
    if let Some(renamed) = work.as_ref().filter(|_| aboard.as_ref().is_some_and(Aboard::may_have_committed))
        && renamed.place.stat(Detail::Brief).await?.is_none()
        && job.target.place.stat(Detail::Brief).await?.is_some()
    {
        work = None;
    }
    let [log, track] = ["log", "xtrack"].map(|flag| arguments.value(flag).filter(|_| is_real));
    let (log, track) =
        (job.own_files(log)?, job.own_files(track.filter(|_| !arguments.has("delete") && work.is_none()))?);
    OptionFuture::from(log.as_ref().map(|(_, log)| hazards::check_log(log, &job.target))).await.transpose()?;
    if job.target.uri.is_local() {
        // Hadoop gives a local file the mode that its own umask leaves, whatever the shell's is.
        stat::umask(stat::Mode::from_bits_truncate(job.systems.config.umask()?.into()));
    }
    let is_idle = job.is_idle().await?;
    OptionFuture::from(aboard.as_ref().map(|it| it.begin(job.target.entry.is_some()))).await.transpose()?;
    let diff = job.replay(diff, &options).await?;
    let (ledger, copied_locally) = job.ledger(diff.clone(), log.as_ref().map(|(directory, _)| directory))?;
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
        OptionFuture::from(aboard.as_ref().filter(|_| report.is_complete()).map(Aboard::begin_to_commit))
            .await
            .transpose()?;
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

impl<'a> Job<'a> {
    /// Makes each check in DistCp's order, which decides the exit code when several would fail.
    async fn plan(
        arguments: &Arc<Arguments>,
        aboard: Option<&Aboard>,
        interrupt: &'a CancellationToken,
    ) -> Result<(Job<'a>, Option<SnapshotDiff>)> {
        let (itinerary, had_target) = (aboard.map(|it| &it.itinerary), aboard.and_then(Aboard::had_target));
        let is_resumed = had_target.is_some();
        let config = match aboard {
            Some(aboard) => aboard.config.clone(),
            None => arguments.generic.config(arguments.value("mapredSslConf"))?,
        };
        let systems = Arc::new(FileSystems::new(config, arguments.generic.token_files.clone()));
        let mut target =
            find_target(&systems, &arguments.target).await.map_err(|error| Stop { code: Code::Invalid, error })?;
        target.entry.take_if(|_| had_target == Some(false));
        hazards::check_target(arguments, &systems.config, &target).await?;
        let filters = Arc::new(match itinerary {
            Some(itinerary) => itinerary.filters.clone(),
            None => Filters::load(arguments, &systems).await?,
        });
        let (arguments, live_source, recheck) = (arguments.clone(), None, None);
        if let Some(ByDiff { source, live, diff, bases }) =
            ByDiff::plan(&arguments, &systems, &target, is_resumed).await?
        {
            hazards::check_views(std::slice::from_ref(&source), &target)?;
            let layout = Arc::new(Layout::of_one(source, arguments.has("updateRoot")));
            let job = Job { arguments, systems, target, layout, filters, live_source: Some(live), recheck, interrupt };
            if job.systems.config.flag(hazards::ON_PURPOSE)? != Some(true) {
                by_diff::check_extras(bases, job.filter(), interrupt).await?;
            }
            // Its renames may be half done, so the whole trees are compared.
            return Ok((job, Some(diff).filter(|_| !is_resumed)));
        }
        let globs = match itinerary {
            Some(itinerary) => itinerary.globs.clone(),
            None => sources::globs(&arguments, &systems).await?,
        };
        let sources = sources::find(&globs, &systems).await?;
        hazards::check_views(&sources, &target)?;
        let layout = Arc::new(Layout::of(&arguments, &sources, &target, &filters).await?);
        sources.iter().try_for_each(|source| hazards::check_attributes(&arguments, &source.uri))?;
        if arguments.has("delete") {
            hazards::check_deletes(&systems.config, &sources, &target).await?;
        }
        let recheck = Some(Arc::new(Recheck {
            arguments: arguments.clone(),
            systems: systems.clone(),
            filters: filters.clone(),
            target: target.clone(),
            layout: layout.clone(),
            globs,
            directories: recheck::directories(&sources),
        }));
        Ok((Job { arguments, systems, target, layout, filters, live_source, recheck, interrupt }, None))
    }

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
        log: Option<&TempDir>,
    ) -> Result<(Arc<Ledger>, UnboundedReceiver<Path>)> {
        let log = log.map(|directory| File::create(directory.path().join("part-m-00000")).map(BufWriter::new));
        let book = Mutex::new(Book { log: log.transpose().map_err(temporary)?, ..Book::default() });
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

    /// A local directory in which to write the files that are to go to `directory`.
    fn own_files(&self, directory: Option<&str>) -> Result<Option<(TempDir, Place)>> {
        let Some(directory) = directory else { return Ok(None) };
        Ok(Some((TempDir::new().map_err(temporary)?, self.systems.place(&self.systems.uri(directory)?)?)))
    }

    async fn track(&self, (local, place): (TempDir, Place)) -> store::Result<()> {
        let (layout, is_left_out) = (&self.layout, self.path_test());
        let has = |path: &Path, whose| if path.is_top() { layout.copies_top } else { !is_left_out(path, whose) };
        let source_uri = |path: &Path| layout.source_uri(path).filter(|_| has(path, Whose::Source));
        track::write(&local.path().join("source_sorted.seq"), &layout.source, source_uri).await?;
        // -updateRoot does not reach DistCp's listing of the target.
        let lacks_top = self.arguments.syncs() && !layout.is_one_file();
        let is_listed = |path: &Path| has(path, Whose::Target) && !(path.is_top() && lacks_top);
        let target_uri = |path: &Path| is_listed(path).then(|| self.target.uri.join(path));
        track::write(&local.path().join("target_sorted.seq"), &self.target.place.clone().into(), target_uri).await?;
        self.publish(local.path(), place).await
    }

    async fn publish_log(&self, (local, place): (TempDir, Place), is_a_success: bool) -> store::Result<()> {
        let (marker, name) = (place.child(&store::Name::own("_SUCCESS")), local.path().join("_SUCCESS"));
        self.publish(local.path(), place).await?;
        if !is_a_success {
            // An earlier run's would vouch for this one.
            return marker.remove(false).await;
        }
        File::create(&name).map_err(temporary)?;
        self.publish(&name, marker).await
    }

    async fn publish(&self, local: &std::path::Path, place: Place) -> store::Result<()> {
        let source = store::resolve(local.as_os_str(), &*self.systems)?;
        let options = options::for_own_files(&self.systems.config).map_err(|stop| stop.error)?;
        let report = copy::run(source, place, options, Arc::default(), self.interrupt).await;
        let failure = report.take_failures().next().transpose()?.map(|failure| failure.error);
        report.error.or(failure).map_or(Ok(()), Err)
    }
}

async fn find_target(systems: &FileSystems, text: &str) -> store::Result<Target> {
    let uri = systems.uri(text)?;
    let place = systems.place(&uri)?;
    Ok(Target { entry: place.stat(Detail::Brief).await?, uri, place })
}

fn temporary(error: io::Error) -> Error {
    Error::new(ErrorKind::Other, format_args!("a local file failed: {error}; check TMPDIR and the target"))
}
