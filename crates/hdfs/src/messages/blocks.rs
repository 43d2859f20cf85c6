//! Blocks, and where their replicas are.

use std::fmt;

pub use hadoop::Token;
pub use hadoop::kms::EncryptedKey;

messages! {
    Block {
        1 pool: String = (string, required),
        2 id: u64 = (uint64, required),
        3 generation: u64 = (uint64, required),
        4 length: u64 = (uint64, required),
    }

    NodeId {
        1 ip: String = (string, required),
        2 host: String = (string, required),
        3 uuid: String = (string, required),
        4 transfer_port: u32 = (uint32, required),
        5 info_port: u32 = (uint32, required),
        6 rpc_port: u32 = (uint32, required),
    }

    Node {
        1 id: NodeId = (message, required),
        8 rack: Option<String> = (string, optional),
    }

    LocatedBlock {
        1 block: Block = (message, required),
        2 offset: u64 = (uint64, required),
        3 nodes: Vec<Node> = (message, repeated),
        4 corrupt: bool = (bool, required),
        5 token: Token = (message, required),
        7 storage_types: Vec<i32> = (int32, repeated, packed = "false"),
        8 storage_ids: Vec<String> = (string, repeated),
        /// For a block group: which of its blocks each of the nodes has, and the token for that block.
        9 indexes: Option<Vec<u8>> = (bytes, optional),
        10 tokens: Vec<Token> = (message, repeated),
    }

    LocatedBlocks {
        /// Leaves out a last block that is not complete.
        1 length: u64 = (uint64, required),
        2 blocks: Vec<LocatedBlock> = (message, repeated),
        3 under_construction: bool = (bool, required),
        4 last: Option<LocatedBlock> = (message, optional),
        5 last_is_complete: bool = (bool, required),
        6 encryption: Option<EncryptedKey> = (message, optional),
        7 erasure_policy: Option<ErasurePolicy> = (message, optional),
    }

    ErasurePolicy {
        2 schema: Option<Box<ErasureSchema>> = (message, optional, boxed),
        3 cell: Option<u32> = (uint32, optional),
        4 id: u32 = (uint32, required),
    }

    ErasureSchema {
        1 codec: String = (string, required),
        2 data: u32 = (uint32, required),
        3 parity: u32 = (uint32, required),
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "blk_{}", self.id as i64)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.id.ip, self.id.transfer_port)
    }
}
