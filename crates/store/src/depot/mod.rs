//! Objects that are written once and never changed, on any store. A repository is made of them.

mod files;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use crate::{Error, ErrorKind, Place, Result, Time};

/// No object is longer, so a longer one is not read.
pub const LONGEST_OBJECT: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct Listed {
    pub name: String,
    /// Nothing for a directory.
    pub size: Option<u64>,
    pub written: Time,
}

/// S3's Object Lock on one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObjectLock {
    /// In seconds since 1970.
    pub until: i64,
    /// In governance mode, a user with a special right can lift it. In compliance mode nobody can.
    pub is_governance: bool,
}

/// Names are paths from the depot's top. Directories come into being with their first object.
#[async_trait]
pub trait Depot: Send + Sync {
    /// The object appears whole or not at all, and is on disk by the return. Fails with `Exists` if the name is taken.
    async fn add(&self, name: &str, bytes: Bytes) -> Result<()>;

    /// Without a range, all of it. A range may reach past its end.
    async fn read(&self, name: &str, range: Option<Range<u64>>) -> Result<Vec<u8>>;

    /// In no order. A directory that is missing is empty.
    async fn list(&self, directory: &str) -> Result<Vec<Listed>>;

    /// Succeeds if nothing is there.
    async fn remove(&self, name: &str) -> Result<()>;

    /// Leaves one that is not empty.
    async fn remove_directory(&self, directory: &str) -> Result<()>;

    /// Makes what a listing has shown outlast a power cut: removals, and what a writer added just before it was killed.
    async fn settle(&self, _directory: &str) -> Result<()> {
        Ok(())
    }

    /// Removes the unfinished objects of writers that were killed.
    async fn tidy(&self) -> Result<()> {
        Ok(())
    }

    /// Nothing if it has none, or these credentials may not ask.
    async fn lock_of(&self, _name: &str) -> Result<Option<ObjectLock>> {
        Ok(None)
    }

    /// A lock that lasts longer stays as it is.
    async fn lock(&self, _name: &str, _lock: ObjectLock) -> Result<()> {
        Err(only_in_s3())
    }

    /// A read-only view of the versions that were current at a time. Under `undeleted`, delete markers hide nothing.
    fn as_of(&self, _time: Time, _undeleted: &'static str) -> Result<Arc<dyn Depot>> {
        Err(only_in_s3())
    }
}

impl Place {
    pub fn depot(&self) -> Result<Arc<dyn Depot>> {
        match self.store.objects() {
            Some(objects) => objects.depot(&self.path),
            None => Ok(Arc::new(files::FileDepot::new(self.clone()))),
        }
    }
}

pub(crate) fn only_in_s3() -> Error {
    Error::new(ErrorKind::Invalid, "locks and earlier versions are kept only by an S3 bucket that has Object Lock")
}

pub(crate) fn wrong_length() -> Error {
    Error::new(ErrorKind::Corrupt, "it does not have the length that it was written with")
}
