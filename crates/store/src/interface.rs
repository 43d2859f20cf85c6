//! What every store does.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream::BoxStream;

use crate::{
    AclEntry, Blueprint, Entry, Error, ErrorKind, Extended, File, Name, Objects, Path, Place, RawView, Result, Root,
    Snapshots, Time, Token, Upload, Whereabouts,
};

pub type Pages = BoxStream<'static, Result<Vec<(Name, Entry)>>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Brief,
    /// Also whether a file is open, and its hint.
    ForReading,
}

#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// In nanoseconds.
    pub time_precision: i128,
    /// The bits of a mode that it holds.
    pub mode_bits: u16,
    /// Stores that differ in this may not know each other's users and groups.
    pub accounts: &'static str,
}

impl Abilities {
    /// What both can do.
    pub fn common(self, other: Abilities) -> Abilities {
        Abilities {
            time_precision: self.time_precision.max(other.time_precision),
            mode_bits: self.mode_bits & other.mode_bits,
            accounts: if self.accounts == other.accounts { self.accounts } else { "several" },
        }
    }
}

#[derive(Clone, Debug)]
pub enum Setting {
    Mode(u16),
    Owner {
        owner: Option<String>,
        group: Option<String>,
    },
    Times {
        modified: Time,
        accessed: Option<Time>,
    },
    Replication(u16),
    /// For the files that are made in a directory. Without one, it inherits.
    ErasurePolicy(Option<Box<str>>),
    /// With zero, it inherits.
    StoragePolicy(u8),
    /// Sets the mode's nine bits and the access entries in one step. Default entries are replaced if there are any.
    Acl {
        mode: u16,
        entries: Vec<AclEntry>,
    },
    NoDefaultAcl,
    /// No value removes it.
    XAttr {
        name: Vec<u8>,
        value: Option<Vec<u8>>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Names,
    Bytes,
    /// Bytes, counted once for each replica.
    ReplicatedBytes,
}

#[derive(Clone, Debug)]
pub struct Limit {
    /// Such as "the space quota of /data".
    pub what: String,
    pub resource: Resource,
    pub free: u64,
}

/// No call follows a symlink at the end of its path, and none creates a missing parent. A store that can only be read
/// leaves out the calls that change it, which then fail.
#[async_trait]
pub trait Store: Send + Sync {
    /// For messages. Two configurations can give the same URL different meanings.
    fn url(&self, path: &Path) -> String;

    /// Equal only for one and the same place, though one place can have several.
    fn address(&self, path: &Path) -> String {
        self.url(path)
    }

    fn whereabouts(&self) -> Whereabouts {
        Whereabouts::Root(Root { url: self.url(&Path::default()), address: self.address(&Path::default()) })
    }

    /// New ones, with which a process that has no Kerberos ticket can do what this user can. `renewer` is a principal.
    async fn delegation_tokens(&self, _renewer: &str) -> Result<Vec<Token>> {
        Ok(Vec::new())
    }

    fn abilities(&self) -> Abilities;

    /// A saved listing has none: only names, sizes, times to the minute, owners, modes and replication.
    fn has_bytes(&self) -> bool {
        true
    }

    /// Whether its calls are the system's own, and take no round trip.
    fn is_local(&self) -> bool {
        false
    }

    /// With the next step.
    fn why_read_only(&self) -> &'static str {
        "it can only be read; name another target"
    }

    /// Fails if the store can never hold this path.
    fn check_path(&self, path: &Path) -> Result<()>;

    /// Whether nothing at this path can change, as in a snapshot.
    fn is_frozen(&self, _path: &Path) -> bool {
        false
    }

    /// Whether this path is in a trash directory, or is one.
    fn is_trash(&self, _path: &Path) -> bool {
        false
    }

    /// Present where this path shows encrypted files as they are stored.
    fn raw_view(&self, _path: &Path) -> Option<&dyn RawView> {
        None
    }

    fn snapshots(&self) -> Option<&dyn Snapshots> {
        None
    }

    fn edit_log(&self) -> Option<&dyn crate::EditLog> {
        None
    }

    /// Present where NameNodes and DataNodes can be asked about themselves.
    fn cluster(&self) -> Option<&dyn crate::Cluster> {
        None
    }

    /// Present for an object store, where files and attributes are written in a way of their own.
    fn objects(&self) -> Option<&dyn Objects> {
        None
    }

    /// Whether [`File::append`] can work.
    fn can_append(&self) -> bool {
        self.objects().is_none()
    }

    /// For a tree that spans mounts: the places that it is made of, each with its path in the tree.
    fn mounts(&self, _path: &Path) -> Option<Vec<(Path, Place)>> {
        None
    }

    /// For an [`crate::Excerpt`]: the directories that it shows.
    fn excerpted(&self) -> Option<Vec<Place>> {
        None
    }

    async fn stat(&self, path: &Path, detail: Detail) -> Result<Option<Entry>>;

    /// In the order of [`Name`]. A directory that is missing is an error.
    fn list(&self, path: &Path, detail: Detail) -> Pages;

    /// Fails if this user may not read the file.
    async fn extended(&self, path: &Path, entry: &Entry) -> Result<Extended>;

    /// With a hint, the store may not check that this user may read it: call [`Store::extended`] too.
    async fn open(&self, path: &Path, entry: &Entry) -> Result<Arc<dyn File>>;

    /// The attributes and bytes of small files in one directory, from a store that gets many sooner than each. A file that
    /// gives any trouble, or is no longer as it was listed, is left for [`Store::open`].
    async fn read_together(&self, _directory: &Path, _files: Vec<(Name, Entry)>) -> Vec<Option<(Extended, Vec<u8>)>> {
        Vec::new()
    }

    /// Takes an open file from its writer, and waits a little for it to close. Returns whether it has.
    async fn reclaim(&self, _path: &Path) -> Result<bool> {
        Ok(true)
    }

    /// Fails if the name is taken.
    async fn create(&self, path: &Path, _blueprint: Blueprint) -> Result<Arc<dyn Upload>> {
        refuse(self, path)
    }

    /// Whether its large uploads have a [`Upload::ticket`].
    fn shares_uploads(&self) -> bool {
        false
    }

    /// The part of another process's upload that the ticket is for. It may be staged at `scratch`.
    fn join_upload(&self, _ticket: &[u8], scratch: &Path) -> Result<Arc<dyn Upload>> {
        refuse(self, scratch)
    }

    /// Succeeds if the directory is there already.
    async fn make_directory(&self, path: &Path, _mode: u16) -> Result<Entry> {
        refuse(self, path)
    }

    /// Atomic, except in an object store. Fails with `Exists` if the name is taken, unless it is to `overwrite` a file.
    async fn rename(&self, from: &Path, _to: &Path, _overwrite: bool) -> Result<()> {
        refuse(self, from)
    }

    /// For good. Succeeds if nothing is there.
    async fn remove(&self, path: &Path, _recursive: bool) -> Result<()> {
        refuse(self, path)
    }

    /// Moves a tree to the trash, or removes it if there is no trash.
    async fn discard(&self, path: &Path) -> Result<()> {
        self.remove(path, true).await
    }

    async fn set(&self, path: &Path, _setting: Setting) -> Result<()> {
        refuse(self, path)
    }

    /// Makes the directory's names, and the attributes of what they name, outlast a power cut.
    async fn sync_directory(&self, path: &Path) -> Result<()> {
        refuse(self, path)
    }

    /// Files made in one directory can be renamed into another, and be right there, if their volumes are equal.
    async fn volume(&self, path: &Path, _directory: &Entry) -> Result<String> {
        refuse(self, path)
    }

    /// What bounds the growth of a directory, as far as this user may know. Asking about the directories above it can
    /// cost the store as much as listing all that is in them.
    async fn limits(&self, _path: &Path, _with_ancestors: bool) -> Result<Vec<Limit>> {
        Ok(Vec::new())
    }
}

fn refuse<T>(store: &(impl Store + ?Sized), path: &Path) -> Result<T> {
    Err(Error::new(ErrorKind::Invalid, store.why_read_only()).at(store.url(path)))
}
