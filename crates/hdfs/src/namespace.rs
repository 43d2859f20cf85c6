//! NameNode calls about names and space.

use crate::messages::*;
use crate::{Client, Error, Result};

/// Part of a directory, in the NameNode's order: by the names' bytes, taken as signed.
pub struct Page {
    pub entries: Vec<FileStatus>,
    pub is_last: bool,
}

impl Client {
    pub async fn status(&self, path: &str) -> Result<Option<FileStatus>> {
        Ok(self.call::<_, StatusReply>("getFileInfo", Named { name: path.into() }).await?.status)
    }

    /// The entries after the name `after`, or nothing if `path` is missing. A file lists as itself, with no name.
    pub async fn list(&self, path: &str, after: &[u8], with_locations: bool) -> Result<Option<Page>> {
        let request = ListRequest { path: path.into(), after: after.into(), with_locations };
        let reply: ListReply = self.call("getListing", request).await?;
        Ok(reply.listing.map(|listing| Page { entries: listing.entries, is_last: listing.remaining == 0 }))
    }

    /// Succeeds if the directory exists.
    pub async fn make_directory(&self, path: &str, mode: u16, create_parent: bool) -> Result<()> {
        let permission = Permission { bits: mode.into() };
        let request = MkdirsRequest { path: path.into(), permission, create_parent };
        let Outcome { done } = self.call("mkdirs", request).await?;
        done.then_some(()).ok_or(Error::Unexpected("would not make the directory"))
    }

    pub async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        self.tell("rename2", RenameRequest { from: from.into(), to: to.into(), overwrite, to_trash: false }).await
    }

    /// A rename for which the NameNode demands the right to delete.
    pub async fn rename_to_trash(&self, from: &str, to: &str) -> Result<()> {
        self.tell("rename2", RenameRequest { from: from.into(), to: to.into(), overwrite: false, to_trash: true }).await
    }

    /// Whether there was something to delete.
    pub async fn delete(&self, path: &str, recursive: bool) -> Result<bool> {
        Ok(self.call::<_, Outcome>("delete", DeleteRequest { path: path.into(), recursive }).await?.done)
    }

    /// Moves the blocks of `sources`, which are closed files beside `target`, to its end.
    pub async fn concat(&self, target: &str, sources: Vec<String>) -> Result<()> {
        self.tell("concat", ConcatRequest { target: target.into(), sources }).await
    }

    /// Takes a file from its writer. Closing it takes a moment: the answer is whether it is closed yet.
    pub async fn recover_lease(&self, path: &str) -> Result<bool> {
        let request = PathAndClient { path: path.into(), client: self.0.name.clone() };
        Ok(self.call::<_, Outcome>("recoverLease", request).await?.done)
    }

    /// The root of the encryption zone that `path` is in.
    pub async fn zone_root(&self, path: &str) -> Result<Option<String>> {
        Ok(self.zone(path).await?.map(|zone| zone.path))
    }

    /// On a directory without a quota, the NameNode walks the whole tree to answer.
    pub async fn quota_usage(&self, path: &str) -> Result<QuotaUsage> {
        let request = Named { name: path.into() };
        match self.call::<_, QuotaReply>("getQuotaUsage", request.clone()).await {
            Err(error) if error.is("RpcNoSuchMethodException") => {
                let SummaryReply { summary } = self.call("getContentSummary", request).await?;
                let ContentSummary { files, directories, name_quota, space, space_quota } = summary;
                Ok(QuotaUsage { names: files + directories, name_quota, space, space_quota })
            }
            reply => Ok(reply?.usage),
        }
    }

    /// The bytes free on all DataNodes together, unless none has reported yet.
    pub async fn free_space(&self) -> Result<Option<u64>> {
        let reply: CapacityReply = self.call("getFsStats", Empty {}).await?;
        Ok((reply.capacity > 0).then_some(reply.remaining))
    }
}
