//! Threads for blocking work, no more of them than have been busy at once.
//!
//! Tokio's count as free only after their result is out, so on a busy machine a chain of short tasks draws dozens, which
//! then take turns. The allocator keeps megabytes for each.

use std::io;
use std::sync::{Arc, mpsc};
use std::thread;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// A spool's tree is walked by recursion.
const STACK: usize = 8 << 20;

type Task = Box<dyn FnOnce() + Send>;

/// Dropping it ends them.
#[derive(Default)]
pub struct Threads {
    /// The last has worked most recently.
    free: Arc<Mutex<Vec<mpsc::Sender<Task>>>>,
}

impl Threads {
    /// The receiver fails if the work panics.
    pub fn start<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<oneshot::Receiver<T>> {
        let hand = self.free.lock().pop().map_or_else(hire, Ok)?;
        let ((answer, outcome), free, own) = (oneshot::channel(), self.free.clone(), hand.clone());
        let task = move || {
            let result = work();
            free.lock().push(own);
            let _ = answer.send(result);
        };
        // If its thread is gone, the task is dropped and the receiver tells.
        let _ = hand.send(Box::new(task));
        Ok(outcome)
    }
}

fn hire() -> io::Result<mpsc::Sender<Task>> {
    let (hand, tasks) = mpsc::channel::<Task>();
    let serve = move || tasks.into_iter().for_each(|task| task());
    thread::Builder::new().name("ingest-work".into()).stack_size(STACK).spawn(serve).map(|_| hand)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_chain_of_tasks_takes_one_thread_and_waits_for_no_other_task() {
        let (pool, (release, held)) = (Threads::default(), mpsc::channel::<()>());
        let stuck = pool.start(move || held.recv().is_ok()).unwrap();
        assert!(pool.start(|| panic!("on purpose")).unwrap().blocking_recv().is_err());
        let threads = (0..2000).map(|_| pool.start(|| thread::current().id()).unwrap().blocking_recv().unwrap());
        assert_eq!(HashSet::<_>::from_iter(threads).len(), 1);
        release.send(()).unwrap();
        assert!(stuck.blocking_recv().unwrap());
    }
}
