//! Reads a range of edits, from whichever servers have them. When one fails, the next goes on where it stopped.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use crate::edits::{Batch, Reader};
use crate::log::Source;
use crate::{Download, Error, ErrorKind, Log, Result, Segment, Storage, Web};

pub struct Fetch {
    web: Web,
    pin: Option<String>,
    /// Each with the sources that have not failed.
    segments: VecDeque<Segment>,
    left: RangeInclusive<u64>,
    current: Option<Incoming>,
}

/// One file of edits on its way.
pub struct Incoming {
    download: Option<Download>,
    pub reader: Reader,
    pub received: u64,
}

impl Incoming {
    pub(crate) fn new(download: Download, reader: Reader) -> Incoming {
        Incoming { download: Some(download), reader, received: 0 }
    }

    pub async fn next(&mut self) -> Result<Option<Batch>> {
        while let Some(download) = &mut self.download {
            let bytes = download.next().await?;
            let advised = |error: Error| {
                let advice = "if that happens again the file is damaged there, and `hdfs dfsadmin -saveNamespace` does without it";
                error.kind.saying(format_args!("{error}; {advice}")).about(&download.about)
            };
            let batch = self.reader.feed(bytes.as_deref()).map_err(advised)?;
            self.received = download.received;
            if let Some(download) = self.download.take_if(|_| bytes.is_none() || self.reader.is_done()) {
                download.end().await;
            }
            if batch.is_some() {
                return Ok(batch);
            }
        }
        Ok(None)
    }
}

impl Fetch {
    pub(crate) fn new(web: &Web, storage: &Storage, log: &Log, txids: RangeInclusive<u64>) -> Fetch {
        let segments = log.segments.iter().filter(|it| it.end >= *txids.start() && it.start <= *txids.end());
        // An older JournalNode compares its own layout too, which no upgrade changes.
        let pin = storage.layout.has_lengths().then(|| storage.pin());
        Fetch { web: web.clone(), pin, segments: segments.cloned().collect(), left: txids, current: None }
    }

    /// Nothing once all of the range has come.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        while !self.left.is_empty() {
            let next = *self.left.start();
            let unlisted = || ErrorKind::Changed.saying(format_args!("no server has transaction {next}; run again"));
            let segment = self.segments.front().filter(|it| it.start <= next).cloned().ok_or_else(unlisted)?;
            match self.read(&segment).await {
                Ok(Some(batch)) => {
                    let Some(batch) = batch.within(&self.left) else { continue };
                    self.left = batch.txids().end() + 1..=*self.left.end();
                    return Ok(Some(batch));
                }
                Ok(None) => _ = self.segments.pop_front(),
                Err(error) if segment.sources.len() <= 1 => return Err(error),
                Err(error) => {
                    tracing::warn!("another server is asked, since this failed: {error}");
                    self.segments[0].sources.remove(0);
                }
            }
            self.current = None;
        }
        Ok(None)
    }

    async fn read(&mut self, segment: &Segment) -> Result<Option<Batch>> {
        let current = match self.current.take() {
            Some(current) => current,
            None => Incoming::new(
                self.open(segment).await?,
                Reader::new(segment.start, Some(segment.end.min(*self.left.end()))),
            ),
        };
        self.current.insert(current).next().await
    }

    async fn open(&self, Segment { start, end, sources, .. }: &Segment) -> Result<Download> {
        let thing = format!("edits {start} to {end}");
        match &sources[0] {
            Source::NameNode(url) => {
                self.web.transfer(url, &format!("getedit=1&startTxId={start}&endTxId={end}"), &thing).await
            }
            Source::JournalNode(url) => {
                let mut url = url.clone();
                let pin = self.pin.iter().map(|pin| ("storageInfo", pin));
                url.query_pairs_mut().append_pair("segmentTxId", &start.to_string()).extend_pairs(pin);
                self.web.get(&url, &thing).await
            }
        }
    }
}
