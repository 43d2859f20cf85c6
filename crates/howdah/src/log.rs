//! Standard error, which the log shares with the progress bar.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use indicatif::MultiProgress;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

struct AboveTheBar;

pub fn start(verbosity: u8) {
    let level = [Level::WARN, Level::INFO].get(usize::from(verbosity)).copied().unwrap_or(Level::DEBUG);
    // Libraries may log URLs and headers that hold secrets.
    let own_crates = Targets::new().with_targets(
        ["howdah", "backup", "repository", "distcp", "copy", "store", "hdfs", "hadoop"].map(|name| (name, level)),
    );
    let format = tracing_subscriber::fmt::layer().without_time().with_target(false).with_writer(|| AboveTheBar);
    tracing_subscriber::registry().with(format.log_internal_errors(false)).with(own_crates).init();
}

/// A log that cannot be written is no reason to stop.
pub fn line(text: impl Display) {
    let _ = AboveTheBar.write_all(format!("{text}\n").as_bytes());
}

impl Write for AboveTheBar {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
