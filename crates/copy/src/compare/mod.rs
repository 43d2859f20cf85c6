//! Whether two files or directories differ, and in what.

mod content;

use std::fmt;

pub(crate) use content::{Content, compare_content, same_bytes};
use serde::{Deserialize, Serialize};
use store::{Abilities, Entry, Time};

use crate::plan::Described;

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
    Time,
}

/// How finely two stores can be compared.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    time_precision: i128,
    pub mode_bits: u16,
    pub share_accounts: bool,
}

impl Rules {
    pub fn between(source: Abilities, target: Abilities) -> Rules {
        Rules {
            time_precision: source.time_precision.max(target.time_precision),
            mode_bits: source.mode_bits & target.mode_bits,
            share_accounts: source.accounts == target.accounts,
        }
    }

    pub fn same_time(&self, a: Time, b: Time) -> bool {
        a.in_units(self.time_precision) == b.in_units(self.time_precision)
    }

    /// Whether the listings alone show that two files have the same bytes.
    pub fn looks_unchanged(&self, source: &Entry, target: &Entry) -> bool {
        !source.is_open
            && !target.is_open
            && source.size == target.size
            && self.same_time(source.modified, target.modified)
    }

    /// Whether the listings alone show that nothing at all is to be done for a file.
    pub fn looks_identical(&self, source: &Entry, target: &Entry) -> bool {
        let has_acl = source.has_acl || target.has_acl;
        self.looks_unchanged(source, target) && !has_acl && self.listed_differences(source, target).next().is_none()
    }

    /// Those that can be changed in place, which the block size cannot.
    pub fn differences(&self, source: &Described, target: &Described) -> Vec<Attribute> {
        let mut differences: Vec<_> = self.listed_differences(&source.entry, &target.entry).collect();
        differences.extend((source.extended.acl != target.extended.acl).then_some(Attribute::Acl));
        differences.extend((source.extended.xattrs != target.extended.xattrs).then_some(Attribute::XAttrs));
        differences.sort();
        differences
    }

    fn listed_differences(&self, source: &Entry, target: &Entry) -> impl Iterator<Item = Attribute> + use<> {
        let layouts = source.layout.zip(target.layout);
        let checks = [
            (Attribute::Owner, source.owner != target.owner),
            (Attribute::Group, source.group != target.group),
            (Attribute::Mode, (source.mode ^ target.mode) & self.mode_bits != 0),
            (Attribute::Replication, layouts.is_some_and(|(source, target)| source.replication != target.replication)),
            (Attribute::Time, !self.same_time(source.modified, target.modified)),
        ];
        checks.into_iter().filter_map(|(attribute, differs)| differs.then_some(attribute))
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
            Attribute::Time => "time",
        })
    }
}
