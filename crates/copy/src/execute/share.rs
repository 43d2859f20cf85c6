//! A worker's share of the copying: a batch in one directory, or one part of a large file.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crew::Post;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use store::{Described, Detail, Entry, ErrorKind, File, Kind, Path, Result, Time};

use super::Executor;
use super::crcs::PartCrcs;
use super::directory::{Directory, Volume};
use super::transfer::Meter;
use crate::job::Job;
use crate::lock::Lock;
use crate::plan::{DirectoryOp, FileOp, Occupant, Op, TOP};
use crate::spool::Spool;
use crate::spread::messages::{Batch, Part, Site, Work, Written};
use crate::{Comparison, Counter};

/// Opening a file fetches all of its blocks' locations, which for each part of a huge one would swamp the NameNode.
const FILES_KEPT_OPEN: usize = 8;
const WHOLE: u64 = TOP + 1;

/// What a worker's tasks share.
pub(crate) struct Bench {
    post: Post,
    round_trip: Duration,
    files_at_once: usize,
    staged: Arc<Counter>,
    open: Mutex<VecDeque<(Path, Arc<dyn File>)>>,
}

impl Bench {
    pub fn new(post: Post, round_trip: Duration, files_at_once: usize) -> Bench {
        Bench { post, round_trip, files_at_once, staged: Arc::default(), open: Mutex::default() }
    }

    /// Returns the files that it leaves to the master.
    pub async fn apply(&self, job: &Arc<Job>, site: Site, batch: Batch, is_repeat: bool) -> Result<Vec<FileOp>> {
        let (mut whole, mut work) = (batch.whole, crew::decode::<Vec<Work>>(&batch.work)?);
        if is_repeat {
            job.unless_stopped(look_again(job, whole.as_deref_mut(), &mut work)).await?;
        }
        let (ops, id) = (Spool::default(), if whole.is_some() { WHOLE } else { TOP });
        let leave = whole.is_some().then_some(Op::Leave(id));
        let enter = whole.map(|op| Op::Enter(TOP, DirectoryOp { id, ..*op }.into()));
        let work = work.into_iter().map(|work| match work {
            Work::File(op) => Op::File(id, op.into()),
            Work::Delete(extra) => Op::Delete(id, extra),
        });
        enter.into_iter().chain(work).chain(leave).try_for_each(|op| ops.push(&op))?;
        ops.close();
        let executor = self.executor(job, site);
        executor.apply(&ops).await;
        let handed_back = executor.handed_back.iter().map(|it| it.lock());
        Ok(handed_back.flat_map(|mut files| std::mem::take(&mut *files)).collect())
    }

    pub async fn write(&self, job: &Arc<Job>, part: Part) -> Result<Written> {
        let file = job.unless_stopped(self.open(job, &part)).await?;
        let Part { range, ticket, loan, .. } = part;
        let executor =
            self.executor(job, Site { path: Path::default(), volume: String::new(), has_default_acl: false, loan });
        let upload = job.target.store.join_upload(&ticket, &executor.top.lock().stage().path)?;
        let (meter, crcs) = (Meter::new(job, range.end - range.start), Arc::new(PartCrcs::new(job.options.wants_crcs)));
        if let Err(error) = executor.write_part(&*file, &*upload, range.clone(), &meter, &crcs).await {
            return Err(job.report().error.unwrap_or(error));
        }
        Ok(Written { receipt: upload.hand_in().await?, crc: crcs.whole(), checksum: file.part_checksum(range) })
    }

    /// Fails unless it is the version that the master has opened.
    async fn open(
        &self,
        job: &Job,
        Part { path, source, version: (mark, length), .. }: &Part,
    ) -> Result<Arc<dyn File>> {
        let is_it = |file: &Arc<dyn File>| file.mark().as_ref() == Some(mark) && file.length() == *length;
        let kept = || self.open.lock();
        if let Some((_, file)) = kept().iter().find(|(known, file)| known == path && is_it(file)) {
            return Ok(file.clone());
        }
        let place = job.source.join(path);
        let changed =
            || place.error(ErrorKind::Changed, "it changed while it was read; copy it at rest, or from a snapshot");
        let file = Some(place.open(source).await?).filter(is_it).ok_or_else(changed)?;
        let mut kept = kept();
        kept.truncate(FILES_KEPT_OPEN - 1);
        kept.push_front((path.clone(), file.clone()));
        Ok(file)
    }

    fn executor(&self, job: &Arc<Job>, Site { path, volume, has_default_acl, loan }: Site) -> Arc<Executor> {
        let lock = Arc::new(Lock::borrow(loan, &job.target, &self.post, &self.staged));
        let volume = Arc::new(Volume { name: volume, lock, has_default_acl });
        let top = Arc::new(Directory::new(job.target.join(&path), path, None, volume));
        let executor = Executor::new(job, top, self.round_trip, self.files_at_once);
        Arc::new(Executor { handed_back: Some(Mutex::default()), ..executor })
    }
}

/// A lost worker may have done any of the batch, and its record is lost with it. A file that it has published is copied
/// again, so that it is counted and its checksum is known.
async fn look_again(job: &Job, whole: Option<&mut DirectoryOp>, work: &mut [Work]) -> Result<()> {
    if let Some(op) = whole {
        let place = job.target.join(&op.path);
        let Some(published) = place.stat(Detail::Brief).await?.filter(|it| it.is_directory()) else { return Ok(()) };
        let published = super::passage::made(job, &place, published).await?;
        (op.target, op.is_staged_whole) = (Occupant::SameKind(Described::fetch(&place, published.entry).await?), false);
        job.progress.directories.add(1);
    }
    let files = work.iter_mut().filter_map(|work| if let Work::File(op) = work { Some(op) } else { None });
    let looks = files.map(|op| async move {
        let now = job.target.join(&op.path).stat(Detail::ForReading).await?.filter(|now| now.kind == Kind::File);
        let was = op.target.same_kind();
        // A restore must not replace what somebody else has put there meanwhile. Its copy then fails on the name.
        let is_a_copy =
            |now: &Entry| now.size == op.source.size && (now.modified.0 - op.source.modified.0).abs() < Time::SECOND;
        if was.is_none() && job.source.is_frozen() && !job.options.shares_target && !now.as_ref().is_none_or(is_a_copy)
        {
            return Ok(());
        }
        let is_new =
            now.as_ref().is_some_and(|now| was.is_none_or(|was| !was.is_same_inode(now) || was.version != now.version));
        op.must_copy = is_new && job.comparison(&op.path) != Comparison::Existence;
        op.target = Occupant::of(now, Kind::File);
        Ok(())
    });
    try_join_all(Vec::from_iter(looks)).await.map(drop)
}
