//! hftp: the servlets through which Hadoop 1 and 2 let a file system be read.

mod xml;

use std::sync::Arc;

use hadoop::{Config, ConfigError, Identity};
use reqwest::Method;
use tokio::sync::OnceCell;

use super::call::{Call, Reply, escaped};
use super::patience::patiently;
use super::read::{regular_blocks, time_to_sum};
use super::refusal::{is_missing, missing, of_data, unless};
use super::service::Service;
use super::transfer::{Cursor, Origin, Source};
use super::{Dialect, WebFile, json};
use crate::checksum::FileChecksum;
use crate::{FileStatus, Result};

/// A reply this short fits in the connection's buffers, so it holds no DataNode up while it waits to be read.
const SHORT_REPLY: u64 = 64 << 10;

/// Clones share their connections. Paths are absolute.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    service: Service,
    is_hadoop1: OnceCell<bool>,
}

impl Client {
    pub fn new(authority: &str, config: &Config, identity: &Identity) -> Result<Client, ConfigError> {
        let service = Service::new(Dialect::Hftp, authority, config, identity)?;
        Ok(Client(Arc::new(Shared { service, is_hadoop1: OnceCell::new() })))
    }

    pub(super) fn service(&self) -> &Service {
        &self.0.service
    }

    /// Times are in whole seconds, and there is no inode.
    pub async fn status(&self, path: &str) -> Result<Option<FileStatus>> {
        let encoded = self.encode(path).await?;
        // The servlet lists a directory too, and a file only if its name passes the filter.
        let name = path.rsplit('/').next().unwrap_or_default();
        let only_itself: String = name.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
        let listing = self.listing(self.call("/listPaths", &encoded).with("filter", only_itself)).await?;
        match (listing.entries.into_iter().next(), listing.refusal) {
            (None, Some(refusal)) => unless(is_missing, Err(refusal)),
            (itself, _) => Ok(itself),
        }
    }

    /// All of a directory. Nothing if no directory is there.
    pub async fn list(&self, path: &str) -> Result<Option<Vec<FileStatus>>> {
        let encoded = self.encode(path).await?;
        // The default filter leaves out names with a line break.
        let call = self.call("/listPaths", &encoded).with("filter", "(?s).*");
        let xml::Listing { mut entries, refusal, .. } = self.listing(call).await?;
        if let Some(refusal) = refusal {
            return Err(refusal);
        }
        // The servlet ends its listing as if it were whole when the directory is moved or deleted meanwhile.
        if !entries.first().is_some_and(FileStatus::is_directory) || self.status(path).await?.is_none() {
            return Ok(None);
        }
        Ok(Some(entries.split_off(1)))
    }

    /// `listed` is the file's size and block size.
    pub async fn open(&self, path: &str, (listed_length, block_size): (u64, u64)) -> Result<Arc<WebFile>> {
        let cursor = patiently(|| self.request(path)).await?;
        // Only a file that is being written is longer than it is listed. A shorter reply is never taken at its word.
        let length = cursor.promised_end().unwrap_or(0).max(listed_length);
        let source = Source::new(Origin::Hftp(self.clone()), path, listed_length);
        source.parked.lock().extend((length <= SHORT_REPLY).then_some(cursor));
        let blocks = regular_blocks(&FileStatus { block_size, ..FileStatus::default() }, length);
        Ok(WebFile::new(source, length, length > listed_length, blocks))
    }

    /// The whole file. Hadoop 1 knows no ranges.
    pub(super) async fn request(&self, path: &str) -> Result<Cursor> {
        let encoded = self.encode(path).await?;
        let call = Call { is_stream: true, ..self.call("/data", &encoded) };
        let mut url = match self.0.service.send(&call).await {
            Err(error) if error.says("File not found") => return Err(missing(path)),
            Ok(Reply::Redirect(url)) => url,
            reply => return Cursor::new(reply.map_err(of_data)?, 0),
        };
        // Hadoop 1 writes a question mark for each character of the path that is not Latin-1.
        if url.path().starts_with("/streamFile/") {
            let query = url.query().and_then(|query| query.rsplit('?').next()).map(str::to_owned);
            url.set_query(query.as_deref());
            url.set_path(&format!("/streamFile{encoded}"));
        }
        Cursor::new(self.0.service.follow(url, &call).await?, 0)
    }

    /// Nothing if the servlet cannot be asked about this file.
    pub(super) async fn checksum(&self, path: &str, length: u64) -> Result<Option<FileChecksum>> {
        let encoded = self.encode(path).await?;
        let call = Call { extra_time: time_to_sum(length), ..self.call("/fileChecksum", &encoded) };
        let Reply::Redirect(mut url) = self.0.service.send(&call).await.map_err(of_data)? else { return Ok(None) };
        // Hadoop 1 puts the path in the query as it is, and then turns these characters into HTML.
        if let Some(query) = url.query().filter(|query| query.starts_with("filename=")) {
            if path.contains(['&', '<', '>', '"', '\'']) {
                return Ok(None);
            }
            let rest = query.find('&').map_or("", |end| &query[end..]);
            url.set_query(Some(&format!("filename={encoded}{rest}")));
        }
        let sum = xml::elements(&self.0.service.follow(url, &call).await?.content()?)?.pop().unwrap_or_default();
        if let Some(refusal) = sum.refusal() {
            return if is_missing(&refusal) { Ok(None) } else { Err(of_data(refusal)) };
        }
        let algorithm = sum.get("crcType").unwrap_or("CRC32");
        Ok(sum.get("bytesPerCRC").zip(sum.get("md5")).and_then(|(chunk, md5)| json::checksum(algorithm, chunk, md5)))
    }

    async fn listing(&self, call: Call) -> Result<xml::Listing> {
        match self.0.service.send(&call).await {
            Err(error) if error.says("ERROR_STATE") => Err(xml::MALFORMED),
            reply => xml::listing(&reply?.content()?),
        }
    }

    /// Hadoop 1 finds a character such as an emoji only if its two UTF-16 halves are encoded one by one.
    async fn encode(&self, path: &str) -> Result<String> {
        let ask = || async { self.listing(self.call("/listPaths", "/.howdah-probe")).await.map(|it| it.is_hadoop1) };
        if path.chars().all(|it| it.len_utf16() == 1) || !*self.0.is_hadoop1.get_or_try_init(ask).await? {
            return Ok(escaped(path).to_string());
        }
        let unit = |unit: u16| match char::from_u32(unit.into()) {
            Some(whole) => escaped(&whole.to_string()).to_string(),
            None => format!("%ED%{:02X}%{:02X}", 0x80 | unit >> 6 & 0x3f, 0x80 | unit & 0x3f),
        };
        Ok(path.encode_utf16().map(unit).collect())
    }

    fn call(&self, servlet: &str, encoded_path: &str) -> Call {
        let identity = &self.0.service.identity;
        let call = Call::new(Method::GET, &format!("{servlet}{encoded_path}"), "");
        call.with_any("ugi", (!identity.is_secure()).then(|| identity.user()))
    }
}
