//! The copy engine.
//!
//! A walk merges the listings of two trees into a plan, which is a stream of operations. An executor applies the plan
//! to the target, or a rehearsal tells what it would do. Paths in plans and reports start at the top of the trees.

mod access;
mod aside;
mod bandwidth;
mod compare;
mod encryption;
mod execute;
mod filter;
mod guard;
mod job;
mod keeping;
mod lock;
mod options;
mod plan;
mod preflight;
mod progress;
mod rehearse;
mod report;
mod run;
mod selection;
mod snapshot_diff;
mod source;
mod spool;
pub mod spread;
mod tenure;
mod walk;
mod warden;

pub use access::{exposes, exposes_to_its_owner};
pub use aside::{ASIDE_PATTERN, is_aside};
pub use bandwidth::Bandwidth;
pub use compare::{Attribute, crc_of};
pub use crew::Crew;
pub use filter::{Filter, PathTest, Whose, holds_for_all_of};
pub use job::{ends_the_run, unless_interrupted};
pub use keeping::{Asked, Keeping};
pub use lock::{Liveness, Loan, Owner, Presence, is_run_directory};
pub use options::{Comparison, ComparisonByPath, Homecoming, Mode, Options};
pub use plan::Amount;
pub use preflight::{REPOSITORY_MARKER, is_empty};
pub use progress::{Counter, Counts, Progress};
pub use report::{Action, Change, Failure, NotKept, Outcome, Report, Visit};
pub use run::run;
pub use selection::Selection;
pub use snapshot_diff::{Fate, SnapshotDiff};
pub use source::Source;
pub use spool::Spool;
pub use tenure::Tenure;
pub use tokio_util::sync::CancellationToken;
pub use warden::{Permit, Step, Warden};
