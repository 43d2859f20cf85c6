//! Standard error, which the log shares with the progress bar.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{LazyLock, OnceLock};

use indicatif::MultiProgress;
use tokio::sync::mpsc;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

static COPIES: OnceLock<mpsc::UnboundedSender<String>> = OnceLock::new();

struct AboveTheBar;

/// A service tells of each run, and when.
pub fn start(verbosity: u8, is_a_service: bool) {
    let level = [Level::WARN, Level::INFO].get(usize::from(verbosity)).copied().unwrap_or(Level::DEBUG);
    // Libraries may log URLs and headers that hold secrets.
    let own_crates = Targets::new().with_targets(
        [
            "howdah",
            "backup",
            "ingest",
            "repository",
            "distcp",
            "copy",
            "store",
            "hdfs",
            "hbase",
            "hadoop",
            "crew",
            "yarn",
        ]
        .map(|name| (name, level)),
    );
    let own_crates = own_crates
        .with_targets(["server", "howdah::serve", "ha::", "ha_rules"].map(|name| (name, level.max(Level::INFO))));
    let format =
        tracing_subscriber::fmt::layer().with_target(false).with_writer(|| AboveTheBar).log_internal_errors(false);
    let format = if is_a_service { format.boxed() } else { format.without_time().boxed() };
    tracing_subscriber::registry().with(format).with(own_crates).init();
}

/// A log that cannot be written is no reason to stop.
pub fn line(text: impl Display) {
    let _ = AboveTheBar.write_all(format!("{text}\n").as_bytes());
}

pub fn note(text: impl Display) {
    line(format_args!("howdah: {text}"));
}

pub fn failure(error: impl Display) {
    line(format_args!("failed: {error}"));
}

/// Each line from now on.
pub fn copies() -> mpsc::UnboundedReceiver<String> {
    let (sender, lines) = mpsc::unbounded_channel();
    COPIES.get_or_init(|| sender);
    lines
}

impl Write for AboveTheBar {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        COPIES.get().inspect(|copies| _ = copies.send(String::from_utf8_lossy(bytes).trim_end().into()));
        BARS.suspend(|| io::stderr().write_all(bytes).map(|()| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
