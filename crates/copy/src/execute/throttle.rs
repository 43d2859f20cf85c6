//! How much is written at once: as much as latency calls for and memory allows, and less when the target objects.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// What one stream of a large file holds in memory.
const STREAM_BUFFER: u64 = 1 << 20;
/// However wide their stripes, this many streams run, so that some move bytes while others wait for a sync.
const LEAST_STRIPED_STREAMS: u64 = 4;
/// Under a bandwidth limit, more streams than give each this much would only finish their files later.
const LEAST_STREAM_RATE: u64 = 4 << 20;

/// A small file takes about eight round trips, so eight more for each millisecond keep a thousand a second moving.
/// The rest let a NameNode take calls, and sync its edits, in batches.
pub(crate) fn files_at_once(round_trip: Duration) -> usize {
    (256 + round_trip.as_micros() as usize / 125).min(512)
}

pub(super) struct Throttle {
    /// In KiB. A stream takes its length, up to `most_weight`.
    budget: Arc<Semaphore>,
    most_weight: u64,
    most_striped_weight: u64,
    writers: Semaphore,
    window: Mutex<Window>,
}

struct Window {
    limit: usize,
    most: usize,
    successes: usize,
}

pub(super) struct Turn<'a> {
    throttle: &'a Throttle,
    permit: tokio::sync::SemaphorePermit<'a>,
    /// No other write can run beside this one.
    pub is_alone: bool,
}

impl Throttle {
    pub fn new(round_trip: Duration, bandwidth: Option<NonZeroU64>) -> Throttle {
        let rate = bandwidth.map_or(u64::MAX, NonZeroU64::get);
        let streams = (8 + round_trip.as_millis() as u64).min(48);
        let budget = (streams * STREAM_BUFFER).min(rate).div_ceil(1024).max(2);
        let most = files_at_once(round_trip);
        Throttle {
            budget: Arc::new(Semaphore::new(budget as usize)),
            most_weight: (budget / (rate / LEAST_STREAM_RATE).clamp(2, streams)).max(1),
            most_striped_weight: budget / LEAST_STRIPED_STREAMS,
            writers: Semaphore::new(most),
            window: Mutex::new(Window { limit: most, most, successes: 0 }),
        }
    }

    /// `stripes` is the memory that the stream needs for erasure coding.
    pub async fn admit(&self, length: u64, stripes: u64) -> Option<OwnedSemaphorePermit> {
        let most = (self.most_weight + stripes.div_ceil(1024)).min(self.most_striped_weight).max(self.most_weight);
        self.budget.clone().acquire_many_owned(length.div_ceil(1024).min(most) as u32).await.ok()
    }

    pub async fn turn(&self) -> Turn<'_> {
        let permit = self.writers.acquire().await.expect("the semaphore is never closed");
        Turn { throttle: self, permit, is_alone: self.window.lock().limit == 1 }
    }
}

impl Turn<'_> {
    pub fn succeeded(self) {
        let mut window = self.throttle.window.lock();
        window.successes += 1;
        if window.limit < window.most && window.successes >= window.limit {
            (window.limit, window.successes) = (window.limit + 1, 0);
            self.throttle.writers.add_permits(1);
        }
    }

    /// From now on, one fewer than were running.
    pub fn was_too_many(self) {
        let mut window = self.throttle.window.lock();
        window.limit -= self.throttle.writers.forget_permits(usize::MAX);
        window.successes = 0;
        if window.limit > 1 {
            window.limit -= 1;
            self.permit.forget();
        }
    }
}
