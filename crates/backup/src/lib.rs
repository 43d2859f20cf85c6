//! Restore points: making, keeping, restoring and proving them.
//!
//! Whatever holds points is an [`Archive`], and the verbs that read or prune them know no more of it. A [`mirror`] is one,
//! and a repository, in [`stored`], is the other.

mod alarm;
mod archive;
mod checksums;
mod commands;
mod comparing;
mod differences;
mod doomed;
pub mod drill;
mod group;
pub mod history;
pub mod mirror;
pub mod namenode;
mod names;
pub mod needs;
mod origin;
mod point;
mod recorded;
pub mod restore;
pub mod retention;
mod snapshotted;
pub mod stored;
pub mod tables;
mod tree;
pub mod verify;
pub mod when;

pub use archive::{Archive, Pruned, Pruning, Watch, is_a_repository, is_unused, open};
pub use commands::{Commands, Duty, run_command};
pub use differences::between_snapshots;
pub use group::together;
pub use point::{Choice, Point, State, require_one_source};
pub use repository::OUTPUT;
