//! Shows a run's progress: a bar on a terminal, and a line now and then in a log.

use std::io::{IsTerminal, stderr};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytesize::ByteSize;
use copy::{Amount, Counter, Progress};
use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::{Instant, sleep};

use crate::log;

const FRAME: Duration = Duration::from_millis(100);
const FIRST_LINE: Duration = Duration::from_secs(5);
const LONGEST_BETWEEN_LINES: Duration = Duration::from_secs(60);

/// Goes on until it is dropped.
pub async fn show(progress: &Progress) -> std::convert::Infallible {
    let bar = log::BARS.add(ProgressBar::no_length().with_finish(ProgressFinish::AndClear));
    bar.set_style(ProgressStyle::with_template("{bar:20} {wide_msg}").unwrap_or_else(|_| ProgressStyle::default_bar()));
    let (began, mut next_line) = (Instant::now(), FIRST_LINE);
    loop {
        sleep(FRAME).await;
        bar.set_length(cost(&progress.files_planned, &progress.bytes_planned).max(1));
        bar.set_position(cost(&progress.files_done, &progress.bytes_done));
        let status = status(progress, began.elapsed(), (bar.position() > 0).then(|| bar.eta()));
        if stderr().is_terminal() && !bar.is_hidden() {
            bar.set_message(status);
        } else if began.elapsed() >= next_line {
            next_line += next_line.min(LONGEST_BETWEEN_LINES);
            log::note(status);
        }
    }
}

/// From zero to one.
pub fn fraction(progress: &Progress) -> f32 {
    let planned = cost(&progress.files_planned, &progress.bytes_planned).max(1);
    (cost(&progress.files_done, &progress.bytes_done) as f32 / planned as f32).min(1.0)
}

fn cost(files: &Counter, bytes: &Counter) -> u64 {
    Progress::cost(Amount { files: files.get(), bytes: bytes.get() })
}

fn status(progress: &Progress, elapsed: Duration, left: Option<Duration>) -> String {
    let failed = Some(progress.failed.get()).filter(|count| *count > 0).map(|count| format!(", {count} failed"));
    // Some work has no files to count, such as a NameNode's image or a wait for HBase's master.
    if progress.files_planned.get() + progress.unchanged.get() == 0 && failed.is_none() {
        return format!("working for {:#}; {} so far", HumanDuration(elapsed), ByteSize(progress.bytes_done.get()));
    }
    let files = format!("{}/{} files", HumanCount(progress.files_done.get()), HumanCount(progress.files_planned.get()));
    let bytes = format!("{}/{}", ByteSize(progress.bytes_done.get()), ByteSize(progress.bytes_planned.get()));
    let rate = ByteSize((progress.bytes_done.get() as f64 / elapsed.as_secs_f64()) as u64);
    let outlook = match left {
        _ if !progress.is_listed.load(Relaxed) => {
            format!("listing ({} unchanged)", HumanCount(progress.unchanged.get()))
        }
        Some(left) => format!("{:#} left", HumanDuration(left)),
        None => "starting".into(),
    };
    format!("{files}, {bytes}, {rate}/s, {outlook}{}", failed.unwrap_or_default())
}
