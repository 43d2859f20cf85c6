//! How long DataNodes take to tell the NameNode of a block. `complete` fails until then, and each try costs the
//! NameNode its write lock, so the first try is timed to succeed about five times in six.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

#[derive(Default)]
pub(crate) struct ReportDelay {
    micros: AtomicU64,
}

impl ReportDelay {
    const LONGEST_MICROS: u64 = 100_000;

    pub fn usual(&self) -> Duration {
        Duration::from_micros(self.micros.load(Relaxed))
    }

    pub fn learn(&self, in_time: bool) {
        let old = self.micros.load(Relaxed);
        let new = if in_time { old - old / 100 } else { old + old / 20 + 50 };
        self.micros.store(new.min(Self::LONGEST_MICROS), Relaxed);
    }
}
