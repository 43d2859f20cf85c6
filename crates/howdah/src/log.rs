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
    let format =
        tracing_subscriber::fmt::layer().with_target(false).with_writer(|| AboveTheBar).log_internal_errors(false);
    let format = if is_a_service { format.boxed() } else { format.without_time().boxed() };
    tracing_subscriber::registry().with(format).with(own_crates(verbosity)).init();
}

/// Libraries may log URLs and headers that hold secrets. Each name stands for all that begin with it.
fn own_crates(verbosity: u8) -> Targets {
    let level = [Level::WARN, Level::INFO].get(usize::from(verbosity)).copied().unwrap_or(Level::DEBUG);
    let of_commands = "howdah backup ingest repository distcp copy store metadata hdfs hbase hadoop crew yarn";
    let of_services = ["server", "howdah::serve", "ha::", "ha_rules"];
    Targets::new()
        .with_targets(of_commands.split(' ').map(|name| (name, level)))
        .with_targets(of_services.map(|name| (name, level.max(Level::INFO))))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_warnings_of_each_own_crate_are_shown_and_no_librarys() {
        let is_shown = |name: &str| own_crates(0).would_enable(&format!("{name}::module"), &Level::WARN);
        for directory in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap().flatten() {
            let manifest = std::fs::read_to_string(directory.path().join("Cargo.toml")).unwrap_or_default();
            let name = directory.file_name().to_string_lossy().replace('-', "_");
            assert!(is_shown(&name) || !manifest.contains("\ntracing"), "{name}");
        }
        assert!(!is_shown("hyper"));
    }
}
