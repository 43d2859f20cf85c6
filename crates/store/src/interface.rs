//! What every store does.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream::BoxStream;

use crate::{
    AclEntry, BlockDigest, Entry, Error, ErrorKind, Extended, Name, Objects, Path, Piece, Place, RawView, Result, Root,
    Snapshots, Time, Token, Whereabouts, WholeCrc,
};

pub type Pieces = BoxStream<'static, Result<Piece>>;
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

/// What a new file is to be like. The store's defaults stand in for what is left out, or what it cannot do.
#[derive(Clone, Debug, Default)]
pub struct Blueprint {
    pub size: u64,
    pub mode: u16,
    pub block_size: Option<u64>,
    pub replication: Option<u16>,
    /// Without one, it is laid out as its directory says.
    pub erasure_policy: Option<Box<str>>,
    /// One write may cover all of it. It is for a writer that has one stream, and for a file that a snapshot may catch
    /// half written: HDFS cannot join parts that one holds.
    pub is_one_part: bool,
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

/// One version of a file.
#[async_trait]
pub trait File: Send + Sync {
    fn length(&self) -> u64;

    fn is_open(&self) -> bool {
        false
    }

    /// Whether it may grow with no sign of that in its listing, not even that it is open.
    fn grows_unseen(&self) -> bool {
        false
    }

    /// From a store that can tell: it differs once any byte has been written anew, whatever the size and time are then.
    fn stamp(&self) -> Option<u64> {
        None
    }

    /// Gives exactly these bytes, or an error.
    fn read(&self, range: Range<u64>) -> Pieces;

    /// One of the reads that together cover the file, without overlap; it may be repeated. A store that has a checksum
    /// of the whole file only checks them all as the last one ends, so nothing may be published before then.
    fn read_part(&self, range: Range<u64>) -> Pieces {
        self.read(range)
    }

    /// Equal where two openings give the same bytes. Only a file that has one may be read in parts by several processes.
    fn mark(&self) -> Option<String> {
        None
    }

    /// For a part that has been read: what it adds to the store's checksum of the whole file.
    fn part_checksum(&self, _range: Range<u64>) -> Option<u64> {
        None
    }

    /// Counts a part that another process has read. It fails as the last read would have.
    fn count_part(&self, _range: Range<u64>, _checksum: Option<u64>) -> Result<()> {
        Ok(())
    }

    /// The names and addresses of the hosts that have the bytes at this offset.
    fn hosts(&self, _offset: u64) -> Vec<String> {
        Vec::new()
    }

    /// Whether parts should be read one after another, in order, because the store cannot skip bytes.
    fn is_sequential(&self) -> bool {
        false
    }

    /// The bytes that one read holds at a time, beyond what any stream does.
    fn stripe_memory(&self) -> u64 {
        0
    }

    /// How the first `length` bytes are cut into blocks, if the store keeps a digest for each.
    fn block_lengths(&self, _length: u64) -> Option<Vec<u64>> {
        None
    }

    async fn block_digests(&self, _length: u64) -> Result<Option<Vec<BlockDigest>>> {
        Ok(None)
    }

    /// Ranges that cover the first `length` bytes, each with its CRC if that is known without reading.
    async fn stored_crcs(&self, length: u64) -> Result<Vec<(Range<u64>, Option<WholeCrc>)>> {
        Ok(vec![(0..length, None)])
    }

    /// Adds `length` bytes and syncs them. If it fails, the file may have gained some of the first of them.
    async fn append(&self, pieces: Pieces, length: u64) -> Result<()>;
}

/// A new file, written in parts that may run together.
#[async_trait]
pub trait Upload: Send + Sync {
    /// The file as it was created.
    fn entry(&self) -> &Entry;

    /// It is not the entry's if the file had to be begun again.
    fn inode(&self) -> u64 {
        self.entry().id
    }

    fn part_size(&self) -> u64;

    /// The bytes that the write of one part holds at a time, beyond what any stream does.
    fn stripe_memory(&self) -> u64 {
        0
    }

    /// `range` begins at a multiple of the part size. A part that failed may be written again.
    /// An empty file has one empty part.
    async fn write_part(&self, range: Range<u64>, pieces: Pieces) -> Result<()>;

    /// What lets another process write the part at this offset, through [`Store::join_upload`].
    fn ticket(&self, _offset: u64) -> Option<Vec<u8>> {
        None
    }

    /// For an upload that was joined, once its part is written. Returns the receipt for [`Upload::take_in`].
    async fn hand_in(&self) -> Result<Vec<u8>> {
        Err(Error::new(ErrorKind::Unsupported, "it cannot be shared"))
    }

    fn take_in(&self, _offset: u64, _receipt: &[u8]) -> Result<()> {
        Ok(())
    }

    /// The checksum of all the parts, from an upload that cannot be read back before it is finished.
    fn written(&self) -> Option<WholeCrc> {
        None
    }

    /// The file is then whole, and on disk.
    async fn finish(&self) -> Result<()>;

    /// Removes what was written.
    async fn abort(&self) -> Result<()>;
}

/// Tickets and receipts.
pub(crate) fn to_slip(contents: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_stdvec(contents).expect("it has a known length")
}

pub(crate) fn from_slip<T: serde::de::DeserializeOwned>(slip: &[u8]) -> Result<T> {
    postcard::from_bytes(slip).map_err(|error| Error::new(ErrorKind::Other, error))
}
