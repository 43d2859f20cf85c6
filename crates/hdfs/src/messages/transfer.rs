//! The DataNode's data transfer protocol.

use super::{Block, ErasurePolicy, Node, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Status {
    Success = 0,
    Error = 1,
    BadChecksum = 2,
    Invalid = 3,
    Exists = 4,
    BadToken = 5,
    ChecksumOk = 6,
    Unsupported = 7,
    Restarting = 8,
}

messages! {
    BlockHeader {
        1 block: Block = (message, required),
        2 token: Token = (message, required),
    }

    ClientHeader {
        1 base: BlockHeader = (message, required),
        2 client: String = (string, required),
    }

    ChecksumScheme {
        /// 0 none, 1 CRC32, 2 CRC32C.
        1 algorithm: i32 = (int32, required),
        2 chunk: u32 = (uint32, required),
    }

    ReadBlock {
        1 header: ClientHeader = (message, required),
        2 offset: u64 = (uint64, required),
        3 length: u64 = (uint64, required),
    }

    WriteBlock {
        1 header: ClientHeader = (message, required),
        2 downstream: Vec<Node> = (message, repeated),
        4 stage: i32 = (int32, required),
        5 pipeline_size: u32 = (uint32, required),
        6 least_received: u64 = (uint64, required),
        7 most_received: u64 = (uint64, required),
        8 new_generation: u64 = (uint64, required),
        9 scheme: ChecksumScheme = (message, required),
        11 storage_type: Option<i32> = (int32, optional),
        12 downstream_storage_types: Vec<i32> = (int32, repeated, packed = "false"),
        16 storage_id: Option<String> = (string, optional),
        17 downstream_storage_ids: Vec<String> = (string, repeated),
    }

    DigestOptions {
        /// 1 the MD5 of the CRCs, 2 the CRC of the whole.
        1 method: i32 = (int32, required),
    }

    DigestBlock {
        1 header: BlockHeader = (message, required),
        2 options: DigestOptions = (message, required),
    }

    Nodes {
        1 nodes: Vec<Node> = (message, repeated),
    }

    DigestGroup {
        1 header: BlockHeader = (message, required),
        2 nodes: Nodes = (message, required),
        3 tokens: Vec<Token> = (message, repeated),
        4 policy: ErasurePolicy = (message, required),
        5 indexes: Vec<u32> = (uint32, repeated, packed = "false"),
        6 length: u64 = (uint64, required),
        7 options: DigestOptions = (message, required),
    }

    DigestReply {
        1 chunk: u32 = (uint32, required),
        3 digest: Vec<u8> = (bytes, required),
        4 algorithm: Option<i32> = (int32, optional),
        5 options: Option<DigestOptions> = (message, optional),
    }

    ReadStart {
        1 scheme: ChecksumScheme = (message, required),
        2 offset: u64 = (uint64, required),
    }

    BlockReplyHeader {
        1 status: i32 = (int32, required),
        2 first_bad_link: String = (string),
        3 digest: Option<DigestReply> = (message, optional),
        4 read_start: Option<ReadStart> = (message, optional),
        5 message: String = (string),
    }

    ReadStatus {
        1 status: i32 = (int32, required),
    }

    PacketHeader {
        1 offset: i64 = (sfixed64, required),
        2 sequence: i64 = (sfixed64, required),
        3 last: bool = (bool, required),
        4 data_length: i32 = (sfixed32, required),
        5 sync: bool = (bool),
    }

    Ack {
        1 sequence: i64 = (sint64, required),
        2 statuses: Vec<i32> = (int32, repeated),
    }
}
