//! Copies one store file into a cluster's archive, in the run's own process or in a worker.

use std::sync::Arc;

use copy::{Bandwidth, Progress, Tenure};
use futures_util::{StreamExt, TryStreamExt};
use hbase::HFileCheck;
use hbase::manifest::FileId;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use store::{Blueprint, Entry, ErrorKind, Place, Result, WholeCrc};

use super::berth::{damage, hand_over, make_directory};
use super::shelf::{self, ARCHIVE, Shelf, with_retries};

#[derive(Clone, Copy)]
pub(super) struct Ferry<'a> {
    pub from: &'a Shelf,
    pub root: (&'a Place, &'a Entry),
    pub tenure: &'a Tenure,
    pub bandwidth: &'a Bandwidth,
    pub progress: &'a Arc<Progress>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cargo {
    pub id: FileId,
    pub size: u64,
    /// What it is called on arrival.
    pub moved: FileId,
    /// A file of its name and size that is there already is not read.
    pub is_trusted: bool,
}

impl Ferry<'_> {
    /// Returns whether it had to be copied.
    pub async fn carry(&self, cargo: &Cargo) -> Result<bool> {
        with_retries(|| self.try_to_carry(cargo)).await
    }

    async fn try_to_carry(&self, Cargo { id, size, moved, is_trusted }: &Cargo) -> Result<bool> {
        let (Ferry { from, root: (root, root_entry), .. }, size) = (*self, *size);
        let place = shelf::place_of(root, ARCHIVE, moved);
        if let Some((found, entry)) = shelf::find(root, moved).await? {
            if entry.size == size && (*is_trusted || self.is_equal((&found, &entry), id).await?) {
                return Ok(false);
            }
            if found.path != place.path {
                return Err(found.refusal("it differs from the file of that name that is to be brought; move it aside"));
            }
        }
        let ((source, file), staged) = (from.open(id, size).await?, self.tenure.stage());
        let blueprint = Blueprint { size, mode: root_entry.mode & 0o666, is_one_part: true, ..Blueprint::default() };
        let (upload, check) =
            (root.store.create(&staged.path, blueprint).await?, Arc::new(Mutex::new(HFileCheck::new(size))));
        self.progress.plan(size);
        for start in (0..size.max(1)).step_by(upload.part_size() as usize) {
            let (range, check) = (start..size.min(start.saturating_add(upload.part_size())), check.clone());
            let progress = self.progress.clone();
            let pieces = self.bandwidth.pace(file.read(range.clone())).inspect_ok(move |piece| {
                check.lock().feed(piece.data());
                progress.bytes_done.add(piece.len() as u64);
            });
            upload.write_part(range, pieces.boxed()).await?;
        }
        upload.finish().await?;
        let offset = check.lock().damage();
        match (offset, from) {
            // Its point is marked incomplete, and the rest of the file is still worth having.
            (None, _) | (_, Shelf::Point(_)) => {}
            (Some(offset), _) => return Err(damage(&source, offset)),
        }
        hand_over(&staged, upload.entry(), root_entry).await?;
        self.tenure.check().await?;
        make_directory(&place.parent().unwrap_or_else(|| root.clone()), root_entry).await?;
        staged.rename(&place, true).await?;
        self.progress.files_done.add(1);
        Ok(true)
    }

    /// The copy is read, so that a block that is lost shows.
    async fn is_equal(&self, (place, entry): (&Place, &Entry), id: &FileId) -> Result<bool> {
        let (source, copy) = (self.from.open(id, entry.size).await?.1, place.open(entry).await?);
        let stored = source.stored_crcs(entry.size).await?.into_iter().map(|(_, crc)| crc).collect::<Option<Vec<_>>>();
        let wanted = match stored.and_then(|all| all.into_iter().reduce(WholeCrc::followed_by)) {
            Some(crc) => crc,
            None => WholeCrc::of(self.bandwidth.pace(source.read(0..entry.size))).await?,
        };
        match WholeCrc::of(self.bandwidth.pace(copy.read(0..entry.size))).await {
            Err(error) if error.kind == ErrorKind::Corrupt => Ok(false),
            read => Ok(read? == wanted),
        }
    }
}
