//! The operations that make a target hold what its source holds.
//!
//! What happens in a directory comes between its `Enter` and its `Leave`. Directories interleave. The top of the tree
//! has neither, and a directory in which nothing happens is left out.

use serde::{Deserialize, Serialize};
use store::{Described, Entry, Kind, Path};

use crate::Counter;
use crate::encryption::Zoning;
use crate::spool::Spool;
use crate::spread::messages::Batch;

/// A directory's number is higher than its parent's.
pub(crate) type DirectoryId = u64;
pub(crate) const TOP: DirectoryId = 0;

#[derive(Serialize, Deserialize)]
pub(crate) enum Op {
    Enter(DirectoryId, Box<DirectoryOp>),
    File(DirectoryId, Box<FileOp>),
    Delete(DirectoryId, Extra),
    /// Clears away what another run has left, if that run is dead.
    Sweep(DirectoryId, Path),
    /// For a worker.
    Batch(DirectoryId, Box<Batch>),
    Leave(DirectoryId),
}

/// What has the name on the target.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Occupant<T> {
    Nothing,
    SameKind(T),
    OtherKind(Kind),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DirectoryOp {
    pub id: DirectoryId,
    pub path: Path,
    pub source: Described,
    pub target: Occupant<Described>,
    /// It is new, small and has only files, so it can be filled in staging and published by one rename.
    pub is_staged_whole: bool,
    /// It is not asked for itself, and is there only to hold what is.
    pub is_passed: bool,
    pub zoning: Zoning,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FileOp {
    pub path: Path,
    pub source: Entry,
    pub target: Occupant<Entry>,
    /// What the target has is known to be of no use.
    pub must_copy: bool,
}

/// A file or a whole tree that only the target has.
#[derive(Serialize, Deserialize)]
pub(crate) struct Extra {
    pub path: Path,
    pub kind: Kind,
    pub amount: Amount,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Amount {
    pub files: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub(crate) struct Total {
    files: Counter,
    bytes: Counter,
}

/// The outcome of one walk.
#[derive(Default)]
pub(crate) struct Plan {
    pub copies: Spool<Op>,
    pub deletes: Spool<Op>,
    /// What the target has under names that the source has too.
    pub shared: Total,
    pub extra: Total,
    /// The files under names that the target lacks.
    pub added: Total,
    /// The least that the copies add to the target.
    pub new_names: Counter,
    pub new_bytes: Counter,
    pub new_replicated_bytes: Counter,
}

/// What a part of a walk adds to a plan's totals.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Totals([Amount; 3], [u64; 3]);

impl Plan {
    pub fn take_totals(&self) -> Totals {
        let counters = [&self.new_names, &self.new_bytes, &self.new_replicated_bytes];
        Totals([&self.shared, &self.extra, &self.added].map(Total::take), counters.map(Counter::take))
    }

    pub fn add_totals(&self, Totals(amounts, numbers): Totals) {
        let counters = [&self.new_names, &self.new_bytes, &self.new_replicated_bytes];
        [&self.shared, &self.extra, &self.added].iter().zip(amounts).for_each(|(total, amount)| total.add(amount));
        counters.iter().zip(numbers).for_each(|(counter, number)| _ = counter.add(number));
    }
}

impl Occupant<Entry> {
    pub fn of(target: Option<Entry>, source: Kind) -> Occupant<Entry> {
        match target {
            None => Occupant::Nothing,
            Some(target) if target.kind == source => Occupant::SameKind(target),
            Some(target) => Occupant::OtherKind(target.kind),
        }
    }
}

impl<T> Occupant<T> {
    pub fn same_kind(&self) -> Option<&T> {
        if let Occupant::SameKind(occupant) = self { Some(occupant) } else { None }
    }

    /// How something new takes the name.
    pub fn action(&self) -> crate::Action {
        match self {
            Occupant::Nothing => crate::Action::Create,
            Occupant::SameKind(_) => crate::Action::Replace,
            Occupant::OtherKind(kind) => crate::Action::Displace(*kind),
        }
    }
}

impl Amount {
    pub fn of(entry: &Entry) -> Amount {
        Amount { files: (!entry.is_directory()).into(), bytes: entry.size }
    }

    pub fn minus(self, other: Amount) -> Amount {
        Amount { files: self.files.saturating_sub(other.files), bytes: self.bytes.saturating_sub(other.bytes) }
    }

    pub fn plus(self, other: Amount) -> Amount {
        Amount { files: self.files + other.files, bytes: self.bytes + other.bytes }
    }
}

impl Total {
    pub fn take(&self) -> Amount {
        Amount { files: self.files.take(), bytes: self.bytes.take() }
    }

    pub fn add(&self, amount: Amount) {
        self.files.add(amount.files);
        self.bytes.add(amount.bytes);
    }

    pub fn get(&self) -> Amount {
        Amount { files: self.files.get(), bytes: self.bytes.get() }
    }
}
