//! Finds the files of a listing that are being written, which WebHDFS does not mark.
//!
//! Asking for each file's blocks would tell, but it sets every access time. A NameNode charges a whole block for one
//! that is being written, so only a file that takes more space than its length explains is asked about.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::refusal::{is_remote, unless};
use super::{Client, child, get, json};
use crate::{FileStatus, Result};

const FILES_AT_ONCE: usize = 32;

impl Client {
    /// `is_whole` says that these are all of the directory's entries.
    pub(super) async fn mark_open(&self, directory: &str, entries: &mut [FileStatus], is_whole: bool) -> Result<()> {
        let is_leaf = is_whole && entries.len() > 1 && !entries.iter().any(FileStatus::is_directory);
        let is_frozen = directory.split('/').any(|name| name == ".snapshot");
        if is_frozen || is_leaf && self.takes_only(directory, entries.iter().map(space).sum()).await? {
            return Ok(());
        }
        // A writer cannot flush a striped file.
        let can_grow = |it: &FileStatus| !it.is_directory() && it.erasure_policy.is_none();
        let files = entries.iter_mut().filter(|it| can_grow(it));
        let marks: Vec<_> = files.map(|file| self.mark_if_open(directory, file)).collect();
        stream::iter(marks).buffer_unordered(FILES_AT_ONCE).try_collect().await
    }

    async fn mark_if_open(&self, directory: &str, file: &mut FileStatus) -> Result<()> {
        let path = child(directory, &String::from_utf8_lossy(&file.name));
        // One file's trouble is not its directory's: whoever reads it meets the trouble again.
        if !self.takes_only(&path, space(file)).await? && unless(is_remote, self.is_open(&path).await)? != Some(false) {
            file.set_open(true);
        }
        Ok(())
    }

    async fn takes_only(&self, path: &str, space: u128) -> Result<bool> {
        let reply = unless(is_remote, self.ask::<json::UsageReply>(get("GETCONTENTSUMMARY", path)).await)?;
        Ok(reply.is_some_and(|reply| u128::from(reply.quota_usage.space_consumed) == space))
    }
}

fn space(file: &FileStatus) -> u128 {
    u128::from(file.length) * u128::from(file.replication)
}
