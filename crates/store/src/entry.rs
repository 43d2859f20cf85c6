//! What a store knows of a file or directory.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::{Detail, Place, Result};

/// The erasure policy that stands for none, whatever the directory above has.
pub const REPLICATED: &str = "replication";
/// The storage policy that puts every replica on an ordinary disk.
pub const ON_DISK: u8 = 7;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    File,
    Directory,
    Symlink,
    /// A device, socket or pipe.
    Special,
    /// In an object store: a key that cannot be a path, or one that is both a file and a directory.
    Misnamed,
}

/// Nanoseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub i128);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub block_size: u64,
    pub replication: u16,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    /// An open file can be longer.
    pub size: u64,
    pub modified: Time,
    pub accessed: Option<Time>,
    /// When anything about it last changed, where the store keeps such a time and nobody can set it.
    pub changed: Option<Time>,
    /// With an ACL, the group's bits are its mask.
    pub mode: u16,
    /// Empty, like the group, if the store does not know it.
    pub owner: String,
    pub group: String,
    pub has_acl: bool,
    pub layout: Option<Layout>,
    /// With `device`, tells a file from another that has taken its name.
    pub id: u64,
    pub device: u64,
    /// An object's ETag, or whatever else names this version of it.
    pub version: Option<Box<str>>,
    /// Known only with [`crate::Detail::ForReading`].
    pub is_open: bool,
    /// The other names may be older backups, as `cp -al` makes them, so it must not be changed in place.
    pub has_other_links: bool,
    pub is_encrypted: bool,
    /// The name of the policy that stripes it, or the files made in it.
    pub erasure_policy: Option<Box<str>>,
    /// HDFS's number for the kinds of disk that it is to be on, or zero.
    pub storage_policy: u8,
    /// What saves the store a call when the file is opened. It may be dropped at any time.
    #[serde(with = "serde_bytes")]
    pub hint: Vec<u8>,
}

/// The attributes that a listing does not bring.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extended {
    /// Sorted, and without the three entries that the mode holds: the owner's, the mask and the others'.
    pub acl: Vec<AclEntry>,
    /// Names include their namespace, as in `user.origin`.
    pub xattrs: BTreeMap<Vec<u8>, Vec<u8>>,
}

/// All the attributes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Described {
    pub entry: Entry,
    pub extended: Extended,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AclEntry {
    pub is_default: bool,
    pub class: AclClass,
    pub name: Option<String>,
    pub permissions: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AclClass {
    User,
    Group,
    Mask,
    Other,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Kind::File => "file",
            Kind::Directory => "directory",
            Kind::Symlink => "symlink",
            Kind::Special => "special file",
            Kind::Misnamed => "key that cannot be a path or is both a file and a directory",
        }
    }
}

impl Time {
    pub const MILLISECOND: i128 = 1_000_000;
    pub const SECOND: i128 = 1_000_000_000;

    pub fn now() -> Time {
        Time(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i128))
    }

    pub fn from_seconds(seconds: i64) -> Time {
        Time(i128::from(seconds) * Time::SECOND)
    }

    pub fn from_millis(millis: i64) -> Time {
        Time(i128::from(millis) * Time::MILLISECOND)
    }

    /// Rounds down.
    pub fn in_units(self, nanoseconds: i128) -> i128 {
        self.0.div_euclid(nanoseconds)
    }
}

impl Entry {
    pub fn is_directory(&self) -> bool {
        self.kind == Kind::Directory
    }

    /// An open file grows without its time changing, and all else that changes bytes changes the time.
    pub fn is_same_version(&self, later: &Entry) -> bool {
        self.is_same_inode(later)
            && (self.modified, &self.version) == (later.modified, &later.version)
            && (self.is_open || self.size == later.size)
    }

    pub fn is_same_inode(&self, other: &Entry) -> bool {
        (self.device, self.id) == (other.device, other.id)
    }
}

impl Described {
    pub async fn fetch(place: &Place, entry: Entry) -> Result<Described> {
        Ok(Described { extended: place.extended(&entry).await?, entry })
    }

    pub async fn stat(place: &Place) -> Result<Described> {
        Described::fetch(place, place.entry(Detail::Brief).await?).await
    }

    /// For what was just made, which can have inherited an ACL and nothing else.
    pub async fn made(place: &Place, entry: Entry) -> Result<Described> {
        if entry.has_acl { Described::fetch(place, entry).await } else { Ok(Described::plain(entry)) }
    }

    pub fn plain(entry: Entry) -> Described {
        Described { entry, extended: Extended::default() }
    }
}

impl Extended {
    /// Those without which the stored bytes cannot be read.
    pub fn raw_xattrs(&self) -> impl Iterator<Item = (&Vec<u8>, &Vec<u8>)> {
        self.xattrs.iter().filter(|(name, _)| name.starts_with(crate::RAW_XATTRS))
    }
}

impl AclEntry {
    /// The whole ACL, sorted: `entries` and those that `mode` holds.
    pub(crate) fn complete(entries: &[AclEntry], mode: u16) -> Vec<AclEntry> {
        let middle = if entries.iter().any(|entry| !entry.is_default) { AclClass::Mask } else { AclClass::Group };
        let held = [(AclClass::User, 6), (middle, 3), (AclClass::Other, 0)];
        let held = held.map(|(class, shift)| AclEntry {
            is_default: false,
            class,
            name: None,
            permissions: mode >> shift & 7,
        });
        let mut whole = [entries, &held].concat();
        whole.sort();
        whole
    }
}
