//! An HBase table's cells in chunks of time, on any store. `docs/hbase.md` has the stored format.
//!
//! Where chunks begin (`grid`) and which are due, stale, incomplete or old (`plan`) are pure functions. Times are
//! milliseconds since 1970, as in HBase.

mod archive;
mod contents;
pub mod drill;
pub mod export;
mod grid;
pub mod import;
mod index;
mod known;
mod live;
mod old_names;
mod pack;
pub mod plan;
mod prune;
mod run;
pub mod spread;
mod unpack;
mod verify;

pub use archive::Archive;
pub use contents::Contents;
pub use grid::{Grid, Length, Span, now, timestamp};
pub use index::{Chunk, File, Index, Lack};
pub use live::Live;
pub use run::Run;
