//! Reads what is new in the servers' logs, keeps the tables' entries, and notes where some may be missing.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use copy::Bandwidth;
use futures_util::TryStreamExt;
use hbase::Stop;
use hbase::wal::{BulkLoad, Decoder, ENDING, Entry, Event};
use store::{Error, ErrorKind, File, Place, Result};

use super::listing::{LogFile, list, may_follow_a_lost_log};
use super::loads::Loads;
use super::reading::{header, unreadable};
use super::{Gap, Mark, Record, Sink};
use crate::tables::site::Directories;
use crate::tables::{Identity, Request, Site, Tables, now};

const BETWEEN_LOOKS: Duration = Duration::from_secs(5);
/// For a file that moves while it is read.
const LISTINGS: usize = 5;

pub(in crate::tables) struct Collector {
    site: Site,
    root: Place,
    logs: Place,
    bandwidth: Bandwidth,
    pub identities: BTreeMap<String, Identity>,
    pub mark: Mark,
    /// For the unfinished files whose place is known to be between two entries.
    decoders: HashMap<(String, u64), Decoder>,
    loads: Loads,
    pending: Record,
    /// When each table first had a region closed or opened, during this look.
    closings: HashMap<String, i64>,
    /// The reach of the last mark that was stored.
    stored_reach: i64,
}

/// Trying again would not help.
fn is_a_loss(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::NotFound | ErrorKind::Corrupt | ErrorKind::Unsupported)
}

impl Collector {
    fn new(
        request: &Request,
        directories: &Directories,
        identities: BTreeMap<String, Identity>,
        mark: Mark,
    ) -> Collector {
        Collector {
            site: request.source.clone(),
            root: directories.root.clone(),
            logs: directories.logs.clone(),
            bandwidth: request.bandwidth.clone(),
            identities,
            stored_reach: mark.reach,
            mark,
            decoders: HashMap::new(),
            loads: Loads::new(&directories.root, &request.bandwidth),
            pending: Record::default(),
            closings: HashMap::new(),
        }
    }

    pub(super) fn resume(request: &Request, directories: &Directories, held: &Tables, mark: Mark) -> Collector {
        let identities = held.tables.iter().map(|(name, saved)| (name.clone(), saved.identity.clone())).collect();
        Collector::new(request, directories, identities, mark)
    }

    /// From the logs' present ends on. If they cannot be read, it begins with a gap.
    pub async fn begin(request: &Request, directories: &Directories, tables: &[Site]) -> Result<Collector> {
        let mut identities = BTreeMap::new();
        for site in tables {
            let gone = || site.error(ErrorKind::Changed, "it is being created or dropped; run again");
            identities.insert(site.name().to_string(), site.identity(&directories.root).await?.ok_or_else(gone)?);
        }
        let mut collector = Collector::new(request, directories, identities, Mark { reach: now(), ..Mark::default() });
        let marked = crate::tables::shelf::with_retries(|| async {
            let mut streams = BTreeMap::<_, super::Stream>::new();
            for ((stream, number), log) in list(&directories.logs).await? {
                let stream = streams.entry(stream).or_default();
                stream.newest = number;
                if log.is_open {
                    stream.unfinished.insert(number, log.open().await?.length());
                }
            }
            Ok(streams)
        });
        match marked.await {
            Ok(streams) => collector.mark.streams = streams,
            Err(error) => collector.give_up(error),
        }
        Ok(collector)
    }

    pub fn rest(&self) -> Duration {
        BETWEEN_LOOKS.min(self.site.life_of_a_log / 4)
    }

    pub(super) fn is_over(&self) -> bool {
        self.identities.keys().all(|table| self.mark.gap_in(table).is_some())
    }

    fn give_up(&mut self, why: impl ToString) {
        self.mark.gaps.push(Gap { table: None, after: self.mark.reach, why: why.to_string() });
    }

    /// For a log that must not stand in the way of its point.
    pub async fn look_or_give_up(&mut self, sink: &mut Sink<'_, '_>) {
        if let Err(error) = self.look(sink, false).await {
            self.give_up(error);
        }
    }

    /// One that finds nothing is stored only now and then, unless it `must_store`. It is of no use after an error.
    pub(super) async fn look(&mut self, sink: &mut Sink<'_, '_>, must_store: bool) -> Result<()> {
        if self.is_over() {
            return Ok(());
        }
        let (began, before) = (now(), self.mark.clone());
        self.loads.begin_a_look();
        match Box::pin(self.read_all(sink)).await {
            Ok(()) => self.check_identities(began).await?,
            Err(error) if is_a_loss(&error) => self.give_up(error),
            Err(error) => return Err(error),
        }
        self.closings.clear();
        let is_due = began - self.stored_reach >= (self.site.life_of_a_log / 10).as_millis() as i64;
        let mark = Mark { reach: began.max(before.reach), ..self.mark.clone() };
        let has_moved = mark.streams != before.streams;
        if must_store || is_due || has_moved || mark.gaps.len() > before.gaps.len() {
            sink.add(self.pending.take(Some(mark.clone()))).await?;
            self.stored_reach = mark.reach;
        }
        self.mark = mark;
        Ok(())
    }

    /// How far a restore could go now.
    pub(super) fn stored_reach(&self) -> i64 {
        self.stored_reach
    }

    async fn read_all(&mut self, sink: &mut Sink<'_, '_>) -> Result<()> {
        let mut outcome = Ok(());
        for _ in 0..LISTINGS {
            outcome = self.read_listed(sink).await;
            if !outcome.as_ref().is_err_and(|error| matches!(error.kind, ErrorKind::NotFound | ErrorKind::Changed)) {
                break;
            }
        }
        outcome
    }

    async fn read_listed(&mut self, sink: &mut Sink<'_, '_>) -> Result<()> {
        let files = list(&self.logs).await?;
        // Nothing shows that a whole server has come and gone, but none of its logs goes sooner than this.
        let life = self.site.life_of_a_log;
        if now().abs_diff(self.mark.reach) >= life.as_millis() as u64 {
            let cause = format!("the logs were not read for longer than hbase.master.logcleaner.ttl ({life:?})");
            return Err(Error::new(ErrorKind::Unsupported, cause));
        }
        let deletable_before = now() - self.site.shortest_life_of_a_log.as_millis() as i64;
        for key @ (name, number) in files.keys() {
            let stream = self.mark.streams.entry(name.clone()).or_default();
            if *number > stream.newest {
                if may_follow_a_lost_log(&files, key, deletable_before) {
                    let cause = format!("the log before {name}.{number} may have been deleted unread");
                    return Err(self.logs.error(ErrorKind::Unsupported, cause));
                }
                stream.newest = *number;
                stream.unfinished.insert(*number, 0);
            }
        }
        for (stream, known) in self.mark.streams.clone() {
            // A log takes writes for a while after the next has been created. Taking the later one's length first means
            // that no entry is read before all earlier ones have been.
            let mut opened = Vec::new();
            for (number, done) in known.unfinished.into_iter().rev() {
                let lost = || self.logs.error(ErrorKind::NotFound, format!("the log {stream}.{number} is gone"));
                let log = files.get(&(stream.clone(), number)).ok_or_else(lost)?;
                opened.push((number, done, (log, log.open().await?)));
            }
            for (number, done, file) in opened.into_iter().rev() {
                let key = (stream.clone(), number);
                if self.read(&key, file, done, sink).await? {
                    self.decoders.remove(&key);
                    self.mark.streams.entry(key.0).or_default().unfinished.remove(&number);
                }
            }
        }
        let is_listed =
            |stream: &String| files.range((stream.clone(), 0)..=(stream.clone(), u64::MAX)).next().is_some();
        self.mark.streams.retain(|stream, _| is_listed(stream));
        Ok(())
    }

    /// Returns whether the file has come to its end.
    async fn read(
        &mut self,
        key: &(String, u64),
        (log, file): (&LogFile, Arc<dyn File>),
        done: u64,
        sink: &mut Sink<'_, '_>,
    ) -> Result<bool> {
        let is_closed = log.is_archived || !file.is_open();
        if file.length() <= done {
            return Ok(is_closed);
        }
        let (stop, _) = match self.decoders.remove(key) {
            Some(decoder) => self.decode(key, &*file, decoder, done, sink).await?,
            None => {
                let Some((decoder, first)) = header(&log.place, &*file).await? else { return Ok(is_closed) };
                // The first mark is at a file's length, which may be inside an entry.
                let guess = match done > first && !decoder.is_compressed() {
                    true => Some(self.decode(key, &*file, Decoder::default(), done, sink).await?),
                    false => None,
                };
                match guess.filter(|(stop, end)| *stop == Stop::Ended || *end > done) {
                    Some(outcome) => outcome,
                    None => self.decode(key, &*file, decoder, first, sink).await?,
                }
            }
        };
        match stop {
            Stop::Ended => Ok(true),
            // What a dead server left half written was never acknowledged.
            Stop::NeedsMore => Ok(is_closed),
            stop => Err(unreadable(&log.place, stop)),
        }
    }

    /// From `at` to the file's end, keeping what ends after the mark. Also gives the end of the last whole entry.
    async fn decode(
        &mut self,
        key: &(String, u64),
        file: &dyn File,
        mut decoder: Decoder,
        mut at: u64,
        sink: &mut Sink<'_, '_>,
    ) -> Result<(Stop, u64)> {
        let (mut pieces, mut held, mut wanted) = (self.bandwidth.pace(file.read(at..file.length())), Vec::new(), 0);
        let stop = loop {
            let piece = pieces.try_next().await?;
            piece.iter().for_each(|piece| held.extend_from_slice(piece.data()));
            if piece.is_some() && held.len() < wanted {
                continue;
            }
            let mut rest = &held[..];
            let stop = loop {
                match decoder.next(&mut rest) {
                    Ok(entry) => self.keep(key, &entry, at + (held.len() - rest.len()) as u64, sink).await?,
                    Err(stop) => break stop,
                }
            };
            let used = held.len() - rest.len();
            held.drain(..used);
            (at, wanted) = (at + used as u64, 2 * held.len());
            sink.relieve(&mut self.pending).await?;
            if piece.is_none() || stop == Stop::Malformed {
                break stop;
            }
        };
        // A decoder without dictionaries is not worth keeping, and its place may be a guess.
        if decoder.is_compressed() && self.done(key).is_some_and(|done| *done == at) {
            self.decoders.insert(key.clone(), decoder);
        }
        Ok((if stop == Stop::NeedsMore && held.ends_with(ENDING) { Stop::Malformed } else { stop }, at))
    }

    async fn keep(&mut self, key: &(String, u64), entry: &Entry, end: u64, sink: &mut Sink<'_, '_>) -> Result<()> {
        if self.done(key).is_none_or(|done| *done >= end) {
            return Ok(());
        }
        // Other servers' entries from before a gap may be read after it.
        if self.identities.contains_key(&entry.table)
            && self.mark.gap_in(&entry.table).is_none_or(|gap| entry.time <= gap.after)
        {
            match entry.event() {
                Some(Event::Loaded(load)) => self.keep_load(&key.0, entry, load, sink).await?,
                Some(event @ (Event::Closed | Event::Opened)) => {
                    let first = self.closings.entry(entry.table.clone()).or_insert(entry.time);
                    *first = entry.time.min(*first);
                    if matches!(event, Event::Opened) {
                        self.pending.push(&key.0, entry);
                    }
                }
                Some(Event::Begun) => {
                    let why = format!("a region of {} was truncated", entry.table);
                    self.mark.gaps.push(Gap { table: Some(entry.table.clone()), after: entry.time - 1, why });
                }
                Some(Event::Other) => {}
                _ => self.pending.push(&key.0, entry),
            }
        }
        self.done(key).into_iter().for_each(|done| *done = end);
        Ok(())
    }

    /// How many bytes of an unfinished file have been read.
    fn done(&mut self, (stream, number): &(String, u64)) -> Option<&mut u64> {
        self.mark.streams.get_mut(stream)?.unfinished.get_mut(number)
    }

    async fn keep_load(&mut self, stream: &str, entry: &Entry, load: BulkLoad, sink: &mut Sink<'_, '_>) -> Result<()> {
        let mut read = Box::pin(self.loads.read((stream, entry, load.clone()), &mut self.pending, sink)).await;
        // A compaction may have moved a file while it was read.
        if read.as_ref().is_err_and(|error| error.kind == ErrorKind::NotFound) {
            read = Box::pin(self.loads.read((stream, entry, load), &mut self.pending, sink)).await;
        }
        match read {
            Err(error) if is_a_loss(&error) => {
                let reason = if error.kind == ErrorKind::NotFound { "they are gone".into() } else { error.to_string() };
                let why = format!("the files that were bulk-loaded into {} are not kept: {reason}", entry.table);
                self.mark.gaps.push(Gap { table: Some(entry.table.clone()), after: entry.time - 1, why });
                Ok(())
            }
            read => read,
        }
    }

    /// A change to an enabled table has no effect before a region has closed, or has opened after a crash.
    async fn check_identities(&mut self, began: i64) -> Result<()> {
        for (table, known) in &self.identities {
            let site = self.site.at(table.clone().try_into().map_err(crate::tables::other)?);
            if self.mark.gap_in(table).is_none_or(|gap| gap.after > self.mark.reach)
                && site.identity(&self.root).await?.as_ref() != Some(known)
            {
                let why = format!("{table} was altered, disabled, enabled, truncated or dropped");
                let unchanged_until = self.closings.get(table).map_or(began, |time| time - 1);
                let after = if known.is_disabled { self.mark.reach } else { unchanged_until };
                self.mark.gaps.push(Gap { table: Some(table.clone()), after, why });
            }
        }
        Ok(())
    }
}
