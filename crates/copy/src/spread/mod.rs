//! A run whose listing, comparing, copying and deleting are done by a crew's workers.
//!
//! The master runs the same steps as a run by itself. Its walk has each directory listed by a worker, and gets the files
//! back in batches that it never opens. Its executor enters and leaves the directories, and gives the batches out.

pub(crate) mod batches;
pub(crate) mod messages;
#[doc(hidden)]
pub mod simulated;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crew::{Errand, Post, Trade};
use parking_lot::Mutex;
use store::{Atlas, Result};

use self::messages::{Applied, Briefing, Record, Task};
use crate::execute::Bench;
use crate::job::Job;
use crate::source::SourceDirections;
use crate::walk::Walk;
use crate::{Bandwidth, CancellationToken, Options, PathTest, Visit};

pub const TRADE: &str = "copy";
/// For one batch on each worker, in all. A NameNode gains nothing from more, and its other users would wait.
const FILES_OF_A_CREW: usize = 1024;

/// What a worker has of its own.
#[derive(Clone)]
pub struct Kit {
    pub source: Arc<dyn Atlas>,
    pub target: Arc<dyn Atlas>,
    /// This worker's own limit.
    pub bandwidth: Bandwidth,
    /// Undoes [`PathTest::pack`].
    pub unpack_test: fn(&[u8]) -> Result<Arc<dyn PathTest>>,
}

struct Copying {
    /// It does nothing itself. Each task has one like it.
    job: Job,
    is_observed: bool,
    bench: Bench,
}

/// What a task's observer has heard, for the master's.
#[derive(Clone, Default)]
pub(crate) struct Observed(Arc<Mutex<Vec<Visit>>>);

pub(crate) fn brief(job: &Job, round_trip: Duration) {
    let options = &job.options;
    let Some(crew) = options.crew.as_ref().filter(|_| options.warden.is_none() && options.allowance.is_none()) else {
        return;
    };
    let briefing = Briefing {
        source: SourceDirections::of(&job.source),
        target: job.target.directions(),
        options: options.clone(),
        test: options.filter.test.as_ref().map(|test| test.pack()),
        is_observed: options.observer.is_some(),
        rate: options.bandwidth.rate(),
        round_trip,
        files_at_once: (FILES_OF_A_CREW / crew.size()).clamp(4, 256),
    };
    job.shift.get_or_init(|| crew.open(TRADE, &briefing, options.bandwidth.shared()));
}

pub async fn set_up(briefing: &[u8], post: Post, kit: &Kit) -> Result<Arc<dyn Trade>> {
    let Briefing { source, target, mut options, test, is_observed, rate, round_trip, files_at_once } =
        crew::decode(briefing)?;
    let (source, target) = (source.follow(&*kit.source).await?, target.follow(&*kit.target).await?);
    options.filter.test = test.map(|test| (kit.unpack_test)(&test)).transpose()?;
    options.bandwidth = kit.bandwidth.at(&post).within(&Bandwidth::new(rate));
    let job = Job::new(source, target, options, Arc::default(), CancellationToken::new());
    Ok(Arc::new(Copying { job, is_observed, bench: Bench::new(post, round_trip, files_at_once) }))
}

#[async_trait]
impl Trade for Copying {
    async fn perform(&self, task: &[u8], errand: &Errand) -> Result<()> {
        let ((pass, task), observed) = (crew::decode(task)?, Observed::default());
        let options = Options { observer: self.is_observed.then(|| observed.observer()), ..self.job.options.clone() };
        let job = &Arc::new(self.job.for_a_task(options, pass, errand.stop.child_token()));
        let moved = || job.progress.bytes_done.take();
        match task {
            Task::List(listing) => {
                let listed = job.unless_stopped(Walk::share(job, *listing, &observed, errand)).await;
                listed.map_err(|error| job.report().error.unwrap_or(error))
            }
            Task::Apply { site, batch, is_repeat } => {
                let applied = async {
                    let handed_back = self.bench.apply(job, site, batch, is_repeat).await?;
                    Ok(Applied { record: observed.take_record(job)?, handed_back })
                };
                errand.report(moved, applied).await
            }
            Task::Write(part) => errand.report(moved, self.bench.write(job, *part)).await,
        }
    }
}

impl Observed {
    fn observer(&self) -> Arc<dyn Fn(Visit) + Send + Sync> {
        let visits = self.0.clone();
        Arc::new(move |visit| visits.lock().push(visit))
    }

    pub fn take_record(&self, job: &Job) -> Result<Record> {
        job.take_record(std::mem::take(&mut *self.0.lock()))
    }
}
