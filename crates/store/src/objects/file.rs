//! Reads one version of an object, in ranges that are held to its stored checksum together.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};
use hdfs::checksum::Scheme;
use parking_lot::Mutex;
use reqwest::Response;

use super::bucket::{checksum_of, crc32c_of};
use super::checksum::{Checksum, Tally};
use super::fault::Retry;
use super::http::{PATIENCE, backoff, next_chunk};
use super::reply::{header, malformed};
use super::service::{Condition, Head, Service};
use crate::{Error, ErrorKind, File, Piece, Pieces, Result, WholeCrc};

const CHUNK: usize = Scheme::DEFAULT.chunk;

#[derive(Clone)]
pub(super) struct ObjectFile(Arc<Object>);

struct Object {
    service: Arc<dyn Service>,
    key: String,
    url: String,
    head: Head,
    /// The service's, or else the label's.
    expected: Option<Checksum>,
    tally: Option<Mutex<Tally>>,
}

struct Reader {
    object: Arc<Object>,
    start: u64,
    left: Range<u64>,
    response: Option<Response>,
    digest: Option<crc_fast::Digest>,
    /// The beginning of a chunk. Pieces of whole chunks can be written to HDFS with the CRCs that they have.
    carried: BytesMut,
}

impl ObjectFile {
    pub fn new(service: Arc<dyn Service>, key: &str, url: String, head: Head) -> ObjectFile {
        let expected = checksum_of(&head);
        let tally = expected.map(|stored| Mutex::new(Tally::new(stored, head.size)));
        ObjectFile(Arc::new(Object { service, key: key.into(), url, head, expected, tally }))
    }
}

#[async_trait]
impl File for ObjectFile {
    fn length(&self) -> u64 {
        self.0.head.size
    }

    fn read(&self, range: Range<u64>) -> Pieces {
        let (object, digest) = (self.0.clone(), self.0.expected.map(|stored| stored.algorithm.digest()));
        let reader =
            Reader { object, start: range.start, left: range, response: None, digest, carried: BytesMut::new() };
        let batches = stream::try_unfold(Box::new(reader), |mut reader| async move {
            if reader.left.is_empty() {
                return Ok::<_, Error>(None);
            }
            let pieces = reader.next_pieces().await.map_err(|error| error.at(&reader.object.url))?;
            Ok(Some((stream::iter(pieces.into_iter().flatten().map(Ok)), reader)))
        });
        batches.try_flatten().boxed()
    }

    fn mark(&self) -> Option<String> {
        Some(self.0.head.version.to_string())
    }

    fn part_checksum(&self, range: Range<u64>) -> Option<u64> {
        self.0.tally.as_ref()?.lock().of(range)
    }

    fn count_part(&self, range: Range<u64>, checksum: Option<u64>) -> Result<()> {
        let counted = match checksum {
            Some(checksum) => self.0.count(range.start, range.end - range.start, checksum),
            None if self.0.tally.is_none() => Ok(()),
            None => Err(Error::new(ErrorKind::Changed, "a part of it was read without its checksum; run again")),
        };
        counted.map_err(|error| error.at(&self.0.url))
    }

    /// A label can be carried over to other bytes, so its CRC counts only if the service ties it to these.
    async fn stored_crcs(&self, length: u64) -> Result<Vec<(Range<u64>, Option<WholeCrc>)>> {
        let Object { service, key, url, head, .. } = &*self.0;
        let mut crc = crc32c_of(head).filter(|_| length == self.length());
        if crc.is_some() && head.checksum.and_then(Checksum::crc32c).is_none() {
            let is_tied = service.has_own_parts(key, &head.version).await.map_err(|error| error.at(url))?;
            crc = crc.filter(|_| is_tied);
        }
        Ok(vec![(0..length, crc.map(|crc| WholeCrc { crc, length }))])
    }

    async fn append(&self, _: Pieces, _: u64) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "an object cannot be appended to").at(&self.0.url))
    }
}

impl Reader {
    /// A mismatch comes in place of the last bytes, so that no reader has them all without it.
    async fn next_pieces(&mut self) -> Result<[Option<Piece>; 2]> {
        let mut bytes = self.next_bytes().await?;
        self.left.start += bytes.len() as u64;
        let is_last = self.left.is_empty();
        let mut first = None;
        if !self.carried.is_empty() {
            self.carried.extend_from_slice(&bytes.split_to(bytes.len().min(CHUNK - self.carried.len())));
            first = (self.carried.len() == CHUNK || is_last).then(|| self.carried.split().freeze());
        }
        let second = bytes.split_to(if is_last { bytes.len() } else { bytes.len() / CHUNK * CHUNK });
        self.carried.extend_from_slice(&bytes);
        let pieces = [first, Some(second).filter(|it| !it.is_empty())];
        let pieces = pieces.map(|data| Some(Piece::compute(data?, Scheme::DEFAULT)));
        if let Some(digest) = &mut self.digest {
            pieces.iter().flatten().for_each(|piece| digest.update(piece.data()));
            if is_last {
                self.object.count(self.start, digest.get_amount(), digest.finalize())?;
            }
        }
        // A connection is used again only once its response has been read to the end.
        if is_last && let Some(mut response) = self.response.take() {
            let _ = next_chunk(&mut response).await;
        }
        Ok(pieces)
    }

    /// Goes on where it stopped if the connection fails.
    async fn next_bytes(&mut self) -> Result<Bytes> {
        let mut backoff = backoff(PATIENCE);
        loop {
            let mut response = match self.response.take() {
                Some(response) => response,
                None => self.object.request(self.left.clone()).await?,
            };
            let error = match next_chunk(&mut response).await {
                Ok(Some(bytes)) if bytes.len() as u64 <= self.left.end - self.left.start => {
                    self.response = Some(response);
                    return Ok(bytes);
                }
                Ok(_) => return Err(malformed("the number of bytes that was asked for")),
                Err(fault) if fault.retry == Retry::Never => return Err(fault.error),
                Err(fault) => fault.error,
            };
            if !backoff.wait().await {
                return Err(Error { kind: ErrorKind::Unavailable, ..error });
            }
        }
    }
}

impl Object {
    fn count(&self, start: u64, length: u64, checksum: u64) -> Result<()> {
        let tally = self.tally.as_ref().map(|tally| tally.lock());
        let cause = "its bytes do not match the checksum that was stored with them; if another run finds the same, copy \
                     it anew from its source, or remove its metadata `howdah` if a tool rewrote it";
        let matches = tally.is_none_or(|mut tally| tally.add(start, length, checksum));
        if matches { Ok(()) } else { Err(Error::new(ErrorKind::Corrupt, cause)) }
    }

    async fn request(&self, range: Range<u64>) -> Result<Response> {
        let part = Some(range).filter(|range| *range != (0..self.head.size));
        let expected = part.as_ref().map(|part| format!("bytes {}-{}/{}", part.start, part.end - 1, self.head.size));
        let response = self.service.get(&self.key, &Condition::Version(self.head.version.clone()), part).await?;
        if expected.is_some() && header(response.headers(), "content-range") != expected.as_deref() {
            return Err(malformed("the range that was asked for"));
        }
        Ok(response)
    }
}
