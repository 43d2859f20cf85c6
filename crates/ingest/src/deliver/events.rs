//! Follows the log, and delivers each file of events when it closes.

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use store::{
    Blueprint, Described, Detail, Entry, ErrorKind, NewObject, Path, Piece, Pieces, Place, Result, Scheme, Time, Upload,
};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::dock::Dock;
use super::merge::Clash;
use super::rendering::{Bytes, Rendered, SMALL, render};
use super::{Courier, Top};
use crate::log::{Cursor, Log, Parcel, Scan};

const FILES_AT_ONCE: usize = 16;
/// Of those that take a megabyte or more of memory: a large one under way, or any one that is being compressed.
const COSTLY_AT_ONCE: usize = 2;
const MOST_TRIES: usize = 3;
const PIECE: u64 = 512 << 10;
/// Between looks at a log in which no file closes.
const PAUSE: Duration = Duration::from_millis(250);

/// Files on their way into one directory, which is staging or else the top of an object store.
struct Load<'a> {
    courier: &'a Courier,
    log: &'a Log,
    into: Place,
    made: Mutex<HashSet<Path>>,
    costly: Semaphore,
}

/// Where the log is damaged, and how many events that costs.
type Loss = (u64, u64);

pub(super) async fn deliver(courier: &Courier, top: Top, log: &Log) -> Result<Infallible> {
    let mut dock = Dock::<Cursor>::open(courier, top, courier.home.events()).await?;
    let resume = |cursor: &Cursor| step(courier, log, Scan::resume(log.segments.clone(), cursor));
    // First, so that the backlog's age shows while the destination is down.
    let (mut scan, mut parcels) = resume(&dock.book.done).await?;
    dock.top().await?;
    let was_promised = dock.book.promised.is_some();
    dock.publish(&Clash::Delivered).await?;
    if was_promised {
        (scan, parcels) = resume(&dock.book.done).await?;
    }
    loop {
        if !parcels.is_empty() {
            carry(courier, log, &mut dock, &mut scan, parcels).await?;
        } else if scan.cursor().needs_from() != dock.book.done.needs_from() {
            dock.settle(scan.cursor()).await?;
        }
        courier.board.of(courier.number).reach(&dock.book.done);
        courier.is_well(|standing| &mut standing.events_error);
        show(courier, &scan, &[]);
        let reached = scan.position();
        log.wait_for(|tip| tip.synced.position > reached).await;
        let _ = timeout(PAUSE, log.wait_for(|tip| tip.closed > reached)).await;
        (scan, parcels) = step(courier, log, scan).await?;
    }
}

async fn step(courier: &Courier, log: &Log, mut scan: Scan) -> Result<(Scan, Vec<Parcel>)> {
    let end = log.tip().synced;
    let (scan, parcels) = courier.data.work(move || scan.step(end).map(|parcels| (scan, parcels))).await?;
    show(courier, &scan, &parcels);
    Ok((scan, parcels))
}

fn show(courier: &Courier, scan: &Scan, parcels: &[Parcel]) {
    let (mut standing, (lost, damage)) = (courier.board.of(courier.number), scan.cursor().losses());
    standing.oldest_event = parcels.iter().filter_map(|parcel| parcel.arrived).chain(scan.oldest_open()).min();
    // A try that fails finds the same damage again.
    let is_news = |text: &String| lost >= standing.lost && standing.damage.as_ref().is_none_or(|it| it.text != *text);
    if let Some(damage) = damage.filter(|damage| is_news(&damage.text)) {
        tracing::error!("{}: {}", courier.destination.url, damage.text);
        (standing.lost, standing.damage) = (lost, Some(damage));
    }
}

async fn carry(
    courier: &Courier,
    log: &Log,
    dock: &mut Dock<'_, Cursor>,
    scan: &mut Scan,
    parcels: Vec<Parcel>,
) -> Result<()> {
    let top = dock.top().await?;
    let can_rename = top.store.objects().is_none();
    let into = if can_rename { dock.stage().await? } else { dock.stage_notes().await.map(|()| top)? };
    let load = Load { courier, log, into, made: Mutex::default(), costly: Semaphore::new(COSTLY_AT_ONCE) };
    let files = Vec::from_iter(parcels.into_iter().map(|parcel| load.add(parcel).boxed()));
    let mut losses: Vec<_> = stream::iter(files).buffer_unordered(FILES_AT_ONCE).try_collect().await?;
    losses.sort();
    losses.into_iter().flatten().for_each(|(position, events)| scan.note_loss(position, events));
    if !can_rename {
        return dock.settle(scan.cursor()).await;
    }
    let made = std::mem::take(&mut *load.made.lock());
    for directory in made.into_iter().chain([Path::default()]) {
        load.into.join(&directory).sync_directory().await?;
    }
    dock.promise(scan.cursor()).await?;
    dock.publish(&Clash::Delivered).await?;
    match dock.book.done == scan.cursor() {
        true => Ok(()),
        false => {
            Err(load.into.error(ErrorKind::Changed, "it was taken away; have other jobs leave hidden names alone"))
        }
    }
}

impl Load<'_> {
    /// A DataNode that fails one file is avoided from then on, and need not cost all the others.
    async fn add(&self, parcel: Parcel) -> Result<Option<Loss>> {
        for _ in 1..MOST_TRIES {
            match self.try_to_add(parcel.clone()).await {
                Err(error) if error.kind == ErrorKind::Unavailable => tracing::debug!("{error}"),
                outcome => return outcome,
            }
        }
        self.try_to_add(parcel).await
    }

    async fn try_to_add(&self, parcel: Parcel) -> Result<Option<Loss>> {
        let (Courier { data, destination, .. }, expected) = (self.courier, parcel.events);
        let (segments, end, scratch) = (self.log.segments.clone(), self.log.tip().synced.position, data.path.clone());
        let (first, mut turn) = (parcel.records.first().copied(), self.costly.acquire().await.ok());
        let Rendered { path, events, first_damaged, bytes } =
            data.work(move || render(&segments, end, parcel, &scratch)).await?;
        turn.take_if(|_| bytes.length <= SMALL);
        let loss = (events < expected).then(|| (first_damaged.or(first).unwrap_or(0), expected - events));
        let Some(path) = path.and_then(|path| Path::parse(&path)) else { return Ok(loss) };
        let (place, size, mode) = (self.into.join(&path), bytes.length, destination.file_mode());
        let upload = match place.store.objects() {
            // No other file has its name, so an earlier try got this far.
            Some(_) if place.stat(Detail::Brief).await?.is_some_and(|it| !it.is_directory()) => return Ok(loss),
            Some(objects) => {
                let label = Described::plain(Entry { mode, modified: Time::now(), ..Entry::default() });
                objects.begin(&place.path, NewObject { size, label, replaces: None }).await?
            }
            None => {
                self.make_parents(&path).await?;
                place
                    .store
                    .create(&place.path, Blueprint { size, mode, is_one_part: true, ..Blueprint::default() })
                    .await?
            }
        };
        let written = self.write(&place, &*upload, bytes).await;
        if written.as_ref().is_err_and(|error| error.kind == ErrorKind::Unavailable) {
            upload.abort().await?;
        }
        written.map(|()| loss)
    }

    async fn make_parents(&self, path: &Path) -> Result<()> {
        for directory in Vec::from_iter(path.ancestors()).into_iter().rev().skip(1) {
            if !self.made.lock().contains(&directory) {
                self.into.join(&directory).make_directory(self.courier.destination.directory_mode()).await?;
                self.made.lock().insert(directory);
            }
        }
        Ok(())
    }

    async fn write(&self, place: &Place, upload: &dyn Upload, bytes: Bytes) -> Result<()> {
        let (length, part_size, bytes) = (bytes.length, upload.part_size(), Arc::new(Mutex::new(bytes)));
        for start in (0..length).step_by(part_size as usize) {
            let range = start..length.min(start.saturating_add(part_size));
            upload.write_part(range.clone(), self.pieces(&bytes, range)).await?;
        }
        if !bytes.lock().are_as_at_first() {
            return Err(place.error(ErrorKind::Corrupt, "two readings of the log differ; check the disk that it is on"));
        }
        upload.finish().await
    }

    fn pieces(&self, bytes: &Arc<Mutex<Bytes>>, range: Range<u64>) -> Pieces {
        let (data, bytes, end) = (self.courier.data.clone(), bytes.clone(), range.end);
        let piece = move |start: u64| {
            // Allocated here, where it is freed. Each blocking thread that allocated one would keep megabytes.
            let (data, bytes, mut piece) = (data.clone(), bytes.clone(), vec![0; PIECE.min(end - start) as usize]);
            let make = move || bytes.lock().fill(&mut piece).map(|()| Piece::compute(piece.into(), Scheme::DEFAULT));
            async move { data.work(make).await }
        };
        stream::iter(range.step_by(PIECE as usize)).then(piece).boxed()
    }
}
