//! WebHDFS's snapshot diffs.

use super::call::Call;
use super::refusal::{is_unknown, unless};
use super::{Client, get, json};
use crate::messages::{ChangedInode, DiffCursor, DiffEntry, DiffPage};
use crate::snapshot::{diff_in_pages, has_pages};
use crate::{Error, Result, SnapshotDiffs};

impl SnapshotDiffs for Client {
    async fn snapshot_diff(&self, directory: &str, from: &str, to: &str) -> Result<Vec<DiffEntry>> {
        let call = |operation| get(operation, directory).with("oldsnapshotname", from).with("snapshotname", to);
        let page = |cursor| self.diff_page(call("GETSNAPSHOTDIFFLISTING"), cursor);
        if !has_pages(from, to) && !self.is_namenode().await? {
            return Err(Error::Unsupported("a diff against the live tree through a gateway"));
        }
        // A gateway pages by itself.
        if has_pages(from, to)
            && self.is_namenode().await?
            && let Some(entries) =
                unless(|error| is_unknown(error) || matches!(error, Error::Unsupported(_)), diff_in_pages(page).await)?
        {
            return Ok(entries);
        }
        let reply = unless(is_unknown, self.ask::<json::DiffReply>(call("GETSNAPSHOTDIFF")).await)?;
        let reply = reply.ok_or(Error::Unsupported("a snapshot diff over the WebHDFS of a release before 3.1"))?;
        Ok(reply.snapshot_diff_report.diff_list.into_iter().map(entry).collect())
    }
}

impl Client {
    async fn diff_page(&self, call: Call, cursor: DiffCursor) -> Result<DiffPage> {
        let call = call.with("snapshotdiffstartpath", String::from_utf8_lossy(&cursor.path));
        let reply: json::DiffPageReply = self.ask(call.with("snapshotdiffindex", cursor.index)).await?;
        let page = reply.snapshot_diff_report_listing;
        let inode = |it: json::ChangedInode| ChangedInode {
            path: it.source_path.into(),
            is_reference: it.is_reference,
            new_path: it.target_path.map(String::into_bytes),
            id: Some(it.file_id),
        };
        let [modified, created, deleted] =
            [page.modify_list, page.create_list, page.delete_list].map(|list| list.into_iter().map(inode).collect());
        let cursor = Some(DiffCursor { path: page.last_path.into(), index: page.last_index });
        Ok(DiffPage { modified, created, deleted, is_from_earlier: page.is_from_earlier, cursor })
    }
}

fn entry(difference: json::Difference) -> DiffEntry {
    let mark = match difference.r#type.as_str() {
        "CREATE" => "+",
        "DELETE" => "-",
        "MODIFY" => "M",
        "RENAME" => "R",
        other => other,
    };
    DiffEntry {
        path: difference.source_path.into(),
        mark: mark.into(),
        new_path: difference.target_path.map(Into::into),
    }
}
