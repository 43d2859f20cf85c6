//! A listing gives the policies that apply to an entry. A copy must set only those that it does not inherit, or a later
//! change above it would not reach it.

use serde::{Deserialize, Serialize};
use store::{Entry, REPLICATED};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Policies {
    erasure: Option<Box<str>>,
    storage: u8,
}

impl Policies {
    /// Leaves in `entry` what is its own, and returns all that applies to it. A file's erasure policy is always its own.
    pub fn take_inherited(&self, entry: &mut Entry) -> Policies {
        let applied = Policies { erasure: entry.erasure_policy.clone(), storage: entry.storage_policy };
        if applied.storage == self.storage {
            entry.storage_policy = 0;
        }
        if entry.is_directory() {
            let own = applied.erasure.clone().unwrap_or_else(|| REPLICATED.into());
            entry.erasure_policy = (applied.erasure != self.erasure).then_some(own);
        }
        applied
    }
}
