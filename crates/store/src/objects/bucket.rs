//! A bucket seen as a tree: which keys a path stands for, and what entry they make.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::checksum::{Algorithm, Checksum};
use super::fault::changed_meanwhile;
use super::label::{self, Label};
use super::notes::Notes;
use super::service::{Head, KEYS_IN_A_PAGE, Page, Scan, Service};
use crate::{Entry, Error, ErrorKind, Kind, Path, Result, Time};

/// How many objects of one directory are asked about, copied or deleted at once.
pub(super) const AT_ONCE: usize = 64;
/// One byte less than a key can have, which leaves room for a marker's slash.
const LONGEST_KEY: usize = 1023;

#[derive(Clone)]
pub(super) struct Bucket {
    pub service: Arc<dyn Service>,
    pub notes: Arc<Notes>,
    /// Its URL as it was typed, without a path.
    pub shown: Arc<str>,
    pub name: Arc<str>,
    /// The same however its URL was typed.
    pub address: Arc<str>,
}

/// What is at a key, and under it.
pub(super) struct Found {
    pub object: Option<Head>,
    pub is_prefix: bool,
    /// Whether more is under it than its own marker.
    pub has_children: bool,
}

pub(super) fn prefix_of(key: &str) -> String {
    if key.is_empty() { String::new() } else { format!("{key}/") }
}

/// A label that was carried over to other bytes says nothing of them.
pub(super) fn label_of(head: &Head) -> Result<Option<Label>> {
    let stored = head.checksum.and_then(Checksum::crc32c);
    let fits = |label: &Label| {
        label.described.entry.size == head.size && label.crc32c.zip(stored).is_none_or(|(own, stored)| own == stored)
    };
    Ok(head.label.as_deref().map(label::decode).transpose()?.filter(fits))
}

pub(super) fn crc32c_of(head: &Head) -> Option<u32> {
    head.checksum.and_then(Checksum::crc32c).or_else(|| label_of(head).ok()??.crc32c)
}

pub(super) fn checksum_of(head: &Head) -> Option<Checksum> {
    head.checksum.or_else(|| Some(Checksum { algorithm: Algorithm::Crc32c, value: crc32c_of(head)?.into() }))
}

fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

impl Bucket {
    pub fn url(&self, path: &Path) -> String {
        format!("{}/{path}", self.shown)
    }

    pub fn key<'a>(&self, path: &'a Path) -> Result<&'a str> {
        let refuse = |rule: &str| Error::new(ErrorKind::Unsupported, format!("{rule}; rename it, or --exclude it"));
        let key = str::from_utf8(path.as_bytes()).map_err(|_| refuse("an object's name must be UTF-8"))?;
        if key.len() > LONGEST_KEY {
            return Err(refuse("an object's path can have at most 1023 bytes"));
        }
        key.split('/').find_map(self.service.traits().refuses_name).map_or(Ok(key), |rule| Err(refuse(rule)))
    }

    pub fn marker_key(&self, key: &str) -> String {
        format!("{key}{}", self.service.traits().marker_suffix)
    }

    pub async fn head(&self, key: &str) -> Result<Head> {
        self.service.head(key).await?.ok_or_else(|| Error::new(ErrorKind::NotFound, "no such file"))
    }

    pub async fn marker(&self, key: &str) -> Result<Option<Head>> {
        if key.is_empty() {
            return Ok(None);
        }
        let marker = self.marker_key(key);
        match self.service.head(&marker).await {
            // S3 tells that a key is missing only to those who may list the whole bucket.
            Err(error) if error.kind == ErrorKind::Denied && !self.is_listed(&marker).await? => Ok(None),
            head => Ok(head?.filter(|head| head.is_marker)),
        }
    }

    /// The head of the version that `entry` describes. A directory may have none.
    pub async fn head_of(&self, key: &str, entry: &Entry) -> Result<Option<Head>> {
        if let Ok(head) = serde_json::from_slice(&entry.hint) {
            return Ok(head);
        }
        if entry.is_directory() { self.marker(key).await } else { self.current(key, entry).await.map(Some) }
    }

    /// Fails unless the file is still as `entry` describes it.
    pub async fn current(&self, key: &str, entry: &Entry) -> Result<Head> {
        let head = self.head(key).await?;
        let now = self.entry(key, Kind::File, Some(head.clone()))?;
        // The same bytes have the same ETag, whatever their label.
        if (&now.version, now.modified) != (&entry.version, entry.modified) {
            return Err(changed_meanwhile());
        }
        Ok(head)
    }

    pub async fn stat(&self, key: &str) -> Result<Option<Entry>> {
        let Found { object, is_prefix, .. } = self.find(key).await?;
        match object {
            Some(head) if head.is_marker => self.entry(key, Kind::Directory, Some(head)).map(Some),
            Some(head) if is_prefix => Ok(Some(self.unlabelled(key, Kind::Misnamed, Some(&head)))),
            Some(head) => self.entry(key, Kind::File, Some(head)).map(Some),
            None if is_prefix => self.entry(key, Kind::Directory, self.marker(key).await?).map(Some),
            None => Ok(None),
        }
    }

    pub async fn find(&self, key: &str) -> Result<Found> {
        let prefix = prefix_of(key);
        let object = async { if key.is_empty() { Ok(None) } else { self.service.head(key).await } };
        let is_denied = |error: &Error| error.kind == ErrorKind::Denied;
        let (object, below) = match tokio::join!(object, self.first_keys(&prefix)) {
            // Reading an object takes no right to list.
            (Ok(Some(head)), Err(error)) if is_denied(&error) => (Some(head), Page::default()),
            (_, Err(error)) => return Err(error),
            // Rights to all that is under a prefix do not cover the key that it would have as a file.
            (Err(error), Ok(below)) if is_denied(&error) => match self.is_listed(key).await {
                Ok(true) => return Err(error),
                Err(error) if !is_denied(&error) => return Err(error),
                _ => (None, below),
            },
            (object, Ok(below)) => (object?, below),
        };
        let is_prefix = key.is_empty() || below.keys().next().is_some();
        Ok(Found { object, is_prefix, has_children: below.keys().any(|key| *key != prefix) })
    }

    pub async fn is_listed(&self, key: &str) -> Result<bool> {
        Ok(self.first_keys(key).await?.keys().any(|other| other == key))
    }

    /// Two or more, if there are as many.
    async fn first_keys(&self, prefix: &str) -> Result<Page> {
        let (mut scan, mut first) = (Scan { prefix, is_shallow: true, most: 2, token: None }, Page::default());
        loop {
            let page = self.service.list(&scan).await?;
            first.objects.extend(page.objects);
            first.prefixes.extend(page.prefixes);
            if page.next.is_none() || first.keys().count() >= 2 {
                return Ok(first);
            }
            (scan.token, scan.most) = (page.next, KEYS_IN_A_PAGE);
        }
    }

    pub fn entry(&self, key: &str, kind: Kind, head: Option<Head>) -> Result<Entry> {
        let mut entry = self.unlabelled(key, kind, head.as_ref());
        if let Some(label) = head.as_ref().map(label_of).transpose()?.flatten() {
            let Entry { kind, size, id, device, version, .. } = entry;
            entry = Entry { kind, size, id, device, version, ..label.described.entry };
        }
        Ok(Entry { hint: serde_json::to_vec(&head).unwrap_or_default(), ..entry })
    }

    pub fn unlabelled(&self, key: &str, kind: Kind, head: Option<&Head>) -> Entry {
        // Services keep whole seconds. Milliseconds that follow from the version tell two writes in one second apart.
        let millis =
            |head: &Head| head.written * 1000 + i64::from(crc_fast::crc32_iscsi(head.version.as_bytes()) % 1000);
        let is_directory = kind == Kind::Directory;
        Entry {
            kind,
            size: head.filter(|_| !is_directory).map_or(0, |head| head.size),
            modified: Time::from_millis(head.map_or(0, millis)),
            mode: if is_directory { 0o700 } else { 0o600 },
            id: hash(key),
            device: hash(&self.name),
            version: head.map(|head| head.version.as_str().into()),
            ..Entry::default()
        }
    }
}
