//! The fake's objects and uploads, and what each request does to them.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;

use super::FakeGcs;
use super::wire::{Headers, Request, Response, element};
use crate::cloud::BUCKET;
use crate::cloud::web::{texts, unescape};

type Answer = Result<Response, Response>;

#[derive(Default)]
pub(super) struct Objects {
    pub by_key: BTreeMap<String, Object>,
    pub uploads: BTreeMap<String, Upload>,
    last_number: u64,
}

pub(super) struct Object {
    pub bytes: Vec<u8>,
    hash: String,
    metadata: Headers,
    generation: u64,
    written: Timestamp,
}

pub(super) struct Upload {
    pub key: String,
    metadata: Headers,
    began: Timestamp,
    parts: BTreeMap<String, Vec<u8>>,
}

fn hash(bytes: &[u8]) -> String {
    format!("crc32c={}", BASE64_STANDARD.encode(crc_fast::crc32_iscsi(bytes).to_be_bytes()))
}

fn require(holds: bool, status: u16, code: &str) -> Result<(), Response> {
    if holds { Ok(()) } else { Err(Response::error(status, code)) }
}

/// Google's own takes bytes without a checksum too.
fn checked_body(request: &Request) -> Result<Vec<u8>, Response> {
    require(request.header("x-goog-hash") == Some(&hash(&request.body)), 400, "BadDigest")
        .map(|()| request.body.clone())
}

fn metadata(request: &Request) -> Headers {
    request.headers.iter().filter(|(name, _)| name.starts_with("x-goog-meta-")).cloned().collect()
}

impl Objects {
    pub fn store(&mut self, key: &str, bytes: Vec<u8>, metadata: Headers) -> u64 {
        self.last_number += 1;
        let (hash, generation) = (hash(&bytes), self.last_number);
        self.by_key.insert(key.into(), Object { bytes, hash, metadata, generation, written: Timestamp::now() });
        generation
    }

    pub fn answer(&mut self, request: &Request) -> Answer {
        let key = &request.key;
        if request.query("uploads").is_some() || request.query("uploadId").is_some() {
            return self.answer_for_upload(request);
        }
        match request.method.as_str() {
            "GET" if key.is_empty() => Ok(self.list(request)),
            "GET" | "HEAD" => self.read(request),
            "DELETE" => require(self.by_key.remove(key).is_some(), 404, "NoSuchKey").map(|()| Response::empty()),
            _ if let Some(source) = request.header("x-goog-copy-source") => {
                let source = &unescape(source)[BUCKET.len() + 2..];
                self.check(source, request.header("x-goog-copy-source-if-generation-match"))?;
                self.store(key, self.object(source)?.bytes.clone(), metadata(request));
                Ok(Response::xml("CopyObjectResult", ""))
            }
            _ => {
                self.check(key, request.header("x-goog-if-generation-match"))?;
                Ok(Response::empty()
                    .with("x-goog-generation", self.store(key, checked_body(request)?, metadata(request))))
            }
        }
    }

    fn object(&self, key: &str) -> Result<&Object, Response> {
        self.by_key.get(key).ok_or_else(|| Response::error(404, "NoSuchKey"))
    }

    fn check(&self, key: &str, wanted: Option<&str>) -> Result<(), Response> {
        let generation = self.by_key.get(key).map_or(0, |object| object.generation).to_string();
        require(wanted.is_none_or(|wanted| wanted == generation), 412, "PreconditionFailed")
    }

    fn read(&self, request: &Request) -> Answer {
        let Object { bytes, hash, metadata, generation, written } = self.object(&request.key)?;
        self.check(&request.key, request.header("x-goog-if-generation-match"))?;
        let response = Response { headers: metadata.clone(), ..Response::empty() }
            .with("x-goog-generation", generation)
            .with("x-goog-hash", hash)
            .with("x-goog-stored-content-length", bytes.len())
            .with("last-modified", written.strftime("%a, %d %b %Y %H:%M:%S GMT"));
        let Some((first, last)) = request.header("range").and_then(|range| range["bytes=".len()..].split_once('-'))
        else {
            return Ok(Response { body: bytes.clone(), ..response });
        };
        let body = bytes[first.parse().expect("a number")..=last.parse().expect("a number")].to_vec();
        Ok(Response { status: 206, body, ..response }
            .with("content-range", format!("bytes {first}-{last}/{}", bytes.len())))
    }

    fn list(&self, request: &Request) -> Response {
        let [prefix, after] = ["prefix", "continuation-token"].map(|name| request.query(name).unwrap_or_default());
        let shorten = |key: &str| {
            let slash = key.strip_prefix(prefix)?.find('/').filter(|_| request.query("delimiter").is_some());
            Some((slash.map_or(key, |slash| &key[..=prefix.len() + slash]).to_owned(), slash.is_some()))
        };
        let all: BTreeSet<_> =
            self.by_key.keys().filter_map(|key| shorten(key)).filter(|(key, _)| **key > *after).collect();
        let most = request
            .query("max-keys")
            .and_then(|most| most.parse().ok())
            .unwrap_or(usize::MAX)
            .min(FakeGcs::KEYS_IN_A_PAGE);
        let mut xml = element("IsTruncated", all.len() > most);
        xml.extend(all.iter().nth(most - 1).map(|(last, _)| element("NextContinuationToken", last)));
        xml.extend(all.iter().take(most).map(|(key, is_prefix)| {
            if *is_prefix {
                return format!("<CommonPrefixes>{}</CommonPrefixes>", element("Prefix", key));
            }
            let Object { bytes, generation, written, .. } = &self.by_key[key];
            let (size, generation) = (element("Size", bytes.len()), element("Generation", generation));
            format!(
                "<Contents>{}{size}{generation}{}</Contents>",
                element("Key", key),
                element("LastModified", written)
            )
        }));
        Response::xml("ListBucketResult", &xml)
    }

    fn answer_for_upload(&mut self, request: &Request) -> Answer {
        let Some(id) = request.query("uploadId") else {
            return Ok(if request.method == "POST" { self.begin(request) } else { self.list_uploads() });
        };
        let upload = self.uploads.get_mut(id).ok_or_else(|| Response::error(404, "NoSuchUpload"))?;
        match request.method.as_str() {
            "GET" => Ok(Response::xml("ListPartsResult", &"<Part/>".repeat(upload.parts.len()))),
            "PUT" => {
                let number = request.query("partNumber").unwrap_or_default();
                upload.parts.insert(number.into(), checked_body(request)?);
                Ok(Response::empty().with("etag", number))
            }
            method => {
                let Upload { key, metadata, parts, .. } = self.uploads.remove(id).expect("it was just seen");
                if method == "POST" {
                    let listed: Vec<_> = texts(&request.body, "ETag").iter().map(|number| &parts[number][..]).collect();
                    self.store(&key, listed.concat(), metadata);
                }
                Ok(Response::xml("CompleteMultipartUploadResult", ""))
            }
        }
    }

    fn begin(&mut self, request: &Request) -> Response {
        self.last_number += 1;
        let (key, metadata) = (request.key.clone(), metadata(request));
        self.uploads.insert(
            self.last_number.to_string(),
            Upload { key, metadata, began: Timestamp::now(), parts: BTreeMap::new() },
        );
        Response::xml("InitiateMultipartUploadResult", &element("UploadId", self.last_number))
    }

    fn list_uploads(&self) -> Response {
        let listed = self.uploads.iter().map(|(id, Upload { key, began, .. })| {
            format!(
                "<Upload>{}{}{}</Upload>",
                element("Key", key),
                element("UploadId", id),
                element("Initiated", began)
            )
        });
        Response::xml("ListMultipartUploadsResult", &listed.collect::<String>())
    }
}
