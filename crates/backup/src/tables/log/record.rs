//! One record of a point's log: a version, and a zstd frame with a line of JSON and then entries as HBase writes them.

use std::fmt::Display;
use std::io::Read;

use hbase::wal::{Decoder, Entry};
use repository::{Assembly, Tail};
use serde::{Deserialize, Serialize};
use store::{Error, ErrorKind, Name, Piece, Result, Scheme};

use super::Mark;
use crate::tables::other;

const VERSION: u8 = 1;
const LONGEST: usize = 4 << 20;
/// The entry that fills a record may have 1 GiB by itself.
const LONGEST_READ: usize = 2 << 30;

#[derive(Default, Serialize, Deserialize)]
pub(in crate::tables) struct Record {
    /// Whose each run of the entries is, and its length in bytes.
    streams: Vec<(String, usize)>,
    /// In the last record of a look.
    pub mark: Option<Mark>,
    #[serde(skip)]
    entries: Vec<u8>,
    #[serde(skip)]
    url: String,
}

pub(in crate::tables) enum Sink<'a, 'b> {
    Tail(&'a mut Tail),
    /// With the number of records that it has.
    Point(&'a mut Assembly<'b>, &'a mut u64),
}

pub(super) fn name(number: u64) -> Name {
    Name::own(format_args!("log,{number}"))
}

pub(in crate::tables) async fn put_bytes(assembly: &mut Assembly<'_>, name: Name, bytes: Vec<u8>) -> Result<()> {
    let mut inflow = assembly.inflow();
    inflow.push(Piece::compute(bytes.into(), Scheme::DEFAULT)).await?;
    assembly.put(name, inflow).await
}

fn senseless(url: impl Display) -> Error {
    Error::new(ErrorKind::Corrupt, "it makes no sense to this howdah; use the newest release").at(url)
}

impl Record {
    pub fn push(&mut self, stream: &str, entry: &Entry) {
        let before = self.entries.len();
        entry.put(&mut self.entries);
        match self.streams.last_mut().filter(|(last, _)| last == stream) {
            Some((_, length)) => *length += self.entries.len() - before,
            None => self.streams.push((stream.into(), self.entries.len() - before)),
        }
    }

    pub fn take(&mut self, mark: Option<Mark>) -> Record {
        Record { mark, ..std::mem::take(self) }
    }

    pub fn parse(stored: &[u8], url: impl Display) -> Result<Record> {
        let parsed = || {
            let (frame, mut head) = (zstd::Decoder::new(stored.strip_prefix(&[VERSION])?).ok()?, Vec::new());
            frame.take(LONGEST_READ as u64).read_to_end(&mut head).ok().filter(|length| *length < LONGEST_READ)?;
            let entries = head.split_off(head.iter().position(|byte| *byte == b'\n')? + 1);
            Some(Record { entries, url: url.to_string(), ..serde_json::from_slice(&head).ok()? })
        };
        parsed().ok_or_else(|| senseless(&url))
    }

    /// Each with its stream.
    pub fn entries(&self) -> Result<Vec<(&str, Entry)>> {
        let (mut rest, mut all) = (&self.entries[..], Vec::new());
        for (stream, length) in &self.streams {
            let mut run = rest.split_off(..*length).ok_or_else(|| senseless(&self.url))?;
            while !run.is_empty() {
                all.push((&stream[..], Decoder::default().next(&mut run).map_err(|_| senseless(&self.url))?));
            }
        }
        Ok(all)
    }
}

impl Sink<'_, '_> {
    /// Stores what is pending, if that is a record's worth.
    pub(super) async fn relieve(&mut self, pending: &mut Record) -> Result<()> {
        if pending.entries.len() < LONGEST { Ok(()) } else { self.add(pending.take(None)).await }
    }

    pub(super) async fn add(&mut self, record: Record) -> Result<()> {
        let plain = [&serde_json::to_vec(&record).map_err(other)?[..], b"\n", &record.entries].concat();
        let packed = tokio::task::spawn_blocking(move || zstd::encode_all(&plain[..], 1)).await.map_err(other)?;
        let stored = [&[VERSION], &packed.map_err(other)?[..]].concat();
        match self {
            Sink::Tail(tail) => tail.add(&stored).await,
            Sink::Point(assembly, count) => put_bytes(assembly, name(**count + 1), stored).await.map(|()| **count += 1),
        }
    }
}
