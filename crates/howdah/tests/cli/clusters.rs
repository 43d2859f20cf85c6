//! Clusters for tests that leave the daemons alone. Each test keeps to paths of its own.

use std::sync::LazyLock;

use testkit::{Builder, Cluster};

/// One DataNode, and no trash.
pub static NEAR: LazyLock<Cluster> = LazyLock::new(|| with_small_blocks().start());

/// Three DataNodes, and a trash.
pub static FAR: LazyLock<Cluster> =
    LazyLock::new(|| with_small_blocks().datanodes(3).property("fs.trash.interval", 1440).start());

pub fn with_small_blocks() -> Builder {
    Cluster::builder().property("dfs.namenode.fs-limits.min-block-size", 1024)
}
