//! Compares the bytes of two files, reading as few of them as the stores allow.

use std::ops::Range;
use std::sync::Arc;

use futures_util::TryStreamExt;
use store::{Entry, File, Pieces, Place, Result, WholeCrc};
use tokio::try_join;

use crate::Mode;
use crate::job::Job;

/// Reading this much costs a DataNode less than a request for a checksum, which needs a connection of its own.
const MOST_TO_COMPARE_DIRECTLY: u64 = 32 << 10;

pub(super) enum Content {
    Same,
    /// The target is the beginning of the source.
    Prefix(Arc<dyn File>),
    Different,
}

pub(super) async fn compare_content(
    job: &Arc<Job>,
    source: &dyn File,
    place: &Place,
    entry: &Entry,
) -> Result<Content> {
    // A striped file cannot be continued.
    let can_grow = !job.options.never_append
        && entry.erasure_policy.is_none()
        && !entry.has_other_links
        && place.store.can_append();
    // An empty file is as well replaced, unless it has attributes of its own to keep.
    let prefixes = u64::from(job.rules.keeping.asked().is_none())..source.length();
    let may_match = |length: u64| length == source.length() || can_grow && prefixes.contains(&length);
    if !may_match(entry.size) && !entry.is_open {
        return Ok(Content::Different);
    }
    let mut target = place.open(entry).await?;
    if target.is_open() && job.options.mode == Mode::Copy {
        // An append was cut off, and its writer still holds the file.
        if job.options.never_append || !place.store.reclaim(&place.path).await? {
            return Ok(Content::Different);
        }
        target = place.open(entry).await?;
    }
    Ok(match target.length() {
        length if !may_match(length) || !same_bytes(job, source, &*target, length).await? => Content::Different,
        length if length == source.length() => Content::Same,
        _ => Content::Prefix(target),
    })
}

/// Whether the first `length` bytes of both are the same.
pub(crate) async fn same_bytes(job: &Arc<Job>, a: &dyn File, b: &dyn File, length: u64) -> Result<bool> {
    if length <= MOST_TO_COMPARE_DIRECTLY {
        let bytes = |file| job.read(file, 0..length).map_ok(|piece| piece.data().to_vec()).try_concat();
        return try_join!(bytes(a), bytes(b)).map(|(a, b)| a == b);
    }
    if a.block_lengths(length).is_some_and(|blocks| Some(blocks) == b.block_lengths(length))
        && let (Some(a), Some(b)) = try_join!(a.block_digests(length), b.block_digests(length))?
        && a.iter().map(|digest| digest.scheme).eq(b.iter().map(|digest| digest.scheme))
    {
        return Ok(a == b);
    }
    try_join!(whole_crc(job, a, length), whole_crc(job, b, length)).map(|(a, b)| a == b)
}

pub(crate) async fn whole_crc(job: &Arc<Job>, file: &dyn File, length: u64) -> Result<WholeCrc> {
    combine_crcs(file, length, |range| job.read(file, range)).await
}

/// Of a file's first `length` bytes, which are read only if that is cheaper or its store keeps no CRCs.
pub async fn crc_of(file: &dyn File, length: u64) -> Result<WholeCrc> {
    match length {
        ..=MOST_TO_COMPARE_DIRECTLY => WholeCrc::of(file.read(0..length)).await,
        _ => combine_crcs(file, length, |range| file.read(range)).await,
    }
}

async fn combine_crcs(file: &dyn File, length: u64, read: impl Fn(Range<u64>) -> Pieces) -> Result<WholeCrc> {
    let mut whole = WholeCrc::default();
    for (range, stored) in file.stored_crcs(length).await? {
        whole = whole.followed_by(match stored {
            Some(crc) => crc,
            None => WholeCrc::of(read(range)).await?,
        });
    }
    Ok(whole)
}
