//! Clusters for tests that leave the daemons alone. Each test keeps to paths of its own.

use std::ops::Deref;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use testkit::{Builder, Cluster, Link};

/// One DataNode, and no trash.
pub static NEAR: LazyLock<Cluster> = LazyLock::new(|| with_small_blocks().start());

/// Three DataNodes, and a trash.
pub static FAR: LazyLock<Cluster> =
    LazyLock::new(|| with_small_blocks().datanodes(3).property("fs.trash.interval", 1440).start());

pub fn with_small_blocks() -> Builder {
    Cluster::builder().property("dfs.namenode.fs-limits.min-block-size", 1024)
}

/// A link that no other test is using.
pub struct OwnLink {
    link: Link,
    _turn: MutexGuard<'static, ()>,
}

/// Waits its turn, because a cluster can have only one link. The counts of bytes are then this test's alone.
pub fn link_to(cluster: &Cluster) -> OwnLink {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    OwnLink { link: Link::to(cluster), _turn: turn }
}

impl Deref for OwnLink {
    type Target = Link;

    fn deref(&self) -> &Link {
        &self.link
    }
}
