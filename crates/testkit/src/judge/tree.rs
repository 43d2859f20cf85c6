//! A tree as Java's client sees it, and the comparison of two.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Directory,
    Symlink,
    /// A local pipe, socket or device.
    Special,
}

/// One name in a tree. A local one has no checksum, block size, replication, ACL or xattrs.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    /// How many bytes were read, which for an open file is more than its listing says.
    pub length: u64,
    /// The CRC32 and then the CRC32C of the bytes read, in hexadecimal.
    pub digest: Option<String>,
    pub link_target: Option<String>,
    /// `getFileChecksum` of a closed file, which depends on its block size and chunk size.
    pub checksum: Option<String>,
    pub mode: u16,
    pub owner: String,
    pub group: String,
    /// Milliseconds since 1970.
    pub modified: i64,
    pub accessed: i64,
    pub block_size: u64,
    pub replication: u16,
    /// The entries beyond the mode, such as `user:alice:r-x`.
    pub acl: Vec<String>,
    pub xattrs: BTreeMap<String, Vec<u8>>,
    pub open: bool,
    pub erasure_policy: Option<String>,
    pub encrypted: bool,
}

/// A respect in which two entries may differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    /// Kind, length, digest and link target.
    Content,
    Checksum,
    Mode,
    /// Owner and group.
    Owner,
    /// The modification time of everything but directories.
    FileTime,
    DirectoryTime,
    AccessTime,
    BlockSize,
    Replication,
    Acl,
    Xattrs,
    Open,
    ErasurePolicy,
}

impl Aspect {
    /// What a superuser's copy between two clusters can keep.
    pub const HDFS: &[Self] = &[
        Self::Content,
        Self::Checksum,
        Self::Mode,
        Self::Owner,
        Self::FileTime,
        Self::DirectoryTime,
        Self::BlockSize,
        Self::Replication,
        Self::Acl,
        Self::Xattrs,
    ];

    /// What HDFS and a local disk both hold for any user.
    pub const PORTABLE: &[Self] = &[Self::Content, Self::Mode, Self::FileTime, Self::DirectoryTime];

    fn of(self, entry: &Entry) -> String {
        let is_directory = entry.kind == Kind::Directory;
        match self {
            Self::Content => format!("{:?}", (entry.kind, entry.length, &entry.digest, &entry.link_target)),
            Self::Checksum => format!("{:?}", entry.checksum),
            Self::Mode => format!("{:04o}", entry.mode),
            Self::Owner => format!("{}:{}", entry.owner, entry.group),
            Self::FileTime => format!("{:?}", (!is_directory).then_some(entry.modified)),
            Self::DirectoryTime => format!("{:?}", is_directory.then_some(entry.modified)),
            Self::AccessTime => entry.accessed.to_string(),
            Self::BlockSize => entry.block_size.to_string(),
            Self::Replication => entry.replication.to_string(),
            Self::Acl => entry.acl.join(","),
            Self::Xattrs => format!("{:?}", entry.xattrs),
            Self::Open => entry.open.to_string(),
            Self::ErasurePolicy => format!("{:?}", entry.erasure_policy),
        }
    }
}

/// A map from each path below the root, such as `dir/file`, to its entry. The root itself is `""`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Tree(BTreeMap<String, Entry>);

impl Tree {
    /// Every path but the root's, in order.
    pub fn names(&self) -> Vec<&str> {
        self.keys().map(String::as_str).filter(|name| !name.is_empty()).collect()
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.iter().filter(|(_, entry)| entry.kind == Kind::File).map(|(name, entry)| (name.as_str(), entry))
    }

    #[must_use]
    pub fn without(mut self, is_left_out: impl Fn(&str) -> bool) -> Self {
        self.0.retain(|name, _| name.is_empty() || !is_left_out(name));
        self
    }

    /// One line for each name that only one tree has, and for each aspect in which a shared name differs.
    pub fn differences(&self, other: &Self, aspects: &[Aspect]) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, first) in self.iter() {
            let Some(second) = other.get(name) else {
                lines.push(format!("{name:?}: only in the first tree"));
                continue;
            };
            for aspect in aspects {
                let (first, second) = (aspect.of(first), aspect.of(second));
                if first != second {
                    lines.push(format!("{name:?}: {aspect:?} is {first} in the first tree and {second} in the second"));
                }
            }
        }
        let extra = other.keys().filter(|name| !self.contains_key(*name));
        lines.extend(extra.map(|name| format!("{name:?}: only in the second tree")));
        lines
    }

    #[track_caller]
    pub fn assert_same(&self, other: &Self, aspects: &[Aspect]) {
        let lines = self.differences(other, aspects);
        assert!(lines.is_empty(), "{} differences:\n{}", lines.len(), lines[..lines.len().min(30)].join("\n"));
    }
}

impl Deref for Tree {
    type Target = BTreeMap<String, Entry>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Tree {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
