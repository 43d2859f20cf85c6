//! One process's way to a disk, as a store. Before any call it may be slow, be paused, die, or get an error.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use copy::CancellationToken;
use fastrand::Rng;
use futures_util::{StreamExt, TryStreamExt, stream};
use store::*;
use tokio::time::{Instant, sleep, sleep_until};

use crate::disk::Disk;

#[derive(Clone)]
pub struct Process(pub Arc<Life>);

pub struct Life {
    disk: Arc<Mutex<Disk>>,
    /// Nothing if no fault strikes.
    faults: Option<Mutex<(Rng, Instant)>>,
    pub death: CancellationToken,
    /// Cancelled when the power is to be cut, which all processes die of.
    power: CancellationToken,
    pub pauses: AtomicU32,
    pub errors: AtomicU32,
}

struct Opened {
    process: Process,
    inode: usize,
    entry: Entry,
}

impl Process {
    pub fn new(disk: &Arc<Mutex<Disk>>, random: Option<Rng>, power: &CancellationToken) -> Process {
        let (faults, (pauses, errors)) =
            (random.map(|random| Mutex::new((random, Instant::now()))), Default::default());
        Process(Arc::new(Life {
            disk: disk.clone(),
            faults,
            death: power.child_token(),
            power: power.clone(),
            pauses,
            errors,
        }))
    }

    pub fn place(&self, name: &str) -> Place {
        Place { store: Arc::new(self.clone()), path: Path::parse(name.as_bytes()).unwrap() }
    }

    async fn disk(&self) -> Result<MutexGuard<'_, Disk>> {
        let Life { disk, faults, death, power, pauses, errors } = &*self.0;
        let Some(faults) = faults else { return Ok(disk.lock().unwrap()) };
        let (fate, length) = faults.lock().map(|mut it| (it.0.u32(..4000), it.0.u64(1..200))).unwrap();
        match fate {
            0 => power.cancel(),
            1..4 => death.cancel(),
            4..10 => {
                pauses.fetch_add(1, Relaxed);
                faults.lock().unwrap().1 = Instant::now() + Duration::from_secs(length);
            }
            10 => return Err((errors.fetch_add(1, Relaxed), Error::new(ErrorKind::Unreachable, "a simulated error")).1),
            11..90 => sleep(Duration::from_millis(length)).await,
            90..600 => tokio::task::yield_now().await,
            _ => {}
        }
        // All its tasks stand still together, also the one that gives signs of life.
        while let Some(until) = faults.lock().ok().map(|it| it.1).filter(|until| *until > Instant::now()) {
            sleep_until(until).await;
        }
        if death.is_cancelled() {
            std::future::pending::<()>().await;
        }
        Ok(disk.lock().unwrap())
    }
}

#[async_trait]
impl Store for Process {
    fn url(&self, path: &Path) -> String {
        format!("/{path}")
    }

    fn abilities(&self) -> Abilities {
        Abilities { time_precision: 1, mode_bits: 0o777, accounts: "local" }
    }

    fn check_path(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    async fn stat(&self, path: &Path, _: Detail) -> Result<Option<Entry>> {
        self.disk().await.map(|disk| disk.find(path).ok().map(|inode| disk.entry(inode)))
    }

    fn list(&self, path: &Path, _: Detail) -> Pages {
        let (process, path) = (self.clone(), path.clone());
        stream::once(async move { process.disk().await?.list(&path) }).boxed()
    }

    async fn extended(&self, _: &Path, _: &Entry) -> Result<Extended> {
        Ok(Extended::default())
    }

    async fn open(&self, path: &Path, _: &Entry) -> Result<Arc<dyn File>> {
        let disk = self.disk().await?;
        disk.find(path).map(|inode| Arc::new(Opened { process: self.clone(), inode, entry: disk.entry(inode) }) as _)
    }

    async fn create(&self, path: &Path, _: Blueprint) -> Result<Arc<dyn Upload>> {
        // As old as can be, so that prune spares nothing for being recent.
        let inode = self.disk().await?.create(path, Time::default())?;
        Ok(Arc::new(Opened { process: self.clone(), inode, entry: Entry::default() }))
    }

    async fn make_directory(&self, path: &Path, _: u16) -> Result<Entry> {
        let mut disk = self.disk().await?;
        disk.make_directory(path).map(|inode| disk.entry(inode))
    }

    async fn rename(&self, from: &Path, to: &Path, overwrite: bool) -> Result<()> {
        assert!(!overwrite, "nothing in a repository is overwritten");
        self.disk().await?.rename(from, to)
    }

    async fn remove(&self, path: &Path, _: bool) -> Result<()> {
        self.disk().await?.remove(path)
    }

    async fn set(&self, _: &Path, _: Setting) -> Result<()> {
        Ok(())
    }

    async fn sync_directory(&self, path: &Path) -> Result<()> {
        self.disk().await?.sync_directory(path)
    }

    async fn volume(&self, _: &Path, _: &Entry) -> Result<String> {
        Ok(String::new())
    }

    async fn limits(&self, _: &Path, _: bool) -> Result<Vec<Limit>> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl File for Opened {
    fn length(&self) -> u64 {
        self.entry.size
    }

    fn read(&self, range: Range<u64>) -> Pieces {
        let bytes =
            self.process.0.disk.lock().unwrap().file(self.inode).0.slice(range.start as usize..range.end as usize);
        stream::iter([Ok(Piece::compute(bytes, Scheme::DEFAULT))]).boxed()
    }

    async fn append(&self, _: Pieces, _: u64) -> Result<()> {
        panic!("nothing in a repository is appended to")
    }
}

#[async_trait]
impl Upload for Opened {
    fn entry(&self) -> &Entry {
        &self.entry
    }

    fn part_size(&self) -> u64 {
        1 << 30
    }

    async fn write_part(&self, _: Range<u64>, pieces: Pieces) -> Result<()> {
        let bytes = Bytes::from(pieces.map_ok(|piece| piece.data().to_vec()).try_concat().await?);
        self.process.disk().await.map(|mut disk| *disk.file(self.inode).0 = bytes)
    }

    async fn finish(&self) -> Result<()> {
        self.process.disk().await.map(|mut disk| *disk.file(self.inode).1 = true)
    }

    async fn abort(&self) -> Result<()> {
        Ok(())
    }
}
