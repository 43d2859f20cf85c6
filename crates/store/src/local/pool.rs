//! Runs brief system calls on few threads. Waking a thread for each call costs more than the call does.

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

/// A call that takes longer has waited for a disk or a server, and more threads can wait together.
const SLOW: Duration = Duration::from_millis(1);
const MOST_THREADS: usize = 32;
/// A thread hands over this many results at a time, and another comes to help when this many calls wait for each.
const BATCH: usize = 32;
const MOST_BUSY_THREADS: usize = 2;
/// In a rush, more calls come sooner than a thread could be woken for them.
const LINGER: Duration = Duration::from_micros(200);

type Reply = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Pool(Mutex<State>);

#[derive(Default)]
struct State {
    calls: VecDeque<Box<dyn FnOnce() -> Reply + Send>>,
    threads: usize,
}

impl Pool {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (sender, receiver) = oneshot::channel();
        self.state().calls.push_back(Box::new(move || {
            let outcome = catch_unwind(AssertUnwindSafe(call));
            Box::new(move || _ = outcome.map(|outcome| sender.send(outcome)))
        }));
        self.add_thread_if(|it| it.threads < MOST_BUSY_THREADS && it.calls.len() > it.threads * BATCH);
        receiver.await.unwrap_or_else(|_| Err(io::Error::other("howdah has a bug; please report the message above")))
    }

    fn add_thread_if(self: &Arc<Self>, is_needed: impl FnOnce(&State) -> bool) {
        let mut state = self.state();
        if is_needed(&state) {
            state.threads += 1;
            drop(state);
            let pool = self.clone();
            tokio::task::spawn_blocking(move || pool.serve());
        }
    }

    fn serve(self: Arc<Self>) {
        let (mut replies, mut served) = (Vec::<Reply>::new(), 0);
        loop {
            let (next, began) = (self.state().calls.pop_front(), Instant::now());
            let is_idle = next.is_none();
            replies.extend(next.map(|call| call()));
            let is_slow = !is_idle && began.elapsed() > SLOW;
            if is_slow {
                self.add_thread_if(|it| it.threads < MOST_THREADS && it.calls.len() > 1);
            }
            if is_idle || is_slow || replies.len() >= BATCH {
                served += replies.len();
                replies.drain(..).for_each(|reply| reply());
            }
            if is_idle && std::mem::take(&mut served) > BATCH / 4 {
                std::thread::sleep(LINGER);
            } else if is_idle && self.retire() {
                return;
            }
        }
    }

    fn retire(&self) -> bool {
        let mut state = self.state();
        let is_done = state.calls.is_empty();
        state.threads -= usize::from(is_done);
        is_done
    }
}
