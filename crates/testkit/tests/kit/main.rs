//! The kit's own promises, since every other test leans on them.

mod cluster;
mod judge;
mod kinds;
mod link;

use std::sync::LazyLock;

use testkit::Cluster;

/// For tests that leave the daemons alone.
static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::start);
