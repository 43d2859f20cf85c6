//! A file's bytes as they come over HTTP: exactly those asked for, but not yet checked.

use std::ops::Range;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use parking_lot::Mutex;
use reqwest::Response;

use super::call::{Call, Reply};
use super::data::address_of;
use super::patience::Patience;
use super::service::Service;
use super::{Client, get, hftp};
use crate::checksum::FileChecksum;
use crate::{Error, Namespace, Result};

pub(super) enum Origin {
    WebHdfs(Client),
    Hftp(hftp::Client),
}

pub(super) struct Source {
    pub origin: Origin,
    pub path: String,
    /// The NameNode's, which lags behind an open file's.
    pub listed_length: u64,
    /// Hadoop 1 sends a file from its beginning only, so a read goes on with the reply that the one before has left.
    pub parked: Mutex<Vec<Cursor>>,
}

/// A reply that is being read.
pub(super) struct Cursor {
    response: Response,
    /// In the file, of the first byte of `pending`.
    offset: u64,
    pending: Bytes,
}

/// The reading of one range.
pub(super) struct Transfer {
    range: Range<u64>,
    cursor: Option<Cursor>,
}

impl Cursor {
    pub fn new(reply: Reply, offset: u64) -> Result<Cursor> {
        match reply {
            Reply::Stream(response) => Ok(Cursor { response, offset, pending: Bytes::new() }),
            _ => Err(Error::Unexpected("redirects to a server that redirects again")),
        }
    }

    /// Where the server says that it ends.
    pub fn promised_end(&self) -> Option<u64> {
        Some(self.offset + self.pending.len() as u64 + self.response.content_length()?)
    }

    /// Whether there are more bytes.
    async fn load(&mut self, service: &Service) -> Result<bool> {
        let node = address_of(self.response.url());
        while self.pending.is_empty() {
            match service.in_time(Duration::ZERO, &node, self.response.chunk()).await {
                Ok(Some(bytes)) => self.pending = bytes,
                Ok(None) => return Ok(false),
                Err(fault) => return Err(service.blame(&node, fault)),
            }
        }
        Ok(true)
    }

    fn advance(&mut self, most: u64) -> Bytes {
        let bytes = self.pending.copy_to_bytes(most.min(self.pending.len() as u64) as usize);
        self.offset += bytes.len() as u64;
        bytes
    }
}

impl Source {
    pub fn new(origin: Origin, path: &str, listed_length: u64) -> Source {
        Source { origin, path: path.into(), listed_length, parked: Mutex::default() }
    }

    fn service(&self) -> &Service {
        match &self.origin {
            Origin::WebHdfs(client) => &client.0.service,
            Origin::Hftp(client) => client.service(),
        }
    }

    /// The cursor is at `start` or before it.
    async fn request(&self, start: u64, end: Option<u64>) -> Result<Cursor> {
        match &self.origin {
            Origin::WebHdfs(client) => {
                // A NameNode refuses an offset past the bytes that it knows of.
                let start = start.min(self.listed_length.saturating_sub(1));
                let call = || {
                    let call = get("OPEN", &self.path).with("offset", start);
                    Call { is_stream: true, ..call.with_any("length", end.map(|end| end - start)) }
                };
                Cursor::new(client.fetch(call).await?, start)
            }
            Origin::Hftp(client) => {
                let parked = self.parked.lock().extract_if(.., |cursor| cursor.offset <= start).next();
                if let Some(cursor) = parked { Ok(cursor) } else { client.request(&self.path).await }
            }
        }
    }

    /// Of a file that is being written. Only its DataNodes know it, and a gateway tells it only by sending the bytes.
    pub async fn readable_length(&self) -> Result<u64> {
        let mut cursor = self.request(self.listed_length, None).await?;
        let mut end = cursor.promised_end();
        while end.is_none() {
            end = (!cursor.load(self.service()).await?).then_some(cursor.offset);
            cursor.advance(u64::MAX);
        }
        Ok(end.unwrap_or_default().max(self.listed_length))
    }

    pub async fn checksum(&self, length: u64) -> Result<Option<FileChecksum>> {
        match &self.origin {
            Origin::WebHdfs(client) => client.checksum(&self.path, length).await,
            Origin::Hftp(client) => client.checksum(&self.path, length).await,
        }
    }

    /// Why a reply ended before it should have, though the server reported nothing wrong.
    async fn early_end(&self, offset: u64) -> Error {
        let status = match &self.origin {
            Origin::WebHdfs(client) => client.status(&self.path).await,
            Origin::Hftp(client) => client.status(&self.path).await,
        };
        match status {
            Ok(status) if status.as_ref().is_none_or(|now| now.length < self.listed_length) => Error::Changed,
            _ => Error::DataNodes(format!("the transfer ended early, at byte {offset}")),
        }
    }
}

impl Transfer {
    pub fn new(range: Range<u64>) -> Transfer {
        Transfer { range, cursor: None }
    }

    pub fn left(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// The next `length` bytes. A transfer that breaks goes on from where it was.
    pub async fn take(&mut self, source: &Source, length: usize) -> Result<Bytes> {
        let (mut bytes, mut patience) = (BytesMut::with_capacity(length), Patience::default());
        while let Err(error) = self.fill(source, &mut bytes, length).await {
            patience.outlast(error).await?;
        }
        if let Some(mut cursor) = self.cursor.take_if(|_| self.range.is_empty()) {
            match source.origin {
                Origin::Hftp(_) if cursor.offset < source.listed_length => source.parked.lock().push(cursor),
                // Seeing the end frees the connection for another call.
                Origin::WebHdfs(_) => drop(cursor.load(source.service()).await),
                Origin::Hftp(_) => {}
            }
        }
        Ok(bytes.freeze())
    }

    async fn fill(&mut self, source: &Source, bytes: &mut BytesMut, length: usize) -> Result<()> {
        let mut cursor = match self.cursor.take() {
            Some(cursor) => cursor,
            None => Box::pin(source.request(self.range.start, Some(self.range.end))).await?,
        };
        while bytes.len() < length {
            if !cursor.load(source.service()).await? {
                return Err(Box::pin(source.early_end(cursor.offset)).await);
            }
            if cursor.offset < self.range.start {
                cursor.advance(self.range.start - cursor.offset);
            } else {
                bytes.extend_from_slice(&cursor.advance((length - bytes.len()) as u64));
                self.range.start = cursor.offset;
            }
        }
        self.cursor = Some(cursor);
        Ok(())
    }
}
