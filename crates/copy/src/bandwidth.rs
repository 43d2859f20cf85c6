//! Paces everything that a run reads, and ends those reads when the run stops.

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use store::{File, Pieces};
use tokio::time::{Instant, sleep_until};

use crate::job::Job;

/// How much of an idle time may be made up for.
const BURST: Duration = Duration::from_millis(100);

pub struct Bandwidth {
    rate: Option<NonZeroU64>,
    /// When the bytes let through so far are paid for.
    paid_until: Mutex<Instant>,
}

impl Bandwidth {
    pub fn new(rate: Option<NonZeroU64>) -> Bandwidth {
        Bandwidth { rate, paid_until: Mutex::new(Instant::now()) }
    }

    pub async fn pay(&self, bytes: usize) {
        let Some(rate) = self.rate else { return };
        let due = {
            let mut paid_until = self.paid_until.lock().unwrap_or_else(PoisonError::into_inner);
            let idle = paid_until.elapsed().saturating_sub(BURST);
            *paid_until += idle + Duration::from_secs_f64(bytes as f64 / rate.get() as f64);
            *paid_until
        };
        sleep_until(due).await;
    }
}

impl Job {
    pub fn read(self: &Arc<Self>, file: &dyn File, range: Range<u64>) -> Pieces {
        self.pace(file.read(range))
    }

    pub fn pace(self: &Arc<Self>, pieces: Pieces) -> Pieces {
        let paced = stream::try_unfold((self.clone(), pieces), |(job, mut pieces)| async move {
            let next = job.unless_stopped(async {
                let piece = pieces.try_next().await?;
                if let Some(piece) = &piece {
                    job.bandwidth.pay(piece.len()).await;
                }
                Ok(piece)
            });
            Ok(next.await?.map(|piece| (piece, (job, pieces))))
        });
        paced.boxed()
    }
}
