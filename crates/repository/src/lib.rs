//! A repository: restore points over blobs that are stored once, compressed and encrypted, in objects that never change.
//!
//! `docs/repository.md` has the format, and the invariants from which the order of every write follows.

mod backup;
mod blobs;
mod compare;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod ids;
mod index;
mod intake;
mod keys;
mod notices;
mod object_lock;
mod open;
mod pack;
mod points;
mod prune;
mod runs;
mod seal;
mod spares;
mod survey;
mod tails;
mod tasks;
mod tree;
mod vault;
mod verify;
mod view;
mod writer;

use std::sync::Arc;

pub use backup::Backup;
pub use ids::{BlobId, Lane, Run};
pub use intake::{Assembly, Changes, Commission, Inflow, Intake, OUTPUT, Outpost, Parcel, Taken, share};
pub use keys::{Key, Secret};
pub use open::Access;
pub use points::{FILES, HBASE, NAMENODE, PointRecord, Reading, StoredPoint};
pub use prune::{Freed, Pruning};
pub use tails::Tail;
pub use verify::{Damage, Findings, Scope};

/// What it has read of the index and the packs is kept, so each command opens its own.
pub struct Repository {
    vault: Arc<vault::Vault>,
    blobs: Arc<blobs::Blobs>,
    pages: tree::Pages,
    /// The name of the one that opened it.
    key: Option<String>,
}

/// None of this is part of the format. A simulation makes it all small, so that a few files meet every limit.
#[derive(Clone, Copy)]
pub struct Tuning {
    pub pack_size: usize,
    pub compression: i32,
    pub blobs_in_a_batch: usize,
    pub tables_in_a_merge: usize,
    /// On average.
    pub names_in_a_page: usize,
    /// While it waits for another host's run to show a sign of life.
    pub seconds_between_looks: u32,
    /// Claims do not name their process, so every run looks like another host's.
    pub is_anonymous: bool,
    /// For the random parts of names.
    pub seed: Option<u64>,
}

impl Default for Tuning {
    fn default() -> Tuning {
        Tuning {
            pack_size: 16 << 20,
            compression: seal::LEVEL,
            blobs_in_a_batch: 200_000,
            tables_in_a_merge: 8,
            names_in_a_page: 256,
            seconds_between_looks: 1,
            is_anonymous: false,
            seed: None,
        }
    }
}
