//! A path together with its store.

use std::fmt;
use std::io::Read;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use hdfs::checksum::Scheme;

use crate::{
    Blueprint, Detail, Entry, Error, ErrorKind, Extended, File, Listing, Name, Path, Piece, REPLICATED, Result,
    Setting, Store, part_ranges,
};

/// Java can write no larger message of Protocol Buffers, such as a snapshot's manifest.
const LARGEST_READ: u64 = 2 << 30;

#[derive(Clone)]
pub struct Place {
    pub store: Arc<dyn Store>,
    pub path: Path,
}

impl Place {
    /// Another path on the same store.
    pub fn at(&self, path: Path) -> Place {
        Place { store: self.store.clone(), path }
    }

    pub fn child(&self, name: &Name) -> Place {
        self.at(self.path.child(name))
    }

    pub fn join(&self, below: &Path) -> Place {
        self.at(self.path.join(below))
    }

    pub fn parent(&self) -> Option<Place> {
        Some(self.at(self.path.parent()?))
    }

    /// Itself, and then the directories above it.
    pub fn upwards(&self) -> impl Iterator<Item = Place> + use<> {
        std::iter::successors(Some(self.clone()), Place::parent)
    }

    /// Itself, or those that it is an excerpt of.
    pub fn directories(&self) -> Vec<Place> {
        self.store.excerpted().unwrap_or_else(|| vec![self.clone()])
    }

    pub fn error(&self, kind: ErrorKind, cause: impl fmt::Display) -> Error {
        Error::new(kind, cause).at(self)
    }

    pub fn refusal(&self, reason: impl fmt::Display) -> Error {
        self.error(ErrorKind::Refused, format_args!("refused: {reason}"))
    }

    pub async fn stat(&self, detail: Detail) -> Result<Option<Entry>> {
        self.store.stat(&self.path, detail).await
    }

    /// Like [`Place::stat`], for what has to be there.
    pub async fn entry(&self, detail: Detail) -> Result<Entry> {
        self.stat(detail).await?.ok_or_else(|| self.error(ErrorKind::NotFound, "no such file or directory"))
    }

    pub fn list(&self, detail: Detail) -> Listing {
        Listing::new(self.clone(), self.store.list(&self.path, detail))
    }

    pub async fn extended(&self, entry: &Entry) -> Result<Extended> {
        self.store.extended(&self.path, entry).await
    }

    pub async fn open(&self, entry: &Entry) -> Result<Arc<dyn File>> {
        self.store.open(&self.path, entry).await
    }

    pub async fn make_directory(&self, mode: u16) -> Result<Entry> {
        self.store.make_directory(&self.path, mode).await
    }

    /// All of a small file.
    pub async fn read(&self, entry: &Entry) -> Result<Vec<u8>> {
        let file = self.open(entry).await?;
        if file.length() > LARGEST_READ {
            return Err(self.error(ErrorKind::Invalid, "it is over 2 GiB; check that it is the right file"));
        }
        file.read(0..file.length()).map_ok(|piece| piece.data().to_vec()).try_concat().await
    }

    /// Creates a private file of howdah's own.
    pub async fn write(&self, size: u64, mut bytes: impl Read + Send) -> Result<()> {
        let blueprint =
            Blueprint { size, mode: 0o600, erasure_policy: Some(REPLICATED.into()), ..Blueprint::default() };
        let upload = self.store.create(&self.path, blueprint).await?;
        for range in part_ranges(size, upload.part_size()) {
            let mut part = vec![0; (range.end - range.start) as usize];
            bytes.read_exact(&mut part).map_err(|error| self.error(ErrorKind::Other, error))?;
            let piece = Piece::compute(part.into(), Scheme::DEFAULT);
            upload.write_part(range, stream::iter((size > 0).then_some(Ok(piece))).boxed()).await?;
        }
        upload.finish().await
    }

    /// It and the directories above it, as far as they do not exist. The deepest comes first.
    pub async fn missing_upwards(&self) -> Result<Vec<Place>> {
        let mut missing = Vec::new();
        for place in self.upwards() {
            if place.stat(Detail::Brief).await?.is_some() {
                break;
            }
            missing.push(place);
        }
        Ok(missing)
    }

    /// Makes the missing directories above it too. One that is there keeps its mode. Returns those made, deepest first.
    pub async fn make_with_parents(&self, mode: u16, mode_of_parents: u16) -> Result<Vec<Place>> {
        let missing = self.missing_upwards().await?;
        for (height, place) in missing.iter().enumerate().rev() {
            place.make_directory(if height == 0 { mode } else { mode_of_parents }).await?;
        }
        Ok(missing)
    }

    pub async fn rename(&self, to: &Place, overwrite: bool) -> Result<()> {
        self.store.rename(&self.path, &to.path, overwrite).await
    }

    pub async fn remove(&self, recursive: bool) -> Result<()> {
        self.store.remove(&self.path, recursive).await
    }

    /// Leaves a directory that has something in it.
    pub async fn remove_if_empty(&self) -> Result<()> {
        self.remove(false).await.or_else(|error| if error.kind == ErrorKind::Exists { Ok(()) } else { Err(error) })
    }

    pub async fn set(&self, setting: Setting) -> Result<()> {
        self.store.set(&self.path, setting).await
    }

    pub async fn sync_directory(&self) -> Result<()> {
        self.store.sync_directory(&self.path).await
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.store.url(&self.path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_file_too_large_to_hold_is_refused_by_its_length() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(LARGEST_READ + 1).unwrap();
        let place = crate::on_this_host(file.path().as_os_str()).unwrap();
        let refusal = place.read(&place.entry(Detail::Brief).await.unwrap()).await.unwrap_err();
        assert_eq!(refusal.kind, ErrorKind::Invalid, "{refusal}");
    }
}
