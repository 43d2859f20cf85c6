//! The snapshots that one series of runs takes on a source. Each lasts only while its files are read.

use std::time::Duration;

use hadoop::Backoff;
use hbase::manifest::{DESCRIPTION, MANIFEST, Manifest};
use store::{ErrorKind, Name, Place, Result};

use super::{Site, now, parse_manifest, read_all, token};
use crate::tree;

pub(super) const SNAPSHOTS: &str = ".hbase-snapshot";
/// Where the master has those that it is taking.
const UNDER_WAY: &str = ".tmp";
/// For one that a killed run leaves, if no other run follows.
const LIFE: Duration = Duration::from_hours(7 * 24);
/// A snapshot fails when a region moves or splits, or another is being taken.
const PATIENCE: Duration = Duration::from_secs(90);

pub(super) struct Series {
    prefix: String,
}

pub(super) struct Snapshot {
    /// As HBase wrote them.
    pub files: [Vec<u8>; 2],
    pub manifest: Manifest,
}

impl Snapshot {
    pub async fn read(root: &Place, name: &str) -> Result<Snapshot> {
        let directory = root.child(&Name::own(SNAPSHOTS)).child(&Name::own(name));
        let [description, manifest] = [DESCRIPTION, MANIFEST].map(|file| directory.child(&Name::own(file)));
        let files = tokio::try_join!(read_all(&description), read_all(&manifest))?.into();
        Ok(Snapshot { manifest: parse_manifest(&files, &directory)?, files })
    }
}

impl Series {
    /// Only one run with this `owner` may be under way.
    pub fn of(owner: impl std::fmt::Display) -> Series {
        Series { prefix: format!("howdah-{}-", token(owner)) }
    }

    pub fn pattern(&self) -> String {
        format!("{}*", self.prefix)
    }

    pub fn new_name(&self) -> String {
        format!("{}{}-{:08x}", self.prefix, now(), fastrand::u32(..))
    }

    pub async fn take(&self, site: &Site, root: &Place) -> Result<Snapshot> {
        let mut backoff = Backoff::new(Duration::from_millis(300), Duration::from_secs(5), PATIENCE);
        let name = loop {
            let (name, schema) = (self.new_name(), site.required_schema().await?);
            match site.ask(site.table().snapshot(&name, &schema, Some(LIFE))).await {
                Err(error) if error.kind == ErrorKind::Other && backoff.wait().await => {
                    tracing::info!("trying again: {error}")
                }
                taken => break taken.map(|()| name)?,
            }
        };
        Snapshot::read(root, &name).await
    }

    /// Those of killed runs too.
    pub async fn all(&self, site: &Site) -> Result<Vec<String>> {
        Ok(site.ask(site.client.snapshots()).await?.into_iter().filter(|name| name.starts_with(&self.prefix)).collect())
    }

    /// Clears them all, and waits for one that the master is still taking for a run that was cut off. It has no time limit.
    pub async fn end(&self, site: &Site, root: &Place) -> Result<()> {
        let under_way = root.child(&Name::own(SNAPSHOTS)).child(&Name::own(UNDER_WAY));
        loop {
            let names = tree::names_in(&under_way).await;
            self.clear(site, None).await?;
            if !names?.iter().any(|name| name.to_string().starts_with(&self.prefix)) {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    pub async fn clear(&self, site: &Site, kept: Option<&str>) -> Result<()> {
        for name in self.all(site).await? {
            if kept != Some(&name) {
                site.ask(site.client.delete_snapshot(&name)).await?;
            }
        }
        Ok(())
    }
}
