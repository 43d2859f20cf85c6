//! As much of HTTP as the fake needs.

use std::collections::HashMap;
use std::io::BufRead;

use crate::cloud::web::unescape;

pub(super) type Headers = Vec<(String, String)>;

pub(super) struct Request {
    pub method: String,
    pub bucket: String,
    pub key: String,
    /// The method, the key and the query, decoded.
    pub summary: String,
    query: HashMap<String, String>,
    pub headers: Headers,
    pub body: Vec<u8>,
}

pub(super) struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Request {
    pub fn read(reader: &mut impl BufRead) -> Option<Request> {
        let lines: Vec<_> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let (method, target) = lines.first()?.strip_suffix(" HTTP/1.1")?.split_once(" /")?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let headers = lines[1..].iter().filter_map(|line| line.split_once(": "));
        let mut request = Request {
            method: method.into(),
            bucket: bucket.into(),
            key: unescape(key),
            summary: unescape(&format!("{method} {key}?{query}")),
            query: pairs.map(|(name, value)| (name.into(), unescape(value))).collect(),
            headers: headers.map(|(name, value)| (name.to_lowercase(), value.into())).collect(),
            body: Vec::new(),
        };
        request.body = vec![0; request.header("content-length").map_or(Some(0), |length| length.parse().ok())?];
        reader.read_exact(&mut request.body).ok().map(|()| request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }
}

impl Response {
    pub fn empty() -> Response {
        Response { status: 200, headers: Vec::new(), body: Vec::new() }
    }

    pub fn xml(root: &str, content: &str) -> Response {
        Response { body: format!("<{root}>{content}</{root}>").into(), ..Response::empty() }
    }

    pub fn error(status: u16, code: &str) -> Response {
        Response { status, ..Response::xml("Error", &element("Code", code)) }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Response {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    pub fn to_bytes(&self, request: &Request) -> Vec<u8> {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {} Fake\r\n{headers}content-length: {}\r\n\r\n", self.status, self.body.len());
        [head.as_bytes(), if request.method == "HEAD" { &[] } else { &self.body }].concat()
    }
}

pub(super) fn element(name: &str, text: impl ToString) -> String {
    format!("<{name}>{}</{name}>", text.to_string().replace('&', "&amp;").replace('<', "&lt;"))
}
