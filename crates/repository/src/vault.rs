//! A depot together with its keys, and the small sealed objects in it, which are called records.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use store::{Depot, Error, ErrorKind, Place, Result};

use crate::Tuning;
use crate::ids::{Batch, Lane, Run};
use crate::seal::Sealer;

/// Records begin with it, and packs end with it.
pub(crate) const VERSION: &[u8; 4] = b"hwd1";
const REQUESTS_AT_ONCE: usize = 32;

pub(crate) struct Vault {
    pub top: Place,
    pub depot: Arc<dyn Depot>,
    pub sealer: Sealer,
    pub tuning: Tuning,
    /// For names that must differ, and need not be secret.
    pub random: Mutex<fastrand::Rng>,
}

/// Whether the fault lies with one object, so that another copy of its bytes may be read.
pub(crate) fn is_damage(error: &Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind, Corrupt | NotFound | Unavailable | Changed | Other)
}

pub(crate) fn if_present<T>(outcome: Result<T>) -> Result<Option<T>> {
    outcome.map(Some).or_else(|error| if error.kind == ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

/// For adding a record that someone else may have added first.
pub(crate) fn unless_present(added: Result<()>) -> Result<()> {
    added.or_else(|error| if error.kind == ErrorKind::Exists { Ok(()) } else { Err(error) })
}

/// Many at once. The results are in the order of the items.
pub(crate) fn for_all<'a, I: Send + 'a, T: Send + 'a, F: Future<Output = Result<T>> + Send + 'a>(
    items: impl IntoIterator<Item = I>,
    work: impl FnMut(I) -> F + Send + 'a,
) -> futures_util::future::BoxFuture<'a, Result<Vec<T>>> {
    Box::pin(stream::iter(Vec::from_iter(items)).map(work).buffered(REQUESTS_AT_ONCE).try_collect())
}

impl Vault {
    pub fn url(&self, name: &str) -> String {
        format!("{}/{name}", self.top.to_string().trim_end_matches('/'))
    }

    pub fn damaged(&self, name: &str) -> Error {
        Error::new(ErrorKind::Corrupt, "its bytes are not those that were written").at(self.url(name))
    }

    /// For one that other objects show to have been there.
    pub fn missing(&self, name: &str) -> Error {
        Error::new(ErrorKind::Corrupt, "it is missing").at(self.url(name))
    }

    pub fn nonce(&self) -> u64 {
        self.random.lock().u64(..)
    }

    pub fn new_batch(&self, run: Run) -> Batch {
        Batch { run, nonce: self.nonce() }
    }

    pub async fn add_bytes(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.depot.add(name, [&VERSION[..], &self.sealer.seal(name.as_bytes(), bytes)?].concat().into()).await
    }

    pub async fn read_bytes(&self, name: &str) -> Result<Vec<u8>> {
        let stored = self.depot.read(name, None).await?;
        let opened = stored.strip_prefix(VERSION).and_then(|sealed| self.sealer.open(name.as_bytes(), sealed.into()));
        opened.ok_or_else(|| self.damaged(name))
    }

    pub async fn add(&self, name: &str, record: &(impl Serialize + Sync)) -> Result<()> {
        self.add_bytes(name, &serde_json::to_vec(record).map_err(|error| Error::new(ErrorKind::Other, error))?).await
    }

    pub async fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let unknown = "it is not a record that this howdah knows; use the newest release";
        serde_json::from_slice(&self.read_bytes(name).await?)
            .map_err(|_| Error::new(ErrorKind::Corrupt, unknown).at(self.url(name)))
    }

    /// Those in a directory, by their own names and in that order. One that is damaged has its error.
    pub async fn read_all<T: DeserializeOwned + Send>(&self, directory: &str) -> Result<Vec<(String, Result<T>)>> {
        let read = for_all(self.names(directory).await?, |name| async move {
            match if_present(self.read(&format!("{directory}/{name}")).await) {
                Err(error) if error.kind != ErrorKind::Corrupt => Err(error),
                record => Ok(record.transpose().map(|record| (name, record))),
            }
        });
        Ok(read.await?.into_iter().flatten().collect())
    }

    /// Of the objects in a directory, in order.
    pub async fn names(&self, directory: &str) -> Result<Vec<String>> {
        let mut names =
            Vec::from_iter(self.depot.list(directory).await?.into_iter().filter_map(|it| it.size.and(Some(it.name))));
        names.sort();
        Ok(names)
    }

    /// The directories in a directory that have names of some form, in order.
    pub async fn directories<T: Ord>(&self, directory: &str, parse: fn(&str) -> Option<T>) -> Result<Vec<T>> {
        let listed = self.depot.list(directory).await?;
        let mut all = Vec::from_iter(listed.iter().filter(|it| it.size.is_none()).filter_map(|it| parse(&it.name)));
        all.sort();
        all.dedup();
        Ok(all)
    }

    pub async fn lanes(&self, directory: &str) -> Result<Vec<Lane>> {
        self.directories(directory, Lane::parse).await
    }

    pub async fn remove_all(&self, names: impl IntoIterator<Item = String>) -> Result<()> {
        for_all(names, |name| async move { self.depot.remove(&name).await }).await.map(drop)
    }

    /// With the objects in it.
    pub async fn remove_directory(&self, directory: &str) -> Result<()> {
        self.remove_all(Vec::from_iter(self.names(directory).await?.iter().map(|name| format!("{directory}/{name}"))))
            .await?;
        self.depot.remove_directory(directory).await
    }
}
