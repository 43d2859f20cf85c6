//! Work that is done off the task that asks for it.

use std::sync::LazyLock;

use store::{Error, ErrorKind, Result};
use tokio::sync::Semaphore;

/// Less than this is done sooner than it is handed to another thread.
const LEAST_FOR_A_THREAD: usize = 64 << 10;

/// More threads than cores would only hold more memory.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(1 + std::thread::available_parallelism().map_or(1, usize::from)));

/// Runs work on this many bytes where it does not hold up other tasks.
pub(crate) async fn compute<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes < LEAST_FOR_A_THREAD {
        return work();
    }
    // A task of its own waits for the core, since the caller may be a stream that nobody polls for a while.
    let computed = tokio::spawn(async move {
        let _core = CORES.acquire().await;
        joined(tokio::task::spawn_blocking(work).await)
    });
    joined(computed.await)
}

pub(crate) fn joined<T>(outcome: Result<Result<T>, tokio::task::JoinError>) -> Result<T> {
    outcome.map_err(|panic| Error::new(ErrorKind::Invalid, format!("howdah has a bug; please report it: {panic}")))?
}
