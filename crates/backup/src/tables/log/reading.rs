//! Reads a part of one of HBase's files, and says why one cannot be read.

use std::ops::Range;

use futures_util::TryStreamExt;
use hbase::Stop;
use hbase::wal::Decoder;
use store::{Error, ErrorKind, File, Place, Result};

const LONGEST_HEADER: u64 = 4096;

pub(super) async fn bytes_of(file: &dyn File, range: Range<u64>) -> Result<Vec<u8>> {
    file.read(range).map_ok(|it| it.data().to_vec()).try_concat().await
}

pub(super) fn unreadable(log: &Place, stop: Stop) -> Error {
    match stop {
        Stop::Unsupported(why) => log.error(ErrorKind::Unsupported, format!("it cannot be read, since {why}")),
        _ => log.error(ErrorKind::Corrupt, "it is damaged"),
    }
}

/// With the offset of the first entry. Nothing if the header has yet to be written.
pub(super) async fn header(log: &Place, file: &dyn File) -> Result<Option<(Decoder, u64)>> {
    let head = bytes_of(file, 0..file.length().min(LONGEST_HEADER)).await?;
    let mut rest = &head[..];
    match Decoder::new(&mut rest) {
        Ok(decoder) => Ok(Some((decoder, (head.len() - rest.len()) as u64))),
        Err(Stop::NeedsMore) if file.length() < LONGEST_HEADER => Ok(None),
        Err(stop) => Err(unreadable(log, stop)),
    }
}
