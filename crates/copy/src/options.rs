//! What a run is asked to do.

use std::num::NonZeroU64;
use std::sync::Arc;

use crate::{Filter, Selection};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Copy,
    /// Reports each change that a copy would make.
    DryRun,
    /// Reports what differs. A directory that only one side has is one difference, and a time alone is none.
    Diff { attributes: bool },
}

#[derive(Clone, Default)]
pub struct Options {
    pub mode: Mode,
    pub delete: bool,
    pub allow_mass_delete: bool,
    /// Compare checksums and xattrs even where size and time are equal.
    pub checksum: bool,
    pub skip_space_check: bool,
    /// Let files from an encryption zone be stored in the clear.
    pub allow_decrypt: bool,
    /// Copy raw without proving that the target has the keys.
    pub skip_key_check: bool,
    pub filter: Filter,
    /// Only these paths, and what is under them.
    pub selection: Option<Arc<Selection>>,
    /// Bytes a second, for all files together.
    pub bandwidth: Option<NonZeroU64>,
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
