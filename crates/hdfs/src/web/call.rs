//! One request, and its reply.

use std::fmt::{Display, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, Response, Url};
use serde::de::DeserializeOwned;

use crate::{Error, Result};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

/// It has no `Debug`, because it may hold a token.
pub(super) struct Call {
    pub method: Method,
    /// Encoded, like the query.
    pub path: String,
    pub query: String,
    /// In place of the client's own login.
    pub token: Option<Arc<str>>,
    /// Whether the caller reads the reply's body itself.
    pub is_stream: bool,
    /// How much longer than usual the server may stay silent.
    pub extra_time: Duration,
    /// Whether a parameter begins or ends with a space, which a gateway would drop.
    pub has_padded_value: bool,
    pub(super) lost_a_reply: AtomicBool,
}

pub(super) enum Reply {
    Content(Bytes),
    Stream(Response),
    /// The URL may hold a token.
    Redirect(Url),
}

pub(super) fn escaped(text: &str) -> impl Display {
    utf8_percent_encode(text, ESCAPED)
}

impl Call {
    pub fn new(method: Method, prefix: &str, path: &str) -> Call {
        Call {
            method,
            path: format!("{prefix}{}", escaped(path)),
            query: String::new(),
            token: None,
            is_stream: false,
            extra_time: Duration::ZERO,
            has_padded_value: false,
            lost_a_reply: AtomicBool::new(false),
        }
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Call {
        let separator = if self.query.is_empty() { "" } else { "&" };
        let value = value.to_string();
        let _ = write!(self.query, "{separator}{name}={}", escaped(&value));
        self.has_padded_value |= value.trim_matches(|it| it <= ' ') != value;
        self
    }

    pub fn with_any(self, name: &str, value: Option<impl Display>) -> Call {
        value.into_iter().fold(self, |call, value| call.with(name, value))
    }

    /// Whether a try went unanswered. HTTP has no retry cache, so the answer may be to a second run of the call.
    pub fn may_have_run_before(&self) -> bool {
        self.lost_a_reply.load(Relaxed)
    }
}

impl Reply {
    pub fn content(self) -> Result<Bytes> {
        match self {
            Reply::Content(bytes) => Ok(bytes),
            _ => Err(Error::Unexpected("answered with a redirect where none belongs")),
        }
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_slice(&self.content()?).map_err(|_| Error::Unexpected("sent a reply that is not WebHDFS's"))
    }
}
