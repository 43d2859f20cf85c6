//! Brings an archive up to date with its table.

mod late;
mod pass;
mod strays;
mod versions;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use copy::Tenure;
use hbase::{Schema, escape};
use store::{Error, ErrorKind, Place, Result};

use self::pass::{ALWAYS_FITS, Pass, Reading, WIDEST, Window};
use crate::archive::make_directory;
use crate::index::FORMAT;
use crate::known::Known;
use crate::{Archive, Chunk, File, Grid, Index, Lack, Length, Live, Run, Span, now, plan};

const MOST_DUE: usize = 100_000;
/// Two hosts' clocks differ by less.
const MOST_SKEW: i64 = 15 * 60_000;

pub struct Request {
    pub source: Live,
    /// The archive's own directory.
    pub top: Place,
    /// The chunks that have these times are taken whole.
    pub from: Option<i64>,
    pub to: Option<i64>,
    /// These two are the archive's by default, or for a new one an hour and UTC.
    pub length: Option<Length>,
    pub zone: Option<String>,
    pub versions: Option<NonZeroU32>,
    pub recheck: i64,
    pub adopts: bool,
    pub dry_run: bool,
}

pub struct Exported {
    pub grid: Grid,
    /// In a dry run they have no files.
    pub taken: Vec<Chunk>,
    pub rechecked: u64,
    /// The files of cells that came late.
    pub late: Vec<File>,
    pub adopted: u64,
    /// Scans of the table, but for the one that seeks its oldest cell.
    pub passes: u64,
    pub notes: Vec<String>,
    /// What went wrong with single files.
    pub failures: Vec<Error>,
}

struct Export<'a> {
    request: &'a Request,
    archive: Archive,
    /// Nothing in a dry run.
    tenure: Option<Arc<Tenure>>,
    run: Run,
    /// The most files that a pass is given.
    width: usize,
    done: Exported,
}

pub async fn run(request: &Request, run: &Run) -> Result<Exported> {
    let (fresh, note) = run.unless_stopped(describe(request)).await?;
    let export = |tenure, run| async move {
        let archive = open(request, fresh).await?;
        let (taken, rechecked, late, adopted, passes, failures) = Default::default();
        let (grid, notes) = (archive.grid.clone(), Vec::from_iter(note));
        let done = Exported { grid, taken, rechecked, late, adopted, passes, notes, failures };
        Box::pin(Export { request, archive, tenure, run, width: WIDEST, done }.run()).await
    };
    if request.dry_run {
        return run.unless_stopped(export(None, run.clone())).await;
    }
    make_directory(&request.top).await?;
    run.owning(&request.top, |tenure, run| export(Some(tenure), run)).await
}

/// The index of a new archive of the table, and what to know about reading it.
async fn describe(Request { source, length, zone, .. }: &Request) -> Result<(Index, Option<String>)> {
    let (schema, note): (Schema, _) = source.readable_schema().await?;
    let both = tokio::try_join!(source.table.client.cluster_id(), source.table.ranges());
    let (cluster_id, ranges) = both.map_err(|it| source.failed(it))?;
    let index = Index {
        format: FORMAT,
        table: source.table.name.clone(),
        source: source.location.to_string(),
        cluster_id,
        zone: zone.clone().unwrap_or("UTC".into()),
        chunk: length.unwrap_or(Length::HOUR),
        schema,
        splits: ranges.iter().skip(1).map(|rows| escape(&rows.start)).collect(),
        is_searched: false,
        pruned_before: None,
        doomed: Vec::new(),
        chunks: Vec::new(),
    };
    Ok((index, note))
}

async fn open(request: &Request, fresh: Index) -> Result<Archive> {
    let top = &request.top;
    let mut archive = match Archive::find(top).await? {
        Some(archive) if !archive.index.chunks.is_empty() => archive,
        found if request.adopts && request.zone.is_none() && found.is_none() => {
            return Err(
                top.error(ErrorKind::Invalid, "--adopt needs the zone of the old names; add --tz, such as --tz UTC")
            );
        }
        Some(empty) => return empty.with(fresh),
        None => return Archive::new(top.clone(), fresh),
    };
    let Index { table, source, cluster_id, zone, chunk, schema, splits, .. } = &mut archive.index;
    if *table != fresh.table || *cluster_id != fresh.cluster_id && !request.adopts {
        let advice = "name another destination, or add --adopt if the table has moved to this cluster";
        return Err(top.refusal(format_args!("it is the archive of {source}, in the cluster {cluster_id}; {advice}")));
    }
    let has_another_zone = request.zone.as_ref().is_some_and(|it| !it.eq_ignore_ascii_case(zone));
    if has_another_zone || request.length.is_some_and(|it| it != *chunk) {
        let advice = "leave out --chunk and --tz, or name another destination";
        return Err(top.error(ErrorKind::Invalid, format_args!("its chunks are fixed at {chunk} in {zone}; {advice}")));
    }
    (*source, *cluster_id, *schema, *splits) = (fresh.source, fresh.cluster_id, fresh.schema, fresh.splits);
    Ok(archive)
}

impl Export<'_> {
    async fn run(mut self) -> Result<Exported> {
        self.take_stock().await?;
        let now = now();
        for chunk in self.archive.index.chunks.iter_mut().filter(|chunk| chunk.read > now + MOST_SKEW) {
            (chunk.read, chunk.lack) = (0, Some(Lack::Early));
        }
        self.save().await?;

        let span = self.span(now).await?;
        let (due, stale) =
            (self.due(&span)?, plan::stale(&self.archive.index.chunks, &span, self.request.recheck, now));
        self.done.rechecked = stale.len() as u64;
        if self.request.dry_run {
            let lack = |span: &Span| plan::eaten(&self.archive.index.schema, span, now);
            self.done.taken =
                due.into_iter().map(|span| Chunk { lack: lack(&span), span, ..Chunk::default() }).collect();
            return Ok(self.done);
        }
        let windows = stale.into_iter().map(|span| Window { span, file: None });
        let mut windows = Vec::from_iter(windows.chain(due.into_iter().map(|span| Window { span, file: Some(0) })));
        windows.sort_by_key(|window| window.span.start);
        let changed = self.take(&windows, None).await?;
        self.add_late_cells(changed).await?;
        self.save().await.map(|()| self.done)
    }

    async fn save(&mut self) -> Result<()> {
        let Some(tenure) = &self.tenure else { return Ok(()) };
        self.archive.save(tenure).await
    }

    /// The closed chunks that were asked for.
    async fn span(&mut self, now: i64) -> Result<Span> {
        let (Request { source, from, to, .. }, Archive { index, grid, .. }) = (self.request, &mut self.archive);
        let (floor, closed) = (index.pruned_before.unwrap_or(grid.floor(0)), grid.floor(now));
        let end = to.map_or(closed, |to| grid.after(to - 1));
        if end > closed {
            self.done.notes.push(format!("the chunk from {} is not closed yet", grid.moment(closed)));
        }
        let (end, first) = (end.min(closed), index.span().map(|span| span.start));
        let start = match (from, first) {
            (Some(from), _) => grid.floor(*from),
            (None, Some(first)) if index.is_searched => first,
            (None, _) => {
                let before = first.unwrap_or(end).min(end);
                let used =
                    if floor < before { source.first_used(&index.schema, grid, floor..before).await? } else { None };
                index.is_searched = first.is_none_or(|first| first <= end);
                // An empty table gets a chunk too, so that the next run knows from when cells could have expired.
                used.or(first).unwrap_or(grid.floor(end - 1))
            }
        };
        if from.is_some() && start < floor && index.pruned_before.is_some() {
            self.done
                .notes
                .push(format!("what is before {} has been pruned, and is not taken again", grid.moment(floor)));
        }
        Ok(start.max(floor)..end.max(start).max(floor))
    }

    fn due(&self, span: &Span) -> Result<Vec<Span>> {
        let Archive { index, grid, .. } = &self.archive;
        let due = Vec::from_iter(plan::due(grid, &index.chunks, span).take(MOST_DUE + 1));
        let cause = || format!("over {MOST_DUE} chunks are due since {}", grid.moment(span.start));
        match due.len() > MOST_DUE {
            true => Err(self
                .request
                .source
                .error(ErrorKind::Invalid, cause() + "; give a later --from, or a longer --chunk")),
            false => Ok(due),
        }
    }

    /// Reads the windows in as few passes as memory allows. Returns those that only were looked at, and have changed.
    async fn take(&mut self, mut windows: &[Window], known: Option<Arc<Known>>) -> Result<Vec<Span>> {
        let (Some(tenure), progress, mut changed) = (self.tenure.clone(), self.run.progress.clone(), Vec::new()) else {
            return Ok(Vec::new());
        };
        progress.files_planned.add(windows.len() as u64);
        progress.is_listed.store(true, Relaxed);
        while !windows.is_empty() {
            let mut files = (0..windows.len()).filter(|at| windows[*at].file.is_some());
            let (these, rest) = windows.split_at(files.nth(self.width).unwrap_or(windows.len()));
            let pass = Pass::new(&self.archive, these, known.clone(), &tenure)?;
            self.done.passes += 1;
            if !pass.scan(self.request, &self.archive, &self.run).await? {
                self.width = (these.iter().flat_map(|it| it.file).count() / 4).max(ALWAYS_FITS);
                continue;
            }
            for (reading, window) in pass.finish(&self.archive, &tenure).await?.into_iter().zip(these) {
                progress.advance(0);
                progress.copied.add(reading.file.is_some().into());
                progress.bytes.add(reading.file.as_ref().map_or(0, |file| file.bytes));
                changed.extend(self.record(reading, window.file.is_some()));
            }
            self.save().await?;
            windows = rest;
        }
        Ok(changed)
    }

    /// Gives the span back if its cells still have to be compared.
    fn record(&mut self, Reading { span, began, seen, file, lack }: Reading, was_written: bool) -> Option<Span> {
        let Some(chunk) = self.archive.index.chunk_mut(&span) else {
            let chunk = Chunk { span, files: Vec::from_iter(file), read: began, seen: Some(seen), lack };
            self.done.taken.push(chunk.clone());
            self.archive.index.insert(chunk);
            return None;
        };
        if !was_written && chunk.seen != Some(seen) {
            // It stays stale until the comparison has been recorded.
            chunk.read = 0;
            return Some(span);
        }
        (chunk.read, chunk.seen) = (began, Some(seen));
        chunk.files.extend(file.clone());
        self.done.late.extend(file);
        let was_in_doubt = matches!(chunk.lack, Some(Lack::Early | Lack::Lost { .. }));
        chunk.lack = match chunk.lack.take() {
            Some(Lack::Early) => lack,
            Some(Lack::Lost { cells }) if chunk.cells() >= cells => None,
            as_before => as_before,
        };
        self.done.taken.extend((was_in_doubt && was_written && chunk.lack.is_some()).then(|| chunk.clone()));
        None
    }
}
