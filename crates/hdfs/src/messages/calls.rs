//! Requests to the NameNode and its replies. Calls of the same shape share a message.

use super::*;

messages! {
    Empty {}

    /// A path, or a client's name.
    Named {
        1 name: String = (string, required),
    }

    Outcome {
        1 done: bool = (bool, required),
    }

    StatusReply {
        1 status: Option<FileStatus> = (message, optional),
    }

    ListRequest {
        1 path: String = (string, required),
        2 after: Vec<u8> = (bytes, required),
        3 with_locations: bool = (bool, required),
    }

    ListReply {
        1 listing: Option<Listing> = (message, optional),
    }

    LocateRequest {
        1 path: String = (string, required),
        2 offset: u64 = (uint64, required),
        3 length: u64 = (uint64, required),
    }

    LocateReply {
        1 blocks: Option<LocatedBlocks> = (message, optional),
    }

    MkdirsRequest {
        1 path: String = (string, required),
        2 permission: Permission = (message, required),
        3 create_parent: bool = (bool, required),
    }

    RenameRequest {
        1 from: String = (string, required),
        2 to: String = (string, required),
        3 overwrite: bool = (bool, required),
        4 to_trash: bool = (bool),
    }

    DeleteRequest {
        1 path: String = (string, required),
        2 recursive: bool = (bool, required),
    }

    ConcatRequest {
        1 target: String = (string, required),
        2 sources: Vec<String> = (string, repeated),
    }

    /// Sets a replication factor, or asks about a kind of access.
    PathAndNumber {
        1 path: String = (string, required),
        2 number: u32 = (uint32, required),
    }

    PathAndClient {
        1 path: String = (string, required),
        2 client: String = (string, required),
    }

    SetPermissionRequest {
        1 path: String = (string, required),
        2 permission: Permission = (message, required),
    }

    SetOwnerRequest {
        1 path: String = (string, required),
        2 owner: Option<String> = (string, optional),
        3 group: Option<String> = (string, optional),
    }

    SetTimesRequest {
        1 path: String = (string, required),
        2 modified_millis: i64 = (int64, required),
        3 accessed_millis: i64 = (int64, required),
    }

    SetAclRequest {
        1 path: String = (string, required),
        2 entries: Vec<AclEntry> = (message, repeated),
    }

    AclReply {
        1 status: AclStatus = (message, required),
    }

    XAttrRequest {
        1 path: String = (string, required),
        2 xattr: XAttr = (message, required),
        3 flags: u32 = (uint32),
    }

    XAttrsReply {
        1 xattrs: Vec<XAttr> = (message, repeated),
    }

    QuotaReply {
        1 usage: QuotaUsage = (message, required),
    }

    SummaryReply {
        1 summary: ContentSummary = (message, required),
    }

    CapacityReply {
        1 capacity: u64 = (uint64, required),
        3 remaining: u64 = (uint64, required),
    }

    ZoneReply {
        1 zone: Option<Zone> = (message, optional),
    }

    TransferKeyReply {
        1 key: Option<hadoop::transfer_sasl::DataEncryptionKey> = (message, optional),
    }

    DefaultsReply {
        1 defaults: ServerDefaults = (message, required),
    }

    CreateRequest {
        1 path: String = (string, required),
        2 permission: Permission = (message, required),
        3 client: String = (string, required),
        4 flags: u32 = (uint32, required),
        5 create_parent: bool = (bool, required),
        6 replication: u32 = (uint32, required),
        7 block_size: u64 = (uint64, required),
        8 crypto_versions: Vec<i32> = (int32, repeated, packed = "false"),
        10 erasure_policy: Option<String> = (string, optional),
    }

    PathAndName {
        1 path: String = (string, required),
        2 name: String = (string, required),
    }

    AppendReply {
        /// Absent if the last block is full.
        1 last: Option<LocatedBlock> = (message, optional),
        2 status: Option<FileStatus> = (message, optional),
    }

    AddBlockRequest {
        1 path: String = (string, required),
        2 client: String = (string, required),
        3 previous: Option<Block> = (message, optional),
        4 excluded: Vec<Node> = (message, repeated),
        5 file_id: u64 = (uint64),
    }

    BlockReply {
        1 located: LocatedBlock = (message, required),
    }

    AbandonBlockRequest {
        1 block: Block = (message, required),
        2 path: String = (string, required),
        3 client: String = (string, required),
        4 file_id: u64 = (uint64),
    }

    CompleteRequest {
        1 path: String = (string, required),
        2 client: String = (string, required),
        3 last: Option<Block> = (message, optional),
        4 file_id: u64 = (uint64),
    }

    RenewBlockRequest {
        1 block: Block = (message, required),
        2 client: String = (string, required),
    }

    UpdatePipelineRequest {
        1 client: String = (string, required),
        2 old: Block = (message, required),
        3 new: Block = (message, required),
        4 nodes: Vec<NodeId> = (message, repeated),
        5 storage_ids: Vec<String> = (string, repeated),
    }

    BadBlocksRequest {
        1 blocks: Vec<LocatedBlock> = (message, repeated),
    }

    VisibleLengthRequest {
        1 block: Block = (message, required),
    }

    VisibleLengthReply {
        1 length: i64 = (int64, required),
    }
}
