//! Whether two files or directories differ, and in what.

mod content;
mod need;

use std::fmt;

pub use content::crc_of;
pub(crate) use content::{same_bytes, whole_crc};
pub(crate) use need::{Need, Pair};
use serde::{Deserialize, Serialize};
use store::{Abilities, Described, Entry, Time};

use crate::plan::DirectoryOp;
use crate::{Comparison, Keeping, Options};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Attribute {
    Owner,
    Group,
    Mode,
    Acl,
    XAttrs,
    Replication,
    BlockSize,
    ErasurePolicy,
    StoragePolicy,
    Time,
}

/// How finely two stores can be compared, and in what.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    time_precision: i128,
    pub mode_bits: u16,
    pub share_accounts: bool,
    pub keeping: Keeping,
    /// One side is a saved listing, so what listings show is all that can be known.
    pub is_blind: bool,
    compares_xattrs: bool,
}

/// What the listings alone show of two files' bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Glance {
    Same,
    Different,
    Unsure,
}

impl Rules {
    pub fn between(source: Abilities, target: Abilities, options: &Options, is_blind: bool) -> Rules {
        let Options { keeping, compares_xattrs, .. } = *options;
        let Abilities { time_precision, mode_bits, .. } = source.common(target);
        Rules {
            time_precision,
            mode_bits,
            share_accounts: source.accounts == target.accounts,
            keeping,
            is_blind,
            compares_xattrs,
        }
    }

    pub fn for_directory(self, op: &DirectoryOp) -> Rules {
        if op.is_passed { Rules { keeping: self.keeping.in_passing(), ..self } } else { self }
    }

    pub fn same_time(&self, a: Time, b: Time) -> bool {
        a.in_units(self.time_precision) == b.in_units(self.time_precision)
    }

    pub fn glance(&self, comparison: Comparison, source: &Entry, target: &Entry) -> Glance {
        let same_time = self.same_time(source.modified, target.modified);
        let layouts = source.layout.zip(target.layout).filter(|_| source.size > 0 && source.size == target.size);
        let needs_other_blocks = self.keeping.demands(Attribute::BlockSize)
            && layouts.is_some_and(|(source, target)| source.block_size != target.block_size);
        let is_newer = source.size > 0 && !same_time && source.modified > target.modified;
        match comparison {
            _ if self.is_blind && (source.size != target.size || is_newer) => Glance::Different,
            _ if self.is_blind => Glance::Same,
            Comparison::Nothing => Glance::Different,
            // Only a true copy may be given its source's time.
            Comparison::Existence if self.keeping.has(Attribute::Time) && !same_time => Glance::Unsure,
            Comparison::Existence => Glance::Same,
            _ if needs_other_blocks => Glance::Different,
            _ if source.is_open || target.is_open || source.size != target.size => Glance::Unsure,
            Comparison::SizeAndTime if same_time => Glance::Same,
            Comparison::SizeAndTime | Comparison::Checksum => Glance::Unsure,
            Comparison::SizeAndAge if is_newer => Glance::Different,
            Comparison::SizeAndAge | Comparison::Size => Glance::Same,
        }
    }

    /// Whether the listings alone show that nothing at all is to be done for a file.
    pub fn looks_identical(&self, comparison: Comparison, source: &Entry, target: &Entry) -> bool {
        self.glance(comparison, source, target) == Glance::Same
            && !self.hides_differences(source, target)
            && self.listed_differences(source, target).next().is_none()
    }

    /// Whether ACLs and xattrs must be fetched to tell that two files have the same attributes.
    pub fn hides_differences(&self, source: &Entry, target: &Entry) -> bool {
        !self.is_blind && (source.has_acl || target.has_acl) && self.keeping.has(Attribute::Acl)
            || self.keeping.demands(Attribute::XAttrs)
            || self.compares_xattrs
    }

    /// Those that can be changed in place, which the block size cannot.
    pub fn differences(&self, source: &Described, target: &Described) -> Vec<Attribute> {
        let (entry, wanted, current) = (&source.entry, &source.extended, &target.extended);
        let lacks_xattrs = match self.keeping {
            Keeping::All | Keeping::AllWithPolicies => wanted.xattrs != current.xattrs,
            Keeping::Only(_) => wanted.xattrs.iter().any(|(name, value)| current.xattrs.get(name) != Some(value)),
        };
        let lacks_policy = self.keeping.sets(Attribute::ErasurePolicy)
            && entry.is_directory()
            && (entry.erasure_policy.is_some() || self.keeping.asked().is_none())
            && entry.erasure_policy != target.entry.erasure_policy;
        let checks = [
            (Attribute::Acl, !self.is_blind && wanted.acl != current.acl),
            (Attribute::XAttrs, !self.is_blind && lacks_xattrs),
            (Attribute::ErasurePolicy, lacks_policy),
        ];
        let mut differences: Vec<_> = self.listed_differences(entry, &target.entry).chain(self.kept(checks)).collect();
        differences.sort();
        differences
    }

    fn listed_differences(&self, source: &Entry, target: &Entry) -> impl Iterator<Item = Attribute> + use<> {
        let layouts = source.layout.zip(target.layout);
        let differs_from_known = |source: &str, target: &str| !source.is_empty() && source != target;
        // A listing has no owner for a directory that it only implies, nor for an object, whose mode it makes up.
        let is_known = !self.is_blind || !source.owner.is_empty() && !target.owner.is_empty();
        self.kept([
            (Attribute::Owner, differs_from_known(&source.owner, &target.owner)),
            (Attribute::Group, differs_from_known(&source.group, &target.group)),
            (Attribute::Mode, (source.mode ^ target.mode) & self.mode_bits != 0),
            (Attribute::Replication, layouts.is_some_and(|(source, target)| source.replication != target.replication)),
            (
                Attribute::StoragePolicy,
                self.keeping.sets(Attribute::StoragePolicy) && source.storage_policy != target.storage_policy,
            ),
            (Attribute::Time, !self.is_blind && !self.same_time(source.modified, target.modified)),
        ])
        .filter(move |_| is_known)
    }

    fn kept<const N: usize>(&self, checks: [(Attribute, bool); N]) -> impl Iterator<Item = Attribute> + use<N> {
        let keeping = self.keeping;
        checks
            .into_iter()
            .filter_map(move |(attribute, differs)| (differs && keeping.has(attribute)).then_some(attribute))
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Attribute::Owner => "owner",
            Attribute::Group => "group",
            Attribute::Mode => "mode",
            Attribute::Acl => "acl",
            Attribute::XAttrs => "xattrs",
            Attribute::Replication => "replication",
            Attribute::BlockSize => "block-size",
            Attribute::ErasurePolicy => "erasure-policy",
            Attribute::StoragePolicy => "storage-policy",
            Attribute::Time => "time",
        })
    }
}
