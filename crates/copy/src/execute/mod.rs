//! Applies a plan to the target, many operations at once.

mod crcs;
mod delegated;
mod directory;
mod file;
mod fitting;
mod label;
mod outage;
mod passage;
mod publish;
mod removal;
mod share;
mod throttle;
mod top;
mod transfer;
mod version;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::Mutex;
pub(crate) use share::Bench;
use store::{Error, ErrorKind, Path, Result};
pub(crate) use throttle::files_at_once;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SetOnce};
use tokio_util::task::TaskTracker;

use self::directory::Directory;
use self::fitting::Refusals;
use self::outage::Outage;
use self::throttle::Throttle;
use self::transfer::Meter;
use crate::Counter;
use crate::access::Ancestors;
use crate::job::Job;
use crate::lock::Lock;
use crate::plan::{DirectoryId, DirectoryOp, FileOp, Op, TOP};
use crate::preflight::Tops;
use crate::spool::Spool;

/// Beyond the files that were under way together, this many failures in a row show that no server will answer.
const MOST_UNAVAILABLE_IN_A_ROW: u64 = 20;

/// Enough to keep each worker busy, and to leave it a choice of those near it.
const BATCHES_FOR_A_WORKER: usize = 6;
const PARTS_FOR_A_WORKER: usize = 12;

pub(crate) struct Executor {
    job: Arc<Job>,
    top: Arc<Directory>,
    top_is_new: bool,
    ancestors: Ancestors,
    has_begun: AtomicBool,
    refusals: Refusals,
    slots: Arc<Semaphore>,
    slot_count: usize,
    throttle: Throttle,
    large_files: tokio::sync::Mutex<()>,
    unavailable_in_a_row: Counter,
    outage: Mutex<Outage>,
    /// For the parts that a master has given out, or is about to.
    shared_parts: Arc<Semaphore>,
    /// Each task that a master has given out holds it for reading, and one that found the target full for writing.
    room: tokio::sync::RwLock<()>,
    /// On a worker: the files that are too large for one.
    handed_back: Option<Mutex<Vec<FileOp>>>,
}

/// A directory between its `Enter` and its `Leave`.
#[derive(Default)]
struct Node {
    /// Nothing if it could not be entered. That one failure then stands for all that is in it.
    directory: SetOnce<Option<Arc<Directory>>>,
    tasks: TaskTracker,
}

struct Entered {
    node: Arc<Node>,
    parent: Arc<Node>,
    op: Arc<DirectoryOp>,
}

impl Executor {
    /// Locks the target. [`Executor::end`] must follow.
    pub async fn take(job: &Arc<Job>, tops: &mut Tops) -> Result<Arc<Executor>> {
        let top_is_new = tops.target.same_kind().is_none();
        let top = Arc::new(top::take(job, tops).await?);
        let slot_count = match job.shift.get() {
            Some(shift) => files_at_once(tops.round_trip).max(BATCHES_FOR_A_WORKER * shift.crew().size()),
            None => files_at_once(tops.round_trip).min(job.options.most_files_at_once.map_or(usize::MAX, usize::from)),
        };
        let executor = Executor::new(job, top, tops.round_trip, slot_count);
        Ok(Arc::new(Executor { top_is_new, ancestors: tops.ancestors.clone(), ..executor }))
    }

    fn new(job: &Arc<Job>, top: Arc<Directory>, round_trip: Duration, slot_count: usize) -> Executor {
        let workers = job.shift.get().map_or(0, |shift| shift.crew().size());
        Executor {
            job: job.clone(),
            refusals: Refusals::new(top.lock().user.clone()),
            top,
            top_is_new: false,
            ancestors: Ancestors::default(),
            has_begun: AtomicBool::default(),
            slots: Arc::new(Semaphore::new(slot_count)),
            slot_count,
            throttle: Throttle::new(round_trip, job.options.bandwidth.rate()),
            large_files: Default::default(),
            unavailable_in_a_row: Counter::default(),
            outage: Mutex::default(),
            shared_parts: Arc::new(Semaphore::new(PARTS_FOR_A_WORKER * workers)),
            room: Default::default(),
            handed_back: None,
        }
    }

    /// Returns when all is done, or when the job has stopped and what was under way is tidied up.
    pub async fn apply(self: &Arc<Self>, ops: &Spool<Op>) {
        let top =
            Arc::new(Node { directory: SetOnce::new_with(Some(Some(self.top.clone()))), tasks: TaskTracker::new() });
        let mut entered = BTreeMap::new();
        let dispatched = async {
            while let Some(op) = ops.next().await? {
                let slot = self.slot().await;
                self.dispatch(op, slot, &top, &mut entered)?;
            }
            Ok(())
        };
        if let Err(error) = self.job.unless_stopped(dispatched).await {
            self.job.abort(error);
        }
        entered.into_values().rev().for_each(|entered| self.spawn_leave(entered));
        top.tasks.close();
        top.tasks.wait().await;
    }

    fn dispatch(
        self: &Arc<Self>,
        op: Op,
        slot: Option<OwnedSemaphorePermit>,
        top: &Arc<Node>,
        entered: &mut BTreeMap<DirectoryId, Entered>,
    ) -> Result<()> {
        let disordered = || Error::new(ErrorKind::Other, "the plan names a directory that it has not entered");
        let node_of = |id| {
            if id == TOP { Ok(top.clone()) } else { entered.get(&id).map(|it| it.node.clone()).ok_or_else(disordered) }
        };
        match op {
            Op::Enter(parent, op) => {
                let (parent, node, op) = (node_of(parent)?, Arc::new(Node::default()), Arc::<DirectoryOp>::from(op));
                entered.insert(op.id, Entered { node: node.clone(), parent: parent.clone(), op: op.clone() });
                let entering = Entering(node);
                self.spawn(&parent, op.path.clone(), slot, |executor, parent| async move {
                    entering.set(executor.enter(&parent, &op).await?);
                    Ok(())
                });
            }
            Op::File(parent, op) => {
                let meter = Meter::new(&self.job, op.source.size);
                self.spawn(&node_of(parent)?, op.path.clone(), slot, |executor, directory| async move {
                    executor.file(&directory, *op, &meter).await
                });
            }
            Op::Delete(parent, extra) => {
                self.spawn(&node_of(parent)?, extra.path.clone(), slot, |executor, directory| async move {
                    executor.delete(&directory, extra).await
                })
            }
            Op::Sweep(parent, path) => {
                self.spawn(&node_of(parent)?, path.clone(), slot, |executor, directory| async move {
                    executor.sweep(&directory, &path).await
                })
            }
            Op::Batch(parent, batch) => {
                let node = node_of(parent)?;
                let path = batch.whole.as_deref().or(entered.get(&parent).map(|it| &*it.op)).map(|op| op.path.clone());
                self.spawn(&node, path.unwrap_or_default(), slot, |executor, directory| async move {
                    executor.delegate(&directory, *batch).await
                })
            }
            Op::Leave(id) => self.spawn_leave(entered.remove(&id).ok_or_else(disordered)?),
        }
        Ok(())
    }

    /// Runs `work` once the directory is there, unless the job has stopped by then.
    fn spawn<F: Future<Output = Result<()>> + Send + 'static>(
        self: &Arc<Self>,
        node: &Arc<Node>,
        path: Path,
        slot: Option<OwnedSemaphorePermit>,
        work: impl FnOnce(Arc<Executor>, Arc<Directory>) -> F + Send + 'static,
    ) {
        let (executor, waited) = (self.clone(), node.clone());
        node.tasks.spawn(self.job.supervised(async move {
            let _slot = slot;
            let directory = waited.directory.wait().await.clone();
            let Some(directory) = directory.filter(|_| !executor.job.stop.is_cancelled()) else { return };
            if let Err(error) = Box::pin(work(executor.clone(), directory.clone())).await {
                executor.fail(directory.lock(), &path, error).await;
            }
        }));
    }

    /// Runs even after a stop, to publish finished files and to put modes back.
    fn spawn_leave(self: &Arc<Self>, Entered { node, parent, op }: Entered) {
        let executor = self.clone();
        parent.clone().tasks.spawn(self.job.supervised(async move {
            node.tasks.close();
            node.tasks.wait().await;
            let (Some(parent), Some(directory)) = (parent.directory.wait().await, node.directory.wait().await) else {
                return;
            };
            let _slot = executor.slot().await;
            if let Err(error) = Box::pin(executor.leave(parent, directory, &op)).await {
                executor.fail(parent.lock(), &op.path, error).await;
            }
        }));
    }

    async fn slot(&self) -> Option<OwnedSemaphorePermit> {
        self.slots.clone().acquire_owned().await.ok()
    }

    async fn fail(&self, lock: &Lock, path: &Path, error: Error) {
        if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::NoKey)
            && self.unavailable_in_a_row.add(1) >= self.slot_count as u64 + MOST_UNAVAILABLE_IN_A_ROW
        {
            return self.job.abort(Error { place: None, ..error });
        }
        // When staging is taken away, everything in it is missing at once.
        match if error.kind == ErrorKind::NotFound { lock.renew().await } else { Ok(()) } {
            Err(lost) if lost.kind == ErrorKind::Refused => self.job.abort(lost),
            _ if self.job.stop.is_cancelled() => {}
            _ => self.job.fail(path, error),
        }
    }
}

/// Tells those who wait for a directory how entering it ended, whichever way that was.
struct Entering(Arc<Node>);

impl Entering {
    fn set(self, directory: Directory) {
        let _ = self.0.directory.set(Some(Arc::new(directory)));
    }
}

impl Drop for Entering {
    fn drop(&mut self) {
        let _ = self.0.directory.set(None);
    }
}
