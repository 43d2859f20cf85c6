//! WebHDFS calls about names and space.

use std::sync::atomic::Ordering::Relaxed;

use hadoop::Identity;
use reqwest::Method;

use super::refusal::{is_missing, is_unknown, remote, unless};
use super::rename::Manner;
use super::{Client, child, get, json, operation, parent, put};
use crate::{Error, FileStatus, Namespace, Page, QuotaUsage, Result};

/// The paths travel in the URL, of which a proxy may take only 8 KiB.
const MOST_CONCAT_BYTES: usize = 2000;

impl Client {
    /// Nothing from a gateway before Hadoop 3.4.
    pub(super) async fn blocks(&self, path: &str) -> Result<Option<json::LocatedBlocks>> {
        let reply = unless(is_unknown, self.ask::<json::LocateReply>(get("GET_BLOCK_LOCATIONS", path)).await)?;
        Ok(reply.map(|reply| reply.located_blocks))
    }

    /// Before Hadoop 2.8 a directory comes whole, and from a gateway it always does.
    async fn page(&self, path: &str, after: &str) -> Result<Page> {
        let page = |list: json::ListReply, is_last| Page {
            entries: list.file_statuses.file_status.into_iter().map(FileStatus::from).collect(),
            is_last,
        };
        if !self.0.lacks_pages.load(Relaxed) {
            let call = get("LISTSTATUS_BATCH", path).with_any("startAfter", Some(after).filter(|it| !it.is_empty()));
            if let Some(json::PageReply { directory_listing }) = unless(is_unknown, self.ask(call).await)? {
                return Ok(page(directory_listing.partial_listing, directory_listing.remaining_entries == 0));
            }
            self.0.lacks_pages.store(true, Relaxed);
        }
        Ok(page(self.ask(get("LISTSTATUS", path)).await?, true))
    }

    /// For a server that cannot name a trash, which is one so old that its zones cannot nest.
    async fn highest_encrypted<'a>(&self, mut path: &'a str) -> Result<&'a str> {
        while path != "/" && self.status(parent(path)).await?.is_some_and(|it| it.is_encrypted()) {
            path = parent(path);
        }
        Ok(path)
    }
}

impl Namespace for Client {
    fn identity(&self) -> &Identity {
        &self.0.service.identity
    }

    async fn status(&self, path: &str) -> Result<Option<FileStatus>> {
        let reply = unless(is_missing, self.ask::<json::StatusReply>(get("GETFILESTATUS", path)).await)?;
        Ok(reply.map(|reply| reply.file_status.into()))
    }

    async fn located_status(&self, path: &str) -> Result<Option<FileStatus>> {
        let Some(mut status) = self.status(path).await? else { return Ok(None) };
        let is_unreadable = |error: &Error| is_missing(error) || error.is("AccessControlException");
        status.set_open(unless(is_unreadable, self.is_open(path).await)?.unwrap_or(false));
        Ok(Some(status))
    }

    async fn list(&self, path: &str, after: &[u8], with_locations: bool) -> Result<Option<Page>> {
        let mut page = unless(is_missing, self.page(path, &String::from_utf8_lossy(after)).await)?;
        if let Some(Page { entries, is_last }) = page.as_mut().filter(|_| with_locations) {
            self.mark_open(path, entries, after.is_empty() && *is_last).await?;
        }
        Ok(page)
    }

    async fn make_directory(&self, path: &str, mode: u16, create_parent: bool) -> Result<()> {
        let make = async {
            let json::Outcome { boolean } =
                self.ask(put("MKDIRS", path).with("permission", format!("{mode:o}"))).await?;
            boolean.then_some(()).ok_or(Error::Unexpected("would not make the directory"))
        };
        if create_parent { make.await } else { self.make_in_parent(path, make).await }
    }

    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        self.move_to(from, to, if overwrite { Manner::Overwrite } else { Manner::Plain }).await
    }

    async fn rename_to_trash(&self, from: &str, to: &str) -> Result<()> {
        match self.move_to(from, to, Manner::ToTrash).await {
            Err(error) if error.says("\"renameoptions\"") => self.move_to(from, to, Manner::Plain).await,
            outcome => outcome,
        }
    }

    async fn delete(&self, path: &str, recursive: bool) -> Result<bool> {
        let call = operation(Method::DELETE, "DELETE", path).with("recursive", recursive);
        let json::Outcome { boolean } = self.ask(call).await?;
        if !boolean && self.status(path).await?.is_some() {
            return Err(remote("IOException", "the server would not delete it, and gave no reason"));
        }
        self.0.lineage.forget(path);
        Ok(boolean)
    }

    async fn concat(&self, target: &str, sources: Vec<String>) -> Result<()> {
        for sources in sources.chunks((MOST_CONCAT_BYTES / sources.first().map_or(1, String::len)).max(1)) {
            let call = operation(Method::POST, "CONCAT", target).with("sources", sources.join(","));
            match self.tell(&call).await {
                // The caller checks the length.
                Err(_) if call.may_have_run_before() && self.status(&sources[0]).await?.is_none() => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// WebHDFS got its first diff in the same release.
    async fn has_paged_diff(&self, root: &str) -> bool {
        let call = get("GETSNAPSHOTDIFF", root).with("oldsnapshotname", ".").with("snapshotname", ".");
        !self.tell(&call).await.is_err_and(|error| is_unknown(&error))
    }

    /// A server that cannot say is taken to have one, unless the configuration denies it.
    async fn has_trash(&self) -> Result<bool> {
        let configured = self.0.settings.trash_is_on;
        let ask = || async {
            let reply = unless(is_unknown, self.ask::<json::DefaultsReply>(get("GETSERVERDEFAULTS", "/")).await)?;
            Ok::<_, Error>(reply.map_or(configured.is_none(), |reply| reply.fs_server_defaults.trash_interval > 0))
        };
        Ok(configured == Some(true) || *self.0.trash.get_or_try_init(ask).await?)
    }

    /// No call names a zone, but the trash for what is in one is at its root.
    async fn zone_root(&self, path: &str) -> Result<Option<String>> {
        if !self.status(path).await?.is_some_and(|status| status.is_encrypted()) {
            return Ok(None);
        }
        let trash = unless(is_unknown, self.ask::<json::PathReply>(get("GETTRASHROOT", &child(path, "any"))).await)?;
        Ok(Some(match trash {
            Some(trash) => parent(parent(&trash.path)).into(),
            None => self.highest_encrypted(path).await?.into(),
        }))
    }

    async fn quota_usage(&self, path: &str) -> Result<QuotaUsage> {
        let json::UsageReply { quota_usage: usage } = match self.ask(get("GETQUOTAUSAGE", path)).await {
            Err(error) if is_unknown(&error) => self.ask(get("GETCONTENTSUMMARY", path)).await?,
            reply => reply?,
        };
        let names = usage.file_and_directory_count + usage.directory_count;
        Ok(QuotaUsage { names, name_quota: usage.quota, space: usage.space_consumed, space_quota: usage.space_quota })
    }

    async fn free_space(&self) -> Result<Option<u64>> {
        let reply = unless(is_unknown, self.ask::<json::CapacityReply>(get("GETSTATUS", "/")).await)?;
        Ok(reply.map(|reply| reply.fs_status).filter(|disks| disks.capacity > 0).map(|disks| disks.remaining))
    }
}
