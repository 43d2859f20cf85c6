//! S3's requests. Google Cloud Storage takes the same ones, with headers of its own.

use std::fmt::Write;
use std::ops::Range;

use async_trait::async_trait;
use http::{HeaderMap, Method};
use percent_encoding::{percent_decode_str, utf8_percent_encode};
use roxmltree::Node;

use crate::objects::body::Body;
use crate::objects::checksum::{self};
use crate::objects::fault::changed_meanwhile;
use crate::objects::http::Http;
use crate::objects::reply::{Element, malformed, parse, required, root, seconds};
use crate::objects::request::{IN_A_KEY, Request, byte_range};
use crate::objects::service::{
    Completion, Condition, Head, History, Multipart, Page, Part, Scan, Service, Stamp, Traits,
};
use crate::{ErrorKind, Result, WholeCrc};

/// What differs between the services. Each method adds headers to a request, or reads those of a reply.
pub(in crate::objects) trait Dialect: Send + Sync {
    /// Whether it has S3's checksums and conditions for an upload in parts, and escapes the keys that it lists.
    const IS_AMAZONS: bool;
    /// The element of a listing, and the header, that name an object's version.
    const VERSION: (&str, &str);

    fn traits(&self) -> Traits;

    /// Fills in the size, the label, the checksum and the other headers.
    fn describe(&self, headers: &HeaderMap) -> Result<Head>;

    /// For every request that touches an object's bytes.
    fn access<'a>(&self, request: Request<'a>) -> Request<'a>;

    fn stamp<'a>(&self, request: Request<'a>, stamp: &Stamp) -> Request<'a>;

    fn checksum<'a>(&self, request: Request<'a>, crc: WholeCrc) -> Request<'a>;

    fn condition<'a>(&self, request: Request<'a>, condition: &Condition) -> Request<'a>;

    fn copy_source<'a>(&self, request: Request<'a>, source: String, version: &str) -> Request<'a>;

    /// Has a copy take its metadata from the request.
    fn replace_metadata<'a>(&self, request: Request<'a>) -> Request<'a>;
}

pub(in crate::objects) struct Protocol<D> {
    pub http: Http,
    pub bucket: String,
    pub dialect: D,
}

impl<D: Dialect> Protocol<D> {
    pub(super) fn request<'a>(&self, method: Method, key: &'a str) -> Request<'a> {
        self.dialect.access(Request::new(method, key))
    }

    fn part_request<'a>(&self, upload: &'a Multipart, number: u64) -> Request<'a> {
        self.request(Method::PUT, &upload.key).query("partNumber", number).query("uploadId", &upload.id)
    }

    fn copy_request<'a>(&self, request: Request<'a>, (key, version): (&str, &str)) -> Request<'a> {
        let source = format!("/{}/{}", self.bucket, utf8_percent_encode(key, IN_A_KEY));
        self.dialect.copy_source(request, source, version).slow()
    }

    pub(super) fn listing(&self, prefix: &str) -> Request<'static> {
        Request::new(Method::GET, "").query("prefix", prefix).query_if("encoding-type", D::IS_AMAZONS.then_some("url"))
    }

    async fn has_no_part(&self, upload: &Multipart) -> Result<bool> {
        let request = self.request(Method::GET, &upload.key).query("uploadId", &upload.id).query("max-parts", 1);
        let Some(reply) = self.http.send_if_present(request).await? else { return Ok(false) };
        Ok(root(&parse(&reply.text)?, "ListPartsResult")?.all("Part").next().is_none())
    }
}

/// XML cannot carry every character, so S3 escapes keys as a form does, if it is asked to.
pub(super) fn key_reader<'a>(listing: Node<'a, 'a>) -> impl Fn(Node<'a, 'a>, &'static str) -> Result<String> {
    let is_escaped = listing.optional("EncodingType") == Some("url");
    move |element, name| match element.field::<String>(name)? {
        key if is_escaped => {
            percent_decode_str(&key.replace('+', " ")).decode_utf8().map(String::from).map_err(|_| malformed("UTF-8"))
        }
        key => Ok(key),
    }
}

#[async_trait]
impl<D: Dialect> Service for Protocol<D> {
    fn traits(&self) -> Traits {
        self.dialect.traits()
    }

    fn http(&self) -> &Http {
        &self.http
    }

    fn history(&self) -> Option<&dyn History> {
        D::IS_AMAZONS.then_some(self)
    }

    async fn head(&self, key: &str) -> Result<Option<Head>> {
        let request =
            self.request(Method::HEAD, key).header_if("x-amz-checksum-mode", D::IS_AMAZONS.then_some("ENABLED"));
        let Some(reply) = self.http.send_if_present(request).await? else { return Ok(None) };
        let written = seconds(&required::<String>(&reply.headers, "last-modified")?)?;
        let version = required(&reply.headers, D::VERSION.1)?;
        Ok(Some(Head { written, version, is_marker: key.ends_with('/'), ..self.dialect.describe(&reply.headers)? }))
    }

    async fn list(&self, scan: &Scan<'_>) -> Result<Page> {
        let request = self.listing(scan.prefix).query("list-type", 2).query("max-keys", scan.most);
        let request = request.query_if("delimiter", scan.is_shallow.then_some('/'));
        let reply = self.http.send(request.query_if("continuation-token", scan.token.as_ref())).await?;
        let document = parse(&reply.text)?;
        let listing = root(&document, "ListBucketResult")?;
        let key_of = key_reader(listing);
        let object = |object| {
            let key = key_of(object, "Key")?;
            let (size, version) = (object.field("Size")?, object.field(D::VERSION.0)?);
            let (written, is_marker) = (seconds(&object.field::<String>("LastModified")?)?, key.ends_with('/'));
            Ok((key, Head { size, written, version, is_marker, ..Head::default() }))
        };
        Ok(Page {
            objects: listing.all("Contents").map(object).collect::<Result<_>>()?,
            is_labelled: false,
            prefixes: listing.all("CommonPrefixes").map(|it| key_of(it, "Prefix")).collect::<Result<_>>()?,
            next: listing.field::<bool>("IsTruncated")?.then(|| listing.field("NextContinuationToken")).transpose()?,
        })
    }

    async fn get(&self, key: &str, condition: &Condition, range: Option<Range<u64>>) -> Result<reqwest::Response> {
        let request = self.request(Method::GET, key).range(range);
        self.http.open(self.dialect.condition(request, condition)).await
    }

    async fn put(&self, key: &str, stamp: &Stamp, body: &Body, condition: &Condition) -> Result<String> {
        let request = self.dialect.stamp(self.request(Method::PUT, key).body(&body.chunks), stamp);
        let request = self.dialect.condition(self.dialect.checksum(request, body.crc), condition);
        required(&self.http.send(request).await?.headers, D::VERSION.1)
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.http.send_if_present(Request::new(Method::DELETE, key)).await.map(drop)
    }

    /// Without a condition, S3 lays a delete marker in a bucket with versions.
    async fn delete_nothing(&self, key: &str) -> Result<bool> {
        let no_version = D::IS_AMAZONS.then_some("\"00000000000000000000000000000000\"");
        match self.http.send_if_present(Request::new(Method::DELETE, key).header_if("if-match", no_version)).await {
            Err(error) if error.kind == ErrorKind::Changed => Ok(true),
            Err(error) if error.kind == ErrorKind::Unsupported => Ok(false),
            reply => reply.map(|_| true),
        }
    }

    async fn copy(&self, from: &str, version: &str, to: &str, stamp: &Stamp) -> Result<()> {
        let request = self.dialect.replace_metadata(self.dialect.stamp(self.request(Method::PUT, to), stamp));
        let reply = self.http.send(self.copy_request(request, (from, version))).await?;
        root(&parse(&reply.text)?, "CopyObjectResult").map(drop)
    }

    async fn begin(&self, key: &str, stamp: &Stamp, has_crcs: bool) -> Result<(String, bool)> {
        let mut request = self.dialect.stamp(self.request(Method::POST, key).query("uploads", ""), stamp);
        if has_crcs && D::IS_AMAZONS {
            request = request.header("x-amz-checksum-algorithm", "CRC32C").header("x-amz-checksum-type", "FULL_OBJECT");
        }
        let reply = self.http.send(request).await?;
        Ok((parse(&reply.text)?.root_element().field("UploadId")?, reply.was_repeated))
    }

    async fn put_part(&self, upload: &Multipart, number: u64, body: &Body) -> Result<Part> {
        let request = self.dialect.checksum(self.part_request(upload, number).body(&body.chunks), body.crc);
        Ok(Part { receipt: required(&self.http.send(request).await?.headers, "etag")?, crc: Some(body.crc) })
    }

    async fn copy_part(&self, upload: &Multipart, number: u64, from: (&str, &str), range: Range<u64>) -> Result<Part> {
        let request = self.part_request(upload, number).header("x-amz-copy-source-range", byte_range(&range));
        let reply = self.http.send(self.copy_request(request, from)).await?;
        Ok(Part { receipt: parse(&reply.text)?.root_element().field("ETag")?, crc: None })
    }

    async fn complete(
        &self,
        upload: &Multipart,
        Completion { parts, crc, condition, .. }: Completion<'_>,
    ) -> Result<()> {
        let mut list = String::new();
        for (number, Part { receipt, crc }) in (1..).zip(parts) {
            let receipt = receipt.replace('&', "&amp;").replace('<', "&lt;");
            let crc = crc.filter(|_| D::IS_AMAZONS).map(checksum::encode);
            let crc = crc.map(|crc| format!("<ChecksumCRC32C>{crc}</ChecksumCRC32C>")).unwrap_or_default();
            _ = write!(list, "<Part><PartNumber>{number}</PartNumber><ETag>{receipt}</ETag>{crc}</Part>");
        }
        let body = [format!("<CompleteMultipartUpload>{list}</CompleteMultipartUpload>").into()];
        let mut request = self.request(Method::POST, &upload.key).query("uploadId", &upload.id).body(&body).slow();
        if D::IS_AMAZONS {
            request = self.dialect.condition(request, condition);
            if let Some(crc) = crc {
                request = self.dialect.checksum(request, crc).header("x-amz-checksum-type", "FULL_OBJECT");
                request = request.header("x-amz-mp-object-size", crc.length);
            }
        } else if !condition.is_met_by(self.head(&upload.key).await?.as_ref()) {
            return Err(changed_meanwhile());
        }
        root(&parse(&self.http.send(request).await?.text)?, "CompleteMultipartUploadResult").map(drop)
    }

    async fn abort(&self, upload: &Multipart) -> Result<()> {
        self.http
            .send_if_present(Request::new(Method::DELETE, &upload.key).query("uploadId", &upload.id))
            .await
            .map(drop)
    }

    /// Uploads come in the order of their keys, so the first page has this key's.
    async fn unused_uploads(&self, key: &str, began: Range<i64>) -> Result<Vec<Multipart>> {
        let reply = self.http.send(self.listing(key).query("uploads", "")).await?;
        let (document, mut unused) = (parse(&reply.text)?, Vec::new());
        let listing = root(&document, "ListMultipartUploadsResult")?;
        for listed in listing.all("Upload") {
            let upload = Multipart { key: key_reader(listing)(listed, "Key")?, id: listed.field("UploadId")? };
            let is_timely = began.contains(&seconds(&listed.field::<String>("Initiated")?)?);
            if upload.key == key && is_timely && self.has_no_part(&upload).await? {
                unused.push(upload);
            }
        }
        Ok(unused)
    }
}
