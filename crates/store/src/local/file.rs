//! Reads and writes the bytes of local files. Checksums begin at the read, and are last checked after the write.

use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::sync::Arc;
use std::{fs, io};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use hdfs::checksum::Scheme;
use nix::fcntl::PosixFadviseAdvice::POSIX_FADV_DONTNEED;
use nix::fcntl::posix_fadvise;
use nix::libc::{O_NOFOLLOW, O_NONBLOCK};

use super::{LocalStore, attributes, blocking, failure};
use crate::upload::miscounted;
use crate::{Blueprint, Entry, Error, ErrorKind, File, Path, Piece, Pieces, Result, Upload};

const BATCH: usize = 512 << 10;
/// No more than this is written in a moment, and can be put on disk together with other files.
const LITTLE: u64 = 64 << 10;
const RELEASED_EVERY: u64 = 8 << 20;
const PART_SIZE: u64 = 128 << 20;

#[derive(Clone)]
struct Handle {
    store: LocalStore,
    file: Arc<fs::File>,
    path: Path,
}

pub(super) struct LocalFile {
    handle: Handle,
    metadata: fs::Metadata,
}

pub(super) struct LocalUpload {
    handle: Handle,
    entry: Entry,
    size: u64,
}

impl Handle {
    async fn open(store: &LocalStore, path: &Path, options: &mut fs::OpenOptions) -> Result<(Handle, fs::Metadata)> {
        // A symlink or a pipe may have taken the name since it was listed.
        let options = options.custom_flags(O_NOFOLLOW | O_NONBLOCK).clone();
        let (file, metadata) = blocking(path, move |native| {
            let file = options.open(native)?;
            let metadata = file.metadata()?;
            if metadata.is_file() { Ok((file, metadata)) } else { Err(changed()) }
        })
        .await?;
        Ok((Handle { store: store.clone(), file: Arc::new(file), path: path.clone() }, metadata))
    }

    async fn read(self, range: Range<u64>) -> Result<Piece> {
        blocking(&self.path, move |_| {
            let mut data = vec![0; (range.end - range.start) as usize];
            self.file.read_exact_at(&mut data, range.start)?;
            Ok(Piece::compute(data.into(), Scheme::DEFAULT))
        })
        .await
    }

    async fn write(&self, range: Range<u64>, mut pieces: Pieces) -> Result<()> {
        let (mut offset, mut batch, mut batched) = (range.start, Vec::new(), 0);
        let mut released = range.start;
        while let Some(piece) = pieces.try_next().await? {
            batched += piece.len();
            batch.push((offset, piece));
            offset += batch[batch.len() - 1].1.len() as u64;
            if batched >= BATCH || offset == range.end {
                batched = 0;
                self.write_batch(std::mem::take(&mut batch)).await?;
            }
            if offset - released >= RELEASED_EVERY {
                released = offset;
                self.release(range.start..offset).await?;
            }
        }
        if offset != range.end {
            let error = miscounted(offset - range.start, range.end - range.start);
            return Err(error.at(format_args!("/{}", self.path)));
        }
        Ok(())
    }

    async fn write_batch(&self, batch: Vec<(u64, Piece)>) -> Result<()> {
        let (file, length) = (self.file.clone(), batch.iter().map(|(_, piece)| piece.len() as u64).sum::<u64>());
        let write = move |(offset, piece): (u64, Piece)| {
            file.write_all_at(piece.data(), offset)?;
            piece.verify().map_err(io::Error::other)
        };
        let write_all = move |_: &std::path::Path| batch.into_iter().try_for_each(write);
        if length <= LITTLE {
            self.store.briefly(&self.path, write_all).await
        } else {
            blocking(&self.path, write_all).await
        }
    }

    /// Starts what is dirty on its way to the disk, and frees what has arrived. The last sync then has little to wait
    /// for, and a large file does not take the whole page cache.
    async fn release(&self, range: Range<u64>) -> Result<()> {
        let (file, start, length) = (self.file.clone(), range.start as i64, (range.end - range.start) as i64);
        blocking(&self.path, move |_| {
            // It is only advice. An error of the disk still reaches the sync.
            let _ = posix_fadvise(&*file, start, length, POSIX_FADV_DONTNEED);
            Ok(())
        })
        .await
    }

    async fn sync(&self) -> Result<()> {
        let file = self.file.clone();
        blocking(&self.path, move |_| file.sync_all()).await
    }
}

fn changed() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the file changed while it was in use")
}

/// All of it, if it is still as `listed` after the read.
pub(super) fn read_version(path: &std::path::Path, listed: &Entry) -> Option<Vec<u8>> {
    let file = fs::File::options().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(path).ok()?;
    let mut bytes = vec![0; listed.size as usize];
    file.read_exact_at(&mut bytes, 0).ok()?;
    let now = file.metadata().ok()?;
    let changed = Some(attributes::time(now.ctime(), now.ctime_nsec()));
    ((now.ino(), now.len(), changed) == (listed.id, listed.size, listed.changed)).then_some(bytes)
}

impl LocalFile {
    pub async fn open(store: &LocalStore, path: &Path) -> Result<LocalFile> {
        let (handle, metadata) = Handle::open(store, path, fs::File::options().read(true)).await?;
        Ok(LocalFile { handle, metadata })
    }
}

#[async_trait]
impl File for LocalFile {
    fn length(&self) -> u64 {
        self.metadata.len()
    }

    fn read(&self, range: Range<u64>) -> Pieces {
        let (handle, end) = (self.handle.clone(), range.end);
        let read = move |start: u64| handle.clone().read(start..end.min(start + BATCH as u64));
        stream::iter(range.step_by(BATCH)).then(read).boxed()
    }

    async fn append(&self, pieces: Pieces, length: u64) -> Result<()> {
        let path = &self.handle.path;
        let (handle, now) = Handle::open(&self.handle.store, path, fs::File::options().write(true)).await?;
        if (now.ino(), now.len()) != (self.metadata.ino(), self.length()) {
            return Err(Error::new(ErrorKind::Changed, changed()).at(format_args!("/{path}")));
        }
        handle.write(now.len()..now.len() + length, pieces).await?;
        handle.sync().await
    }
}

impl LocalUpload {
    pub async fn create(store: &LocalStore, path: &Path, blueprint: Blueprint) -> Result<LocalUpload> {
        let (mode, LocalStore { accounts, syncs, .. }) = (u32::from(blueprint.mode) & 0o777, store.clone());
        let created = store.briefly(path, move |native| {
            let file = fs::File::options().write(true).create_new(true).mode(mode).open(native)?;
            let entry = attributes::entry(native, &accounts)?;
            syncs.admit(native.parent().unwrap_or(native), entry.device);
            Ok((Arc::new(file), entry))
        });
        let (file, entry) = created.await?;
        Ok(LocalUpload {
            handle: Handle { store: store.clone(), file, path: path.clone() },
            entry,
            size: blueprint.size,
        })
    }
}

#[async_trait]
impl Upload for LocalUpload {
    fn entry(&self) -> &Entry {
        &self.entry
    }

    fn part_size(&self) -> u64 {
        PART_SIZE
    }

    async fn write_part(&self, range: Range<u64>, pieces: Pieces) -> Result<()> {
        self.handle.write(range, pieces).await
    }

    async fn finish(&self) -> Result<()> {
        let Handle { store, file, path } = &self.handle;
        match self.size <= LITTLE {
            true => store.syncs.sync(file.clone(), self.entry.device).await.map_err(|error| failure(path, error)),
            false => self.handle.sync().await,
        }
    }

    async fn abort(&self) -> Result<()> {
        blocking(&self.handle.path, |native| super::if_present(fs::remove_file(native)).map(drop)).await
    }
}
