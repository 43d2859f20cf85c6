//! Workers that make a tree up and copy nothing, to measure a real master. They send what real ones would.

use async_trait::async_trait;
use crew::{Errand, News, Trade};
use store::{Described, Entry, Kind, Layout, Name, Result, Time};

use super::batches;
use super::messages::{Applied, Record, Slice, Start, Task, Work};
use crate::Progress;
use crate::plan::{DirectoryOp, FileOp, Occupant, TOP};
use crate::walk::Subdirectory;

const FILE_SIZE: u64 = 4096;
const FILES_IN_A_BATCH: usize = 125;

/// Each directory down to `depth` has `width` directories, and those at that depth have `files` files.
pub struct Tree {
    pub width: usize,
    pub depth: usize,
    pub files: usize,
}

#[async_trait]
impl Trade for Tree {
    async fn perform(&self, task: &[u8], errand: &Errand) -> Result<()> {
        match crew::decode::<(u64, Task)>(task)?.1 {
            Task::List(listing) => errand.reply(&self.list(listing.start)).await,
            Task::Apply { batch, .. } => {
                // A list begins with its length.
                let (files, progress) = (crew::decode::<u64>(&batch.work)?, Progress::default());
                [&progress.copied, &progress.files_done].into_iter().for_each(|counter| _ = counter.add(files));
                let record = Record { counts: progress.counts(), ..Record::default() };
                errand.reply(&News::<u64, _>::Ended(Applied { record, handed_back: Vec::new() })).await;
            }
            Task::Write(_) => {}
        }
        Ok(())
    }
}

impl Tree {
    fn list(&self, start: Start) -> Slice {
        let (mut slice, path) = (Slice::default(), start.path().clone());
        let scope = match start {
            Start::Open(_, scope, _) => scope,
            Start::Closed(Subdirectory { path, source, scope, .. }, zoning) => {
                let (source, target) = (Described::plain(source), Occupant::Nothing);
                let op =
                    DirectoryOp { id: TOP, path, source, target, is_staged_whole: false, is_passed: false, zoning };
                slice.opened = Some((op, true));
                scope
            }
        };
        if path.names().count() < self.depth {
            let source = Entry { kind: Kind::Directory, mode: 0o755, modified: Time::now(), ..Entry::default() };
            let below = |number| {
                let path = path.child(&Name::own(format_args!("partition={number:05}")));
                Subdirectory { path, source: source.clone(), target: Occupant::Nothing, scope: scope.clone() }
            };
            slice.finds.subdirectories = (0..self.width).map(below).collect();
            return slice;
        }
        let (owner, group, layout) =
            ("hive".into(), "hadoop".into(), Some(Layout { block_size: 128 << 20, replication: 3 }));
        let (modified, accessed) = (Time::now(), Some(Time::now()));
        let source =
            Entry { size: FILE_SIZE, mode: 0o644, modified, accessed, owner, group, layout, ..Entry::default() };
        let file = |number| {
            let path = path.child(&Name::own(format_args!("part-{number:05}.parquet")));
            Work::File(FileOp { path, source: source.clone(), target: Occupant::Nothing, must_copy: false })
        };
        // The workers share the master's cores, so each directory's files are made up once and sent several times.
        let batch = batches::of(&Vec::from_iter((0..FILES_IN_A_BATCH).map(file)), Vec::new());
        Slice { batches: vec![batch; self.files / FILES_IN_A_BATCH], ..slice }
    }
}
