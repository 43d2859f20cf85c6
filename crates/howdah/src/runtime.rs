//! The threads that do the work, set up to spend little CPU on being woken.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use copy::Progress;
use tokio::runtime::{Builder, Runtime};

/// Lets replies pile up, so that one wake-up handles many and their next calls share a packet.
const NAP: Duration = Duration::from_millis(5);
/// With fewer small files under way, a run waits for each reply, and a nap would only delay it.
const CROWD: u64 = 96;

static WATCHED: OnceLock<Arc<Progress>> = OnceLock::new();

/// One worker moves about a gigabyte a second. Idle ones cost CPU, because they are woken to look for work.
pub fn start() -> std::io::Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Builder::new_multi_thread()
        .worker_threads((cores / 2).clamp(1, 8))
        // Unoptimized, the deepest futures need more than the usual 2 MiB.
        .thread_stack_size(8 << 20)
        // Each keeps about half a MiB of what it has freed, and a slow disk would draw hundreds of them.
        .max_blocking_threads(64.max(4 * cores))
        .on_thread_park(nap_if_crowded)
        .enable_all()
        .build()
}

pub fn watch(progress: &Arc<Progress>) {
    WATCHED.get_or_init(|| progress.clone());
}

fn nap_if_crowded() {
    if WATCHED.get().is_some_and(|progress| progress.small_files_under_way.load(Relaxed) >= CROWD) {
        std::thread::sleep(NAP);
    }
}
