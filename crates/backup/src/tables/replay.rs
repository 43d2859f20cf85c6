//! Writes a point's log over the clone of its snapshot.
//!
//! A row's entries must be written in the order of their sequence numbers, and the log has them server by server. So
//! each region's runs of entries wait in a temporary file, and are then taken in that order.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use copy::Bandwidth;
use futures_util::{StreamExt, TryStreamExt, stream};
use hbase::manifest::{Manifest, plain_name};
use hbase::wal::{Decoder, Entry, Event};
use hbase::{Batch, Cell};
use store::Result;

use super::doubts::Doubts;
use super::{Log, Site, other};

const RECORDS_AHEAD: usize = 16;

#[derive(Default)]
pub(super) struct Replay {
    /// Those of all tables share it. There is none without a run.
    spool: Option<Arc<File>>,
    /// The first sequence number of each, and where it is in the spool.
    runs: Vec<(u64, u64, usize)>,
    events: Vec<(Entry, Event)>,
    /// By region and family: the snapshot has the entries up to this one.
    floors: HashMap<String, HashMap<Vec<u8>, u64>>,
    /// The families that the source has flushed, and compacted, between the snapshot and the moment.
    flushed: HashSet<Vec<u8>>,
    /// Each with when it last did.
    compacted: HashMap<Vec<u8>, i64>,
    /// The least timestamp of a put.
    oldest: Option<i64>,
}

fn of_the_spool(error: std::io::Error) -> store::Error {
    other(format_args!("{error}; set TMPDIR to a place with room for the log")).at("the temporary directory")
}

impl Replay {
    /// Of each table, up to its moment. One for which the log has no cells gets none.
    pub async fn read_all(
        log: &Log,
        moments: &HashMap<String, i64>,
        bandwidth: &Bandwidth,
    ) -> Result<HashMap<String, Replay>> {
        let Some(latest) = moments.values().copied().max() else { return Ok(HashMap::new()) };
        let (spool, mut length) = (Arc::new(tempfile::tempfile().map_err(of_the_spool)?), 0);
        let mut records =
            stream::iter(1..=log.length()).map(|number| log.read(number, bandwidth)).buffered(RECORDS_AHEAD).boxed();
        let (mut all, mut last) = (HashMap::<String, Replay>::new(), HashMap::<(String, String), (u64, u64)>::new());
        while let Some(record) = records.try_next().await? {
            // Each has its table and first sequence number, and is of one stay of a region on a server.
            let (mut runs, mut growing) = (Vec::<(String, u64, Vec<u8>)>::new(), HashMap::new());
            for (stream, entry) in record.entries()? {
                let key = (stream.to_owned(), entry.region.clone());
                // A server repeats entries in its next file after a fault, and so does a look that was cut off.
                let (known, place) = (last.entry(key.clone()).or_default(), (entry.sequence, entry.part));
                if moments.get(&entry.table).is_none_or(|until| entry.time > *until) || place <= *known {
                    continue;
                }
                *known = place;
                let replay = all.entry(entry.table.clone()).or_default();
                if let Some(event) = entry.event() {
                    growing.remove(&key);
                    replay.events.push((entry, event));
                    continue;
                }
                let puts = entry.cells.iter().filter(|cell| !cell.is_marker()).map(|cell| cell.timestamp);
                replay.oldest = puts.chain(replay.oldest).min();
                let run = *growing.entry(key).or_insert_with(|| {
                    runs.push((entry.table.clone(), entry.sequence, Vec::new()));
                    runs.len() - 1
                });
                entry.put(&mut runs[run].2);
            }
            for (table, first, run) in runs {
                (&*spool).write_all(&run).map_err(of_the_spool)?;
                let replay = all.entry(table).or_default();
                replay.spool = Some(spool.clone());
                replay.runs.push((first, length, run.len()));
                length += run.len() as u64;
            }
            // A write that was slow to be acknowledged is in a later look, and may be left out.
            if record.mark.is_some_and(|mark| mark.has_reached(latest)) {
                break;
            }
        }
        all.retain(|_, replay| !replay.runs.is_empty());
        Ok(all)
    }

    /// The log begins before the snapshot, and its flushes tell which of its entries are in the snapshot's files.
    fn learn(&mut self, manifest: &Manifest) {
        let mut events = std::mem::take(&mut self.events);
        let plain = |path: &str| plain_name(path.rsplit('/').next().unwrap_or(path)).to_owned();
        let saved = HashSet::<String>::from_iter(manifest.files().into_keys().map(|id| id.name));
        let families = Vec::from_iter(manifest.schema().families.keys().map(|name| hbase::unescape(name)));
        // The flushes that each file has the cells of.
        let mut origins = HashMap::<String, Vec<(String, Vec<u8>, u64)>>::new();
        events.sort_by_key(|(entry, _)| entry.sequence);
        for (Entry { region, time, .. }, event) in events {
            let (family, outputs, flushes) = match event {
                Event::Flushed(flush) => {
                    for store in flush.stores {
                        let origin = vec![(region.clone(), store.family.clone().into_bytes(), flush.sequence)];
                        if !store.files.iter().all(|file| saved.contains(&plain(file))) {
                            self.flushed.insert(store.family.into());
                        }
                        origins.extend(store.files.iter().map(|file| (plain(file), origin.clone())));
                    }
                    continue;
                }
                Event::Compacted(it) => {
                    let flushes = it.inputs.iter().filter_map(|file| origins.get(&plain(file))).flatten().cloned();
                    (it.family, it.outputs, Vec::from_iter(flushes))
                }
                // After a crash it has flushed what it recovered, and not said so.
                _ => {
                    self.flushed.extend(families.iter().cloned());
                    continue;
                }
            };
            if !outputs.iter().any(|file| saved.contains(&plain(file))) {
                let last = self.compacted.entry(family.into()).or_default();
                *last = time.max(*last);
            }
            origins.extend(outputs.iter().map(|file| (plain(file), flushes.clone())));
        }
        for (region, family, sequence) in
            origins.into_iter().filter(|(file, _)| saved.contains(file)).flat_map(|it| it.1)
        {
            let floor = self.floors.entry(region).or_default().entry(family).or_default();
            *floor = sequence.max(*floor);
        }
    }

    /// Returns the number of cells, and the rows that the source may have shown otherwise.
    pub async fn run(mut self, site: &Site, manifest: &Manifest) -> Result<(u64, Vec<Vec<u8>>)> {
        self.runs.sort_unstable();
        self.learn(manifest);
        let (table, schema, mut batch, mut count) = (site.table(), manifest.schema(), Batch::default(), 0);
        let mut doubts = Doubts::new(&schema, &self.flushed, &self.compacted);
        doubts.learn_markers(site, &schema, self.oldest.unwrap_or(i64::MAX)).await?;
        // There a delete hides only what was written before it, and all cells of one call count as written together.
        let keeps_order = schema.families.values().any(|family| family.is_on("NEW_VERSION_BEHAVIOR"));
        let mut rows_in_the_batch = HashSet::<Vec<u8>>::new();
        for &(_, offset, length) in &self.runs {
            let mut run = vec![0; length];
            self.spool.iter().try_for_each(|spool| spool.read_exact_at(&mut run, offset)).map_err(of_the_spool)?;
            let mut rest = &run[..];
            while !rest.is_empty() {
                let entry =
                    Decoder::default().next(&mut rest).map_err(|_| other("a temporary file has been damaged"))?;
                if batch.is_full() || entry.cells.iter().any(|cell| rows_in_the_batch.contains(cell.row)) {
                    site.ask(table.write(std::mem::take(&mut batch))).await?;
                    rows_in_the_batch.clear();
                }
                for cell in entry.cells.iter().filter(|cell| self.is_new(&entry, cell)) {
                    rows_in_the_batch.extend(keeps_order.then(|| cell.row.to_vec()));
                    doubts.see(cell, entry.time);
                    batch.push(cell);
                    count += 1;
                }
            }
        }
        if batch.size() > 0 {
            site.ask(table.write(batch)).await?;
        }
        Ok((count, doubts.rows(site, &schema).await?))
    }

    fn is_new(&self, entry: &Entry, cell: &Cell) -> bool {
        self.floors.get(&entry.region).and_then(|it| it.get(cell.family)).is_none_or(|floor| entry.sequence > *floor)
    }
}
