//! Tries what credentials may do, and leaves nothing: an object may be locked, kept as a version, or beyond their
//! right to delete. A service decides whether a request is allowed before it finds that it cannot be carried out.

use http::{HeaderName, HeaderValue};
use jiff::{SignedDuration, Timestamp};

use super::body::Body;
use super::bucket::Bucket;
use super::fault::DAMAGED;
use super::service::{Condition, Role, Stamp};
use crate::depot::only_in_s3;
use crate::{ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    Read,
    Add,
    /// To add an object that is under Object Lock.
    Lock,
    Delete,
}

impl Bucket {
    /// Nothing may have this key. False if the answer does not tell.
    pub async fn try_right(&self, key: &str, right: Right) -> Result<bool> {
        match right {
            Right::Read => self.try_reading(key).await,
            Right::Add => self.try_adding(key, Vec::new()).await,
            Right::Lock if self.service.history().is_none() => Err(only_in_s3()),
            Right::Lock => self.try_adding(key, brief_lock()).await,
            Right::Delete => self.service.delete_nothing(key).await,
        }
    }

    async fn try_reading(&self, key: &str) -> Result<bool> {
        match self.service.get(key, &Condition::Anything, None).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(true),
            // S3 tells that a key is missing only to those who may list the whole bucket.
            Err(error) if error.kind == ErrorKind::Denied && self.is_listed("").await.is_err() => Ok(false),
            read => read.map(|_| true),
        }
    }

    /// The bytes are sent with a checksum that is not theirs.
    async fn try_adding(&self, key: &str, other_headers: Vec<(HeaderName, HeaderValue)>) -> Result<bool> {
        let (stamp, mut body) = (Stamp { other_headers, ..Stamp::new(Role::Record, None) }, Body::own("howdah"));
        body.spoil();
        match self.service.put(key, &stamp, &body, &Condition::Nothing).await {
            // Azurite has no code of its own for this.
            Err(error) if error.cause.ends_with(DAMAGED) || error.cause.contains("contentMD5") => Ok(true),
            Err(error) => Err(error),
            Ok(_) => {
                tracing::warn!("{} does not check the checksums of what it is sent", self.shown);
                self.service.delete(key).await.unwrap_or_else(|error| tracing::warn!("{key} is left in it: {error}"));
                Ok(true)
            }
        }
    }
}

fn brief_lock() -> Vec<(HeaderName, HeaderValue)> {
    // Longer than the skew with which a signature is still taken.
    let until = (Timestamp::now() + SignedDuration::from_mins(16)).strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let headers = [("x-amz-object-lock-mode", "GOVERNANCE"), ("x-amz-object-lock-retain-until-date", &until)];
    headers.into_iter().filter_map(|(name, value)| Some((HeaderName::from_static(name), value.parse().ok()?))).collect()
}
