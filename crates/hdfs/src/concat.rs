//! Where files may be joined without harm to a snapshot.

use crate::messages::{DiffRequest, Empty};
use crate::{Client, Result};

impl Client {
    /// On Hadoop 2.7, joining files that were made since a snapshot breaks that snapshot's diff for good.
    ///
    /// No call tells whether a NameNode has that bug, so one that lacks Hadoop 3.1's paged diff is taken to.
    pub async fn concat_harms_snapshots(&self, directory: &str) -> Result<bool> {
        let Some(root) = self.snapshottable_root(directory).await? else { return Ok(false) };
        let no_change = DiffRequest { directory: root, ..DiffRequest::default() };
        let reply = self.call::<_, Empty>("getSnapshotDiffReportListing", no_change).await;
        Ok(reply.is_err_and(|error| error.is("RpcNoSuchMethodException")))
    }

    /// Only a snapshottable directory has a `.snapshot`, and any user who may enter it can see that.
    async fn snapshottable_root(&self, directory: &str) -> Result<Option<String>> {
        for end in directory.match_indices('/').map(|(index, _)| index).chain([directory.len()]) {
            if self.status(&format!("{}/.snapshot", &directory[..end])).await?.is_some() {
                return Ok(Some(if end == 0 { "/" } else { &directory[..end] }.into()));
            }
        }
        Ok(None)
    }
}
