//! The edits that have been followed since a point.
//!
//! A record of a tail is a version, its first and last transaction and its time, and then a log with those edits.

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use metadata::edits::{Batch, Reader};
use repository::Tail;
use store::{Error, ErrorKind, Result};

use super::Batches;

const VERSION: u8 = 1;
const RECORDS_AHEAD: usize = 16;

/// These follow each other, and have one layout. All edits before `time` are in them or in earlier records.
pub(super) async fn add(tail: &mut Tail, batches: &[Batch], time: Timestamp) -> Result<()> {
    let (Some(first), Some(last)) = (batches.first(), batches.last()) else { return Ok(()) };
    let numbers = [*first.txids().start(), *last.txids().end(), time.as_millisecond().cast_unsigned()];
    let mut record = [&[VERSION], numbers.map(u64::to_be_bytes).as_flattened(), &first.layout.header()].concat();
    batches.iter().for_each(|batch| record.extend(batch.bytes()));
    tail.add(&record).await
}

pub(super) async fn read(tail: &Tail, number: u64) -> Result<(Batch, Timestamp)> {
    let record = tail.read(number).await?;
    let parsed = || {
        let (numbers, log) = record.strip_prefix(&[VERSION])?.split_at_checked(24)?;
        let [first, last, time] = <[_; 3]>::try_from(numbers.as_chunks().0).ok()?.map(u64::from_be_bytes);
        let batch = Reader::new(first, Some(last)).feed(Some(log)).ok()?.filter(|it| *it.txids().end() == last)?;
        Some((batch, Timestamp::from_millisecond(time.cast_signed()).ok()?))
    };
    parsed().ok_or_else(|| damage(tail, number, "it makes no sense to this howdah; use the newest release"))
}

/// All of it, which has to go on from this transaction.
pub(super) fn edits(tail: &Tail, mut last: u64) -> Batches {
    let (own, other) = (tail.clone(), tail.clone());
    let read = move |number| {
        let tail = own.clone();
        async move { Ok((number, read(&tail, number).await?.0)) }
    };
    let in_order = move |read: Result<(u64, Batch)>| {
        let (number, batch) = read?;
        match std::mem::replace(&mut last, *batch.txids().end()) + 1 {
            next if next == *batch.txids().start() => Ok(batch),
            next => Err(damage(&other, number, &format!("there is a gap before it, from transaction {next} on"))),
        }
    };
    stream::iter(1..=tail.length).map(read).buffered(RECORDS_AHEAD).map(in_order).boxed()
}

fn damage(tail: &Tail, number: u64, cause: &str) -> Error {
    Error::new(ErrorKind::Corrupt, cause).at(tail.url(number))
}
