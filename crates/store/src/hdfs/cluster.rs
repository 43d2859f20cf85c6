//! HDFS's answers about itself.

use async_trait::async_trait;
use hadoop::{ConfigError, Proof};
use hdfs::{DataNode, Namespace, Role};

use super::HdfsStore;
use crate::{Cluster, Error, ErrorKind, Name, Path, RawView, Result};

impl HdfsStore {
    fn told<T>(&self, answer: hdfs::Result<T>) -> Result<T> {
        answer.map_err(|error| Error { place: None, ..self.failed(&Path::default())(error) })
    }
}

#[async_trait]
impl Cluster for HdfsStore {
    fn user(&self) -> &str {
        self.client.identity().user()
    }

    fn proof(&self) -> Result<Proof> {
        Ok(self.client.identity().proof().map_err(ConfigError::Login)?)
    }

    fn relay(&self) -> Option<String> {
        self.client.relay().map(ToString::to_string)
    }

    fn namenodes(&self) -> Vec<String> {
        self.client.namenodes()
    }

    async fn role_of(&self, namenode: &str) -> Result<Role> {
        self.told(self.client.role_of(namenode).await)
    }

    async fn datanodes(&self) -> Result<Option<Vec<DataNode>>> {
        match self.client.live_datanodes().await {
            Err(error) if error.is("AccessControlException") => Ok(None),
            nodes => self.told(nodes).map(Some),
        }
    }

    async fn datanodes_of(&self, file: &Path) -> Result<Vec<DataNode>> {
        self.client.datanodes_of(&self.absolute(file)?).await.map_err(self.failed(file))
    }

    async fn knock(&self, node: &DataNode) -> Result<()> {
        self.client.knock(node).await.map_err(|error| Error::new(ErrorKind::Unreachable, error))
    }

    async fn missing_blocks(&self) -> Result<u64> {
        self.told(self.client.missing_blocks().await)
    }

    fn ordinary(&self, path: &Path) -> Path {
        super::raw::ordinary(path)
    }

    async fn snapshottable(&self) -> Result<Vec<Path>> {
        Ok(self.told(self.client.snapshottable_directories().await)?.iter().filter_map(|it| Path::parse(it)).collect())
    }

    fn snapshot_limit(&self) -> Result<u64> {
        self.told(self.client.snapshot_limit())
    }

    async fn rehearse_snapshot(&self, directory: &Path, taken: Option<&Name>) -> Result<()> {
        let taken = taken.and_then(|name| str::from_utf8(name.as_bytes()).ok());
        self.client.rehearse_snapshot(&self.snapshot_root(directory)?, taken).await.map_err(self.failed(directory))
    }

    async fn zones(&self) -> Result<Vec<Path>> {
        Ok(self.told(self.client.zones().await)?.iter().filter_map(|zone| Path::parse(zone.path.as_bytes())).collect())
    }

    fn keys(&self) -> &dyn RawView {
        self
    }
}
