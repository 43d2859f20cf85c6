//! Puts many small files on disk with one sync of their file system, where that is as safe as a sync of each, and quicker.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use futures_util::future::join_all;
use nix::sys::statfs::{BTRFS_SUPER_MAGIC, EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, fstatfs};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

/// Fewer are synced each by itself, since a sync of all also waits for what other programs have written.
const LEAST_TOGETHER: usize = 16;
/// One that takes longer shows that they write much. Files are then synced by themselves for `REST` times as long.
const SLOW: Duration = Duration::from_millis(500);
const REST: u32 = 20;

/// By device. Nothing for one whose files are always synced by themselves.
#[derive(Default)]
pub(super) struct Syncs(Mutex<HashMap<u64, Option<Group>>>);

#[derive(Default)]
struct Group {
    /// `syncfs` reports the errors since its file was opened, so this was opened before any other was written.
    first: Option<Arc<fs::File>>,
    waiting: Vec<(Arc<fs::File>, oneshot::Sender<io::Result<()>>)>,
    is_led: bool,
    rests_until: Option<Instant>,
}

/// Others, such as FUSE's, may ignore `syncfs`. Before Linux 5.8 it does not report errors.
fn can_be_grouped(file: &fs::File) -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let version = Vec::from_iter(release.split('.').map_while(|number| number.parse::<u32>().ok()));
    version[..] >= [5, 8][..]
        && fstatfs(file)
            .is_ok_and(|it| [EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC].contains(&it.filesystem_type()))
}

async fn sync_alone(file: Arc<fs::File>) -> io::Result<()> {
    spawn_blocking(move || file.sync_all()).await?
}

impl Syncs {
    fn groups(&self) -> MutexGuard<'_, HashMap<u64, Option<Group>>> {
        self.0.lock()
    }

    /// For each new file, before it is written to.
    pub fn admit(&self, directory: &std::path::Path, device: u64) {
        self.groups().entry(device).or_insert_with(|| {
            let first = fs::File::open(directory).ok().filter(can_be_grouped)?;
            Some(Group { first: Some(first.into()), ..Group::default() })
        });
    }

    pub async fn sync(self: &Arc<Self>, file: Arc<fs::File>, device: u64) -> io::Result<()> {
        let Some(outcome) = self.join(&file, device) else { return sync_alone(file).await };
        outcome.await.map_err(io::Error::other)?
    }

    fn join(self: &Arc<Self>, file: &Arc<fs::File>, device: u64) -> Option<oneshot::Receiver<io::Result<()>>> {
        let (mut groups, (sender, receiver)) = (self.groups(), oneshot::channel());
        let group = groups.get_mut(&device)?.as_mut().filter(|it| it.first.is_some());
        let group = group.filter(|it| it.rests_until.is_none_or(|until| until < Instant::now()))?;
        group.waiting.push((file.clone(), sender));
        if !std::mem::replace(&mut group.is_led, true) {
            tokio::spawn(self.clone().lead(device));
        }
        Some(receiver)
    }

    fn with_group<T: Default>(&self, device: u64, change: impl FnOnce(&mut Group) -> T) -> T {
        self.groups().get_mut(&device).and_then(Option::as_mut).map(change).unwrap_or_default()
    }

    /// Those that come during one sync share the next.
    async fn lead(self: Arc<Self>, device: u64) {
        loop {
            let waiting = self.with_group(device, |group| {
                group.is_led = !group.waiting.is_empty();
                std::mem::take(&mut group.waiting)
            });
            if waiting.is_empty() {
                return;
            }
            let (files, senders): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
            let outcomes = match files.len() >= LEAST_TOGETHER && self.sync_together(device).await {
                true => files.iter().map(|_| Ok(())).collect(),
                false => join_all(files.into_iter().map(sync_alone)).await,
            };
            senders.into_iter().zip(outcomes).for_each(|(sender, outcome)| _ = sender.send(outcome));
        }
    }

    /// False if it fails. Then, and from then on, each file is asked whether it is the one.
    async fn sync_together(&self, device: u64) -> bool {
        let Some(first) = self.with_group(device, |group| group.first.clone()) else { return false };
        let began = Instant::now();
        // ext4 without a journal writes some metadata after the flush that `syncfs` asks for, so another follows.
        let synced = spawn_blocking(move || nix::unistd::syncfs(&*first).is_ok() && first.sync_all().is_ok());
        let (is_synced, took) = (synced.await.unwrap_or(false), began.elapsed());
        self.with_group(device, |group| {
            group.rests_until = (took > SLOW).then(|| Instant::now() + REST * took);
            group.first.take_if(|_| !is_synced);
        });
        is_synced
    }
}
