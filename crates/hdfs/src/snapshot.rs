//! Snapshots of a directory, and what differs between two.

use std::collections::HashSet;

use crate::messages::*;
use crate::{Answer, Client, Error, Result};

/// What RPC and WebHDFS can both tell of snapshots.
pub trait SnapshotDiffs: Sync {
    /// An empty name stands for the live tree.
    fn snapshot_diff(&self, directory: &str, from: &str, to: &str) -> impl Answer<Vec<DiffEntry>>;
}

const ALL_OPEN_FILES: i32 = 1;

impl Client {
    pub async fn allow_snapshots(&self, directory: &str) -> Result<()> {
        self.tell("allowSnapshot", Named { name: directory.into() }).await
    }

    pub async fn create_snapshot(&self, directory: &str, name: &str) -> Result<()> {
        self.tell("createSnapshot", PathAndName { path: directory.into(), name: name.into() }).await
    }

    pub async fn rename_snapshot(&self, directory: &str, from: &str, to: &str) -> Result<()> {
        self.tell(
            "renameSnapshot",
            RenameSnapshotRequest { directory: directory.into(), from: from.into(), to: to.into() },
        )
        .await
    }

    pub async fn delete_snapshot(&self, directory: &str, name: &str) -> Result<()> {
        self.tell("deleteSnapshot", PathAndName { path: directory.into(), name: name.into() }).await
    }

    /// For a superuser, since Hadoop 2.9. Some releases ignore the prefix.
    pub async fn open_files(&self, prefix: &str) -> Result<Vec<String>> {
        let mut request = OpenFilesRequest { after: 0, kinds: vec![ALL_OPEN_FILES], prefix: prefix.into() };
        let mut paths = Vec::new();
        loop {
            let OpenFilesReply { files, has_more } = self.call("listOpenFiles", request.clone()).await?;
            let last = files.last().map(|file| file.id).filter(|_| has_more);
            paths.extend(files.into_iter().map(|file| file.path));
            let Some(last) = last else { return Ok(paths) };
            request.after = last;
        }
    }
}

impl SnapshotDiffs for Client {
    async fn snapshot_diff(&self, directory: &str, from: &str, to: &str) -> Result<Vec<DiffEntry>> {
        let request = DiffRequest { directory: directory.into(), from: from.into(), to: to.into(), cursor: None };
        let page = |cursor| {
            let request = DiffRequest { cursor: Some(cursor), ..request.clone() };
            async { Ok(self.call::<_, DiffPageReply>("getSnapshotDiffReportListing", request).await?.page) }
        };
        if has_pages(from, to) {
            match diff_in_pages(page).await {
                Err(error) if error.is("RpcNoSuchMethodException") || error.is("UnsupportedOperationException") => {}
                Err(Error::Unsupported(_)) => {}
                entries => return entries,
            }
        }
        Ok(self.call::<_, DiffReply>("getSnapshotDiffReport", request).await?.report.entries)
    }
}

/// Pages spare the NameNode's lock, but the live tree could change between them.
pub(crate) fn has_pages(from: &str, to: &str) -> bool {
    !from.is_empty() && !to.is_empty()
}

pub(crate) async fn diff_in_pages<A: Answer<DiffPage>>(page_at: impl Fn(DiffCursor) -> A) -> Result<Vec<DiffEntry>> {
    let (ends, mut whole) = (DiffCursor { path: Vec::new(), index: -1 }, DiffPage::default());
    let mut cursor = Some(ends.clone());
    while let Some(at) = cursor {
        let page = page_at(at).await?;
        if !page.is_from_earlier && !page.modified.is_empty() {
            return Err(Error::Unsupported("a diff from a later snapshot to an earlier one"));
        }
        whole.modified.extend(page.modified);
        whole.created.extend(page.created);
        whole.deleted.extend(page.deleted);
        cursor = page.cursor.filter(|cursor| *cursor != ends);
    }
    Ok(entries(whole))
}

/// Pages give a rename as a deletion that names where it went, and perhaps as a creation too.
fn entries(DiffPage { modified, created, deleted, .. }: DiffPage) -> Vec<DiffEntry> {
    let (renamed, deleted): (Vec<_>, Vec<_>) = deleted
        .into_iter()
        .partition(|it| it.is_reference && it.new_path.as_ref().is_some_and(|path| !path.is_empty()));
    let ids: HashSet<_> = renamed.iter().map(|it| it.id).collect();
    let created = created.into_iter().filter(|it| !ids.contains(&it.id)).collect();
    let marked = |(mark, inodes): (&'static str, Vec<ChangedInode>)| {
        inodes.into_iter().map(move |it| DiffEntry { path: it.path, mark: mark.into(), new_path: it.new_path })
    };
    [("M", modified), ("+", created), ("-", deleted), ("R", renamed)].into_iter().flat_map(marked).collect()
}
