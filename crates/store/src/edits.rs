//! A store's log of what has happened in it.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Path, Result};

/// How far a log has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub txid: i64,
    /// The number and the fingerprint of an edit that was read, by which the log is known again.
    pub(crate) landmark: Option<(i64, u32)>,
}

/// Paths start at the directory that is watched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A file has been given new bytes, and closed.
    Written(Path),
    /// It has new attributes, or is a new directory.
    Touched(Path),
    Renamed {
        from: Path,
        to: Path,
    },
    /// It came from outside, with all that is under it.
    Arrived(Path),
    /// It was deleted, or went outside.
    Left(Path),
}

pub struct Edits {
    /// Each with the number of its edit.
    pub events: Vec<(i64, Event)>,
    pub cursor: Cursor,
    /// Nothing had happened beyond the cursor.
    pub is_all: bool,
}

/// Both reads fail with `Changed` if edits after the cursor are lost, or the store has gone back to before it.
#[async_trait]
pub trait EditLog: Send + Sync {
    async fn end(&self) -> Result<Cursor>;

    /// The next edits, as far as they concern `directory`. A log can be out of reach for a while, and then gives none.
    async fn read(&self, directory: &Path, after: Cursor) -> Result<Edits>;

    /// Makes sure that the log is the one that the cursor came from, after a time in which it was not watched.
    async fn recognize(&self, cursor: Cursor) -> Result<()>;
}
