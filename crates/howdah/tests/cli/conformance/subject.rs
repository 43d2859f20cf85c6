//! How a store under test describes itself to the suite.

use std::collections::BTreeMap;

use testkit::Kind;

use crate::command::Howdah;

pub struct Subject {
    pub witness: Box<dyn Witness>,
    /// A directory for the suite alone, as the witness takes it. It need not exist.
    pub path: String,
    /// The same, as howdah takes it.
    pub url: String,
    pub prepare: Prepare,
    pub holds: Holds,
}

/// Gives a run the variables and options that reach the store. The text is how options for its side begin:
/// `--source-`, `--target-`, `--` for `ls`, or empty for `distcp`, which has no such options. The other side is a
/// plain cluster that needs no configuration.
pub type Prepare = Box<dyn Fn(Howdah, &str) -> Howdah + Send + Sync>;

pub struct Holds {
    /// Its own clients neither see nor set attributes, so the suite has howdah carry them to HDFS and back.
    pub attributes_as_labels: bool,
    /// The user who runs the tests may give files to others.
    pub owners: bool,
    /// It takes only some of the attributes that its own client sets.
    pub alters_attributes: bool,
    /// The step, in milliseconds, of the times that howdah can learn from it.
    pub time_step: i64,
    /// Whether it can hold a file with this path.
    pub name: fn(&str) -> bool,
    /// The most entries in one page of a listing.
    pub page: usize,
    /// The length of a file that it writes and reads in several parts.
    pub several_parts: u64,
}

impl Default for Holds {
    fn default() -> Holds {
        Holds {
            attributes_as_labels: false,
            owners: true,
            alters_attributes: false,
            time_step: 1,
            name: |_| true,
            page: 1000,
            several_parts: (32 << 20) + 1001,
        }
    }
}

/// A client of the store that owes nothing to howdah. Paths are [`Subject::path`] and names, joined by slashes.
pub trait Witness: Send + Sync {
    /// Creates or replaces files, and creates their parents.
    fn write(&self, files: &[NewFile]);

    /// Creates a directory and its parents.
    fn mkdir(&self, path: &str);

    /// Removes a file or a whole tree.
    fn remove(&self, path: &str);

    fn exists(&self, path: &str) -> bool;

    /// Everything at and under a path that exists, by relative path, and itself as `""`. It hides nothing.
    fn describe(&self, path: &str) -> BTreeMap<String, Seen>;

    /// Not called for a store with [`Holds::attributes_as_labels`].
    fn set_attributes(&self, path: &str, attributes: &Attributes);

    /// How many files or uploads for the tree at `path` are begun and not finished.
    fn unfinished(&self, path: &str) -> usize;
}

/// Equal seeds give equal bytes, so of two such files the shorter is a prefix of the longer.
pub struct NewFile {
    pub path: String,
    pub length: u64,
    pub seed: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seen {
    pub kind: Kind,
    pub length: u64,
    /// As [`testkit::Entry::digest`].
    pub digest: Option<String>,
    pub attributes: Option<Attributes>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attributes {
    /// With the group.
    pub owner: Option<(String, String)>,
    pub mode: u16,
    /// Milliseconds since 1970.
    pub modified: i64,
}

impl NewFile {
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.length.next_multiple_of(8) as usize];
        fastrand::Rng::with_seed(self.seed.into()).fill(&mut bytes);
        bytes.truncate(self.length as usize);
        bytes
    }
}

impl Seen {
    pub fn file(bytes: &[u8]) -> Seen {
        let digest = format!("{:08x}{:08x}", crc_fast::crc32_iso_hdlc(bytes), crc_fast::crc32_iscsi(bytes));
        Seen { kind: Kind::File, length: bytes.len() as u64, digest: Some(digest), attributes: None }
    }

    pub fn directory() -> Seen {
        Seen { kind: Kind::Directory, length: 0, digest: None, attributes: None }
    }
}
