//! The requests of Azure's blob service.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use percent_encoding::percent_decode_str;
use roxmltree::Node;

use crate::objects::body::Body;
use crate::objects::bucket::checksum_of;
use crate::objects::http::Http;
use crate::objects::reply::{Element, header, malformed, other_headers, parse, quoted, required, root, seconds};
use crate::objects::request::Request;
use crate::objects::service::{Completion, Condition, Head, Multipart, Page, Part, Role, Scan, Service, Stamp, Traits};
use crate::{Error, ErrorKind, Result};

const LABEL: &str = "x-ms-meta-howdah";
/// The MD5 of the bytes that the label was written with. The service keeps that of a blob which came in one request.
const LABELLED_MD5: &str = "x-ms-meta-howdah_md5";
/// How Hadoop's drivers, and a hierarchical namespace, mark a directory.
const IS_FOLDER: &str = "x-ms-meta-hdi_isfolder";

pub(super) struct Blobs(pub Http);

fn stamped<'a>(request: Request<'a>, stamp: &Stamp) -> Request<'a> {
    let metadata = stamp.other_headers.iter().filter(|(name, _)| name.as_str().starts_with("x-ms-meta-"));
    let is_folder = (stamp.role == Role::Marker).then_some("true");
    request.headers(metadata).header_if(LABEL, stamp.label.as_ref()).header_if(IS_FOLDER, is_folder)
}

fn with_body<'a>(request: Request<'a>, body: &'a Body) -> Request<'a> {
    request.body(&body.chunks).header("content-md5", body.md5())
}

/// The service has no CRC32C, but the MD5s tell whether the label's is of these bytes.
fn held_to_md5(mut head: Head, labelled: Option<&str>, stored: Option<&str>) -> Head {
    match labelled.zip(stored) {
        Some((labelled, stored)) if labelled == stored => head.checksum = checksum_of(&head),
        Some(_) => {
            head.label = None;
            head.other_headers.retain(|(name, _)| name != LABELLED_MD5);
        }
        None => {}
    }
    head
}

fn name_of<'a>(element: Node<'a, 'a>) -> Result<String> {
    let name: String = element.field("Name")?;
    match element.one("Name")?.attribute("Encoded") {
        Some("true") => percent_decode_str(&name).decode_utf8().map(String::from).map_err(|_| malformed("UTF-8")),
        _ => Ok(name),
    }
}

fn listed<'a>(blob: Node<'a, 'a>) -> Result<(String, Head)> {
    let (key, properties) = (name_of(blob)?, blob.one("Properties")?);
    let metadata = |name: &str| {
        let mut values = blob.all("Metadata").flat_map(|it| it.children());
        values.find(|it| it.tag_name().name().eq_ignore_ascii_case(name))?.text()
    };
    let head = Head {
        size: properties.field("Content-Length")?,
        written: seconds(&properties.field::<String>("Last-Modified")?)?,
        version: quoted(&properties.field::<String>("Etag")?),
        label: metadata("howdah").map(str::to_owned),
        is_marker: metadata("hdi_isfolder").is_some_and(|it| it.eq_ignore_ascii_case("true")),
        ..Head::default()
    };
    Ok((key, held_to_md5(head, metadata("howdah_md5"), properties.optional("Content-MD5"))))
}

fn block_id(upload: &str, number: u64) -> String {
    format!("{upload}{number:016}")
}

/// One that is not text is given as empty.
fn block_ids(list: &str) -> Result<Vec<String>> {
    let id = |name: Node| String::from_utf8(BASE64_STANDARD.decode(name.text()?).ok()?).ok();
    Ok(parse(list)?.descendants().filter(|it| it.has_tag_name("Name")).map(|it| id(it).unwrap_or_default()).collect())
}

impl Blobs {
    async fn restamp(&self, key: &str, version: &str, stamp: &Stamp) -> Result<String> {
        let request = Request::new(Method::PUT, key).query("comp", "metadata").header("if-match", version);
        required(&self.0.send(stamped(request, stamp)).await?.headers, "etag")
    }

    async fn put_blob(&self, key: &str, stamp: &Stamp, body: &Body, condition: &Condition) -> Result<String> {
        let request = Request::new(Method::PUT, key).header("x-ms-blob-type", "BlockBlob").only_if(condition);
        let request = request.header_if(LABELLED_MD5, (stamp.role == Role::File).then(|| body.md5()));
        required(&self.0.send(with_body(stamped(request, stamp), body)).await?.headers, "etag")
    }
}

#[async_trait]
impl Service for Blobs {
    fn http(&self) -> &Http {
        &self.0
    }

    fn traits(&self) -> Traits {
        Traits {
            longest_label: 8000,
            marker_suffix: "",
            most_parts: 50_000,
            largest_copy: u64::MAX,
            checks_md5: true,
            refuses_name: |name| {
                let is_altered = name.ends_with('.') || name.contains(|it: char| it == '\\' || it.is_control());
                is_altered.then_some("Azure's names cannot end in a dot, or hold a backslash or a control character")
            },
        }
    }

    async fn head(&self, key: &str) -> Result<Option<Head>> {
        let Some(reply) = self.0.send_if_present(Request::new(Method::HEAD, key)).await? else { return Ok(None) };
        let headers = &reply.headers;
        let head = Head {
            size: required(headers, "content-length")?,
            written: seconds(&required::<String>(headers, "last-modified")?)?,
            version: quoted(&required::<String>(headers, "etag")?),
            checksum: None,
            label: header(headers, LABEL).map(str::to_owned),
            is_marker: header(headers, IS_FOLDER).is_some_and(|it| it.eq_ignore_ascii_case("true")),
            other_headers: other_headers(headers, &["x-ms-meta-"]),
        };
        Ok(Some(held_to_md5(head, header(headers, LABELLED_MD5), header(headers, "content-md5"))))
    }

    async fn list(&self, scan: &Scan<'_>) -> Result<Page> {
        let request = Request::new(Method::GET, "").query("restype", "container").query("comp", "list");
        let request = request.query("include", "metadata").query("maxresults", scan.most);
        let request = request.query_if("prefix", Some(scan.prefix).filter(|it| !it.is_empty()));
        let request =
            request.query_if("delimiter", scan.is_shallow.then_some('/')).query_if("marker", scan.token.as_ref());
        let reply = self.0.send(request).await?;
        let document = parse(&reply.text)?;
        let listing = root(&document, "EnumerationResults")?;
        let blobs = listing.one("Blobs")?;
        Ok(Page {
            objects: blobs.all("Blob").map(listed).collect::<Result<_>>()?,
            is_labelled: true,
            prefixes: blobs.all("BlobPrefix").map(name_of).collect::<Result<_>>()?,
            next: listing.optional("NextMarker").map(str::to_owned),
        })
    }

    async fn get(&self, key: &str, condition: &Condition, range: Option<Range<u64>>) -> Result<reqwest::Response> {
        self.0.open(Request::new(Method::GET, key).range(range).only_if(condition)).await
    }

    async fn put(&self, key: &str, stamp: &Stamp, body: &Body, condition: &Condition) -> Result<String> {
        if stamp.role != Role::Marker {
            return self.put_blob(key, stamp, body, condition).await;
        }
        // A marker has the key that a file of its name would have, and must never replace one.
        match self.put_blob(key, stamp, body, &Condition::Nothing).await {
            Err(error) if matches!(error.kind, ErrorKind::Changed | ErrorKind::Other) => match self.head(key).await? {
                Some(head) if head.is_marker => self.restamp(key, &head.version, stamp).await,
                Some(_) => Err(Error::new(ErrorKind::Exists, "a file has this name")),
                None => Err(error),
            },
            outcome => outcome,
        }
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.0.send_if_present(Request::new(Method::DELETE, key)).await.map(drop)
    }

    async fn copy(&self, from: &str, version: &str, to: &str, stamp: &Stamp) -> Result<()> {
        if from == to {
            return self.restamp(to, version, stamp).await.map(drop);
        }
        // A shared access signature has to be in the source's URL too.
        let source = self.0.signer.sign(&Request::new(Method::GET, from)).await?.uri().to_string();
        let request = Request::new(Method::PUT, to).header("x-ms-copy-source", source);
        let mut reply = self.0.send(stamped(request.header("x-ms-source-if-match", version), stamp)).await?;
        loop {
            match header(&reply.headers, "x-ms-copy-status") {
                Some("success") => return Ok(()),
                Some("pending") => tokio::time::sleep(Duration::from_secs(1)).await,
                _ => {
                    return Err(Error::new(
                        ErrorKind::Other,
                        format!("the service failed to copy it to {to:?}; run again"),
                    ));
                }
            }
            reply = self.0.send(Request::new(Method::HEAD, to)).await?;
        }
    }

    /// Blocks need no upload to belong to. Their ids begin with this one, which tells them from those of others.
    async fn begin(&self, _: &str, _: &Stamp, _: bool) -> Result<(String, bool)> {
        Ok((uuid::Uuid::new_v4().simple().to_string(), false))
    }

    async fn put_part(&self, upload: &Multipart, number: u64, body: &Body) -> Result<Part> {
        let receipt = BASE64_STANDARD.encode(block_id(&upload.id, number));
        let request = Request::new(Method::PUT, &upload.key).query("comp", "block").query("blockid", &receipt);
        self.0.send(with_body(request, body)).await.map(|_| Part { receipt, crc: Some(body.crc) })
    }

    async fn copy_part(&self, _: &Multipart, _: u64, _: (&str, &str), _: Range<u64>) -> Result<Part> {
        Err(Error::new(ErrorKind::Unsupported, "a blob is copied whole"))
    }

    async fn complete(&self, upload: &Multipart, completion: Completion<'_>) -> Result<()> {
        let blocks: String =
            completion.parts.iter().flat_map(|part| ["<Latest>", &part.receipt, "</Latest>"]).collect();
        let body = Body::own(format!(r#"<?xml version="1.0" encoding="utf-8"?><BlockList>{blocks}</BlockList>"#));
        let request = Request::new(Method::PUT, &upload.key).query("comp", "blocklist").only_if(completion.condition);
        self.0.send(with_body(stamped(request, completion.stamp), &body).slow()).await.map(drop)
    }

    async fn has_own_parts(&self, key: &str, version: &str) -> Result<bool> {
        let request = Request::new(Method::GET, key).query("comp", "blocklist").query("blocklisttype", "committed");
        let reply = self.0.send(request).await?;
        let ids = block_ids(&reply.text)?;
        let upload = ids.first().and_then(|id| id.get(..uuid::fmt::Simple::LENGTH));
        let is_own = |upload| (1..).zip(&ids).all(|(number, id)| *id == block_id(upload, number));
        Ok(upload.is_some_and(is_own) && header(&reply.headers, "etag").map(quoted).as_deref() == Some(version))
    }

    /// Blocks can be dropped only with their blob. Beside a blob that exists, they stay until its next write, or a week.
    async fn abort(&self, upload: &Multipart) -> Result<()> {
        let request =
            Request::new(Method::GET, &upload.key).query("comp", "blocklist").query("blocklisttype", "uncommitted");
        let Some(reply) = self.0.send_if_present(request).await? else { return Ok(()) };
        let are_ours = block_ids(&reply.text)?.iter().all(|id| id.starts_with(&upload.id));
        if !are_ours || self.head(&upload.key).await?.is_some() {
            return Ok(());
        }
        match self.0.send_if_present(Request::new(Method::DELETE, &upload.key).only_if(&Condition::Nothing)).await {
            Err(error) if error.kind == ErrorKind::Changed => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    async fn unused_uploads(&self, _: &str, _: Range<i64>) -> Result<Vec<Multipart>> {
        Ok(Vec::new())
    }
}
