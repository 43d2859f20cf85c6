//! What the clients of the object stores share.

use std::fs::File;
use std::process::{Child, Command, Stdio};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ring::hmac;

use crate::sandbox::Sandbox;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub(super) fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

pub(super) fn escape_key(key: &str) -> String {
    escape(key).replace("%2F", "/")
}

/// In the order of the names, as signatures need.
pub(super) fn query_string(query: &[(&str, &str)]) -> String {
    let mut pairs: Vec<_> = query.iter().map(|(name, value)| format!("{name}={}", escape(value))).collect();
    pairs.sort();
    pairs.join("&")
}

pub(super) fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().to_vec()
}

/// The text of every element with this name.
pub(super) fn texts(xml: &[u8], name: &str) -> Vec<String> {
    let xml = String::from_utf8_lossy(xml);
    let document = roxmltree::Document::parse(&xml).unwrap_or_else(|error| panic!("{error}: {xml}"));
    let elements = document.descendants().filter(|node| node.tag_name().name() == name);
    elements.filter_map(|node| node.text()).map(str::to_owned).collect()
}

#[track_caller]
pub(super) fn send(method: &str, url: &str, headers: &[(String, String)], body: &[u8]) -> minreq::Response {
    let response = try_to_send(method, url, headers, body);
    let (status, text) = (response.status_code, response.as_str().unwrap_or_default());
    assert!(status < 300, "{method} {url}: {status} {text}");
    response
}

/// A refusal is an answer too.
#[track_caller]
pub(super) fn try_to_send(method: &str, url: &str, headers: &[(String, String)], body: &[u8]) -> minreq::Response {
    let verb = if method == "HEAD" { minreq::Method::Head } else { minreq::Method::Custom(method.into()) };
    let request = minreq::Request::new(verb, url).with_headers(headers.iter().cloned());
    let request = if matches!(method, "PUT" | "POST") { request.with_body(body) } else { request };
    request.send().unwrap_or_else(|error| panic!("{method} {url}: {error}"))
}

pub(super) fn spawn_logged(sandbox: &Sandbox, command: &mut Command) -> Child {
    let log = File::create(sandbox.mkdir("logs").join("server.log")).expect("create a log");
    command.stdin(Stdio::null()).stdout(log.try_clone().expect("share the log")).stderr(log);
    command.spawn().expect("start the server")
}
