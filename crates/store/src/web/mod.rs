//! HDFS through WebHDFS, from a NameNode or an HttpFS gateway.

mod file;
mod upload;

use std::sync::Arc;

use hadoop::{Config, Identity};
use hdfs::web::{Client, Dialect};

pub(crate) use self::file::HttpFile;
use self::upload::WebUpload;
use crate::hdfs::{HdfsStore, Protocol};
use crate::hftp::HftpStore;
use crate::{Blueprint, Entry, File, RawView, Result, Store, Token, Upload};

pub(crate) fn store(dialect: Dialect, authority: &str, config: &Config, identity: &Identity) -> Result<Arc<dyn Store>> {
    Ok(match dialect {
        Dialect::Hftp => Arc::new(HftpStore::new(authority, config, identity)?),
        _ => Arc::new(HdfsStore::over(Client::new(dialect, authority, config, identity)?, dialect.scheme(), authority)),
    })
}

impl Protocol for Client {
    /// WebHDFS's append cannot sync, and would put bytes under a final name before they can be checked.
    const CAN_APPEND: bool = false;

    fn servers(&self) -> Vec<String> {
        self.servers()
    }

    /// WebHDFS has no calls about zones.
    fn raw_view(_: &HdfsStore<Client>) -> Option<&dyn RawView> {
        None
    }

    async fn open_file(&self, path: &str, entry: &Entry, url: String) -> hdfs::Result<Arc<dyn File>> {
        let is_plain = !entry.is_encrypted && entry.erasure_policy.is_none();
        Ok(Arc::new(HttpFile { file: self.open(path, is_plain).await?, url }))
    }

    async fn begin_upload(&self, path: String, blueprint: Blueprint, url: String) -> hdfs::Result<Arc<dyn Upload>> {
        Ok(Arc::new(WebUpload::create(self.clone(), path, url, blueprint).await?))
    }

    async fn delegation_tokens(&self, renewer: &str) -> hdfs::Result<Vec<Token>> {
        self.delegation_tokens(renewer).await
    }

    /// WebHDFS cannot take a file from its writer.
    async fn reclaim(&self, _path: &str) -> hdfs::Result<bool> {
        Ok(false)
    }
}
