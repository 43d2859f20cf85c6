//! A depot in a bucket. Adding needs no right to overwrite or delete.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::Response;

use super::body::Body;
use super::bucket::{Bucket, prefix_of};
use super::fault::{Fault, Retry};
use super::http::{PATIENCE, backoff, next_chunk};
use super::past::PastDepot;
use super::reply::malformed;
use super::service::{Condition, History, Pager, Role, Stamp};
use crate::depot::{only_in_s3, wrong_length};
use crate::{Depot, Error, ErrorKind, LONGEST_OBJECT, Listed, ObjectLock, Result, Time};

/// Storage classes for cold data charge for a least size, so smaller objects get the bucket's own.
const LEAST_FOR_A_STORAGE_CLASS: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct ObjectDepot {
    bucket: Bucket,
    prefix: String,
}

impl ObjectDepot {
    pub fn new(bucket: Bucket, top: &str) -> ObjectDepot {
        ObjectDepot { bucket, prefix: prefix_of(top) }
    }

    pub fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub fn about(&self, name: &str) -> impl Fn(Error) -> Error {
        move |error| error.at(format_args!("{}/{}", self.bucket.shown, self.key(name)))
    }

    pub fn history(&self) -> Result<&dyn History> {
        self.bucket.service.history().ok_or_else(only_in_s3)
    }
}

/// Asks again if the connection fails half way.
pub(super) async fn download<F>(range: Option<Range<u64>>, request: impl Fn(Option<Range<u64>>) -> F) -> Result<Vec<u8>>
where
    F: Future<Output = Result<Response>>,
{
    let mut backoff = backoff(PATIENCE);
    loop {
        let response = request(range.clone()).await?;
        if range.as_ref().is_some_and(|it| it.start > 0) && response.status() != http::StatusCode::PARTIAL_CONTENT {
            return Err(malformed("the range that was asked for"));
        }
        match body(response).await {
            Ok(bytes) => return Ok(bytes),
            Err(fault) if fault.retry != Retry::Never && backoff.wait().await => {}
            Err(fault) => return Err(fault.error),
        }
    }
}

async fn body(mut response: Response) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::with_capacity(response.content_length().unwrap_or(0).min(LONGEST_OBJECT) as usize);
    while let Some(chunk) = next_chunk(&mut response).await? {
        if (bytes.len() + chunk.len()) as u64 > LONGEST_OBJECT {
            return Err(wrong_length().into());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

pub(super) fn below(prefix: &str, key: &str, size: Option<u64>, written: Time) -> Option<Listed> {
    let name = key.strip_prefix(prefix)?.trim_end_matches('/');
    (!matches!(name, "" | "." | "..")).then(|| Listed { name: name.into(), size, written })
}

#[async_trait]
impl Depot for ObjectDepot {
    async fn add(&self, name: &str, bytes: Bytes) -> Result<()> {
        let role = if bytes.len() < LEAST_FOR_A_STORAGE_CLASS { Role::Record } else { Role::File };
        let (stamp, body) = (Stamp::new(role, None), Body::own(bytes.clone()));
        match self.bucket.service.put(&self.key(name), &stamp, &body, &Condition::Nothing).await {
            // A request whose answer was lost is repeated, and then fails for having succeeded.
            Err(error) if error.kind == ErrorKind::Changed => match self.read(name, None).await {
                Ok(there) if there == bytes => Ok(()),
                Err(error) if !matches!(error.kind, ErrorKind::NotFound | ErrorKind::Corrupt) => Err(error),
                _ => Err(self.about(name)(Error::new(ErrorKind::Exists, "it exists"))),
            },
            outcome => outcome.map(drop).map_err(self.about(name)),
        }
    }

    async fn read(&self, name: &str, range: Option<Range<u64>>) -> Result<Vec<u8>> {
        let key = self.key(name);
        let read = match download(range, |range| self.bucket.service.get(&key, &Condition::Anything, range)).await {
            // S3 tells that a key is missing only to those who may list the whole bucket.
            Err(error) if error.kind == ErrorKind::Denied && self.bucket.is_listed(&key).await.is_ok_and(|it| !it) => {
                Err(Error::new(ErrorKind::NotFound, "no such object"))
            }
            read => read,
        };
        read.map_err(self.about(name))
    }

    async fn list(&self, directory: &str) -> Result<Vec<Listed>> {
        let (prefix, mut all) = (self.key(&prefix_of(directory)), Vec::new());
        let mut pages = Pager::shallow(&*self.bucket.service, &prefix);
        while let Some(page) = pages.next().await.map_err(self.about(directory))? {
            let objects = page.objects.iter().filter(|(_, head)| !head.is_marker);
            all.extend(
                objects
                    .filter_map(|(key, head)| below(&prefix, key, Some(head.size), Time::from_seconds(head.written))),
            );
            all.extend(page.prefixes.iter().filter_map(|key| below(&prefix, key, None, Time::default())));
        }
        Ok(all)
    }

    async fn remove(&self, name: &str) -> Result<()> {
        self.bucket.service.delete(&self.key(name)).await.map_err(self.about(name))
    }

    async fn remove_directory(&self, directory: &str) -> Result<()> {
        // Where directories are real, as in Azure's Data Lake, a marker stands for each.
        let is_real = self.bucket.service.traits().marker_suffix.is_empty();
        match is_real && self.list(directory).await?.is_empty() {
            true => self.remove(directory).await.or_else(|it| (it.kind == ErrorKind::Exists).then_some(()).ok_or(it)),
            false => Ok(()),
        }
    }

    async fn lock_of(&self, name: &str) -> Result<Option<ObjectLock>> {
        let Ok(history) = self.history() else { return Ok(None) };
        history.lock_of(&self.key(name)).await.map_err(self.about(name))
    }

    async fn lock(&self, name: &str, lock: ObjectLock) -> Result<()> {
        let is_enough = |held: Option<ObjectLock>| held.is_some_and(|held| held.until >= lock.until);
        let held = self.lock_of(name).await?;
        if is_enough(held) {
            return Ok(());
        }
        // A lock's mode cannot be changed along with its time.
        let wanted = ObjectLock { until: lock.until, ..held.unwrap_or(lock) };
        match self.history()?.lock(&self.key(name), wanted).await {
            // Another run may just have locked it for longer.
            Err(_) if is_enough(self.lock_of(name).await?) => Ok(()),
            outcome => outcome.map_err(self.about(name)),
        }
    }

    fn as_of(&self, time: Time, undeleted: &'static str) -> Result<Arc<dyn Depot>> {
        self.history()?;
        Ok(Arc::new(PastDepot::new(self.clone(), time, undeleted)))
    }
}
