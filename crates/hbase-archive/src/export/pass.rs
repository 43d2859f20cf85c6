//! One scan of the table, whose cells go to many chunks at once.

use std::num::NonZeroU32;
use std::sync::Arc;

use copy::Tenure;
use futures_util::{StreamExt, TryStreamExt, stream};
use hadoop::sequence_file::Mark;
use hbase::{Cell, Cells, Scan};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use store::{Error, ErrorKind, Result};

use super::mob;
use super::versions::Versions;
use crate::contents::Hashes;
use crate::index::FORMAT;
use crate::known::Known;
use crate::pack::{Block, Pack, Signature};
use crate::run::{blocking, other, workers};
use crate::{Archive, Contents, File, Index, Lack, Live, Run, Span, now, plan};

/// The most files that a pass tries to write. That works if they are small.
pub(super) const WIDEST: usize = 1024;
/// This many can each hold back a part of an upload. It is a long day's hours.
pub(super) const ALWAYS_FITS: usize = 25;
const MOST_HELD: usize = 100 << 20;
/// These are shared out among the files.
const FOR_BLOCKS: usize = 6 << 20;
const FOR_SEQUENCE_FILES: usize = 16 << 20;
const FINISHED_AT_ONCE: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Window {
    pub span: Span,
    /// Which of the chunk's files to write, with zero for its first. With nothing, its cells are only summed up.
    pub file: Option<u32>,
}

/// What a pass has found in one window.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reading {
    pub span: Span,
    pub began: i64,
    pub seen: u64,
    pub file: Option<File>,
    pub lack: Option<Lack>,
}

pub(crate) struct Pass {
    slots: Vec<Slot>,
    /// Cells that are not written again.
    known: Option<Arc<Known>>,
    mark: Mark,
    block_size: usize,
    began: i64,
}

struct Slot {
    span: Span,
    /// With its path.
    pack: Option<(Pack, String)>,
    gathered: Mutex<Gathered>,
}

#[derive(Default)]
struct Gathered {
    records: Vec<u8>,
    seen: u64,
    kept: Contents,
}

impl Pass {
    /// `windows` are in order.
    pub fn new(archive: &Archive, windows: &[Window], known: Option<Arc<Known>>, tenure: &Tenure) -> Result<Arc<Pass>> {
        let (mark, began, files) = (Mark::random(), now(), windows.iter().flat_map(|it| it.file).count().max(1));
        let slot = |Window { span, file }: &Window| {
            let pack = file.map(|late| {
                let (path, name) = (archive.grid.path(span, late), archive.grid.name(span));
                let Index { table, cluster_id, zone, chunk, .. } = &archive.index;
                let (table, cluster_id, zone, span) = (table.clone(), cluster_id.clone(), zone.clone(), span.clone());
                let signature =
                    Signature { howdah: FORMAT, table, cluster_id, zone, chunk: *chunk, span, late, read: began };
                let outflow = archive.place(&path)?.outflow(tenure.stage())?;
                Ok::<_, Error>((Pack::new(outflow, name, signature, mark, FOR_SEQUENCE_FILES / files), path))
            });
            Ok(Slot { span: span.clone(), pack: pack.transpose()?, gathered: Mutex::default() })
        };
        let slots = windows.iter().map(slot).collect::<Result<_>>()?;
        Ok(Arc::new(Pass { slots, known, mark, block_size: (FOR_BLOCKS / files).min(1 << 20), began }))
    }

    /// Returns false if it gave up, because it has too many files for their size.
    pub async fn scan(
        self: &Arc<Self>,
        (source, most): (&Live, Option<NonZeroU32>),
        archive: &Archive,
        run: &Run,
    ) -> Result<bool> {
        let Some((first, last)) = self.slots.first().zip(self.slots.last()) else { return Ok(true) };
        let sieve = || {
            let (mut versions, pass) = (most.map(Versions::new), self.clone());
            move |cells: Cells| versions.as_mut().map(|it| it.sift(&cells, |time| pass.slot_of(time))).unwrap_or(cells)
        };
        let scan = Scan::raw(&archive.index.schema, first.span.start..last.span.end);
        let packs = || self.slots.iter().filter_map(|slot| Some(&slot.pack.as_ref()?.0));
        let may_overflow = packs().count() > ALWAYS_FITS;
        let has_mob = scan.has_mob;
        let blocks = source.cells(scan, sieve).await?.map_err(Some);
        let scanned = blocks.try_for_each_concurrent(workers(), |cells| async move {
            let cells = if has_mob { mob::resolved(&cells, &archive.index.schema, now())? } else { cells };
            let (pass, size) = (self.clone(), cells.size());
            run.bandwidth.pay(size).await;
            run.progress.bytes_planned.add(size as u64);
            for (at, block) in blocking(move || pass.sort(&cells)).await? {
                if let Some((pack, _)) = &self.slots[at].pack {
                    pack.add(block).await?;
                }
            }
            run.progress.bytes_done.add(size as u64);
            if may_overflow && packs().map(Pack::held).sum::<usize>() > MOST_HELD { Err(None) } else { Ok(()) }
        });
        scanned.await.map_or_else(|error| error.map_or(Ok(false), Err), |()| Ok(true))
    }

    fn slot_of(&self, time: i64) -> Option<usize> {
        let at = self.slots.partition_point(|slot| slot.span.end <= time);
        self.slots.get(at).is_some_and(|slot| slot.span.start <= time).then_some(at)
    }

    /// Returns the blocks that these cells have filled, each with its slot.
    fn sort(&self, cells: &Cells) -> Result<Vec<(usize, Block)>> {
        let mut sorted = Vec::from_iter(cells.iter().filter_map(|cell| Some((self.slot_of(cell.timestamp)?, cell))));
        sorted.sort_by_key(|(at, _)| *at);
        let mut full = Vec::new();
        for of_one in sorted.chunk_by(|a, b| a.0 == b.0) {
            let (at, slot) = (of_one[0].0, &self.slots[of_one[0].0]);
            let mut more = self.gather(of_one.iter().map(|(_, cell)| *cell), slot.pack.is_some())?;
            let mut gathered = slot.gathered.lock();
            gathered.seen = gathered.seen.wrapping_add(more.seen);
            gathered.kept.merge(&more.kept);
            if gathered.records.len() + more.records.len() < self.block_size {
                gathered.records.append(&mut more.records);
                continue;
            }
            more.records.extend(std::mem::take(&mut gathered.records));
            drop(gathered);
            full.push((at, Block::of(&more.records)?));
        }
        Ok(full)
    }

    fn gather<'a>(&self, cells: impl Iterator<Item = Cell<'a>>, writes: bool) -> Result<Gathered> {
        let (mut gathered, mut kept) = (Gathered::default(), Vec::new());
        for cell in cells {
            let hashes = Hashes::of(&cell);
            gathered.seen = gathered.seen.wrapping_add(hashes.whole);
            if writes && !self.known.as_ref().map_or(Ok(false), |known| known.has(hashes))? {
                gathered.kept.add(&cell, hashes);
                kept.push(cell);
            }
        }
        if !kept.is_empty() {
            self.mark.put(&mut gathered.records);
        }
        for row in kept.chunk_by(|a, b| a.row == b.row) {
            hbase::export::put_record(&mut gathered.records, row).map_err(other)?;
        }
        Ok(gathered)
    }

    /// Publishes the files. There is an empty one only for a new chunk that is known to have no cells.
    pub async fn finish(&self, archive: &Archive, tenure: &Tenure) -> Result<Vec<Reading>> {
        let (ended, mut lifetime) = (now(), plan::Lifetime::of(&archive.index));
        self.slots.iter().for_each(|slot| lifetime.learn(&slot.gathered.lock().kept));
        let lifetime = &lifetime;
        let readings = stream::iter(0..self.slots.len()).map(|at| async move {
            let Slot { span, pack, gathered } = &self.slots[at];
            let Gathered { records, seen, kept } = std::mem::take(&mut *gathered.lock());
            let (lack, mut file) = (lifetime.lack(span, ended), None);
            if let Some((pack, path)) =
                pack.as_ref().filter(|_| kept.cells > 0 || self.known.is_none() && lack.is_none())
            {
                let last = blocking(move || (!records.is_empty()).then(|| Block::of(&records)).transpose()).await?;
                tenure.check().await?;
                let (bytes, sha256) = pack.finish(last).await.map_err(|error| match error.kind {
                    ErrorKind::Exists | ErrorKind::Changed => archive.top.refusal(format_args!(
                        "someone else has just written {path}; stop the other job, and run again with --adopt"
                    )),
                    _ => error,
                })?;
                file = Some(File { path: path.clone(), bytes, sha256, contents: kept });
            }
            Ok(Reading { span: span.clone(), began: self.began, seen, file, lack })
        });
        readings.buffered(FINISHED_AT_ONCE).try_collect().await
    }
}
