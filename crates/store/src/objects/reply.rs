//! Reads the headers and the XML of a service's replies.

use std::str::FromStr;

use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use roxmltree::{Document, Node};

use crate::{Error, ErrorKind, Result};

/// What an object says of its content, in every service.
const CONTENT_HEADERS: [&str; 5] =
    ["content-type", "content-encoding", "content-language", "content-disposition", "cache-control"];

pub(super) fn malformed(lacking: &str) -> Error {
    Error::new(
        ErrorKind::Other,
        format!("the service's answer lacks {lacking}; check that the endpoint is the right one"),
    )
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub(super) fn required<T: FromStr>(headers: &HeaderMap, name: &str) -> Result<T> {
    header(headers, name).and_then(|text| text.parse().ok()).ok_or_else(|| malformed(name))
}

/// Those about the content, and those that begin with one of `prefixes`, except for howdah's label.
pub(super) fn other_headers(headers: &HeaderMap, prefixes: &[&str]) -> Vec<(HeaderName, HeaderValue)> {
    let is_kept = |name: &str| {
        CONTENT_HEADERS.contains(&name)
            || prefixes.iter().any(|it| name.starts_with(it)) && !name.ends_with("-meta-howdah")
    };
    headers
        .iter()
        .filter(|(name, _)| is_kept(name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// Takes a time as HTTP or as ISO 8601 writes it.
pub(super) fn seconds(text: &str) -> Result<i64> {
    let time = DateTimeParser::new().parse_timestamp(text).or_else(|_| text.parse::<Timestamp>());
    time.map(Timestamp::as_second).map_err(|_| malformed("a valid time"))
}

/// Listings and headers differ in whether an ETag has its quotes.
pub(super) fn quoted(etag: &str) -> String {
    format!("\"{}\"", etag.trim_matches('"'))
}

pub(super) fn parse(text: &str) -> Result<Document<'_>> {
    Document::parse(text.trim_start_matches(['\u{feff}', ' ', '\n'])).map_err(|_| malformed("valid XML"))
}

/// A page that is not a listing, as from a proxy, must not pass for an empty one.
pub(super) fn root<'a>(document: &'a Document<'a>, name: &str) -> Result<Node<'a, 'a>> {
    Some(document.root_element()).filter(|root| root.tag_name().name() == name).ok_or_else(|| malformed(name))
}

pub(super) trait Element<'a>: Copy {
    fn all(self, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>>;

    fn one(self, name: &'static str) -> Result<Node<'a, 'a>> {
        self.all(name).next().ok_or_else(|| malformed(name))
    }

    /// Nothing for an empty one, too.
    fn optional(self, name: &'static str) -> Option<&'a str> {
        self.all(name).next()?.text()
    }

    fn field<T: FromStr>(self, name: &'static str) -> Result<T> {
        self.optional(name).and_then(|text| text.parse().ok()).ok_or_else(|| malformed(name))
    }
}

impl<'a> Element<'a> for Node<'a, 'a> {
    fn all(self, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
        self.children().filter(move |child| child.tag_name().name() == name)
    }
}
