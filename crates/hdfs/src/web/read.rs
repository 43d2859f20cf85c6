//! Reads a file over HTTP, and checks what comes.
//!
//! A cluster tells the checksum of a whole file only. Where that is of no use (for a range on its own, an open file, or
//! an encrypted one, whose checksum covers the ciphertext) the bytes are fetched twice and compared.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, stream};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::call::Call;
use super::patience::patiently;
use super::refusal::missing;
use super::transfer::{Origin, Source, Transfer};
use super::{Client, get, json};
use crate::checksum::{Blocks, FileChecksum, Piece, Recorder, Scheme, Tally};
use crate::{Error, FileStatus, Namespace, Result};

pub(super) const PIECE: u64 = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// The read is checked by the time that it ends.
    Alone,
    /// It is one of several that cover the file without overlap. All are checked by the time that the last ends.
    Part,
}

/// One version of a file.
pub struct WebFile {
    source: Source,
    length: u64,
    is_open: bool,
    /// Nothing if the cluster's checksum does not cover the bytes that are read.
    blocks: Option<Arc<Blocks>>,
    expected: OnceCell<Option<Expected>>,
}

struct Expected {
    checksum: FileChecksum,
    of_parts: Arc<Mutex<Tally>>,
}

struct Reading {
    file: Arc<WebFile>,
    transfer: Transfer,
    check: Check,
}

enum Check {
    Sum { recorder: Recorder, tally: Arc<Mutex<Tally>>, expected: FileChecksum },
    Twin(Box<Transfer>),
}

impl Client {
    /// `is_plain` says that the file is known to be neither encrypted nor striped, which saves a call.
    pub async fn open(&self, path: &str, is_plain: bool) -> Result<Arc<WebFile>> {
        let located = self.blocks(path).await?;
        let status = match is_plain && located.is_some() {
            true => FileStatus::default(),
            false => self.status(path).await?.ok_or_else(|| missing(path))?,
        };
        let (length, is_open, blocks) = match located {
            Some(located) => {
                let (sizes, length) = (located.located_blocks.iter().map(|it| it.block.num_bytes), located.file_length);
                let blocks = stripes(&status).and_then(|stripes| Blocks::new(sizes, length, stripes));
                (length, located.is_under_construction, blocks)
            }
            None => (status.length, self.refuses_checksum(path).await?, regular_blocks(&status, status.length)),
        };
        let source = Source::new(Origin::WebHdfs(self.clone()), path, length);
        // A writer cannot flush a striped file.
        let length = if is_open && status.erasure_policy.is_none() { source.readable_length().await? } else { length };
        Ok(WebFile::new(source, length, is_open, blocks.filter(|_| !status.is_encrypted())))
    }

    pub(super) async fn is_open(&self, path: &str) -> Result<bool> {
        match self.blocks(path).await? {
            Some(located) => Ok(located.is_under_construction),
            None => self.refuses_checksum(path).await,
        }
    }

    /// The only sign of an open file that a gateway before Hadoop 3.4 gives.
    async fn refuses_checksum(&self, path: &str) -> Result<bool> {
        match self.fetch(|| get("GETFILECHECKSUM", path)).await {
            Err(error) if error.says("is under construction") => Ok(true),
            Err(error) if !matches!(error, Error::DataNodes(_)) && !error.says("Byte-per-checksum") => Err(error),
            _ => Ok(false),
        }
    }

    /// Nothing if the file has none of the usual kind.
    pub(super) async fn checksum(&self, path: &str, length: u64) -> Result<Option<FileChecksum>> {
        let call = || Call { extra_time: time_to_sum(length), ..get("GETFILECHECKSUM", path) };
        match self.fetch(call).await {
            Err(error) if error.says("is under construction") || error.says("Byte-per-checksum") => Ok(None),
            // That of blocks with no CRCs, or with different kinds.
            Err(Error::DataNodes(cause)) if cause.contains("NullPointerException") => Ok(None),
            reply => Ok(reply?.json::<json::ChecksumReply>().ok().and_then(|reply| reply.file_checksum.of_md5s())),
        }
    }
}

/// The server reads a 128th of the file, one block after another, before it answers.
pub(super) fn time_to_sum(length: u64) -> Duration {
    Duration::from_secs(length >> 27)
}

/// Nothing if the file is striped in an unknown way.
fn stripes(status: &FileStatus) -> Option<Option<(u64, usize)>> {
    let Some(policy) = &status.erasure_policy else { return Some(None) };
    Some(Some((policy.cell?.into(), policy.schema.as_ref()?.data as usize)))
}

pub(super) fn regular_blocks(status: &FileStatus, length: u64) -> Option<Blocks> {
    Blocks::regular(status.block_size, length, stripes(status)?)
}

impl WebFile {
    pub(super) fn new(source: Source, length: u64, is_open: bool, blocks: Option<Blocks>) -> Arc<WebFile> {
        let blocks = blocks.filter(|_| !is_open).map(Arc::new);
        Arc::new(WebFile { source, length, is_open, blocks, expected: OnceCell::new() })
    }

    /// A file that has just been written, to be checked against what was sent.
    pub(super) fn expecting(source: Source, blocks: Arc<Blocks>, checksum: FileChecksum) -> Arc<WebFile> {
        let (length, expected) = (source.listed_length, OnceCell::from(Some(Expected::new(checksum, &blocks))));
        Arc::new(WebFile { source, length, is_open: false, blocks: Some(blocks), expected })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Whether a writer held the file when it was opened.
    pub fn is_under_construction(&self) -> bool {
        self.is_open
    }

    /// Whether a read costs as much as all the bytes before it, unless it begins where the last one ended.
    pub fn is_sequential(&self) -> bool {
        matches!(self.source.origin, Origin::Hftp(_))
    }

    /// Gives exactly these bytes, or an error. The last piece comes only after the check.
    pub fn read(self: &Arc<Self>, range: Range<u64>, coverage: Coverage) -> impl Stream<Item = Result<Piece>> + use<> {
        let file = self.clone();
        stream::try_unfold(None, move |reading: Option<Reading>| {
            let (file, range) = (file.clone(), range.clone());
            async move {
                let mut reading = match reading {
                    Some(reading) if reading.transfer.left() > 0 => reading,
                    None if !range.is_empty() => Box::pin(file.begin(range, coverage)).await?,
                    _ => return Ok(None),
                };
                Ok(Some((reading.next().await?, Some(reading))))
            }
        })
    }

    async fn begin(self: Arc<Self>, range: Range<u64>, coverage: Coverage) -> Result<Reading> {
        if range.end > self.length {
            return Err(Error::Changed);
        }
        let is_whole = range == (0..self.length);
        let mut check = Check::Twin(Box::new(Transfer::new(range.clone())));
        if let Some(blocks) = self.blocks.as_ref().filter(|_| is_whole || coverage == Coverage::Part)
            && let Some(expected) = self.expected.get_or_try_init(|| self.ask_checksum(blocks)).await?
        {
            let tally =
                if is_whole { Expected::new(expected.checksum, blocks).of_parts } else { expected.of_parts.clone() };
            let recorder = tally.lock().recorder(range.clone());
            check = Check::Sum { recorder, tally, expected: expected.checksum };
        }
        Ok(Reading { transfer: Transfer::new(range), check, file: self })
    }

    async fn ask_checksum(&self, blocks: &Arc<Blocks>) -> Result<Option<Expected>> {
        let checksum = patiently(|| self.source.checksum(self.length)).await?;
        Ok(checksum.map(|checksum| Expected::new(checksum, blocks)))
    }
}

impl Expected {
    fn new(checksum: FileChecksum, blocks: &Arc<Blocks>) -> Expected {
        Expected { checksum, of_parts: Arc::new(Mutex::new(Tally::new(blocks.clone(), checksum.scheme))) }
    }
}

impl Reading {
    /// The CRCs that are checked are the ones that travel on with the piece.
    async fn next(&mut self) -> Result<Piece> {
        let Reading { file, transfer, check } = self;
        match check {
            Check::Sum { recorder, tally, expected } => {
                let bytes = transfer.take(&file.source, recorder.next_length(PIECE)).await?;
                let piece = Piece::compute(bytes, expected.scheme);
                if let Some(fragment) = recorder.record(&piece) {
                    let mut tally = tally.lock();
                    if tally.add(fragment).is_err() || tally.total().is_some_and(|total| total != *expected) {
                        return Err(Error::Garbled);
                    }
                }
                Ok(piece)
            }
            Check::Twin(twin) => {
                let length = transfer.left().min(PIECE) as usize;
                let (bytes, again) =
                    tokio::try_join!(transfer.take(&file.source, length), twin.take(&file.source, length))?;
                let piece = Piece::compute(bytes, Scheme::DEFAULT);
                if *piece.data() == again { Ok(piece) } else { Err(Error::Garbled) }
            }
        }
    }
}
