//! What all the steps of one command share.

use std::sync::Arc;

use copy::{Bandwidth, CancellationToken, Progress, Tenure};
use store::{Error, ErrorKind, Place, Result};

#[derive(Clone, Default)]
pub struct Run {
    pub progress: Arc<Progress>,
    pub stop: CancellationToken,
    /// For the cells that are scanned or written, and the archive's files that are read.
    pub bandwidth: Bandwidth,
    /// Takes the chunks of an export, and checks and writes those of an import.
    pub crew: Option<copy::Crew>,
}

impl Run {
    pub(crate) async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        copy::unless_interrupted(&self.stop, work).await
    }

    /// Does the work as the one run that may change an archive. It stops if the lock is lost.
    pub(crate) async fn owning<T, F>(&self, top: &Place, work: impl FnOnce(Arc<Tenure>, Run) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let tenure = Arc::new(Tenure::take(top, &self.stop).await?);
        let run = Run { stop: tenure.stop().clone(), ..self.clone() };
        let outcome = run.unless_stopped(work(tenure.clone(), run.clone())).await;
        let outcome = outcome.map_err(|error| tenure.loss().unwrap_or(error));
        let released = tenure.release().await;
        outcome.and_then(|done| released.map(|()| done))
    }
}

/// How many files are read, or blocks compressed, at once.
pub(crate) fn workers() -> usize {
    (std::thread::available_parallelism().map_or(1, usize::from) + 1).min(8)
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(other)?
}

pub(crate) fn other(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Other, cause)
}
