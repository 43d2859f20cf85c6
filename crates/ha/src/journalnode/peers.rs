//! Fetching segments from other JournalNodes: for a recovery, and now and then to fill holes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use ha_rules::journal::{DOWNLOADS, Disk, File, Segment, Verified};
use hadoop::Address;
use metadata::Web;
use reqwest::Url;
use store::Result;

use super::Node;
use super::hosted::Hosted;
use super::messages::{JournalId, List, Listing};
use super::service::{PEERS, PEERS_CALL};
use crate::failed;
use crate::remote::Remote;

const PATIENCE: Duration = Duration::from_secs(30);

/// Its file goes with it, unless the journal has taken that.
pub(super) struct Fetched<'a> {
    pub verified: Verified,
    _file: Staged<'a>,
}

struct Staged<'a>(&'a Hosted, String);

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        let _ = self.0.disk.remove(&self.1);
    }
}

pub(super) fn keep_in_sync(node: &Arc<Node>) -> Result<()> {
    if node.config.flag("dfs.journalnode.enable.sync")? == Some(false) {
        return Ok(());
    }
    let interval = node.config.timeout("dfs.journalnode.sync.interval", Duration::from_mins(2))?;
    let (rate, node) = (node.config.size("dfs.edit.log.transfer.bandwidthPerSec")?.filter(|it| *it > 0), node.clone());
    let syncing = move || {
        loop {
            thread::sleep(interval);
            for hosted in node.hosted() {
                // This node is among them, and lacks nothing that it has.
                for peer in node.configured.get(&hosted.name).iter().flat_map(|it| &it.nodes) {
                    if let Err(error) = node.runtime.block_on(node.sync_with(&hosted, peer, rate)) {
                        tracing::warn!("cannot sync {} with {peer}: {error}", hosted.name);
                    }
                }
            }
        }
    };
    thread::Builder::new().name("syncer".into()).spawn(syncing).map(drop).map_err(failed)
}

impl Node {
    async fn sync_with(&self, hosted: &Hosted, peer: &Address, rate: Option<u64>) -> Result<()> {
        let Ok(storage) = hosted.with(|it| it.storage().cloned()) else { return Ok(()) };
        let (journal, nameservice) = (JournalId { name: hosted.name.clone() }, self.nameservice_of(&hosted.name));
        let request = List { journal, since: 0, with_the_unfinished: false, nameservice: nameservice.map(Into::into) };
        let list = async |service, method| -> Result<Listing> {
            let remote = Remote::new(service, peer, &self.account.identity, &self.config)?;
            remote.call(method, &request, PATIENCE).await.map_err(failed)
        };
        let listing = match list(PEERS, PEERS_CALL).await {
            Ok(listing) => listing,
            // Before Hadoop 3.1 a JournalNode has only the NameNodes' protocol.
            Err(error) => list(metadata::JOURNALNODE, "getEditLogManifest").await.map_err(|_| error)?,
        };
        let web = Address { port: listing.web_port as u16, ..peer.clone() };
        let theirs = Vec::from_iter(listing.manifest.segments.into_iter().map(Segment::from));
        for segment in hosted.with(|it| it.lacking(&theirs)).map_err(failed)? {
            let mut url = metadata::web_url(listing.web_url.starts_with("https:"), &web).map_err(failed)?;
            url.set_path("getJournal");
            let query = [
                ("jid", hosted.name.clone()),
                ("segmentTxId", segment.start.to_string()),
                ("storageInfo", storage.pin()),
            ];
            url.query_pairs_mut().extend_pairs(query).append_pair("inProgressOk", "false");
            let copy = self.fetch(hosted, &url, segment, rate).await?;
            if hosted.with(|it| it.adopt(&storage, &copy.verified)).map_err(failed)? {
                hosted.counts.segments_fetched.fetch_add(1, Relaxed);
                tracing::info!("{} has fetched {segment} from {peer}", hosted.name);
            }
        }
        Ok(())
    }

    /// It writes to the disk as it goes, so it runs on a thread of its own. `rate` is in bytes a second.
    pub(super) async fn fetch<'a>(
        &self,
        hosted: &'a Hosted,
        url: &Url,
        segment: Segment,
        rate: Option<u64>,
    ) -> Result<Fetched<'a>> {
        let web = Web::new(&self.account.identity, &self.config).map_err(failed)?;
        let (mut download, began) = (web.get(url, &segment.to_string()).await.map_err(failed)?, Instant::now());
        let staged = Staged(hosted, format!("{DOWNLOADS}/{}-{:016x}", segment.start, fastrand::u64(..)));
        let file = hosted.disk.create(&staged.1).map_err(failed)?;
        while let Some(bytes) = download.next().await.map_err(failed)? {
            file.write(download.received - bytes.len() as u64, &bytes).map_err(failed)?;
            let due = rate.map(|rate| Duration::from_secs_f64(download.received as f64 / rate as f64));
            thread::sleep(due.unwrap_or_default().saturating_sub(began.elapsed()));
        }
        let verified = Verified::check(&staged.1, &file, segment).map_err(failed)?;
        let verified = verified.ok_or_else(|| failed(format_args!("{} is damaged or cut short", download.about)))?;
        Ok(Fetched { verified, _file: staged })
    }
}
