//! What howdah asks of a storage service, in terms that S3, Google Cloud Storage and Azure share.

use std::ops::Range;

use async_trait::async_trait;
use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use super::body::Body;
use super::checksum::Checksum;
use crate::{ObjectLock, Result, Time, WholeCrc};

pub(super) const KEYS_IN_A_PAGE: usize = 1000;

#[derive(Clone, Copy)]
pub(super) struct Traits {
    /// The bytes of metadata that an object can have.
    pub longest_label: usize,
    /// A directory's marker is its key followed by this.
    pub marker_suffix: &'static str,
    pub most_parts: u64,
    /// Larger objects are copied in parts.
    pub largest_copy: u64,
    pub checks_md5: bool,
    pub refuses_name: fn(&str) -> Option<&'static str>,
}

/// One version of an object, without its bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Head {
    pub size: u64,
    /// In seconds, by the service's clock.
    pub written: i64,
    pub version: String,
    pub checksum: Option<Checksum>,
    pub label: Option<String>,
    pub is_marker: bool,
    /// What others have said of the object, which a copy has to repeat.
    #[serde(skip)]
    pub other_headers: Vec<(HeaderName, HeaderValue)>,
}

/// What a new object is to say of itself.
pub(super) struct Stamp {
    pub role: Role,
    pub label: Option<String>,
    pub other_headers: Vec<(HeaderName, HeaderValue)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    File,
    Marker,
    /// Short-lived, and howdah's own.
    Record,
}

/// What a name must hold for a write to go ahead. Otherwise the write fails with `Changed`.
pub(super) enum Condition {
    Anything,
    Nothing,
    Version(String),
}

pub(super) struct Scan<'a> {
    pub prefix: &'a str,
    /// Keys with a slash after the prefix are given as the prefixes that end there.
    pub is_shallow: bool,
    pub most: usize,
    pub token: Option<String>,
}

#[derive(Default)]
pub(super) struct Page {
    pub objects: Vec<(String, Head)>,
    /// Whether the heads have their labels and checksums.
    pub is_labelled: bool,
    pub prefixes: Vec<String>,
    pub next: Option<String>,
}

/// The pages of a listing, asked for one at a time.
pub(super) struct Pager<'a> {
    service: &'a dyn Service,
    /// Nothing once the last page has come.
    scan: Option<Scan<'a>>,
}

/// An upload in parts.
pub(super) struct Multipart {
    pub key: String,
    pub id: String,
}

#[derive(Clone)]
pub(super) struct Part {
    pub receipt: String,
    pub crc: Option<WholeCrc>,
}

pub(super) struct Completion<'a> {
    pub parts: &'a [Part],
    pub crc: Option<WholeCrc>,
    pub stamp: &'a Stamp,
    pub condition: &'a Condition,
}

#[async_trait]
pub(super) trait Service: Send + Sync {
    fn traits(&self) -> Traits;

    fn http(&self) -> &super::http::Http;

    fn history(&self) -> Option<&dyn History> {
        None
    }

    async fn head(&self, key: &str) -> Result<Option<Head>>;

    /// In no particular order. A page can be empty and not be the last.
    async fn list(&self, scan: &Scan<'_>) -> Result<Page>;

    /// Without a range, the whole object.
    async fn get(&self, key: &str, condition: &Condition, range: Option<Range<u64>>) -> Result<reqwest::Response>;

    /// Returns the new version.
    async fn put(&self, key: &str, stamp: &Stamp, body: &Body, condition: &Condition) -> Result<String>;

    /// Succeeds if nothing is there.
    async fn delete(&self, key: &str) -> Result<()>;

    /// A delete of a key that is not there, which leaves no trace. False if the service has no such request.
    async fn delete_nothing(&self, key: &str) -> Result<bool> {
        self.delete(key).await.map(|()| true)
    }

    /// Inside the service. An object that is copied onto itself only gets the new stamp.
    async fn copy(&self, from: &str, version: &str, to: &str, stamp: &Stamp) -> Result<()>;

    /// Returns the id, and whether the request was repeated, which may have begun other uploads too.
    async fn begin(&self, key: &str, stamp: &Stamp, has_crcs: bool) -> Result<(String, bool)>;

    /// Parts count from 1.
    async fn put_part(&self, upload: &Multipart, number: u64, body: &Body) -> Result<Part>;

    async fn copy_part(&self, upload: &Multipart, number: u64, from: (&str, &str), range: Range<u64>) -> Result<Part>;

    async fn complete(&self, upload: &Multipart, completion: Completion<'_>) -> Result<()>;

    /// Whether this version is known to be made of the parts that howdah uploaded.
    async fn has_own_parts(&self, _key: &str, _version: &str) -> Result<bool> {
        Ok(false)
    }

    /// Succeeds if it has ended already.
    async fn abort(&self, upload: &Multipart) -> Result<()>;

    /// The uploads to this key that began within these seconds, and have no part.
    async fn unused_uploads(&self, key: &str, began: Range<i64>) -> Result<Vec<Multipart>>;
}

/// One of the things that a key has held, in a bucket that keeps them all.
pub(super) struct Version {
    pub key: String,
    pub id: String,
    pub written: Time,
    /// Nothing for a delete marker.
    pub size: Option<u64>,
}

/// What S3 adds: earlier versions of objects, and locks that keep them.
#[async_trait]
pub(super) trait History: Send + Sync {
    /// Of the keys that have no slash after the prefix, each key's newest first. Also the longer keys' prefixes.
    async fn versions(&self, prefix: &str) -> Result<(Vec<Version>, Vec<String>)>;

    async fn get_version(&self, key: &str, id: &str, range: Option<Range<u64>>) -> Result<reqwest::Response>;

    async fn lock_of(&self, key: &str) -> Result<Option<ObjectLock>>;

    async fn lock(&self, key: &str, lock: ObjectLock) -> Result<()>;
}

impl Stamp {
    pub fn new(role: Role, label: Option<String>) -> Stamp {
        Stamp { role, label, other_headers: Vec::new() }
    }
}

impl Condition {
    pub fn replacing(entry: Option<&crate::Entry>) -> Condition {
        entry.and_then(|it| it.version.as_deref()).map_or(Condition::Nothing, |it| Condition::Version(it.into()))
    }

    pub fn is_met_by(&self, object: Option<&Head>) -> bool {
        match self {
            Condition::Anything => true,
            Condition::Nothing => object.is_none(),
            Condition::Version(version) => object.is_some_and(|head| head.version == *version),
        }
    }
}

impl Page {
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.objects.iter().map(|(key, _)| key).chain(&self.prefixes)
    }
}

impl<'a> Pager<'a> {
    pub fn shallow(service: &'a dyn Service, prefix: &'a str) -> Pager<'a> {
        Pager { service, scan: Some(Scan { prefix, is_shallow: true, most: KEYS_IN_A_PAGE, token: None }) }
    }

    pub fn deep(service: &'a dyn Service, prefix: &'a str) -> Pager<'a> {
        Pager { service, scan: Some(Scan { prefix, is_shallow: false, most: KEYS_IN_A_PAGE, token: None }) }
    }

    pub async fn next(&mut self) -> Result<Option<Page>> {
        let Some(scan) = &self.scan else { return Ok(None) };
        let mut page = self.service.list(scan).await?;
        self.scan = page.next.take().map(|token| Scan { token: Some(token), ..*scan });
        Ok(Some(page))
    }
}
