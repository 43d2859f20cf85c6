//! What a NameNode tells of the cluster as a whole.

use super::{FileStatus, NodeId, Zone};

messages! {
    /// A kind of report, or the id after which a page begins.
    Number {
        1 number: i64 = (int64, required),
    }

    NodeReport {
        1 id: NodeId = (message, required),
        /// When the NameNode last heard from it, by the NameNode's clock.
        6 heard_millis: u64 = (uint64),
    }

    NodeReports {
        1 nodes: Vec<NodeReport> = (message, repeated),
    }

    /// A file's `LocatedBlocks`, for the nodes alone.
    BlockHomes {
        2 blocks: Vec<BlockHome> = (message, repeated),
    }

    BlockHome {
        3 nodes: Vec<NodeReport> = (message, repeated),
    }

    BlockCounts {
        6 missing: u64 = (uint64),
    }

    SnapshottableReply {
        1 listing: Option<SnapshottableListing> = (message, optional),
    }

    SnapshottableListing {
        1 directories: Vec<SnapshottableStatus> = (message, repeated),
    }

    SnapshottableStatus {
        1 status: FileStatus = (message, required),
        4 parent: Vec<u8> = (bytes, required),
    }

    ZonesReply {
        1 zones: Vec<Zone> = (message, repeated),
        2 has_more: bool = (bool, required),
    }
}
