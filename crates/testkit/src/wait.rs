//! Polling with a deadline.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Generous, because several clusters may be starting on the same few cores.
const PATIENCE: Duration = Duration::from_secs(240);

/// Polls until `ready` holds, and panics if it never does. `what` completes "gave up waiting until ...".
#[track_caller]
pub fn wait_until(what: &str, mut ready: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !ready() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(100));
    }
}
