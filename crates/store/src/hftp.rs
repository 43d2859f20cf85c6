//! HDFS through hftp, which can only read.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use hadoop::{Config, Identity};
use hdfs::web::hftp::Client;

use crate::hdfs::{absolute, entry, is_in_a_snapshot, is_in_the_trash, translate};
use crate::web::HttpFile;
use crate::{Abilities, Detail, Entry, Error, ErrorKind, Extended, File, Name, Pages, Path, Result, Store, Time};

#[derive(Clone)]
pub(crate) struct HftpStore {
    client: Client,
    authority: Arc<str>,
}

impl HftpStore {
    pub fn new(authority: &str, config: &Config, identity: &Identity) -> Result<HftpStore> {
        Ok(HftpStore { client: Client::new(authority, config, identity)?, authority: authority.into() })
    }

    fn absolute(&self, path: &Path) -> Result<String> {
        absolute(path, || self.url(path))
    }

    async fn whole_listing(self, path: Path) -> Result<Vec<(Name, Entry)>> {
        let failure = |kind, cause| Error::new(kind, cause).at(self.url(&path));
        let entries = self.client.list(&self.absolute(&path)?).await.map_err(|it| translate(it, self.url(&path)))?;
        let entries = entries.ok_or_else(|| failure(ErrorKind::NotFound, "no such directory"))?.into_iter();
        let named = entries.map(|mut status| Some((Name::new(std::mem::take(&mut status.name))?, entry(status))));
        named.collect::<Option<_>>().ok_or_else(|| failure(ErrorKind::Other, "it is listed with a name that is none"))
    }
}

#[async_trait]
impl Store for HftpStore {
    fn url(&self, path: &Path) -> String {
        format!("hftp://{}/{path}", self.authority)
    }

    fn abilities(&self) -> Abilities {
        Abilities { time_precision: Time::SECOND, mode_bits: 0o1777, accounts: "hdfs" }
    }

    fn why_read_only(&self) -> &'static str {
        "hftp can only read; to write to Hadoop 2 or later, use a webhdfs:// or hdfs:// URL"
    }

    fn check_path(&self, path: &Path) -> Result<()> {
        self.absolute(path).map(drop)
    }

    fn is_frozen(&self, path: &Path) -> bool {
        is_in_a_snapshot(path)
    }

    fn is_trash(&self, path: &Path) -> bool {
        is_in_the_trash(path)
    }

    async fn stat(&self, path: &Path, _detail: Detail) -> Result<Option<Entry>> {
        let status = self.client.status(&self.absolute(path)?).await;
        Ok(status.map_err(|error| translate(error, self.url(path)))?.map(entry))
    }

    fn list(&self, path: &Path, _detail: Detail) -> Pages {
        stream::once(self.clone().whole_listing(path.clone())).boxed()
    }

    /// hftp shows neither ACLs nor xattrs.
    async fn extended(&self, _path: &Path, _entry: &Entry) -> Result<Extended> {
        Ok(Extended::default())
    }

    async fn open(&self, path: &Path, entry: &Entry) -> Result<Arc<dyn File>> {
        let (listed, url) = ((entry.size, entry.layout.map_or(0, |layout| layout.block_size)), self.url(path));
        let file = self.client.open(&self.absolute(path)?, listed).await.map_err(|it| translate(it, url.clone()))?;
        Ok(Arc::new(HttpFile { file, url }))
    }
}
