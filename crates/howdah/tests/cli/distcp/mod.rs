//! `howdah distcp`, in what Java's DistCp cannot judge: the hazards, Hadoop 1's flags, and what is howdah's own.

mod hazards;
mod limits;
mod live;
mod reports;
mod sharing;
mod snapshots;
pub mod stores;

use crate::command::{Ended, Howdah, howdah};
use crate::spot::Spot;

const ON_PURPOSE: &str = "-Dhowdah.distcp.allow-mass-delete=true";

pub fn distcp(flags: &str, paths: &[&Spot]) -> Howdah {
    howdah(["distcp"]).args(flags.split_whitespace()).args(paths)
}

/// Nothing if it is left out.
pub fn counter(ended: &Ended, name: &str) -> Option<u64> {
    ended.stderr.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix('=')?.parse().ok())
}

/// A local file with this text.
fn local_file(text: impl AsRef<[u8]>) -> String {
    let file = Spot::local();
    std::fs::write(file.on_disk(), text).unwrap();
    file.url
}
