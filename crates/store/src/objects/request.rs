//! A request to a storage service, before it is signed.

use std::fmt::{Display, Write};
use std::ops::Range;

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use object_store::client::{HttpRequest, HttpRequestBody};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::service::Condition;
use crate::{Error, ErrorKind, Result};

pub(super) const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
pub(super) const IN_A_KEY: &AsciiSet = &UNRESERVED.remove(b'/');

pub(super) struct Request<'a> {
    pub method: Method,
    /// Empty for the bucket itself.
    pub key: &'a str,
    query: String,
    headers: HeaderMap,
    pub body: &'a [Bytes],
    has_bad_header: bool,
    pub is_slow: bool,
}

impl<'a> Request<'a> {
    pub fn new(method: Method, key: &'a str) -> Request<'a> {
        let (query, headers) = Default::default();
        Request { method, key, query, headers, body: &[], has_bad_header: false, is_slow: false }
    }

    pub fn query(mut self, name: &str, value: impl Display) -> Self {
        let separator = if self.query.is_empty() { '?' } else { '&' };
        _ = write!(self.query, "{separator}{name}={}", utf8_percent_encode(&value.to_string(), UNRESERVED));
        self
    }

    pub fn query_if(self, name: &str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |request, value| request.query(name, value))
    }

    pub fn header(mut self, name: &'static str, value: impl TryInto<HeaderValue>) -> Self {
        match value.try_into() {
            Ok(value) => _ = self.headers.insert(name, value),
            Err(_) => self.has_bad_header = true,
        }
        self
    }

    pub fn header_if(self, name: &'static str, value: Option<impl TryInto<HeaderValue>>) -> Self {
        value.into_iter().fold(self, |request, value| request.header(name, value))
    }

    pub fn headers<'h>(mut self, headers: impl IntoIterator<Item = &'h (HeaderName, HeaderValue)>) -> Self {
        for (name, value) in headers {
            self.headers.insert(name, value.clone());
        }
        self
    }

    pub fn range(self, range: Option<Range<u64>>) -> Self {
        self.header_if("range", range.map(|range| byte_range(&range)))
    }

    /// For a service whose versions are ETags.
    pub fn only_if(self, condition: &Condition) -> Self {
        match condition {
            Condition::Anything => self,
            Condition::Nothing => self.header("if-none-match", "*"),
            Condition::Version(etag) => self.header("if-match", etag),
        }
    }

    pub fn body(self, body: &'a [Bytes]) -> Self {
        Request { body, ..self }
    }

    /// For one that the service may work on for long, and that can fail after its status has said otherwise.
    pub fn slow(self) -> Self {
        Request { is_slow: true, ..self }
    }

    pub fn length(&self) -> u64 {
        self.body.iter().map(|chunk| chunk.len() as u64).sum()
    }

    /// Without the body, which no signature covers.
    pub fn unsigned(&self, bucket_url: &str) -> Result<HttpRequest> {
        // A URL's dots are resolved on the way, so the request would reach another object.
        if self.key.split('/').any(|name| matches!(name, "." | "..")) {
            let cause = format!("the key {:?} cannot be a path; rename or remove it with another tool", self.key);
            return Err(Error::new(ErrorKind::Unsupported, cause));
        }
        let slash = if self.key.is_empty() { "" } else { "/" };
        let url = format!("{bucket_url}{slash}{}{}", utf8_percent_encode(self.key, IN_A_KEY), self.query);
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.uri_mut() = url.try_into().ok().filter(|_| !self.has_bad_header).ok_or_else(unsendable)?;
        *request.method_mut() = self.method.clone();
        *request.headers_mut() = self.headers.clone();
        if matches!(self.method, Method::PUT | Method::POST) {
            request.headers_mut().insert(CONTENT_LENGTH, self.length().into());
        }
        Ok(request)
    }
}

pub(super) fn byte_range(range: &Range<u64>) -> String {
    format!("bytes={}-{}", range.start, range.end - 1)
}

pub(super) fn unsendable() -> Error {
    Error::new(ErrorKind::Invalid, "a setting has characters that HTTP cannot carry; check the endpoint and the keys")
}
