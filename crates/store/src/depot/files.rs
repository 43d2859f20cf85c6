//! A depot on a file system. An object is written in `staging`, synced, and renamed.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use hadoop::Backoff;
use hdfs::checksum::Scheme;
use parking_lot::Mutex;

use super::{Depot, LONGEST_OBJECT, Listed, wrong_length};
use crate::{Blueprint, Detail, ErrorKind, File, Name, Path, Piece, Place, Result, Time, Upload, part_ranges};

const STAGING: &str = "staging";
const MOST_OPEN: usize = 32;
const PIECE: usize = 1 << 20;
/// A writer whose staged file is removed writes it again, so this need not be safe against a wrong clock.
const ABANDONED_AFTER: i128 = 3600 * Time::SECOND;

pub(super) struct FileDepot {
    top: Place,
    /// Directories whose own names are known to be on disk.
    made: Mutex<HashSet<Path>>,
    /// Those that ranges were last read from, the latest first.
    open: Mutex<VecDeque<(String, Arc<dyn File>)>>,
}

impl FileDepot {
    pub fn new(top: Place) -> FileDepot {
        FileDepot { top, made: Mutex::default(), open: Mutex::default() }
    }

    fn place(&self, name: &str) -> Result<Place> {
        let path = Path::parse(name.as_bytes()).ok_or_else(|| self.top.error(ErrorKind::Invalid, "a name has `..`"))?;
        Ok(self.top.join(&path))
    }

    /// From the highest down.
    fn directories_to(&self, directory: &Place) -> Vec<Place> {
        let mut all = Vec::from_iter(directory.upwards().take_while(|it| it.path != self.top.path));
        all.reverse();
        all
    }

    async fn make(&self, directory: &Place) -> Result<()> {
        for directory in self.directories_to(directory) {
            if !self.made.lock().contains(&directory.path) {
                directory.make_directory(0o700).await?;
                directory.parent().unwrap_or(self.top.clone()).sync_directory().await?;
                self.made.lock().insert(directory.path);
            }
        }
        Ok(())
    }

    async fn try_add(&self, place: &Place, bytes: &Bytes) -> Result<()> {
        let (staging, directory) = (self.place(STAGING)?, place.parent().unwrap_or(self.top.clone()));
        self.make(&staging).await?;
        self.make(&directory).await?;
        let staged = staging.child(&Name::own(uuid::Uuid::new_v4().simple()));
        let blueprint = Blueprint { size: bytes.len() as u64, mode: 0o600, ..Blueprint::default() };
        let upload = staged.store.create(&staged.path, blueprint).await?;
        let published = async {
            write(&*upload, bytes).await?;
            staged.rename(place, false).await
        };
        if let Err(error) = published.await {
            let _ = upload.abort().await;
            return Err(error);
        }
        directory.sync_directory().await
    }

    async fn open(&self, place: &Place) -> Result<Arc<dyn File>> {
        let entry = place.entry(Detail::Brief).await?;
        if entry.kind != crate::Kind::File {
            return Err(place.error(ErrorKind::Corrupt, format_args!("it is a {}", entry.kind.noun())));
        }
        place.open(&entry).await
    }

    async fn open_for_ranges(&self, name: &str, place: &Place) -> Result<Arc<dyn File>> {
        if let Some((_, file)) = self.open.lock().iter().find(|(other, _)| other == name) {
            return Ok(file.clone());
        }
        let (file, mut open) = (self.open(place).await?, self.open.lock());
        open.truncate(MOST_OPEN);
        open.push_front((name.into(), file.clone()));
        Ok(file)
    }

    fn close(&self, name: &str) {
        self.open.lock().retain(|(other, _)| other != name);
    }
}

async fn write(upload: &dyn Upload, bytes: &Bytes) -> Result<()> {
    for range in part_ranges(bytes.len() as u64, upload.part_size()) {
        let part = bytes.slice(range.start as usize..range.end as usize);
        let starts = (0..part.len()).step_by(PIECE);
        let piece = move |at: usize| Ok(Piece::compute(part.slice(at..part.len().min(at + PIECE)), Scheme::DEFAULT));
        upload.write_part(range, stream::iter(starts).map(piece).boxed()).await?;
    }
    upload.finish().await
}

async fn read(place: &Place, file: &dyn File, range: Range<u64>) -> Result<Vec<u8>> {
    let range = range.start..range.end.min(file.length());
    if range.start > range.end || range.end > LONGEST_OBJECT {
        return Err(wrong_length().at(place));
    }
    let (mut bytes, mut pieces) = (Vec::with_capacity((range.end - range.start) as usize), file.read(range));
    while let Some(piece) = pieces.try_next().await? {
        bytes.extend_from_slice(piece.data());
    }
    Ok(bytes)
}

fn unless_missing<T: Default>(outcome: Result<T>) -> Result<T> {
    outcome.or_else(|error| if error.kind == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}

#[async_trait]
impl Depot for FileDepot {
    async fn add(&self, name: &str, bytes: Bytes) -> Result<()> {
        let place = self.place(name)?;
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(3), Duration::from_secs(60));
        loop {
            match self.try_add(&place, &bytes).await {
                Err(error) if error.kind == ErrorKind::Unavailable && backoff.wait().await => {}
                // Someone has removed its directory for being empty, or its staged file for being old.
                Err(error)
                    if error.kind == ErrorKind::NotFound
                        && self.top.stat(Detail::Brief).await?.is_some()
                        && backoff.wait().await =>
                {
                    self.made.lock().clear()
                }
                outcome => return outcome,
            }
        }
    }

    async fn read(&self, name: &str, range: Option<Range<u64>>) -> Result<Vec<u8>> {
        let place = self.place(name)?;
        let Some(range) = range else {
            let file = self.open(&place).await?;
            return read(&place, &*file, 0..file.length()).await;
        };
        match read(&place, &*self.open_for_ranges(name, &place).await?, range.clone()).await {
            // It may have been removed since it was opened, which only a new look tells.
            Err(_) => {
                self.close(name);
                read(&place, &*self.open(&place).await?, range).await
            }
            bytes => bytes,
        }
    }

    async fn list(&self, directory: &str) -> Result<Vec<Listed>> {
        let (mut listing, mut all) = (self.place(directory)?.list(Detail::Brief), Vec::new());
        while let Some((name, entry)) = unless_missing(listing.next().await)? {
            let size = (!entry.is_directory()).then_some(entry.size);
            all.push(Listed { name: name.to_string(), size, written: entry.modified });
        }
        Ok(all)
    }

    async fn remove(&self, name: &str) -> Result<()> {
        self.close(name);
        self.place(name)?.remove(false).await
    }

    async fn remove_directory(&self, directory: &str) -> Result<()> {
        self.place(directory)?.remove_if_empty().await
    }

    async fn settle(&self, directory: &str) -> Result<()> {
        for directory in self.directories_to(&self.place(directory)?).iter().rev().chain([&self.top]) {
            unless_missing(directory.sync_directory().await)?;
        }
        Ok(())
    }

    async fn tidy(&self) -> Result<()> {
        for staged in self.list(STAGING).await?.iter().filter(|it| Time::now().0 - it.written.0 > ABANDONED_AFTER) {
            self.remove(&format!("{STAGING}/{}", staged.name)).await?;
        }
        Ok(())
    }
}
