//! Ctrl-C and `kill`: the first stops the run cleanly, and the second at once.

use copy::CancellationToken;
use tokio::signal::unix::{SignalKind, signal};

use crate::exit::{Exit, system};
use crate::log;

pub fn listen() -> store::Result<CancellationToken> {
    let mut interrupts = signal(SignalKind::interrupt()).map_err(system)?;
    let mut terminations = signal(SignalKind::terminate()).map_err(system)?;
    let token = CancellationToken::new();
    let stop = token.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! { _ = interrupts.recv() => {}, _ = terminations.recv() => {} }
            if stop.is_cancelled() {
                std::process::exit(Exit::Interrupted as i32);
            }
            log::note("stopping; interrupt again to quit at once");
            stop.cancel();
        }
    });
    Ok(token)
}
