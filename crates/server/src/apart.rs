//! A job's work runs in a task of its own, so that a panic or a call that blocks holds up nothing else.

use std::time::Duration;

use backup::Watch;
use copy::CancellationToken;
use store::{Error, ErrorKind, Result};
use tokio::task::JoinSet;

/// A cluster that is down must not hold the process up, and Docker kills it after 10 s. The next start goes on as after
/// a crash.
const PATIENCE_AT_A_STOP: Duration = Duration::from_secs(8);

/// The task ends if this is dropped.
pub(crate) async fn apart<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let mut task = JoinSet::new();
    task.spawn(work);
    let ended = task.join_next().await.ok_or_else(Error::interrupted)?;
    ended.unwrap_or_else(|panic| Err(Error::new(ErrorKind::Other, panic)))
}

/// Like [`apart`], but after a stop it waits only for the job's `after` command, and for a little longer.
pub(crate) async fn until_given_up<T: Send + 'static>(
    stop: &CancellationToken,
    watch: &Watch,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let given_up = async {
        stop.cancelled().await;
        let after = watch.duty.done().await;
        tokio::time::sleep(PATIENCE_AT_A_STOP).await;
        after.and(Err(Error::interrupted()))
    };
    tokio::select! { outcome = apart(work) => outcome, outcome = given_up => outcome }
}
