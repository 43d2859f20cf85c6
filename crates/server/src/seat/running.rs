//! Running a task each time that it is due, when its turn has come, and recording how it went.

use std::sync::Arc;

use backup::Watch;
use store::ErrorKind;
use tokio::sync::{MutexGuard, OwnedSemaphorePermit};
use tokio::time::Instant;

use super::waiting::Due;
use super::{Lane, Seat};
use crate::apart::until_given_up;
use crate::job::{Job, Outcome, Task};
use crate::run::{FailedPath, Run, Verdict};
use crate::status::Total;

/// What a run holds. They are taken in this order.
struct Turn<'a> {
    reading: Option<MutexGuard<'a, ()>>,
    _among_jobs: Option<OwnedSemaphorePermit>,
    writing: Option<MutexGuard<'a, ()>>,
}

/// While there is one, continuous replication stands aside.
struct WaitingWriter<'a>(&'a Seat);

impl<'a> Lane<'a> {
    pub(super) async fn run_when_due(mut self, task: Task) {
        let stop = &self.service.0.stop;
        // The wait is far longer than the run, so it is the run that is kept off the task's own memory.
        while let Some((due, turn)) = stop.run_until_cancelled(self.due_and_turn(task)).await {
            Box::pin(self.run(task, due, turn)).await;
        }
    }

    async fn due_and_turn(&mut self, task: Task) -> (Due, Turn<'a>) {
        loop {
            let (due, seat, turns) = (self.due(task).await, self.seat, self.service.0.turns.clone());
            let turn = async {
                let reading = if task == Task::Backup { None } else { Some(seat.reading.lock().await) };
                let _among_jobs = turns.acquire_owned().await.ok();
                let writing = if task == Task::Drill { None } else { Some(WaitingWriter::new(seat).lock().await) };
                Turn { reading: reading.or_else(|| seat.reading.try_lock().ok()), _among_jobs, writing }
            };
            let withdrawn = async { self.changes.wait_for(|state| !Lane::is_active(state, &due.job)).await.is_ok() };
            let turn = tokio::select! { biased; _ = withdrawn => continue, turn = turn => turn };
            // `howdah pause` promises that no run starts after it has returned.
            match self.service.0.home.is_paused(&seat.name) {
                true => seat.set_paused(true),
                false => return (due, turn),
            }
        }
    }

    async fn run(&self, task: Task, Due { job, serves }: Due, turn: Turn<'_>) {
        let (mut run, began) = (Run::begin(task, self.now()), Instant::now());
        let watch = self.watch();
        self.seat.state.send_modify(|state| _ = state.running.insert(task, (run.began, watch.progress.clone())));
        run.id = self.record(&run, &[]).await;
        let wants_to_prune = task == Task::Backup && job.prunes.is_none();
        let prunes = wants_to_prune && turn.reading.is_some();
        let outcome = perform(job.clone(), task, prunes, &watch).await;
        drop(turn.writing);
        run.verdict = outcome.verdict();
        let Outcome { error, point, failures, notes, is_incomplete } = outcome;
        let (error, counters) = (error.map(|error| error.to_string()), (&*watch.progress).into());
        run = Run { seconds: began.elapsed().as_secs_f64(), error, point, notes, counters, ..run };
        run.id = self.record(&run, &failures).await;
        if task == Task::Backup && run.point.is_some() {
            self.service.0.stop.run_until_cancelled(self.ask_the_target(&job)).await;
        }
        if task == Task::Backup && run.point.is_some() && !is_incomplete {
            self.seat.wake_followers(self.service).await;
        }
        self.seat.note_of(&job, |memory| {
            let agenda = memory.agendas.entry(task).or_default();
            agenda.finish(&run, serves.unwrap_or(run.began), job.schedule(task), job.retry_after);
            memory.last.extend((run.verdict != Verdict::Interrupted).then(|| (task, run.clone())));
            // A drill was reading a point that the rules might have let go.
            if wants_to_prune && !prunes && run.point.is_some() {
                memory.owe(Task::Prune, self.now());
            }
        });
        // Its trigger may have been taken away meanwhile.
        self.seat.job().inspect(|job| self.seat.note(|memory| memory.adopt(job, self.now())));
        self.count(&run);
    }

    pub(super) fn watch(&self) -> Watch {
        Watch { interrupt: self.service.0.stop.child_token(), ..Watch::default() }
    }

    async fn record(&self, run: &Run, failures: &[FailedPath]) -> Option<i64> {
        let recorded = self.service.0.history.record(&self.seat.name, run, failures).await;
        recorded.inspect_err(|error| tracing::warn!("{error}")).ok()
    }

    fn count(&self, run: &Run) {
        let Run { task, verdict, seconds, .. } = *run;
        let details = run.point.iter().chain(&run.error).map(|text| format!("; {}", crate::one_line(text)));
        let (name, details) = (&self.seat.name, String::from_iter(details));
        tracing::info!("{name}: {} {} in {seconds:.1} s{details}", task.word(), verdict.word());
        self.seat.state.send_modify(|state| {
            state.running.remove(&task);
            let old = state.totals.extract_if(.., |total| (total.task, total.verdict) == (task, verdict)).next();
            let (runs, bytes) = old.map_or((0, 0), |total| (total.runs, total.bytes));
            state.totals.push(Total { task, verdict, runs: runs + 1, bytes: bytes + run.counters.bytes });
        });
    }
}

async fn perform(job: Arc<Job>, task: Task, prunes: bool, watch: &Watch) -> Outcome {
    let (stop, own) = (&watch.interrupt, watch.clone());
    let work = async move {
        match task {
            Task::Backup => job.work.back_up(prunes, &own).await,
            Task::Drill => job.work.drill(&own).await,
            Task::Prune => job.work.prune(&own).await,
        }
    };
    let mut outcome = until_given_up(stop, watch, work).await.unwrap_or_else(Outcome::from);
    // An interrupted run is made again at once, so nothing but a stop may count as that.
    if let Some(error) = outcome.error.as_mut().filter(|it| it.kind == ErrorKind::Interrupted && !stop.is_cancelled()) {
        error.kind = ErrorKind::Other;
    }
    outcome
}

impl<'a> WaitingWriter<'a> {
    fn new(seat: &'a Seat) -> Self {
        seat.state.send_modify(|state| state.writers_waiting += 1);
        WaitingWriter(seat)
    }

    async fn lock(self) -> MutexGuard<'a, ()> {
        self.0.writing.lock().await
    }
}

impl Drop for WaitingWriter<'_> {
    fn drop(&mut self) {
        self.0.state.send_modify(|state| state.writers_waiting -= 1);
    }
}
