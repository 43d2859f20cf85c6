//! What a store of NameNodes and DataNodes can be asked about itself. No call changes anything.

use async_trait::async_trait;
use hadoop::Proof;
use hdfs::{DataNode, Role};

use crate::{Name, Path, RawView, Result};

#[async_trait]
pub trait Cluster: Send + Sync {
    fn user(&self) -> &str;

    fn proof(&self) -> Result<Proof>;

    /// The proxy that all connections go through.
    fn relay(&self) -> Option<String>;

    fn namenodes(&self) -> Vec<String>;

    /// It is asked once, and not waited for if it is down.
    async fn role_of(&self, namenode: &str) -> Result<Role>;

    /// The live ones. Only a superuser is told.
    async fn datanodes(&self) -> Result<Option<Vec<DataNode>>>;

    /// One for each replica of each block.
    async fn datanodes_of(&self, file: &Path) -> Result<Vec<DataNode>>;

    /// Ends once the DataNode's own process has shown that it is there.
    async fn knock(&self, node: &DataNode) -> Result<()>;

    async fn missing_blocks(&self) -> Result<u64>;

    /// The path by which the cluster's own lists know a place.
    fn ordinary(&self, path: &Path) -> Path;

    /// All for a superuser, and otherwise this user's own.
    async fn snapshottable(&self) -> Result<Vec<Path>>;

    /// Of one directory, as far as the configuration tells.
    fn snapshot_limit(&self) -> Result<u64>;

    /// Fails as taking a snapshot would. Limits are tried only with the name of a snapshot that it has.
    async fn rehearse_snapshot(&self, directory: &Path, taken: Option<&Name>) -> Result<()>;

    /// The tops of all encryption zones. Only a superuser is told.
    async fn zones(&self) -> Result<Vec<Path>>;

    fn keys(&self) -> &dyn RawView;
}
