//! The service as a whole: its jobs, and what they share.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use copy::{Bandwidth, CancellationToken};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use store::{Error, ErrorKind, Result};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::budget::Budget;
use crate::clock::Clock;
use crate::history::History;
use crate::home::Home;
use crate::ingests::ShownIngest;
use crate::job::{Job, Point};
use crate::memory::Memory;
use crate::notify::{Channel, Channels};
use crate::run::{FailedPath, Run};
use crate::seat::Seat;
use crate::status::Overview;

const TICK: Duration = Duration::from_secs(1);
const LOOKS_AT_ONCE: usize = 8;
const ALERTS_AT_ONCE: usize = 4;
pub(crate) const PATIENCE_WITH_A_TARGET: Duration = Duration::from_secs(60);

/// All that a reload can change.
pub struct Plan {
    pub jobs: Vec<Arc<Job>>,
    pub concurrency: NonZeroU16,
    pub budget: Budget,
    pub channels: Channels,
}

#[derive(Clone)]
pub struct Service(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub home: Home,
    pub history: History,
    pub clock: Clock,
    pub stop: CancellationToken,
    pub bandwidth: Bandwidth,
    /// One for each run that may go on at once.
    pub turns: Arc<Semaphore>,
    /// For questions to a cluster outside a run.
    pub looks: Semaphore,
    /// For each channel, so that one which hangs holds up no other.
    pub deliveries: [Semaphore; Channel::ALL.len()],
    started: Timestamp,
    current: Mutex<Current>,
    _lock: File,
}

#[derive(Default)]
struct Current {
    plan: Option<Arc<Plan>>,
    /// One whose job has left stays, so that the job cannot overlap itself by coming back.
    seats: BTreeMap<String, Arc<Seat>>,
    tasks: Vec<JoinHandle<()>>,
    configuration_error: Option<String>,
    ingests: Vec<ShownIngest>,
}

impl Service {
    /// It sets the rate of `bandwidth`, which the jobs' work is held to. Cancelling `stop` interrupts the runs.
    pub async fn start(
        home: Home,
        plan: Plan,
        bandwidth: Bandwidth,
        clock: Clock,
        stop: CancellationToken,
    ) -> Result<Service> {
        let (lock, history) = (home.lock().await?, History::new(&home));
        // A full disk is no reason to make no backups.
        match history.end_stale_runs().await {
            Err(error) if error.kind == ErrorKind::Invalid => return Err(error),
            outcome => outcome.unwrap_or_else(|error| tracing::warn!("{error}")),
        }
        let service = Service(Arc::new(Shared {
            home,
            history,
            started: clock(),
            clock,
            stop,
            bandwidth,
            turns: Arc::new(Semaphore::new(0)),
            looks: Semaphore::new(LOOKS_AT_ONCE),
            deliveries: Channel::ALL.map(|_| Semaphore::new(ALERTS_AT_ONCE)),
            current: Mutex::default(),
            _lock: lock,
        }));
        service.reload(plan).await;
        let ticking = tokio::spawn(service.clone().keep_ticking());
        service.current().tasks.push(ticking);
        Ok(service)
    }

    /// A run that is under way ends as it began.
    pub async fn reload(&self, plan: Plan) {
        let (plan, history) = (Arc::new(plan), &self.0.history);
        let names = Vec::from_iter(plan.jobs.iter().map(|job| job.name.as_str()));
        history.forget_all_but(&names).await.unwrap_or_else(|error| tracing::warn!("{error}"));
        let memories = history.memories().await.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default();
        self.adopt(plan, memories);
        self.tick();
    }

    pub fn show_ingests(&self, ingests: Vec<ShownIngest>) {
        self.current().ingests = ingests;
    }

    pub fn refuse_reload(&self, error: &Error) {
        self.current().configuration_error = Some(error.to_string());
    }

    /// Returns once it has been stopped, and every run has ended.
    pub async fn ended(&self) {
        self.0.stop.cancelled().await;
        let tasks = std::mem::take(&mut self.current().tasks);
        futures_util::future::join_all(tasks).await;
    }

    pub fn overview(&self) -> Overview {
        let (now, ingests) = ((self.0.clock)(), self.current().ingests.clone());
        let (ingests, current) = (ingests.iter().map(|ingest| ingest.status(now)).collect(), self.current());
        Overview {
            ingests,
            now,
            started: self.0.started,
            configuration_error: current.configuration_error.clone(),
            bandwidth: self.0.bandwidth.rate().map(u64::from),
            jobs: current.seats.values().filter_map(|seat| seat.status(now)).collect(),
        }
    }

    /// Newest first.
    pub async fn runs(&self, job: &str) -> Result<Vec<Run>> {
        self.0.history.runs(&self.find(job)?.1.name).await
    }

    pub async fn failed_paths(&self, run: i64) -> Result<Vec<FailedPath>> {
        self.0.history.failed_paths(run).await?.ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no such run"))
    }

    /// Asks the target. Oldest first.
    pub async fn points(&self, job: &str) -> Result<Vec<Point>> {
        let (seat, job) = self.find(job)?;
        seat.points(&job, self).await
    }

    pub(crate) fn plan(&self) -> Option<Arc<Plan>> {
        self.current().plan.clone()
    }

    /// The seats of the jobs that run after this one.
    pub(crate) fn followers_of(&self, name: &str) -> Vec<Arc<Seat>> {
        let follows = |seat: &&Arc<Seat>| seat.job().is_some_and(|job| job.triggers.after_job.as_deref() == Some(name));
        self.current().seats.values().filter(follows).cloned().collect()
    }

    fn find(&self, name: &str) -> Result<(Arc<Seat>, Arc<Job>)> {
        let job = self.current().seats.get(name).and_then(|seat| Some((seat.clone(), seat.job()?)));
        job.ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no such job"))
    }

    fn adopt(&self, plan: Arc<Plan>, mut memories: HashMap<String, Memory>) {
        let (current, now) = (&mut *self.current(), (self.0.clock)());
        let before = current.plan.replace(plan.clone()).map_or(0, |old| old.concurrency.get());
        self.0.turns.add_permits(plan.concurrency.get().saturating_sub(before).into());
        // Turns that are in use are taken away as they end.
        let fewer = self.0.turns.clone().acquire_many_owned(before.saturating_sub(plan.concurrency.get()).into());
        tokio::spawn(async { fewer.await.map(|turns| turns.forget()) });
        let jobs = HashMap::<_, _>::from_iter(plan.jobs.iter().map(|job| (&job.name, job)));
        for name in jobs.keys() {
            current.seats.entry((*name).clone()).or_insert_with(|| {
                let seat = Arc::new(Seat::new(name, memories.remove(*name).unwrap_or_default()));
                current.tasks.push(tokio::spawn(seat.clone().serve(self.clone())));
                seat
            });
        }
        current.seats.iter().for_each(|(name, seat)| seat.define(jobs.get(name).map(|job| (*job).clone()), now));
        current.configuration_error = None;
    }

    async fn keep_ticking(self) {
        while self.0.stop.run_until_cancelled(sleep(TICK)).await.is_some() {
            self.tick();
        }
    }

    fn tick(&self) {
        let (paused, current) = (self.0.home.paused(), self.current());
        self.0.bandwidth.set_rate(current.plan.as_ref().and_then(|plan| plan.budget.at((self.0.clock)())));
        if let Ok(paused) = paused {
            current.seats.iter().for_each(|(name, seat)| seat.set_paused(paused.contains(name)));
        }
    }

    fn current(&self) -> MutexGuard<'_, Current> {
        self.0.current.lock()
    }
}
