//! Moves one file's bytes, in parts that run together and are each tried again if a server fails.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use hadoop::Backoff;
use parking_lot::MutexGuard;
use store::{Error, ErrorKind, File, Pieces, Result, Upload, part_ranges};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Executor;
use super::crcs::PartCrcs;
use super::delegated::Sharing;
use super::outage::{Outage, Streak, Verdict};
use crate::Counter;
use crate::job::Job;

/// An overloaded server refuses at once. Fewer tries together would not help with one that is silent.
const QUICK_REFUSAL: Duration = Duration::from_secs(2);

const SMALL_FILE: u64 = 256 << 10;
/// More than buffers can swallow on the way to a server that takes nothing.
const REAL_PROGRESS: u64 = 128 << 20;

/// Moves the progress bar by one file's planned size in all, however many bytes the file takes.
pub(super) struct Meter {
    job: Arc<Job>,
    planned: u64,
    counted: Counter,
}

fn is_bound_by_round_trips(job: &Job, size: u64) -> bool {
    size <= SMALL_FILE && !job.target.store.is_local()
}

impl Meter {
    pub fn new(job: &Arc<Job>, planned: u64) -> Arc<Meter> {
        job.progress.small_files_under_way.fetch_add(is_bound_by_round_trips(job, planned).into(), Relaxed);
        Arc::new(Meter { job: job.clone(), planned, counted: Counter::default() })
    }

    pub fn advance(&self, bytes: u64) {
        let before = self.counted.add(bytes);
        self.job.progress.bytes_done.add(bytes.min(self.planned.saturating_sub(before)));
    }

    pub fn count(self: &Arc<Self>, pieces: Pieces) -> Pieces {
        let meter = self.clone();
        self.job.pace(pieces).inspect_ok(move |piece| meter.advance(piece.len() as u64)).boxed()
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.advance(self.planned);
        self.job.progress.files_done.add(1);
        self.job
            .progress
            .small_files_under_way
            .fetch_sub(is_bound_by_round_trips(&self.job, self.planned).into(), Relaxed);
    }
}

impl Executor {
    /// `before_finishing` runs once all parts are written. Returns the file's CRC, if the run wants it.
    pub(super) async fn transfer(
        self: &Arc<Self>,
        (file, upload): (&Arc<dyn File>, &Arc<dyn Upload>),
        sharing: Option<Arc<Sharing>>,
        meter: &Arc<Meter>,
        before_finishing: impl Future<Output = Result<()>>,
    ) -> Result<Option<u32>> {
        let crcs = Arc::new(PartCrcs::new(self.job.options.wants_crcs));
        let (length, part_size) = (file.length(), upload.part_size());
        let stripes = file.stripe_memory() + upload.stripe_memory();
        if sharing.is_none() && (length <= part_size || file.is_sequential()) {
            let _admitted = self.throttle.admit(length, stripes).await;
            for range in part_ranges(length, part_size) {
                self.write_part(&**file, &**upload, range, meter, &crcs).await?;
            }
            before_finishing.await?;
            return upload.finish().await.map(|()| crcs.whole());
        }
        let joined = |outcome: Result<Result<()>, tokio::task::JoinError>| {
            outcome.map_err(|it| Error::new(ErrorKind::Other, it))?
        };
        let mut parts = JoinSet::new();
        let written = async {
            // One file's parts all start before the next one's, so that few files are unfinished at any time.
            let in_order = self.large_files.lock().await;
            for range in part_ranges(length, part_size) {
                let admitted = match sharing {
                    Some(_) => self.shared_parts.clone().acquire_owned().await.ok(),
                    None => self.throttle.admit(range.end - range.start, stripes).await,
                };
                std::iter::from_fn(|| parts.try_join_next()).try_for_each(joined)?;
                let (executor, file, upload, meter) = (self.clone(), file.clone(), upload.clone(), meter.clone());
                let (crcs, sharing) = (crcs.clone(), sharing.clone());
                parts.spawn(async move {
                    let _admitted = admitted;
                    match sharing {
                        Some(sharing) => {
                            executor.delegate_part(&sharing, (&*file, &*upload), range, &meter, &crcs).await
                        }
                        None => executor.write_part(&*file, &*upload, range, &meter, &crcs).await,
                    }
                });
            }
            drop(in_order);
            while let Some(outcome) = parts.join_next().await {
                joined(outcome)?;
            }
            Ok(())
        };
        let written: Result<()> = written.await;
        parts.shutdown().await;
        written?;
        before_finishing.await?;
        upload.finish().await.map(|()| crcs.whole())
    }

    pub(super) async fn write_part(
        &self,
        file: &dyn File,
        upload: &dyn Upload,
        range: Range<u64>,
        meter: &Arc<Meter>,
        crcs: &Arc<PartCrcs>,
    ) -> Result<()> {
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(3), Duration::MAX);
        let (mut failures, mut streak, mut farthest) = (0, Streak::default(), 0);
        loop {
            let turn = self.throttle.turn().await;
            let (this_try, began, read_failed) = (self.outage().begin(), Instant::now(), Arc::new(OnceLock::new()));
            let (note, read) = (read_failed.clone(), Arc::new(Counter::default()));
            let count = read.clone();
            let pieces =
                meter.count(file.read_part(range.clone())).inspect_ok(move |piece| _ = count.add(piece.len() as u64));
            let pieces = crcs.follow(range.start, pieces.inspect_err(move |_| _ = note.set(())).boxed());
            let Err(error) = self.job.unless_stopped(upload.write_part(range.clone(), pieces)).await else {
                turn.succeeded();
                if !range.is_empty() {
                    self.unavailable_in_a_row.reset();
                    self.outage().succeeded();
                }
                return Ok(());
            };
            failures += 1;
            tracing::debug!("try {failures} of a part failed: {error}");
            // A part can be a whole file of any size, and failures that are hours apart are no outage.
            if read.get() >= farthest + REAL_PROGRESS {
                (farthest, streak) = (read.get(), Streak::default());
                self.outage().succeeded();
            }
            let verdict = match error.kind {
                // Each block that is being written counts against a quota as a full one, so fewer may fit.
                ErrorKind::Full if !turn.is_alone => {
                    turn.was_too_many();
                    continue;
                }
                ErrorKind::Unavailable => match read_failed.get() {
                    Some(()) => self.outage().read_failed(&mut streak, Instant::now()),
                    None => self.outage().write_failed(this_try, &mut streak, Instant::now()),
                },
                _ => Verdict::FailTheFile,
            };
            match verdict {
                Verdict::TryAgain if failures > 1 && began.elapsed() < QUICK_REFUSAL => turn.was_too_many(),
                Verdict::TryAgain => drop(turn),
                Verdict::FailTheFile => return Err(error),
                Verdict::EndTheRun => {
                    self.job.abort(error.clone().at(&self.job.target));
                    return Err(error);
                }
            }
            self.job.unless_stopped(async { Ok(backoff.wait().await) }).await?;
        }
    }

    fn outage(&self) -> MutexGuard<'_, Outage> {
        self.outage.lock()
    }
}
