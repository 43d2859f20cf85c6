//! What the NameNode knows of files, directories and itself.

use bytes::Bytes;
use prost::Message;

use super::{EncryptedKey, ErasurePolicy};

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum FileType {
    Directory = 1,
    File = 2,
    Symlink = 3,
}

messages! {
    Permission {
        1 bits: u32 = (uint32, required),
    }

    FileStatus {
        1 file_type: i32 = (enumeration = "FileType", required),
        /// Empty except in a listing.
        2 name: Vec<u8> = (bytes, required),
        3 length: u64 = (uint64, required),
        4 permission: Permission = (message, required),
        5 owner: String = (string, required),
        6 group: String = (string, required),
        7 modified_millis: i64 = (int64, required),
        8 accessed_millis: i64 = (int64, required),
        10 replication: u32 = (uint32),
        11 block_size: u64 = (uint64),
        /// An encoded `LocatedBlocks`. Most listed files are never read, so it is decoded only on demand.
        12 locations: Option<Bytes> = (bytes = "bytes", optional),
        13 id: u64 = (uint64),
        15 encryption: Option<EncryptedKey> = (message, optional),
        16 storage_policy: u32 = (uint32),
        17 erasure_policy: Option<ErasurePolicy> = (message, optional),
        18 flags: u32 = (uint32),
    }

    Construction {
        3 under_construction: bool = (bool, required),
    }

    Listing {
        1 entries: Vec<FileStatus> = (message, repeated),
        2 remaining: u32 = (uint32, required),
    }

    AclEntry {
        /// 0 user, 1 group, 2 mask, 3 other.
        1 class: i32 = (int32, required),
        2 is_default: bool = (bool, required),
        3 permissions: u32 = (uint32, required),
        4 name: Option<String> = (string, optional),
    }

    AclStatus {
        4 entries: Vec<AclEntry> = (message, repeated),
    }

    XAttr {
        /// 0 user, 1 trusted, 2 security, 3 system, 4 raw.
        1 namespace: i32 = (int32, required),
        2 name: String = (string, required),
        3 value: Option<Vec<u8>> = (bytes, optional),
    }

    /// A quota that is not set is negative.
    QuotaUsage {
        1 names: u64 = (uint64, required),
        2 name_quota: i64 = (int64, required),
        3 space: u64 = (uint64, required),
        4 space_quota: i64 = (int64, required),
    }

    ContentSummary {
        1 bytes: u64 = (uint64, required),
        2 files: u64 = (uint64, required),
        3 directories: u64 = (uint64, required),
        4 name_quota: i64 = (int64, required),
        5 space: u64 = (uint64, required),
        6 space_quota: i64 = (int64, required),
    }

    Zone {
        1 id: i64 = (int64, required),
        2 path: String = (string, required),
        3 suite: i32 = (int32, required),
        4 protocol: i32 = (int32, required),
        5 key_name: String = (string, required),
    }

    /// The value of the xattr that makes a directory a zone.
    ZoneDefinition {
        1 suite: i32 = (int32, required),
        2 protocol: i32 = (int32, required),
        3 key_name: String = (string, required),
    }

    /// The value of the xattr that holds a file's encrypted key.
    StoredKey {
        3 key_version: String = (string, required),
    }

    ServerDefaults {
        1 block_size: u64 = (uint64, required),
        4 replication: u32 = (uint32, required),
        6 encrypts_transfer: bool = (bool),
        7 trash_minutes: u64 = (uint64),
        9 key_provider: Option<String> = (string, optional),
    }
}

/// In the order of their numbers.
const NAMESPACES: [&str; 5] = ["user", "trusted", "security", "system", "raw"];

impl XAttr {
    /// `full_name` begins with a namespace, as in `user.origin`.
    pub fn named(full_name: &str, value: Option<Vec<u8>>) -> Option<XAttr> {
        let (namespace, name) = full_name.split_once('.')?;
        let namespace = NAMESPACES.iter().position(|known| *known == namespace)? as i32;
        Some(XAttr { namespace, name: name.into(), value })
    }

    pub fn full_name(&self) -> Option<String> {
        Some(format!("{}.{}", NAMESPACES.get(self.namespace as usize)?, self.name))
    }
}

impl FileStatus {
    pub fn is_directory(&self) -> bool {
        self.file_type == FileType::Directory as i32
    }

    pub fn mode(&self) -> u16 {
        (self.permission.bits & 0o1777) as u16
    }

    pub fn has_acl(&self) -> bool {
        self.flag(0)
    }

    /// Whether it is in an encryption zone, or is one.
    pub fn is_encrypted(&self) -> bool {
        self.flag(1) || self.encryption.is_some()
    }

    /// Whether a writer holds it. Only a status with locations says.
    pub fn is_open(&self) -> bool {
        let decode = |encoded: &Bytes| Construction::decode(&encoded[..]).map_or(true, |it| it.under_construction);
        self.locations.as_ref().is_some_and(decode)
    }

    /// For a status that came without locations.
    pub(crate) fn set_open(&mut self, under_construction: bool) {
        self.locations = Some(Construction { under_construction }.encode_to_vec().into());
    }

    /// Hadoop 2 has no flags, and keeps the same bits above the mode.
    fn flag(&self, bit: u32) -> bool {
        (self.flags | self.permission.bits >> 12) & 1 << bit != 0
    }
}
