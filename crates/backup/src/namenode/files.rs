//! The files of one point: what they are called, and reading them.

use std::future::ready;
use std::ops::RangeInclusive;

use copy::Bandwidth;
use futures_util::{StreamExt, TryStreamExt, stream};
use metadata::edits::Reader;
use store::{Detail, Error, ErrorKind, Name, Pieces, Place, Result};

use super::{Batches, translate};

pub(super) fn file_of(txids: &RangeInclusive<u64>) -> Name {
    Name::own(metadata::segment_name(txids))
}

/// The edits in each of a point's files, in order.
pub(super) async fn files_of(tree: &Place) -> Result<Vec<RangeInclusive<u64>>> {
    let pages: Vec<_> = tree.store.list(&tree.path, Detail::Brief).try_concat().await?;
    Ok(pages.iter().filter_map(|(name, _)| metadata::segment_range(&name.to_string())).collect())
}

pub(super) fn bytes_of(file: Place) -> Pieces {
    let opened = async move {
        let file = file.open(&file.entry(Detail::Brief).await?).await?;
        Ok::<_, Error>(file.read(0..file.length()))
    };
    stream::once(opened).try_flatten().boxed()
}

pub(super) fn paced(edits: Batches, bandwidth: &Bandwidth) -> Batches {
    bandwidth.pace_by(edits, |batch| batch.bytes().len())
}

/// All of these, which the point has to have.
pub(super) fn edits_of(tree: &Place, wanted: RangeInclusive<u64>) -> Batches {
    let tree = tree.clone();
    let listed = async move {
        let (mut next, mut parts) = (*wanted.start(), Vec::new());
        for txids in
            files_of(&tree).await?.into_iter().filter(|it| it.end() >= wanted.start() && it.start() <= wanted.end())
        {
            if *txids.start() > next {
                break;
            }
            parts.push(edits_in(&tree, &txids, next..=*wanted.end()));
            next = txids.end() + 1;
        }
        match next > *wanted.end() {
            true => Ok(stream::iter(parts).flatten()),
            false => {
                Err(tree.error(ErrorKind::Corrupt, format!("there is a gap in its edits, from transaction {next} on")))
            }
        }
    };
    stream::once(listed).try_flatten().boxed()
}

/// Of the file that has these `txids`.
pub(super) fn edits_in(tree: &Place, txids: &RangeInclusive<u64>, wanted: RangeInclusive<u64>) -> Batches {
    let (file, reader) =
        (tree.child(&file_of(txids)), Reader::new(*txids.start(), Some(*txids.end().min(wanted.end()))));
    let pieces = bytes_of(file.clone()).map_ok(Some).chain(stream::once(ready(Ok(None))));
    let batches = stream::try_unfold((pieces, reader), move |(mut pieces, mut reader)| {
        let file = file.clone();
        async move {
            let Some(piece) = (if reader.is_done() { None } else { pieces.try_next().await? }) else { return Ok(None) };
            let batch = reader.feed(piece.as_ref().map(|piece| &piece.data()[..]));
            Ok(Some((batch.map_err(|error| translate(error).at(file))?, (pieces, reader))))
        }
    });
    batches.try_filter_map(move |batch| ready(Ok(batch.and_then(|batch| batch.within(&wanted))))).boxed()
}
