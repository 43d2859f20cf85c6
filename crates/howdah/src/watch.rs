//! Runs a command's work where a person can follow it and stop it.

use backup::Watch;
use store::{Error, ErrorKind, Result};

use crate::on_yarn::cabin;
use crate::{interrupt, progress, runtime};

/// Shows the progress of `run`, and lets a signal stop it.
pub async fn watch<F: Future<Output: Send> + Send + 'static>(run: impl FnOnce(Watch) -> F) -> Result<F::Output> {
    let panicked = |panic| Error::new(ErrorKind::Other, panic);
    // A master's client does both.
    if let Some(cabin) = cabin::get() {
        let (progress, interrupt) = (cabin.progress.clone(), cabin.interrupt.clone());
        let watch = Watch { progress, interrupt, crew: Some(cabin.crew.clone()), ..Watch::default() };
        return tokio::spawn(run(watch)).await.map_err(panicked);
    }
    let watch = Watch { interrupt: interrupt::listen()?, ..Watch::default() };
    let counts = watch.progress.clone();
    runtime::watch(&counts);
    // On a worker, the run hands out its tasks without waking another thread for each.
    let run = tokio::spawn(run(watch));
    tokio::select! {
        outcome = run => outcome.map_err(panicked),
        never = progress::show(&counts) => match never {},
    }
}
