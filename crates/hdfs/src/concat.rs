//! Where files may be joined without harm to a snapshot.

use crate::{Namespace, Result};

/// On Hadoop 2.7, joining files that were made since a snapshot breaks that snapshot's diff for good.
///
/// No call tells whether a NameNode has that bug, so one that lacks Hadoop 3.1's paged diff is taken to.
pub async fn concat_harms_snapshots(client: &impl Namespace, directory: &str) -> Result<bool> {
    let Some(root) = snapshottable_root(client, directory).await? else { return Ok(false) };
    Ok(!client.has_paged_diff(&root).await)
}

/// Only a snapshottable directory has a `.snapshot`, and any user who may enter it can see that.
async fn snapshottable_root(client: &impl Namespace, directory: &str) -> Result<Option<String>> {
    for end in directory.match_indices('/').map(|(index, _)| index).chain([directory.len()]) {
        if client.status(&format!("{}/.snapshot", &directory[..end])).await?.is_some() {
            return Ok(Some(if end == 0 { "/" } else { &directory[..end] }.into()));
        }
    }
    Ok(None)
}
