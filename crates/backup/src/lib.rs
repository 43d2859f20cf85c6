//! Restore points: making, keeping, restoring and proving them.
//!
//! Whatever holds points is an [`Archive`], and the verbs that read or prune them know no more of it. A [`mirror`] is one.

mod archive;
mod checksums;
pub mod drill;
pub mod history;
pub mod mirror;
mod point;
pub mod restore;
pub mod retention;
mod snapshotted;
mod tree;
pub mod verify;
pub mod when;

pub use archive::{Archive, Pruned, Watch, open};
pub use point::{Choice, Point, State};
pub use snapshotted::between_snapshots;
