//! A depot as it was at a time, from the versions that its bucket has kept.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::bucket::prefix_of;
use super::depot::{ObjectDepot, below, download};
use crate::{Depot, Error, ErrorKind, Listed, Result, Time};

pub(super) struct PastDepot {
    now: ObjectDepot,
    time: Time,
    undeleted: &'static str,
    /// By their names.
    directories: Mutex<HashMap<String, Arc<OnceCell<Directory>>>>,
}

/// By name, each with the id of its version.
type Directory = Arc<BTreeMap<String, (Listed, String)>>;

impl PastDepot {
    pub fn new(now: ObjectDepot, time: Time, undeleted: &'static str) -> PastDepot {
        PastDepot { now, time, undeleted, directories: Mutex::default() }
    }

    async fn directory(&self, name: &str) -> Result<Directory> {
        let cell = self.directories.lock().entry(name.into()).or_default().clone();
        cell.get_or_try_init(|| self.fetch(name)).await.cloned().map_err(self.now.about(name))
    }

    async fn fetch(&self, name: &str) -> Result<Directory> {
        let (prefix, shows_deleted) = (self.now.key(&prefix_of(name)), name.starts_with(self.undeleted));
        let (mut versions, prefixes) = self.now.history()?.versions(&prefix).await?;
        versions.retain(|it| it.written <= self.time && (it.size.is_some() || !shows_deleted));
        // Some services list the markers apart from the versions.
        versions.sort_by(|a, b| a.key.cmp(&b.key).then(b.written.cmp(&a.written)));
        versions.dedup_by(|older, newer| older.key == newer.key);
        let objects =
            versions.into_iter().filter_map(|it| Some((below(&prefix, &it.key, Some(it.size?), it.written)?, it.id)));
        let directories =
            prefixes.iter().filter_map(|key| Some((below(&prefix, key, None, self.time)?, String::new())));
        Ok(Arc::new(directories.chain(objects).map(|found| (found.0.name.clone(), found)).collect()))
    }

    fn refusal(&self, name: &str) -> Error {
        self.now.about(name)(Error::new(ErrorKind::ReadOnly, "the past cannot be changed; leave out --as-of"))
    }
}

#[async_trait]
impl Depot for PastDepot {
    async fn add(&self, name: &str, _: Bytes) -> Result<()> {
        Err(self.refusal(name))
    }

    async fn read(&self, name: &str, range: Option<Range<u64>>) -> Result<Vec<u8>> {
        let (directory, own) = name.rsplit_once('/').unwrap_or(("", name));
        let (directory, key, history) = (self.directory(directory).await?, self.now.key(name), self.now.history()?);
        let read = match directory.get(own).filter(|(listed, _)| listed.size.is_some()) {
            Some((_, id)) => download(range, |range| history.get_version(&key, id, range)).await,
            None => Err(Error::new(ErrorKind::NotFound, "it has no version from that time")),
        };
        read.map_err(self.now.about(name))
    }

    async fn list(&self, directory: &str) -> Result<Vec<Listed>> {
        Ok(self.directory(directory).await?.values().map(|(listed, _)| listed.clone()).collect())
    }

    async fn remove(&self, name: &str) -> Result<()> {
        Err(self.refusal(name))
    }

    async fn remove_directory(&self, directory: &str) -> Result<()> {
        Err(self.refusal(directory))
    }
}
