//! A few quick tries, for the faults of one DataNode.

use std::time::Duration;

use hadoop::Backoff;

use crate::{Error, Result};

/// Enough to get past a DataNode or two. The caller decides how long to outlast more than that.
const TRIES: u32 = 3;

pub(super) struct Patience {
    tries: u32,
    backoff: Backoff,
}

impl Default for Patience {
    fn default() -> Patience {
        Patience { tries: 0, backoff: Backoff::new(Duration::from_millis(50), Duration::from_secs(1), Duration::MAX) }
    }
}

impl Patience {
    /// Gives the error back, unless another try is due.
    pub async fn outlast(&mut self, error: Error) -> Result<()> {
        self.tries += 1;
        let is_due = matches!(error, Error::DataNodes(_)) && self.tries < TRIES && self.backoff.wait().await;
        if is_due { Ok(()) } else { Err(error) }
    }
}

pub(super) async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let mut patience = Patience::default();
    loop {
        match attempt().await {
            Err(error) => patience.outlast(error).await?,
            done => return done,
        }
    }
}
