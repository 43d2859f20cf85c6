//! Brings an archive up to date with its table.

mod delegated;
mod late;
mod mob;
mod opening;
pub(crate) mod pass;
mod strays;
mod versions;

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use copy::Tenure;
use store::{Error, ErrorKind, Place, Result};

pub use self::opening::describe;
use self::opening::open;
use self::pass::{ALWAYS_FITS, Pass, Reading, WIDEST, Window};
use crate::archive::make_directory;
use crate::known::Known;
use crate::{Archive, Chunk, File, Grid, Index, Lack, Length, Live, Run, Span, now, plan};

const MOST_DUE: usize = 100_000;
const DAY: i64 = 24 * 3_600_000;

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
    /// Whether to go on where visibility labels may hide cells from this user.
    pub takes_what_is_visible: bool,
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
    /// The paths of damaged files that are not in the index. A chunk that would have one waits until it is moved away.
    occupied: HashSet<String>,
    done: Exported,
}

pub async fn run(request: &Request, run: &Run) -> Result<Exported> {
    let fresh = run.unless_stopped(describe(request)).await?;
    let export = |tenure, run| async move {
        Box::pin(Export::new(request, open(request, fresh).await?, tenure, run).run()).await
    };
    if request.dry_run {
        return run.unless_stopped(export(None, run.clone())).await;
    }
    make_directory(&request.top).await?;
    run.owning(&request.top, |tenure, run| export(Some(tenure), run)).await
}

/// Fails if the archive would be refused. Gives the index that it would have, and changes nothing.
pub async fn rehearse(request: &Request, fresh: Index) -> Result<Index> {
    let mut export = Export::new(request, open(request, fresh).await?, None, Run::default());
    export.take_stock().await.map(|()| export.archive.index)
}

impl<'a> Export<'a> {
    fn new(request: &'a Request, archive: Archive, tenure: Option<Arc<Tenure>>, run: Run) -> Export<'a> {
        let (taken, rechecked, late, adopted, passes, notes, failures) = Default::default();
        let done = Exported { grid: archive.grid.clone(), taken, rechecked, late, adopted, passes, notes, failures };
        Export { request, archive, tenure, run, width: WIDEST, occupied: HashSet::new(), done }
    }

    async fn run(mut self) -> Result<Exported> {
        self.take_stock().await?;
        let now = now();
        for chunk in self.archive.index.chunks.iter_mut().filter(|chunk| chunk.read > now + plan::MOST_SKEW) {
            chunk.read = 0;
            if chunk.span.end > now && !matches!(chunk.lack, Some(Lack::Lost { .. })) {
                chunk.lack = Some(Lack::Early);
            }
        }
        self.save().await?;

        let span = self.span(now).await?;
        let (due, stale) =
            (self.due(&span)?, plan::stale(&self.archive.index.chunks, &span, self.request.recheck, now));
        self.done.rechecked = stale.len() as u64;
        if self.request.dry_run {
            let lifetime = plan::Lifetime::of(&self.archive.index);
            self.done.taken = due
                .into_iter()
                .map(|span| Chunk { lack: lifetime.lack(&span, now), span, ..Chunk::default() })
                .collect();
            return Ok(self.done);
        }
        let windows = stale.into_iter().map(|span| Window { span, file: None });
        let mut windows = Vec::from_iter(windows.chain(due.into_iter().map(|span| Window { span, file: Some(0) })));
        windows.sort_by_key(|window| window.span.start);
        let changed = self.take(&windows, None).await?;
        self.add_late_cells(changed).await?;
        self.save().await?;
        self.look_ahead(now).await.map(|()| self.done)
    }

    /// Some tables count time in other units, or backwards.
    async fn look_ahead(&mut self, now: i64) -> Result<()> {
        let (Request { source, to, .. }, index) = (self.request, &self.archive.index);
        if to.is_none() && source.has_cells(&index.schema, now + DAY..i64::MAX).await? {
            let cause =
                "it has cells whose timestamps are over a day ahead, or no milliseconds, and those are not archived";
            match index.chunks.iter().any(|chunk| chunk.cells() > 0) {
                true => self.done.notes.push(source.error(ErrorKind::Other, cause).to_string()),
                false => self.done.failures.push(source.error(ErrorKind::Other, cause)),
            }
        }
        Ok(())
    }

    async fn save(&mut self) -> Result<()> {
        let Some(tenure) = &self.tenure else { return Ok(()) };
        self.archive.save(tenure).await
    }

    /// The closed chunks that were asked for.
    async fn span(&mut self, now: i64) -> Result<Span> {
        let (Request { source, from, to, recheck, .. }, Archive { index, grid, .. }) =
            (self.request, &mut self.archive);
        let (floor, closed) = (index.pruned_before.unwrap_or(grid.floor(0)), grid.floor(now));
        let end = to.map_or(closed, |to| grid.after(to - 1));
        if end > closed {
            self.done.notes.push(format!("the chunk from {} is not closed yet", grid.moment(closed)));
        }
        let (end, first) = (end.min(closed), index.span().map(|span| span.start));
        // Store files with delete markers count as having all times, so a search can cost as much as a pass.
        let is_settled = index.is_searched && !index.chunks.first().is_some_and(|it| plan::is_unsettled(it, *recheck));
        let start = match (from, first) {
            (Some(from), _) => grid.floor(*from),
            (None, Some(first)) if is_settled => first,
            (None, _) => {
                let before = first.unwrap_or(end).min(end);
                let used =
                    if floor < before { source.first_used(&index.schema, grid, floor..before).await? } else { None };
                index.is_searched |= first.is_none_or(|first| first <= end);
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
        let is_free = |span: &Span| !self.occupied.contains(&grid.path(span, 0));
        let due = Vec::from_iter(plan::due(grid, &index.chunks, span).filter(is_free).take(MOST_DUE + 1));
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
        if let Some(crew) = self.run.crew.clone().filter(|_| known.is_none() && !windows.is_empty()) {
            return Box::pin(self.have_taken(&crew, windows, &tenure)).await;
        }
        while !windows.is_empty() {
            let mut files = (0..windows.len()).filter(|at| windows[*at].file.is_some());
            let (these, rest) = windows.split_at(files.nth(self.width).unwrap_or(windows.len()));
            let pass = Pass::new(&self.archive, these, known.clone(), &tenure)?;
            self.done.passes += 1;
            if !pass.scan((&self.request.source, self.request.versions), &self.archive, &self.run).await? {
                self.width = (these.iter().flat_map(|it| it.file).count() / 4).max(ALWAYS_FITS);
                continue;
            }
            let readings = pass.finish(&self.archive, &tenure).await?;
            changed.extend(self.record_pass(readings, these).await?);
            windows = rest;
        }
        Ok(changed)
    }

    async fn record_pass(&mut self, readings: Vec<Reading>, windows: &[Window]) -> Result<Vec<Span>> {
        let (progress, mut changed) = (self.run.progress.clone(), Vec::new());
        for (reading, window) in readings.into_iter().zip(windows) {
            progress.advance(0);
            progress.copied.add(reading.file.is_some().into());
            progress.bytes.add(reading.file.as_ref().map_or(0, |file| file.bytes));
            changed.extend(self.record(reading, window.file.is_some()));
        }
        self.save().await.map(|()| changed)
    }

    /// Gives the span back if its cells still have to be compared.
    fn record(&mut self, Reading { span, began, seen, file, lack }: Reading, was_written: bool) -> Option<Span> {
        let Some(chunk) = self.archive.index.chunk_mut(&span) else {
            let chunk = Chunk { span, files: Vec::from_iter(file), read: began, seen: Some(seen), lack };
            self.done.taken.push(chunk.clone());
            self.archive.index.insert(chunk);
            return None;
        };
        // A table that has nothing here has nothing late.
        if !was_written && chunk.seen != Some(seen) && seen != 0 {
            // It stays stale until the comparison has been recorded.
            chunk.read = 0;
            return Some(span);
        }
        let was_in_doubt = chunk.read == 0 && matches!(chunk.lack, Some(Lack::Early | Lack::Lost { .. }));
        (chunk.read, chunk.seen) = (began, Some(seen));
        chunk.files.extend(file.clone());
        self.done.late.extend(file);
        if chunk.lack == Some(Lack::Early) {
            chunk.lack = lack;
        }
        chunk.settle_loss();
        let failure = |lack| format!("the chunk {} is incomplete: {lack}", self.archive.grid.name(&span));
        let failure = chunk.lack.as_ref().filter(|_| was_in_doubt).map(failure);
        self.done.failures.extend(failure.map(|cause| self.archive.top.error(ErrorKind::Other, cause)));
        None
    }
}
