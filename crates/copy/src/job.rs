//! What all the tasks of a run share: the two sides, the options, the record, and the signal to stop.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use parking_lot::Mutex;
use store::{Error, ErrorKind, Kind, Path, Place, Result};
use tokio_util::sync::CancellationToken;

use crate::aside::MovedAside;
use crate::compare::Rules;
use crate::encryption::KeyProofs;
use crate::spool::Spool;
use crate::spread::messages::Record;
use crate::{
    Action, Amount, Attribute, Change, Comparison, Failure, Keeping, Mode, NotKept, Options, Progress, Report, Source,
    Visit,
};

pub(crate) struct Job {
    pub source: Source,
    pub target: Place,
    pub options: Options,
    pub rules: Rules,
    pub progress: Arc<Progress>,
    /// If workers do the listing and the copying.
    pub shift: OnceLock<crew::Shift>,
    pub key_proofs: Arc<KeyProofs>,
    pub moved_aside: MovedAside,
    /// Cancelled by the user, or by the first error that ends the run.
    pub stop: CancellationToken,
    /// What is left of it.
    allowance: Mutex<Option<Amount>>,
    error: OnceLock<Error>,
    not_kept: Mutex<BTreeMap<Attribute, NotKept>>,
    changes: Arc<Spool<Change>>,
    failures: Arc<Spool<Failure>>,
}

/// Whether it would meet every other file too.
pub fn ends_the_run(error: &Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind, Unreachable | ReadOnly | Full | Invalid | Refused | Interrupted)
}

/// For work that may be dropped at any point.
pub async fn unless_interrupted<T>(interrupt: &CancellationToken, work: impl Future<Output = Result<T>>) -> Result<T> {
    interrupt.run_until_cancelled(work).await.unwrap_or_else(|| Err(Error::interrupted()))
}

pub(crate) fn interruption() -> Error {
    Error::new(ErrorKind::Interrupted, "interrupted; what was finished is kept, and the same command resumes")
}

impl Job {
    pub fn new(
        source: Source,
        target: Place,
        options: Options,
        progress: Arc<Progress>,
        stop: CancellationToken,
    ) -> Job {
        let is_blind = !source.top.store.has_bytes() || !target.store.has_bytes();
        let rules = Rules::between(source.abilities(), target.store.abilities(), &options, is_blind);
        Job::by(rules, (source, target), options, progress, stop)
    }

    /// On a worker, each task has a record of its own, which counts only if it reaches the master.
    pub fn for_a_task(&self, options: Options, pass: u64, stop: CancellationToken) -> Job {
        let job = Job::by(self.rules, (self.source.clone(), self.target.clone()), options, Arc::default(), stop);
        job.progress.passes.add(pass);
        Job { key_proofs: self.key_proofs.clone(), ..job }
    }

    fn by(
        rules: Rules,
        (source, target): (Source, Place),
        options: Options,
        progress: Arc<Progress>,
        stop: CancellationToken,
    ) -> Job {
        Job {
            rules,
            allowance: Mutex::new(options.allowance),
            shift: OnceLock::new(),
            key_proofs: Arc::default(),
            moved_aside: MovedAside::default(),
            source,
            target,
            options,
            progress,
            stop,
            error: OnceLock::new(),
            not_kept: Mutex::default(),
            changes: Arc::default(),
            failures: Arc::default(),
        }
    }

    /// Later passes see the same files again, and must not count them again.
    pub fn is_first_pass(&self) -> bool {
        self.progress.passes.get() <= 1
    }

    /// Whether the source's top stands for itself, and not only for what is gathered in it.
    pub fn has_own_top(&self) -> bool {
        self.source.gathered.is_none() || self.options.keeping.asked().is_none_or(|asked| asked.for_the_top)
    }

    /// Later passes trust what the first has compared or copied, and look only for what has come since.
    pub fn comparison(&self, path: &Path) -> Comparison {
        let Options { comparison, comparison_by_path, keeping, .. } = &self.options;
        match keeping {
            _ if self.is_first_pass() => comparison_by_path.as_ref().map_or(*comparison, |by_path| by_path.of(path)),
            Keeping::All | Keeping::AllWithPolicies => Comparison::SizeAndTime,
            Keeping::Only(_) => Comparison::Existence,
        }
    }

    /// Takes a file from the allowance, unless it does not fit.
    pub fn may_copy(&self, path: &Path, bytes: u64) -> bool {
        let Some(left) = &mut *self.allowance.lock() else { return true };
        if let Some((files, bytes)) = left.files.checked_sub(1).zip(left.bytes.checked_sub(bytes)) {
            *left = Amount { files, bytes };
            return true;
        }
        if self.options.allowance.is_some_and(|whole| bytes > whole.bytes) {
            tracing::warn!("{} is over the size limit by itself; raise the limit to copy it", self.source.join(path));
        }
        self.progress.deferred.add(1);
        false
    }

    pub fn visit(&self, visit: impl FnOnce() -> Visit) {
        self.options.observer.as_ref().inspect(|observer| observer(visit()));
    }

    /// For what a later pass would come upon again.
    pub fn visit_once(&self, visit: impl FnOnce() -> Visit) {
        if self.is_first_pass() {
            self.visit(visit);
        }
    }

    pub fn is_clean(&self) -> bool {
        !self.stop.is_cancelled() && self.progress.failed.get() == 0
    }

    pub fn check_running(&self) -> Result<()> {
        if self.stop.is_cancelled() { Err(interruption()) } else { Ok(()) }
    }

    /// For work that may be dropped at any point.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.stop.run_until_cancelled(work).await.unwrap_or_else(|| Err(interruption()))
    }

    /// A task that panics must end the run, or its work would be missing from a success.
    pub fn supervised<F: Future<Output = ()>>(self: &Arc<Self>, task: F) -> impl Future<Output = ()> + use<F> {
        let job = self.clone();
        AssertUnwindSafe(task).catch_unwind().map(move |outcome| {
            if outcome.is_err() {
                job.abort(Error::new(ErrorKind::Other, "howdah has a bug; please report the message above"));
            }
        })
    }

    pub fn abort(&self, error: Error) {
        if !self.stop.is_cancelled() {
            self.error.get_or_init(|| error);
        }
        self.stop.cancel();
    }

    pub fn fail(&self, path: &Path, error: Error) {
        if ends_the_run(&error) {
            return self.abort(error);
        }
        self.progress.failed.add(1);
        self.failures.push(&Failure { path: path.clone(), error }).unwrap_or_else(|error| self.abort(error));
    }

    pub fn vanished(&self, path: &Path) {
        tracing::info!("{} was gone before it could be copied", self.source.join(path));
        self.progress.vanished.add(1);
    }

    pub fn unchanged(&self) {
        self.progress.unchanged.add(self.is_first_pass().into());
    }

    pub fn record(&self, change: Change) {
        let progress = &self.progress;
        match (&change.action, change.kind) {
            (Action::Delete, _) => 0,
            (Action::Update(_), _) => progress.updated.add(1),
            (_, Kind::Directory) => progress.directories.add(1),
            (Action::Append, _) => progress.appended.add(1) + progress.bytes.add(change.bytes),
            _ => progress.copied.add(1) + progress.bytes.add(change.bytes),
        };
        match self.options.mode {
            Mode::Copy => tracing::info!("{:?} {}", change.action, self.target.join(&change.path)),
            _ => self.changes.push(&change).unwrap_or_else(|error| self.abort(error)),
        }
    }

    pub fn not_kept(&self, path: &Path, attributes: impl IntoIterator<Item = Attribute>) {
        for attribute in attributes {
            // Few stores can be erasure-coded, and the bytes are the same without.
            if self.options.keeping.demands(attribute) && attribute != Attribute::ErasurePolicy {
                let cause = format!(
                    "it could not be given its source's {attribute}; run as a user who may set that, or do not ask for it"
                );
                return self.fail(path, self.target.join(path).error(ErrorKind::Denied, cause));
            }
            tracing::info!("{}: {attribute} not kept", self.target.join(path));
            let mut all = self.not_kept.lock();
            all.entry(attribute).or_insert_with(|| NotKept { count: 0, example: path.clone() }).count += 1;
        }
    }

    /// What has happened since the last one was taken.
    pub fn take_record(&self, visits: Vec<Visit>) -> Result<Record> {
        let unjudged = self.options.filter.test.as_ref().and_then(|test| test.failure());
        Ok(Record {
            counts: self.progress.take_counts(),
            failures: self.failures.drain().collect::<Result<_>>()?,
            not_kept: std::mem::take(&mut *self.not_kept.lock()),
            visits,
            error: self.error.get().cloned().or(unjudged).or_else(|| self.check_running().err()),
        })
    }

    pub fn absorb(&self, Record { counts, failures, not_kept, visits, error }: Record) {
        self.progress.add_counts(&counts);
        for (attribute, NotKept { count, example }) in not_kept {
            let mut all = self.not_kept.lock();
            all.entry(attribute).or_insert(NotKept { count: 0, example }).count += count;
        }
        visits.into_iter().for_each(|visit| self.visit(|| visit));
        let unrecorded = failures.iter().try_for_each(|failure| self.failures.push(failure)).err();
        error.or(unrecorded).into_iter().for_each(|error| self.abort(error));
    }

    pub fn report(&self) -> Report {
        Report {
            counts: self.progress.clone(),
            error: self.error.get().cloned().or_else(|| self.check_running().err()),
            not_kept: self.not_kept.lock().clone(),
            changes: self.changes.clone(),
            failures: self.failures.clone(),
        }
    }
}
