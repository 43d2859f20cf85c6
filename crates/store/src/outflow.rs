//! A new file whose length is known only at its end, on any store.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use hdfs::checksum::Scheme;

use crate::{Blueprint, Detail, File, Name, Piece, Pieces, Place, REPLICATED, Result};

#[async_trait]
pub trait Outflow: Send + Sync {
    /// Each part but the last has at least [`least_part`] bytes. With the last, the file takes its name and is on disk.
    /// That fails, with `Exists` or `Changed`, if the name is taken.
    async fn write(&mut self, part: Vec<Bytes>, is_last: bool) -> Result<()>;
}

/// S3 takes no part under 5 MiB, and no more than 10,000 of them, so the later ones have to be larger.
pub fn least_part(parts_before: u32) -> usize {
    (5 << 20) << (parts_before.saturating_sub(4000) / 1000).min(6)
}

impl Place {
    /// The file is private. What is left of one that is never finished goes with the lock that `staged` belongs to.
    pub fn outflow(&self, staged: Place) -> Result<Box<dyn Outflow>> {
        match self.store.objects() {
            Some(objects) => objects.outflow(&self.path),
            None => Ok(Box::new(Staged { place: self.clone(), staged, parts: Vec::new() })),
        }
    }
}

/// The file is closed between its parts, which may be hours apart: a DataNode would not wait that long.
struct Staged {
    place: Place,
    staged: Place,
    /// One file that all are appended to. Where they cannot be, each is a file, and they are copied into one at the end.
    parts: Vec<Place>,
}

#[async_trait]
impl Outflow for Staged {
    async fn write(&mut self, part: Vec<Bytes>, is_last: bool) -> Result<()> {
        let (Staged { place, staged, parts }, (pieces, size)) = (self, pieces_of(part));
        let numbered = |number: usize| {
            let name = Name::own(format_args!("{}.{number}", staged.path.name().unwrap_or(Name::own("part"))));
            staged.parent().unwrap_or(staged.clone()).child(&name)
        };
        match parts.first() {
            Some(first) if first.store.can_append() => open(first.clone()).await?.append(pieces, size).await?,
            _ => {
                parts.push(numbered(parts.len()));
                create(&parts[parts.len() - 1], pieces, size, is_last).await?;
            }
        }
        let Some(directory) = place.parent().filter(|_| is_last) else { return Ok(()) };
        let whole = if let [only] = &parts[..] { only } else { join(parts, staged).await.map(|()| &*staged)? };
        directory.make_directory(0o700).await?;
        whole.rename(place, false).await?;
        for changed in directory.parent().iter().chain([&directory]) {
            changed.sync_directory().await?;
        }
        Ok(())
    }
}

async fn open(place: Place) -> Result<Arc<dyn File>> {
    place.open(&place.entry(Detail::ForReading).await?).await
}

async fn create(place: &Place, pieces: Pieces, size: u64, is_whole: bool) -> Result<()> {
    // A striped file cannot be appended to.
    let erasure_policy = (!is_whole).then(|| REPLICATED.into());
    let blueprint = Blueprint { size, mode: 0o600, erasure_policy, is_one_part: true, ..Blueprint::default() };
    let upload = place.store.create(&place.path, blueprint).await?;
    upload.write_part(0..size, pieces).await?;
    upload.finish().await
}

async fn join(parts: &[Place], whole: &Place) -> Result<()> {
    let files: Vec<_> = stream::iter(parts.to_vec()).then(open).try_collect().await?;
    let size = files.iter().map(|file| file.length()).sum();
    let reads = Vec::from_iter(files.iter().map(|file| file.read(0..file.length())));
    create(whole, stream::iter(reads).flatten().boxed(), size, true).await?;
    for part in parts {
        part.remove(false).await?;
    }
    Ok(())
}

/// And their length.
pub(crate) fn pieces_of(part: Vec<Bytes>) -> (Pieces, u64) {
    let length = part.iter().map(|bytes| bytes.len() as u64).sum();
    let pieces = part.into_iter().filter(|it| !it.is_empty()).map(|it| Ok(Piece::compute(it, Scheme::DEFAULT)));
    (stream::iter(pieces).boxed(), length)
}
