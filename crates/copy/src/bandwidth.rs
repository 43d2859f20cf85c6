//! Paces everything that a run reads, and ends those reads when the run stops.

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crew::{Pace, Post};
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use store::{File, Pieces, Result};
use tokio::time::{Instant, sleep_until};

use crate::job::Job;

/// How much of an idle time may be made up for.
const BURST: Duration = Duration::from_millis(100);

/// Limits on the bytes read each second. Clones share them.
#[derive(Clone, Default)]
pub struct Bandwidth(Arc<[Arc<Limit>]>, Option<Post>);

struct Limit {
    /// Zero is none.
    rate: AtomicU64,
    /// When the bytes let through so far are paid for.
    paid_until: Mutex<Instant>,
}

impl Bandwidth {
    pub fn new(rate: Option<NonZeroU64>) -> Bandwidth {
        let limit = Limit { rate: rate.map_or(0, u64::from).into(), paid_until: Mutex::new(Instant::now()) };
        Bandwidth([Arc::new(limit)].into(), None)
    }

    /// Held to the other's limits too.
    pub fn within(&self, other: &Bandwidth) -> Bandwidth {
        Bandwidth([&self.0[..], &other.0].concat().into(), self.1.clone())
    }

    /// A worker's: held to its master's limits too.
    pub fn at(&self, post: &Post) -> Bandwidth {
        Bandwidth(self.0.clone(), Some(post.clone()))
    }

    /// The same limits, for a crew.
    pub fn shared(&self) -> Option<Pace> {
        let (rate, bandwidth) = (self.rate()?, self.clone());
        let pay = move |bytes| {
            let bandwidth = bandwidth.clone();
            async move { bandwidth.pay(bytes).await }.boxed()
        };
        Some(Pace { rate, pay: Arc::new(pay) })
    }

    pub fn rate(&self) -> Option<NonZeroU64> {
        self.0.iter().filter_map(|limit| NonZeroU64::new(limit.rate.load(Relaxed))).min()
    }

    pub fn set_rate(&self, rate: Option<NonZeroU64>) {
        self.0.iter().for_each(|limit| limit.rate.store(rate.map_or(0, u64::from), Relaxed));
    }

    pub async fn pay(&self, bytes: usize) {
        if let Some(post) = &self.1 {
            post.pay(bytes).await;
        }
        for limit in self.0.iter() {
            if let Some(due) = limit.charge(bytes) {
                sleep_until(due).await;
            }
        }
    }

    pub fn pace(&self, pieces: Pieces) -> Pieces {
        self.pace_by(pieces, |piece| piece.len())
    }

    pub fn pace_by<T: Send + 'static>(
        &self,
        items: BoxStream<'static, Result<T>>,
        length: fn(&T) -> usize,
    ) -> BoxStream<'static, Result<T>> {
        let bandwidth = self.clone();
        let paid = items.and_then(move |item| {
            let (bandwidth, length) = (bandwidth.clone(), length(&item));
            async move {
                bandwidth.pay(length).await;
                Ok(item)
            }
        });
        paid.boxed()
    }
}

impl Limit {
    fn charge(&self, bytes: usize) -> Option<Instant> {
        let rate = NonZeroU64::new(self.rate.load(Relaxed))?;
        let mut paid_until = self.paid_until.lock();
        let idle = paid_until.elapsed().saturating_sub(BURST);
        *paid_until += idle + Duration::from_secs_f64(bytes as f64 / rate.get() as f64);
        Some(*paid_until)
    }
}

impl Job {
    pub fn read(self: &Arc<Self>, file: &dyn File, range: Range<u64>) -> Pieces {
        self.pace(file.read(range))
    }

    pub fn pace(self: &Arc<Self>, pieces: Pieces) -> Pieces {
        let pieces = self.options.bandwidth.pace(pieces);
        let paced = stream::try_unfold((self.clone(), pieces), |(job, mut pieces)| async move {
            let next = job.unless_stopped(pieces.try_next()).await?;
            Ok(next.map(|piece| (piece, (job, pieces))))
        });
        paced.boxed()
    }
}
