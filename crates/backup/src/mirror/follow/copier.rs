//! Works the agenda off, with one run of the engine for each batch. A run that is slow is left to go on beside the next.

use std::sync::Arc;
use std::time::{Duration, Instant};

use copy::{Comparison, Options, Outcome, Progress, Report, Selection, Visit};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use store::{ErrorKind, Path, Result};
use tokio::time::sleep;

use super::agenda::{Batch, Setback, Work};
use super::warden::RunWarden;
use super::{Follower, renames};
use crate::mirror::request::options;

const PATIENCE: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(100);
const MOST_RUNS: usize = 12;
/// With this many files under way, another run would only add load.
const ENOUGH_FILES: usize = 256;

impl Follower<'_> {
    /// Ends when all is to stop, and what was under way is tidied up.
    pub(super) async fn copy(&self) -> Result<()> {
        let (_ends_all, in_order) = (self.stop.drop_guard_ref(), tokio::sync::Mutex::new(()));
        let (mut runs, mut newest, mut outcome) = (FuturesUnordered::new(), None::<(u64, Instant)>, Ok(()));
        while !(self.stop.is_cancelled() && runs.is_empty()) {
            let has_room = !self.stop.is_cancelled()
                && runs.len() < MOST_RUNS
                && self.shared.claimed.lock().len() < ENOUGH_FILES
                && newest.is_none_or(|(_, began)| began.elapsed() >= PATIENCE);
            let batch = has_room.then(|| self.agenda().take(Instant::now())).flatten();
            if let Some(batch) = batch {
                newest = Some((batch.id, Instant::now()));
                runs.push(Box::pin(self.run_batch(batch, runs.is_empty(), &in_order)));
            }
            let is_idle = self.agenda().is_empty();
            tokio::select! {
                Some(ended) = runs.next() => match ended {
                    Ok(id) => _ = newest.take_if(|(newest, _)| *newest == id),
                    Err(error) if !self.stop.is_cancelled() => {
                        self.stop.cancel();
                        outcome = Err(error);
                    }
                    Err(_) => {}
                },
                () = self.has_work.notified() => {}
                () = sleep(TICK), if !is_idle => {}
                () = self.stop.cancelled(), if runs.is_empty() => {}
            }
        }
        outcome
    }

    async fn run_batch(&self, batch: Batch, began_alone: bool, in_order: &tokio::sync::Mutex<()>) -> Result<u64> {
        let (Batch { id, work }, shared) = (batch, &self.shared);
        let turn = in_order.lock().await;
        renames::make(shared, &work.renames).await?;
        drop(turn);
        let (written, put_off) = (work.written.clone(), Mutex::default());
        let warden = Arc::new(RunWarden { shared: shared.clone(), written, put_off, opened: Mutex::default() });
        let options = self.options(&work, &warden)?;
        let report = copy::run(shared.source.clone(), shared.live(), options, Arc::default(), &self.stop).await;
        warden.review().await;
        add_up(&self.watch.progress, &report);
        let (mut agenda, now) = (self.agenda(), Instant::now());
        match report.error.clone() {
            // An encryption zone has a lock of its own, which one run holds at a time.
            Some(error) if error.kind == ErrorKind::Refused && !(began_alone && agenda.is_newest(id)) => {
                let named = work.written.into_iter().chain(work.touched).chain(work.trees);
                let paths = named.chain(work.is_whole.then(Path::default));
                paths.for_each(|path| _ = agenda.owe(id, path, Setback::Busy, now));
            }
            Some(error) => return Err(error),
            None => {}
        }
        for failure in report.take_failures() {
            let failure = failure?;
            tracing::info!("{}; it will be tried again", failure.error);
            if agenda.owe(id, failure.path, Setback::Failed, now) {
                tracing::warn!("{}", failure.error);
            }
        }
        warden.put_off.lock().drain(..).for_each(|(path, setback)| _ = agenda.owe(id, path, setback, now));
        agenda.finish(id);
        drop(agenda);
        self.report();
        Ok(id)
    }

    fn options(&self, work: &Work, warden: &Arc<RunWarden>) -> Result<Options> {
        let journal = self.shared.books.journal.clone();
        let selection = || Selection::of_changes(&work.trees, work.written.iter().chain(&work.touched));
        Ok(Options {
            delete: false,
            filter: self.shared.books.filter.clone(),
            selection: (!work.is_whole).then(selection).map(Arc::new),
            compares_xattrs: !work.is_whole,
            comparison_by_path: Some(Arc::new(copy::ComparisonByPath {
                singled_out: (warden.written.clone(), Comparison::Checksum),
                ..Default::default()
            })),
            // To tell, the NameNode would walk the whole mirror for each batch.
            skip_space_check: true,
            tenure: Some(self.shared.books.tenure.clone()),
            wants_crcs: true,
            warden: Some(warden.clone()),
            observer: Some(Arc::new(move |visit: Visit| {
                if let Outcome::Copied(_) = visit.outcome {
                    journal.note_published(visit.target_id);
                }
            })),
            ..options(self.request)?
        })
    }
}

fn add_up(all: &Progress, Report { counts, .. }: &Report) {
    all.copied.add(counts.copied.get());
    all.appended.add(counts.appended.get());
    all.updated.add(counts.updated.get());
    all.directories.add(counts.directories.get());
    all.bytes.add(counts.bytes.get());
}
