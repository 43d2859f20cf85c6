//! What a run is asked to do.

use std::collections::HashSet;
use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use store::{Path, Result};

use crate::{Amount, Fate, Filter, Keeping, Selection, SnapshotDiff, Tenure, Visit};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    #[default]
    Copy,
    /// Reports each change that a copy would make.
    DryRun,
    /// Reports what differs. A directory that only one side has is one difference, and a time alone is none.
    Diff { attributes: bool },
}

/// What shows that a file on the target need not be copied again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    /// Or else its checksum.
    #[default]
    SizeAndTime,
    Checksum,
    /// Its size, and a time that is no earlier than its source's.
    SizeAndAge,
    Size,
    Existence,
    Nothing,
}

/// A comparison for each [`Fate`] in a diff, and one for some paths whatever their fate.
#[derive(Default, Serialize, Deserialize)]
pub struct ComparisonByPath {
    pub diff: Arc<SnapshotDiff>,
    pub untouched: Comparison,
    pub modified: Comparison,
    pub created: Comparison,
    pub singled_out: (HashSet<Path>, Comparison),
}

pub type KnownCopies = Arc<dyn Fn(&store::Entry, u64, &store::Entry) -> Option<u32> + Send + Sync>;

pub type Check = Arc<dyn Fn() -> BoxFuture<'static, Result<()>> + Send + Sync>;

/// A copy is going back to where it came from, and the directories above that guard it as they did before.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Homecoming {
    /// The mode and owner that its top had there.
    pub top: Option<(u16, String)>,
}

/// Workers get all that can be serialized.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Options {
    pub mode: Mode,
    pub comparison: Comparison,
    /// Takes the place of `comparison`.
    pub comparison_by_path: Option<Arc<ComparisonByPath>>,
    /// The CRC of a source file and of the target's, if the caller knows that to be a copy of this very version.
    /// It is given the source, its [`store::File::stamp`] and the target.
    #[serde(skip)]
    pub known_copies: Option<KnownCopies>,
    /// Copy a file whole even if the target has its beginning.
    pub never_append: bool,
    /// Fetch xattrs even where size and time are equal.
    pub compares_xattrs: bool,
    /// Only add: change nothing of a file or directory that the target has.
    pub leaves_existing: bool,
    pub keeping: Keeping,
    pub homecoming: Option<Homecoming>,
    /// Repeat passes, up to this many in all, until one finds nothing to do.
    pub until_stable: Option<NonZeroU64>,

    pub delete: bool,
    pub allow_mass_delete: bool,
    /// Delete what two listings confirm, even if each listing finds new files.
    pub delete_while_changing: bool,
    /// Delete though some paths failed. It is for a frozen source, and a target whose snapshot keeps what goes.
    pub delete_despite_failures: bool,
    /// The caller's last word on the deletes.
    #[serde(skip)]
    pub before_deletes: Option<Check>,
    pub skip_trash: bool,
    /// How much the target holds, where a selection keeps the run from seeing that.
    pub target_amount: Option<Amount>,
    /// The target's files with higher inodes are no part of that amount, and the guard does not weigh their deletes.
    pub last_guarded_inode: Option<u64>,

    /// Stage privately, and let other runs write to the target too.
    pub shares_target: bool,
    /// Names that private staging, so that a run which takes this one's place takes it over.
    pub run_name: Option<u32>,
    /// The caller's lock on the target, which the run uses as its own.
    #[serde(skip)]
    pub tenure: Option<Arc<Tenure>>,
    /// Let one tree be in the other. The source is then listed once, before the first write.
    pub allow_overlap: bool,
    /// A source file that cannot be read is no failure. It is logged, and the `observer` hears of it.
    pub ignore_unreadable: bool,
    pub skip_space_check: bool,
    /// Let files from an encryption zone be stored in the clear.
    pub allow_decrypt: bool,
    /// Copy raw without proving that the target has the keys.
    pub skip_key_check: bool,

    pub filter: Filter,
    /// Only these paths, and what is under them.
    pub selection: Option<Arc<Selection>>,
    /// The most to copy. Files that do not fit are left for another run, and so are the deletes.
    pub allowance: Option<Amount>,
    /// For all files together.
    #[serde(skip)]
    pub bandwidth: crate::Bandwidth,
    pub most_files_at_once: Option<NonZeroUsize>,
    /// Hears once of each file and directory of the source.
    #[serde(skip)]
    pub observer: Option<Arc<dyn Fn(Visit) + Send + Sync>>,
    /// Tell the observer the checksum of each file that is copied whole.
    pub wants_crcs: bool,
    #[serde(skip)]
    pub warden: Option<Arc<dyn crate::Warden>>,
    /// Lists, compares, copies and deletes in this process's place. It is ignored with a warden or an allowance.
    #[serde(skip)]
    pub crew: Option<crew::Crew>,
}

impl ComparisonByPath {
    pub(crate) fn of(&self, path: &Path) -> Comparison {
        match self.diff.fate(path) {
            _ if self.singled_out.0.contains(path) => self.singled_out.1,
            Fate::Untouched => self.untouched,
            Fate::Modified => self.modified,
            Fate::Created => self.created,
        }
    }
}

impl Options {
    pub(crate) fn is_diff(&self) -> bool {
        matches!(self.mode, Mode::Diff { .. })
    }

    /// Whether the plan includes what only the target has.
    pub(crate) fn seeks_extras(&self) -> bool {
        self.delete || self.is_diff()
    }
}
