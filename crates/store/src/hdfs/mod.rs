//! HDFS as a store, whichever protocol reaches it.

mod attributes;
mod cluster;
mod edits;
mod errors;
mod file;
mod limits;
pub(crate) mod parts;
mod raw;
mod rpc;
mod snapshots;
mod trash;
mod unlock;
mod upload;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use hadoop::{Config, Identity};
use hdfs::{Answer, Attributes, Client, Namespace, SnapshotDiffs};

pub(crate) use self::attributes::entry;
pub(crate) use self::errors::{translate, translate_write};
use crate::{
    Abilities, Blueprint, Detail, Entry, Error, ErrorKind, Extended, File, Kind, Limit, Name, Pages, Path, RawView,
    Result, Setting, SnapshotKeeper, Snapshots, Store, Time, Token, Upload,
};

/// What RPC and WebHDFS each do in a way of their own. `url` is for messages.
pub(crate) trait Protocol: Namespace + Attributes + SnapshotDiffs + Clone + Send + 'static {
    const CAN_APPEND: bool;
    const SHARES_UPLOADS: bool = false;

    /// In order. They tell apart clusters whose nameservices have the same name.
    fn servers(&self) -> Vec<String>;

    /// Nothing if it cannot copy encrypted files as they are stored.
    fn raw_view(store: &HdfsStore<Self>) -> Option<&dyn RawView>;

    fn snapshot_keeper(_: &HdfsStore<Self>) -> Option<&dyn SnapshotKeeper> {
        None
    }

    fn edit_log(_: &HdfsStore<Self>) -> Option<&dyn crate::EditLog> {
        None
    }

    fn cluster(_: &HdfsStore<Self>) -> Option<&dyn crate::Cluster> {
        None
    }

    fn open_file(&self, path: &str, entry: &Entry, url: String) -> impl Answer<Arc<dyn File>>;

    fn begin_upload(&self, path: String, blueprint: Blueprint, url: String) -> impl Answer<Arc<dyn Upload>>;

    fn join_upload(&self, _ticket: &[u8], _scratch: String, url: String) -> Result<Arc<dyn Upload>> {
        Err(Error::new(ErrorKind::Unsupported, "its uploads cannot be shared").at(url))
    }

    fn delegation_tokens(&self, renewer: &str) -> impl Answer<Vec<Token>>;

    /// As [`Store::reclaim`].
    fn reclaim(&self, path: &str) -> impl Answer<bool>;
}

#[derive(Clone)]
pub(crate) struct HdfsStore<P = Client> {
    client: P,
    scheme: &'static str,
    authority: Arc<str>,
}

impl HdfsStore {
    pub fn new(authority: &str, config: &Config, identity: &Identity) -> Result<HdfsStore> {
        Ok(HdfsStore::over(Client::new(authority, config, identity)?, "hdfs", authority))
    }
}

/// As HDFS writes it. `url` is for messages.
pub(crate) fn absolute(path: &Path, url: impl Fn() -> String) -> Result<String> {
    let refuse = |cause| Error::new(ErrorKind::Unsupported, cause).at(url());
    match std::str::from_utf8(path.as_bytes()) {
        Ok(text) if text.contains(':') => Err(refuse("HDFS cannot hold a name with a colon; rename it")),
        Ok(text) => Ok(format!("/{text}")),
        Err(_) => Err(refuse("HDFS cannot hold a name that is not UTF-8; rename it")),
    }
}

pub(crate) fn is_in_a_snapshot(path: &Path) -> bool {
    path.has_name(".snapshot")
}

pub(crate) fn is_in_the_trash(path: &Path) -> bool {
    path.has_name(trash::NAME)
}

impl<P: Protocol> HdfsStore<P> {
    pub fn over(client: P, scheme: &'static str, authority: &str) -> HdfsStore<P> {
        HdfsStore { client, scheme, authority: authority.into() }
    }

    fn absolute(&self, path: &Path) -> Result<String> {
        if P::raw_view(self).is_none() && raw::is_raw(path) {
            let cause = "encrypted files cannot be copied as they are stored over HTTP; use an hdfs:// URL";
            return Err(Error::new(ErrorKind::Unsupported, cause).at(self.url(path)));
        }
        absolute(path, || self.url(path))
    }

    fn failed<'a>(&'a self, path: &'a Path) -> impl Fn(hdfs::Error) -> Error + 'a {
        move |error| translate(error, self.url(path))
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
impl<P: Protocol> Store for HdfsStore<P> {
    fn url(&self, path: &Path) -> String {
        format!("{}://{}/{path}", self.scheme, self.authority)
    }

    fn address(&self, path: &Path) -> String {
        format!("{}://{}/{path}", self.scheme, self.client.servers().join(","))
    }

    async fn delegation_tokens(&self, renewer: &str) -> Result<Vec<Token>> {
        self.client.delegation_tokens(renewer).await.map_err(self.failed(&Path::default()))
    }

    fn abilities(&self) -> Abilities {
        Abilities { time_precision: Time::MILLISECOND, mode_bits: 0o1777, accounts: "hdfs" }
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

    fn raw_view(&self, path: &Path) -> Option<&dyn RawView> {
        P::raw_view(self).filter(|_| raw::is_raw(path))
    }

    fn cluster(&self) -> Option<&dyn crate::Cluster> {
        P::cluster(self)
    }

    fn can_append(&self) -> bool {
        P::CAN_APPEND
    }

    fn snapshots(&self) -> Option<&dyn Snapshots> {
        Some(self)
    }

    fn edit_log(&self) -> Option<&dyn crate::EditLog> {
        P::edit_log(self)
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
        Ok(self.client.located_status(&absolute).await.map_err(self.failed(path))?.map(entry))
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
        self.client.open_file(&self.absolute(path)?, entry, self.url(path)).await.map_err(self.failed(path))
    }

    async fn reclaim(&self, path: &Path) -> Result<bool> {
        self.client.reclaim(&self.absolute(path)?).await.map_err(self.failed(path))
    }

    async fn create(&self, path: &Path, blueprint: Blueprint) -> Result<Arc<dyn Upload>> {
        self.client.begin_upload(self.absolute(path)?, blueprint, self.url(path)).await.map_err(self.failed(path))
    }

    fn shares_uploads(&self) -> bool {
        P::SHARES_UPLOADS
    }

    fn join_upload(&self, ticket: &[u8], scratch: &Path) -> Result<Arc<dyn Upload>> {
        self.client.join_upload(ticket, self.absolute(scratch)?, self.url(scratch))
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
        let absolute = self.absolute(&raw::ordinary(path))?;
        let discard = async || trash::discard(&self.client, &absolute).await.map_err(self.failed(path));
        match discard().await {
            Err(error) if error.kind == ErrorKind::Denied && unlock::unlock(self, path).await.is_ok() => {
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
