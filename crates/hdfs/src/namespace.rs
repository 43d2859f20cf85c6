//! Calls about names and space, and how RPC makes them.

use hadoop::Identity;

use crate::messages::*;
use crate::{Client, Error, Result};

/// Part of a directory, in the NameNode's order: by the names' bytes, taken as signed.
pub struct Page {
    pub entries: Vec<FileStatus>,
    pub is_last: bool,
}

/// A call under way.
pub trait Answer<T>: Future<Output = Result<T>> + Send {}

impl<T, F: Future<Output = Result<T>> + Send> Answer<T> for F {}

/// What RPC and WebHDFS can both do with names. Paths are absolute.
pub trait Namespace: Sync {
    fn identity(&self) -> &Identity;

    fn status(&self, path: &str) -> impl Answer<Option<FileStatus>>;

    /// The status of a file, which says whether it is open.
    fn located_status(&self, path: &str) -> impl Answer<Option<FileStatus>>;

    /// The entries after the name `after`, or nothing if `path` is missing. A file lists as itself, with no name.
    fn list(&self, path: &str, after: &[u8], with_locations: bool) -> impl Answer<Option<Page>>;

    /// Succeeds if the directory exists.
    fn make_directory(&self, path: &str, mode: u16, create_parent: bool) -> impl Answer<()>;

    fn rename(&self, from: &str, to: &str, overwrite: bool) -> impl Answer<()>;

    /// A rename for which the NameNode demands the right to delete.
    fn rename_to_trash(&self, from: &str, to: &str) -> impl Answer<()>;

    /// Whether there was something to delete.
    fn delete(&self, path: &str, recursive: bool) -> impl Answer<bool>;

    /// Moves the blocks of `sources`, which are closed files beside `target`, to its end.
    fn concat(&self, target: &str, sources: Vec<String>) -> impl Answer<()>;

    /// Whether the NameNode is as new as Hadoop 3.1's paged snapshot diff. `root` is snapshottable.
    fn has_paged_diff(&self, root: &str) -> impl Future<Output = bool> + Send;

    fn has_trash(&self) -> impl Answer<bool>;

    /// The root of the encryption zone that `path` is in.
    fn zone_root(&self, path: &str) -> impl Answer<Option<String>>;

    /// On a directory without a quota, the NameNode walks the whole tree to answer.
    fn quota_usage(&self, path: &str) -> impl Answer<QuotaUsage>;

    /// The bytes free on all DataNodes together, if that is known.
    fn free_space(&self) -> impl Answer<Option<u64>>;
}

impl Client {
    /// Takes a file from its writer. Closing it takes a moment: the answer is whether it is closed yet.
    pub async fn recover_lease(&self, path: &str) -> Result<bool> {
        let request = PathAndClient { path: path.into(), client: self.0.name.clone() };
        Ok(self.call::<_, Outcome>("recoverLease", request).await?.done)
    }

    /// The NameNode walks the whole tree to answer.
    pub async fn bytes_in(&self, path: &str) -> Result<u64> {
        Ok(self.content_summary(path).await?.bytes)
    }

    async fn content_summary(&self, path: &str) -> Result<ContentSummary> {
        Ok(self.call::<_, SummaryReply>("getContentSummary", Named { name: path.into() }).await?.summary)
    }
}

impl Namespace for Client {
    fn identity(&self) -> &Identity {
        &self.0.identity
    }

    async fn status(&self, path: &str) -> Result<Option<FileStatus>> {
        Ok(self.call::<_, StatusReply>("getFileInfo", Named { name: path.into() }).await?.status)
    }

    async fn located_status(&self, path: &str) -> Result<Option<FileStatus>> {
        let page = self.list(path, b"", true).await?;
        Ok(page.and_then(|page| page.entries.into_iter().find(|status| status.name.is_empty())))
    }

    async fn list(&self, path: &str, after: &[u8], with_locations: bool) -> Result<Option<Page>> {
        let request = ListRequest { path: path.into(), after: after.into(), with_locations };
        let reply: ListReply = self.call("getListing", request).await?;
        Ok(reply.listing.map(|listing| Page { entries: listing.entries, is_last: listing.remaining == 0 }))
    }

    async fn make_directory(&self, path: &str, mode: u16, create_parent: bool) -> Result<()> {
        let permission = Permission { bits: mode.into() };
        let request = MkdirsRequest { path: path.into(), permission, create_parent };
        let Outcome { done } = self.call("mkdirs", request).await?;
        done.then_some(()).ok_or(Error::Unexpected("would not make the directory"))
    }

    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        self.tell("rename2", RenameRequest { from: from.into(), to: to.into(), overwrite, to_trash: false }).await
    }

    async fn rename_to_trash(&self, from: &str, to: &str) -> Result<()> {
        self.tell("rename2", RenameRequest { from: from.into(), to: to.into(), overwrite: false, to_trash: true }).await
    }

    async fn delete(&self, path: &str, recursive: bool) -> Result<bool> {
        Ok(self.call::<_, Outcome>("delete", DeleteRequest { path: path.into(), recursive }).await?.done)
    }

    async fn concat(&self, target: &str, sources: Vec<String>) -> Result<()> {
        self.tell("concat", ConcatRequest { target: target.into(), sources }).await
    }

    async fn has_paged_diff(&self, root: &str) -> bool {
        let no_change = DiffRequest { directory: root.into(), ..DiffRequest::default() };
        let reply = self.call::<_, Empty>("getSnapshotDiffReportListing", no_change).await;
        !reply.is_err_and(|error| error.is("RpcNoSuchMethodException"))
    }

    async fn has_trash(&self) -> Result<bool> {
        Ok(self.0.settings.trash_is_on == Some(true) || self.server_defaults().await?.trash_minutes > 0)
    }

    async fn zone_root(&self, path: &str) -> Result<Option<String>> {
        Ok(self.zone(path).await?.map(|zone| zone.path))
    }

    async fn quota_usage(&self, path: &str) -> Result<QuotaUsage> {
        match self.call::<_, QuotaReply>("getQuotaUsage", Named { name: path.into() }).await {
            Err(error) if error.is("RpcNoSuchMethodException") => {
                let ContentSummary { files, directories, name_quota, space, space_quota, .. } =
                    self.content_summary(path).await?;
                Ok(QuotaUsage { names: files + directories, name_quota, space, space_quota })
            }
            reply => Ok(reply?.usage),
        }
    }

    async fn free_space(&self) -> Result<Option<u64>> {
        let reply: CapacityReply = self.call("getFsStats", Empty {}).await?;
        Ok((reply.capacity > 0).then_some(reply.remaining))
    }
}
