//! HDFS as a store.

mod attributes;
mod errors;
mod file;
mod limits;
mod raw;
mod read_only;
mod snapshots;
mod trash;
mod upload;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use hadoop::{Backoff, Config, Identity};
use hdfs::Client;

use self::attributes::entry;
use self::file::HdfsFile;
use self::upload::HdfsUpload;
use crate::{
    Abilities, Blueprint, Detail, Entry, Error, ErrorKind, Extended, File, Kind, Limit, Name, Pages, Path, RawView,
    Result, Setting, Snapshots, Store, Time, Upload,
};

#[derive(Clone)]
pub(crate) struct HdfsStore {
    client: Client,
    authority: Arc<str>,
}

impl HdfsStore {
    pub fn new(authority: &str, config: &Config, identity: &Identity) -> Result<HdfsStore> {
        Ok(HdfsStore { client: Client::new(authority, config, identity)?, authority: authority.into() })
    }

    fn absolute(&self, path: &Path) -> Result<String> {
        let refuse = |cause| Error::new(ErrorKind::Unsupported, cause).at(self.url(path));
        match std::str::from_utf8(path.as_bytes()) {
            Ok(text) if text.contains(':') => Err(refuse("HDFS cannot hold a name with a colon; rename it")),
            Ok(text) => Ok(format!("/{text}")),
            Err(_) => Err(refuse("HDFS cannot hold a name that is not UTF-8; rename it")),
        }
    }

    fn failed<'a>(&'a self, path: &'a Path) -> impl Fn(hdfs::Error) -> Error + 'a {
        move |error| errors::translate(error, self.url(path))
    }

    async fn page(&self, path: &Path, after: &[u8], detail: Detail) -> Result<(Vec<(Name, Entry)>, bool)> {
        let page = self.client.list(&self.absolute(path)?, after, detail == Detail::ForReading).await;
        let gone = || Error::new(ErrorKind::NotFound, "no such directory").at(self.url(path));
        let page = page.map_err(self.failed(path))?.ok_or_else(gone)?;
        let stalled = page.entries.is_empty() && !page.is_last;
        let named = page.entries.into_iter().map(|mut status| match std::mem::take(&mut status.name) {
            // A file has taken the directory's name.
            name if name.is_empty() => Err(gone()),
            name => Name::new(name).map(|name| (name, entry(status))).ok_or_else(|| self.bad_listing(path)),
        });
        if stalled { Err(self.bad_listing(path)) } else { Ok((named.collect::<Result<_>>()?, page.is_last)) }
    }

    fn bad_listing(&self, path: &Path) -> Error {
        Error::new(ErrorKind::Other, "the NameNode sent a listing that cannot be right; see its log").at(self.url(path))
    }
}

#[async_trait]
impl Store for HdfsStore {
    fn url(&self, path: &Path) -> String {
        format!("hdfs://{}/{path}", self.authority)
    }

    fn address(&self, path: &Path) -> String {
        format!("hdfs://{}/{path}", self.client.namenodes().join(","))
    }

    fn abilities(&self) -> Abilities {
        Abilities { time_precision: Time::MILLISECOND, mode_bits: 0o1777, accounts: "hdfs" }
    }

    fn check_path(&self, path: &Path) -> Result<()> {
        self.absolute(path).map(drop)
    }

    fn is_frozen(&self, path: &Path) -> bool {
        path.has_name(".snapshot")
    }

    fn is_trash(&self, path: &Path) -> bool {
        path.has_name(trash::NAME)
    }

    fn raw_view(&self, path: &Path) -> Option<&dyn RawView> {
        raw::ordinary(path).map(|_| self as &dyn RawView)
    }

    fn snapshots(&self) -> Option<&dyn Snapshots> {
        Some(self)
    }

    async fn stat(&self, path: &Path, detail: Detail) -> Result<Option<Entry>> {
        let absolute = self.absolute(path)?;
        let found = match self.client.status(&absolute).await {
            Err(error) if errors::is_under_a_file(&error) => None,
            status => status.map_err(self.failed(path))?.map(entry),
        };
        if detail == Detail::Brief || found.as_ref().is_none_or(|found| found.kind != Kind::File) {
            return Ok(found);
        }
        let page = self.client.list(&absolute, b"", true).await.map_err(self.failed(path))?;
        Ok(page.and_then(|page| page.entries.into_iter().find(|status| status.name.is_empty())).map(entry))
    }

    fn list(&self, path: &Path, detail: Detail) -> Pages {
        let pages = stream::try_unfold(Some((self.clone(), path.clone(), Vec::new())), move |state| async move {
            let Some((store, path, after)) = state else { return Ok(None) };
            let (entries, is_last) = store.page(&path, &after, detail).await?;
            let next = entries.last().filter(|_| !is_last).map(|(name, _)| (store, path, name.as_bytes().to_vec()));
            Ok(Some((entries, next)))
        });
        pages.boxed()
    }

    async fn extended(&self, path: &Path, entry: &Entry) -> Result<Extended> {
        attributes::extended(&self.client, &self.absolute(path)?, entry).await.map_err(self.failed(path))
    }

    async fn open(&self, path: &Path, entry: &Entry) -> Result<Arc<dyn File>> {
        let hint = Some(&entry.hint[..]).filter(|hint| !hint.is_empty());
        let file = self.client.open(&self.absolute(path)?, hint).await.map_err(self.failed(path))?;
        Ok(Arc::new(HdfsFile { file, url: self.url(path) }))
    }

    async fn reclaim(&self, path: &Path) -> Result<bool> {
        // Recovery waits for a DataNode's heartbeat, and asking again too soon begins it anew.
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(1), Duration::from_secs(15));
        let mut closed = self.client.recover_lease(&self.absolute(path)?).await.map_err(self.failed(path))?;
        while !closed && backoff.wait().await {
            closed = self.stat(path, Detail::ForReading).await?.is_some_and(|entry| !entry.is_open);
        }
        Ok(closed)
    }

    async fn create(&self, path: &Path, blueprint: Blueprint) -> Result<Arc<dyn Upload>> {
        let upload = HdfsUpload::create(self.client.clone(), self.absolute(path)?, self.url(path), blueprint).await;
        Ok(Arc::new(upload.map_err(self.failed(path))?))
    }

    async fn make_directory(&self, path: &Path, mode: u16) -> Result<Entry> {
        self.client.make_directory(&self.absolute(path)?, mode, false).await.map_err(self.failed(path))?;
        let gone = || Error::new(ErrorKind::NotFound, "it was removed as soon as it was made").at(self.url(path));
        self.stat(path, Detail::Brief).await?.ok_or_else(gone)
    }

    async fn rename(&self, from: &Path, to: &Path, overwrite: bool) -> Result<()> {
        self.client.rename(&self.absolute(from)?, &self.absolute(to)?, overwrite).await.map_err(self.failed(to))
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        self.client.delete(&self.absolute(path)?, recursive).await.map(drop).map_err(self.failed(path))
    }

    async fn discard(&self, path: &Path) -> Result<()> {
        let ordinary = raw::ordinary(path);
        let absolute = self.absolute(ordinary.as_ref().unwrap_or(path))?;
        let discard = async || trash::discard(&self.client, &absolute).await.map_err(self.failed(path));
        match discard().await {
            Err(error) if error.kind == ErrorKind::Denied && read_only::unlock(self, path).await.is_ok() => {
                discard().await
            }
            outcome => outcome,
        }
    }

    async fn set(&self, path: &Path, setting: Setting) -> Result<()> {
        attributes::set(&self.client, &self.absolute(path)?, setting).await.map_err(self.failed(path))
    }

    /// The NameNode syncs its edit log before it answers.
    async fn sync_directory(&self, _path: &Path) -> Result<()> {
        Ok(())
    }

    /// A rename cannot cross a zone's edge, and a file keeps the layout of the directory that it was made in.
    async fn volume(&self, path: &Path, directory: &Entry) -> Result<String> {
        let zone = match directory.is_encrypted {
            true => self.client.zone_root(&self.absolute(path)?).await.map_err(self.failed(path))?,
            false => None,
        };
        Ok(format!("{zone:?} {:?}", directory.erasure_policy))
    }

    async fn limits(&self, path: &Path, with_ancestors: bool) -> Result<Vec<Limit>> {
        limits::limits(self, path, with_ancestors).await
    }
}
