//! The requests about versions and Object Lock.

use std::ops::Range;

use async_trait::async_trait;
use http::Method;
use jiff::Timestamp;

use super::protocol::key_reader;
use super::{Dialect, Protocol};
use crate::objects::body::Body;
use crate::objects::reply::{Element, header, malformed, parse, root, seconds};
use crate::objects::request::Request;
use crate::objects::service::{History, Version};
use crate::{Error, ErrorKind, ObjectLock, Result, Time};

#[async_trait]
impl<D: Dialect> History for Protocol<D> {
    async fn versions(&self, prefix: &str) -> Result<(Vec<Version>, Vec<String>)> {
        let (mut versions, mut prefixes, mut after) = (Vec::new(), Vec::new(), (None::<String>, None::<String>));
        loop {
            let request = self.listing(prefix).query("versions", "").query("delimiter", '/');
            let request = request.query_if("key-marker", after.0).query_if("version-id-marker", after.1);
            let reply = self.http.send(request).await?;
            let document = parse(&reply.text)?;
            let listing = root(&document, "ListVersionsResult")?;
            let key_of = key_reader(listing);
            for element in listing.children() {
                let size = match element.tag_name().name() {
                    "Version" => Some(element.field("Size")?),
                    "DeleteMarker" => None,
                    _ => continue,
                };
                let written = Time(element.field::<Timestamp>("LastModified")?.as_nanosecond());
                versions.push(Version { key: key_of(element, "Key")?, id: element.field("VersionId")?, written, size });
            }
            for element in listing.all("CommonPrefixes") {
                prefixes.push(key_of(element, "Prefix")?);
            }
            if !listing.field::<bool>("IsTruncated")? {
                return Ok((versions, prefixes));
            }
            after = (Some(key_of(listing, "NextKeyMarker")?), listing.optional("NextVersionIdMarker").map(Into::into));
        }
    }

    async fn get_version(&self, key: &str, id: &str, range: Option<Range<u64>>) -> Result<reqwest::Response> {
        self.http.open(self.request(Method::GET, key).query("versionId", id).range(range)).await
    }

    /// The headers are there only for those who may read locks, so no other right is needed to ask.
    async fn lock_of(&self, key: &str) -> Result<Option<ObjectLock>> {
        let headers = self.http.send(self.request(Method::HEAD, key)).await?.headers;
        let until = header(&headers, "x-amz-object-lock-retain-until-date").map(seconds).transpose()?;
        let is_governance = header(&headers, "x-amz-object-lock-mode") == Some("GOVERNANCE");
        Ok(until.map(|until| ObjectLock { until, is_governance }))
    }

    async fn lock(&self, key: &str, lock: ObjectLock) -> Result<()> {
        let mode = if lock.is_governance { "GOVERNANCE" } else { "COMPLIANCE" };
        let until = Timestamp::from_second(lock.until).map_err(|_| malformed("a valid time"))?;
        let body =
            Body::own(format!("<Retention><Mode>{mode}</Mode><RetainUntilDate>{until}</RetainUntilDate></Retention>"));
        let request = Request::new(Method::PUT, key).query("retention", "").header("content-md5", body.md5());
        match self.http.send(request.body(&body.chunks)).await {
            Err(error) if error.kind == ErrorKind::Other => Err(Error::new(
                ErrorKind::Invalid,
                format!("it cannot be locked, because {}; use a bucket that has Object Lock", error.cause),
            )),
            outcome => outcome.map(drop),
        }
    }
}
