//! The tasks of a run, and their replies. Each task travels with the number of its pass.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Range;
use std::time::Duration;

use crew::Need;
use serde::{Deserialize, Serialize};
use store::{Directions, Entry, Error, Name, Path};

use crate::encryption::Zoning;
use crate::plan::{DirectoryOp, Extra, FileOp, Totals};
use crate::source::SourceDirections;
use crate::walk::{Scope, Subdirectory};
use crate::{Amount, Attribute, Counts, Failure, Loan, NotKept, Options, Visit};

#[derive(Serialize, Deserialize)]
pub(crate) struct Briefing {
    pub source: SourceDirections,
    pub target: Directions,
    pub options: Options,
    pub test: Option<Vec<u8>>,
    pub is_observed: bool,
    /// The limit of the whole run.
    pub rate: Option<NonZeroU64>,
    pub round_trip: Duration,
    /// For each batch.
    pub files_at_once: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    /// Its replies are [`Slice`]s.
    List(Box<Listing>),
    /// Its replies are news of the bytes that it has moved, and then an [`Applied`].
    Apply { site: Site, batch: Batch, is_repeat: bool },
    /// Its replies are the same, and then a [`Written`].
    Write(Box<Part>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Listing {
    pub start: Start,
    pub is_in_striped: bool,
    pub moved_aside: Vec<Name>,
    pub keeps_hints: bool,
}

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(crate) enum Start {
    /// With its parent's zoning.
    Closed(Subdirectory, Zoning),
    /// With the last name that is done.
    Open(Box<DirectoryOp>, Scope, Option<Name>),
}

/// What some of a directory's names add to the plan.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Slice {
    /// In the first of one that was closed: the directory, and whether it is entered for its own sake.
    pub opened: Option<(DirectoryOp, bool)>,
    pub last: Option<Name>,
    pub batches: Vec<Batch>,
    /// Files whose names the target has for something of another kind.
    pub displacing: Vec<FileOp>,
    pub sweeps: Vec<Path>,
    pub finds: Finds,
    pub totals: Totals,
    pub unlisted_extra: Amount,
    pub record: Record,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Finds {
    pub subdirectories: Vec<Subdirectory>,
    /// Each with the part of it that the guard weighs.
    pub extras: Vec<(Extra, Amount)>,
}

/// Work in one directory.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Batch {
    /// The new directory that the work is in, if that is staged whole.
    pub whole: Option<Box<DirectoryOp>>,
    /// A list of [`Work`], which the master never decodes.
    #[serde(with = "serde_bytes")]
    pub work: Vec<u8>,
    pub need: Need,
}

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(crate) enum Work {
    File(FileOp),
    Delete(Extra),
}

/// A directory that the master has entered.
#[derive(Serialize, Deserialize)]
pub(crate) struct Site {
    pub path: Path,
    pub volume: String,
    pub has_default_acl: bool,
    pub loan: Loan,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Part {
    pub path: Path,
    pub source: Entry,
    /// The file's mark and length, as the master has opened it.
    pub version: (String, u64),
    pub range: Range<u64>,
    pub ticket: Vec<u8>,
    pub loan: Loan,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Applied {
    pub record: Record,
    pub handed_back: Vec<FileOp>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Written {
    pub receipt: Vec<u8>,
    pub crc: Option<u32>,
    /// For the source's store.
    pub checksum: Option<u64>,
}

/// What a task adds to the run's report.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub counts: Counts,
    pub failures: Vec<Failure>,
    pub not_kept: BTreeMap<Attribute, NotKept>,
    pub visits: Vec<Visit>,
    /// What ends the run.
    pub error: Option<Error>,
}

impl Start {
    pub fn path(&self) -> &Path {
        match self {
            Start::Closed(below, _) => &below.path,
            Start::Open(op, ..) => &op.path,
        }
    }
}
