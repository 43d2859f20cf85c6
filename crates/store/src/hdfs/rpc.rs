//! HDFS's own protocols: RPC to the NameNode, and block transfer with the DataNodes.

use std::sync::Arc;
use std::time::Duration;

use hadoop::Backoff;
use hdfs::{Client, Namespace, Result};

use super::file::HdfsFile;
use super::upload::HdfsUpload;
use super::{HdfsStore, Protocol};
use crate::{Blueprint, Entry, File, RawView, Token, Upload};

impl Protocol for Client {
    const CAN_APPEND: bool = true;
    const SHARES_UPLOADS: bool = true;

    fn servers(&self) -> Vec<String> {
        self.namenodes()
    }

    fn snapshot_keeper(store: &HdfsStore) -> Option<&dyn crate::SnapshotKeeper> {
        Some(store)
    }

    fn edit_log(store: &HdfsStore) -> Option<&dyn crate::EditLog> {
        Some(store)
    }

    fn cluster(store: &HdfsStore) -> Option<&dyn crate::Cluster> {
        Some(store)
    }

    fn raw_view(store: &HdfsStore) -> Option<&dyn RawView> {
        Some(store)
    }

    async fn open_file(&self, path: &str, entry: &Entry, url: String) -> Result<Arc<dyn File>> {
        let hint = Some(&entry.hint[..]).filter(|hint| !hint.is_empty());
        Ok(Arc::new(HdfsFile { file: self.open(path, hint).await?, url }))
    }

    async fn begin_upload(&self, path: String, blueprint: Blueprint, url: String) -> Result<Arc<dyn Upload>> {
        Ok(Arc::new(HdfsUpload::create(self.clone(), path, url, blueprint).await?))
    }

    fn join_upload(&self, ticket: &[u8], scratch: String, url: String) -> crate::Result<Arc<dyn Upload>> {
        Ok(Arc::new(HdfsUpload::join(self.clone(), ticket, scratch, url)?))
    }

    async fn delegation_tokens(&self, renewer: &str) -> Result<Vec<Token>> {
        self.delegation_tokens(renewer).await
    }

    async fn reclaim(&self, path: &str) -> Result<bool> {
        // Recovery waits for a DataNode's heartbeat, and asking again too soon begins it anew.
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(1), Duration::from_secs(15));
        let mut closed = self.recover_lease(path).await?;
        while !closed && backoff.wait().await {
            closed = self.located_status(path).await?.is_some_and(|status| !status.is_open());
        }
        Ok(closed)
    }
}
