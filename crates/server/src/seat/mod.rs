//! One job's place in the service. Each thing that goes on for the job is a loop over the seat's state.

mod following;
mod lookout;
mod running;
mod teller;
mod waiting;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use copy::Progress;
use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::sync::{Mutex, watch};

use crate::clock::elapsed;
use crate::job::{Job, Task};
use crate::memory::Memory;
use crate::notify::Channel;
use crate::service::Service;
use crate::status::{JobStatus, Running, Total};

/// Timers do not follow the wall clock, so a jump of it is seen this late.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub(crate) struct Seat {
    name: String,
    state: watch::Sender<State>,
    /// Held by whatever changes the target.
    writing: Mutex<()>,
    /// Held by a drill, and by whatever could take its point away.
    reading: Mutex<()>,
    /// Held while the target is asked, so that an old answer never replaces a newer one.
    asking: Mutex<()>,
    /// The memory as the history has it.
    saved: Mutex<String>,
}

#[derive(Default)]
struct State {
    /// Nothing once it has left the configuration.
    job: Option<Arc<Job>>,
    is_paused: bool,
    memory: Memory,
    /// Runs that wait for `writing`.
    writers_waiting: usize,
    running: BTreeMap<Task, (Timestamp, Arc<Progress>)>,
    totals: Vec<Total>,
}

/// One loop's view of a seat.
struct Lane<'a> {
    seat: &'a Seat,
    service: &'a Service,
    changes: watch::Receiver<State>,
}

impl Seat {
    pub fn new(name: &str, memory: Memory) -> Seat {
        let saved = Mutex::new(serde_json::json!(memory).to_string());
        let (state, [writing, reading, asking]) = (State { memory, ..State::default() }, [(); 3].map(Mutex::new));
        Seat { name: name.into(), state: watch::Sender::new(state), writing, reading, asking, saved }
    }

    pub async fn serve(self: Arc<Self>, service: Service) {
        let lane = || Lane { seat: &self, service: &service, changes: self.state.subscribe() };
        // These have nothing to finish.
        let watchers = async {
            let tellers = join_all(Channel::ALL.map(|channel| lane().tell(channel)));
            tokio::join!(lane().look_out(), lane().keep_saving(), lane().keep_announcing(), tellers)
        };
        tokio::join!(
            join_all(Task::ALL.map(|task| lane().run_when_due(task))),
            lane().follow(),
            service.0.stop.run_until_cancelled(watchers),
        );
        lane().say_last_words().await;
        self.save(&service).await;
    }

    pub fn job(&self) -> Option<Arc<Job>> {
        self.state.borrow().job.clone()
    }

    pub fn define(&self, job: Option<Arc<Job>>, now: Timestamp) {
        self.state.send_modify(|state| {
            job.iter().for_each(|job| state.memory.adopt(job, now));
            state.job = job;
        });
    }

    pub fn set_paused(&self, is_paused: bool) {
        if self.state.send_if_modified(|state| std::mem::replace(&mut state.is_paused, is_paused) != is_paused) {
            if is_paused {
                self.note(Memory::stop_waiting);
            }
            tracing::info!("{}: {}", self.name, if is_paused { "paused" } else { "resumed" });
        }
    }

    pub fn status(&self, now: Timestamp) -> Option<JobStatus> {
        let state = self.state.borrow();
        let running = state.running.iter().map(|(task, (began, progress))| Running::new(*task, *began, progress));
        let status = JobStatus::new(state.job.as_ref()?, &state.memory, state.is_paused, now);
        Some(JobStatus { running: running.collect(), totals: state.totals.clone(), ..status })
    }

    fn recall<T>(&self, read: impl FnOnce(&Memory) -> T) -> T {
        read(&self.state.borrow().memory)
    }

    /// The loops are woken only if it changes something.
    fn note(&self, change: impl FnOnce(&mut Memory)) {
        self.state.send_if_modified(|state| {
            let before = state.memory.clone();
            change(&mut state.memory);
            state.memory != before
        });
    }

    /// What was found out about a source or target that the job no longer has is dropped.
    fn note_of(&self, job: &Job, change: impl FnOnce(&mut Memory)) {
        self.note(|memory| {
            if memory.is_about(job) {
                change(memory);
            }
        });
    }

    async fn save(&self, service: &Service) {
        let mut saved = self.saved.lock().await;
        let memory = self.recall(|memory| serde_json::json!(memory).to_string());
        if *saved != memory {
            match service.0.history.remember(&self.name, &memory).await {
                Ok(()) => *saved = memory,
                Err(error) => tracing::warn!("{error}"),
            }
        }
    }
}

impl Lane<'_> {
    fn now(&self) -> Timestamp {
        (self.service.0.clock)()
    }

    /// The job, unless it is paused. Any change from now on ends the next `rest`.
    fn active_job(&mut self) -> Option<Arc<Job>> {
        let state = self.changes.borrow_and_update();
        state.job.clone().filter(|_| !state.is_paused)
    }

    /// Whether the job is still as it was defined, and not paused.
    fn is_active(state: &State, job: &Arc<Job>) -> bool {
        !state.is_paused && state.job.as_ref().is_some_and(|current| Arc::ptr_eq(current, job))
    }

    /// Until that time, or until the state changes.
    async fn rest(&mut self, until: Option<Timestamp>) {
        let length = until.map_or(Duration::MAX, |time| elapsed(self.now(), time).min(LONGEST_SLEEP));
        let _ = tokio::time::timeout(length, self.changes.changed()).await;
    }

    async fn keep_saving(mut self) {
        loop {
            self.changes.mark_unchanged();
            self.seat.save(self.service).await;
            self.rest(None).await;
        }
    }
}
