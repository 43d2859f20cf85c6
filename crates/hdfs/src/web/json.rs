//! The fields of WebHDFS's replies that this client uses.

use serde::Deserialize;

use crate::checksum::{Algorithm, FileChecksum, Scheme};
use crate::messages::{ErasurePolicy, ErasureSchema, FileStatus, FileType, Permission};

/// Declares objects whose keys are the fields' names in one of the two cases that WebHDFS mixes.
macro_rules! objects {
    ($case:literal: $($name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(Deserialize)]
        #[serde(rename_all = $case)]
        pub(super) struct $name {
            $($(#[$meta])* pub $field: $type,)*
        }
    )*};
}

objects! { "PascalCase":
    StatusReply { file_status: Status, }
    Statuses { file_status: Vec<Status>, }
    ListReply { file_statuses: Statuses, }
    PageReply { directory_listing: Listing, }
    AclReply { acl_status: AclStatus, }
    XAttrsReply { x_attrs: Option<Vec<XAttr>>, }
    LocateReply { located_blocks: LocatedBlocks, }
    ChecksumReply { file_checksum: Checksum, }
    DefaultsReply { fs_server_defaults: Defaults, }
    CapacityReply { fs_status: Capacity, }
    UsageReply { #[serde(alias = "ContentSummary")] quota_usage: Usage, }
    TokenReply { token: Option<Token>, }
    DiffReply { snapshot_diff_report: DiffReport, }
    DiffPageReply { snapshot_diff_report_listing: DiffPage, }
    PathReply { path: String, }
}

objects! { "camelCase":
    Outcome { boolean: bool, }
    Status {
        path_suffix: String,
        r#type: String,
        length: u64,
        permission: String,
        /// Like the group, it is null for `.snapshot`.
        owner: Option<String>,
        group: Option<String>,
        modification_time: i64,
        access_time: i64,
        replication: u32,
        block_size: u64,
        /// Negative for `.snapshot`.
        #[serde(default)] file_id: i64,
        #[serde(default)] acl_bit: bool,
        #[serde(default)] enc_bit: bool,
        #[serde(default)] ec_bit: bool,
        ec_policy: Option<String>,
 #[serde(default)]
 storage_policy: u32,
    }
    Listing { partial_listing: ListReply, remaining_entries: u64, }
    AclStatus { entries: Vec<String>, }
    XAttr { name: String, value: Option<String>, }
    LocatedBlocks { file_length: u64, is_under_construction: bool, located_blocks: Vec<LocatedBlock>, }
    LocatedBlock { block: Block, }
    Block { num_bytes: u64, }
    Checksum { algorithm: String, bytes: String, }
    Defaults { trash_interval: u64, }
    Capacity { capacity: u64, remaining: u64, }
    Usage {
        #[serde(default, alias = "fileCount")] file_and_directory_count: u64,
        #[serde(default)] directory_count: u64,
        quota: i64,
        space_consumed: u64,
        space_quota: i64,
    }
    DiffReport { diff_list: Vec<Difference>, }
    Difference { r#type: String, #[serde(default)] source_path: String, target_path: Option<String>, }
    DiffPage {
        modify_list: Vec<ChangedInode>,
        create_list: Vec<ChangedInode>,
        delete_list: Vec<ChangedInode>,
        is_from_earlier: bool,
        last_path: String,
        last_index: i32,
    }
    ChangedInode { file_id: u64, #[serde(default)] source_path: String, target_path: Option<String>, is_reference: bool, }
    Token { url_string: String, }
}

impl From<Status> for FileStatus {
    fn from(status: Status) -> FileStatus {
        let file_type = match status.r#type.as_str() {
            "FILE" => FileType::File as i32,
            "DIRECTORY" => FileType::Directory as i32,
            "SYMLINK" => FileType::Symlink as i32,
            _ => 0,
        };
        let is_striped = status.ec_bit || status.ec_policy.is_some();
        FileStatus {
            file_type,
            name: status.path_suffix.into_bytes(),
            length: status.length,
            permission: Permission { bits: u32::from_str_radix(&status.permission, 8).unwrap_or(0) },
            owner: status.owner.unwrap_or_default(),
            group: status.group.unwrap_or_default(),
            modified_millis: status.modification_time,
            accessed_millis: status.access_time,
            replication: status.replication,
            block_size: status.block_size,
            locations: None,
            id: status.file_id.try_into().unwrap_or(0),
            encryption: None,
            storage_policy: status.storage_policy,
            erasure_policy: is_striped.then(|| {
                let unknown = ErasurePolicy { id: u32::MAX, schema: None, cell: None };
                status.ec_policy.as_deref().and_then(policy_named).unwrap_or(unknown)
            }),
            flags: u32::from(status.acl_bit) | u32::from(status.enc_bit) << 1,
        }
    }
}

/// From a name such as `RS-LEGACY-6-3-1024k`.
fn policy_named(name: &str) -> Option<ErasurePolicy> {
    let mut fields = name.strip_suffix('k')?.rsplitn(4, '-');
    let mut number = || fields.next()?.parse::<u32>().ok().filter(|number| *number > 0);
    let (cell, parity, data) = (number()?.checked_mul(1024)?, number()?, number()?);
    let schema = ErasureSchema { codec: fields.next()?.to_lowercase(), data, parity };
    Some(ErasurePolicy { id: u32::MAX, schema: Some(schema.into()), cell: Some(cell) })
}

impl Checksum {
    /// Its bytes are the chunk's size in four, the chunks in a block in eight, and the MD5.
    pub fn of_md5s(&self) -> Option<FileChecksum> {
        let (chunk, algorithm) = self.algorithm.strip_prefix("MD5-of-")?.split_once("MD5-of-")?.1.split_once('C')?;
        checksum(&format!("C{algorithm}"), chunk, self.bytes.get(24..56)?)
    }
}

pub(super) fn checksum(algorithm: &str, chunk: &str, md5: &str) -> Option<FileChecksum> {
    let algorithm = match algorithm {
        "CRC32" => Algorithm::Crc32,
        "CRC32C" => Algorithm::Crc32c,
        _ => return None,
    };
    let scheme = Scheme::from_wire(algorithm as i32, chunk.parse().ok()?)?;
    Some(FileChecksum { scheme, md5: u128::from_str_radix(md5, 16).ok()?.to_be_bytes() })
}
