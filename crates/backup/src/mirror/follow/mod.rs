//! Keeps a mirror seconds behind its source between two restore points.
//!
//! A `feed` puts what has changed on an `agenda`, and a `copier` has the engine work it off. A `warden` forbids what
//! would destroy a version that no point holds, and writes all else to a `journal` before it is done. The `books` check
//! the mirror against that journal, and take its place with a checkpoint. The next backup begins with a `handover`.

mod agenda;
mod audit;
mod books;
mod copier;
mod diffs;
mod feed;
mod handover;
mod journal;
mod pace;
mod position;
mod renames;
mod silence;
mod warden;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use copy::{CancellationToken, Tenure};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use store::{ErrorKind, Name, Path, Place, Result};
use tokio::sync::{Notify, OnceCell};
use tokio::time::sleep;

use self::agenda::Agenda;
pub(super) use self::audit::Audit;
use self::books::Books;
use self::diffs::Diffs;
pub(super) use self::handover::Followed;
pub(super) use self::journal::Journal;
use self::position::Position;
use super::base::{Common, Start};
use super::records;
use super::run::Run;
use super::sides::{check_apart, check_sides};
use super::{Mirror, Request, Stopped};
use crate::Watch;
use crate::commands::Bracket;
use crate::snapshotted::Snapshotted;

/// For a last checkpoint. Without one, the next run reads the journal.
const GRACE: Duration = Duration::from_millis(1500);
const SHORTEST_TIME_BETWEEN_LOOKS: Duration = Duration::from_secs(5);
/// A diff, and the delete of a snapshot, have the NameNode walk the whole tree. It gets this many times as long to rest.
const REST: u32 = 20;
/// A NameNode can take only so many snapshots in its life, so a checkpoint waits for this time or this many notes.
const TIME_BETWEEN_CHECKPOINTS: Duration = Duration::from_secs(60);
const NOTES_FOR_A_CHECKPOINT: usize = 1000;
const MOST_NOTES: usize = 50_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Following {
    /// All that the source had by then is in the mirror, but for what is held back. Nothing until it has begun.
    pub caught_up_to: Option<Timestamp>,
    /// Why it goes by snapshot diffs and not by events.
    pub fallback: Option<String>,
    /// Paths that it could not copy, and still owes.
    pub failed: u64,
    /// About a NameNode that does not answer, and is still waited for.
    pub silence: Option<String>,
}

struct Follower<'a> {
    request: &'a Request,
    watch: &'a Watch,
    tell: &'a (dyn Fn(Following) + Sync),
    shared: Arc<Shared>,
    agenda: Mutex<Agenda>,
    has_work: Notify,
    stop: CancellationToken,
}

/// What the engine's tasks need too.
struct Shared {
    source: Place,
    books: Books,
    /// The newest point, and the highest inode in it.
    point: Place,
    last_inode: u64,
    /// The files that are being worked on.
    claimed: Mutex<HashSet<Path>>,
    /// The first of the paths that the source is known to have deleted since following began.
    deleted: Mutex<HashSet<Path>>,
    /// Whether this user can set owners in the mirror.
    gives_away: OnceCell<bool>,
}

/// Runs until it is interrupted. It fails with `Invalid`, before it has begun, if there must be a backup first.
pub async fn follow(request: &Request, watch: &Watch, tell: &(dyn Fn(Following) + Sync)) -> Result<(), Stopped> {
    let last = Mutex::new(Following::default());
    let amend = |change: &dyn Fn(&Following) -> Following| {
        let mut last = last.lock();
        *last = change(&last);
        tell(last.clone());
    };
    let progress = |new: Following| amend(&|last| Following { silence: last.silence.clone(), ..new.clone() });
    let silence = |silence: Option<String>| amend(&|last| Following { silence: silence.clone(), ..last.clone() });
    tokio::select! {
        outcome = Box::pin(lock_and_follow(request, watch, &progress)) => outcome,
        never = silence::listen([&request.source, &request.target], silence) => match never {},
    }
}

async fn lock_and_follow(request: &Request, watch: &Watch, tell: &(dyn Fn(Following) + Sync)) -> Result<(), Stopped> {
    let Some(sides) = watch.interrupt.run_until_cancelled(find_sides(request)).await else { return Ok(()) };
    let (source, mirror) = sides?;
    let Some(tenure) = lock(&mirror, &watch.interrupt).await? else { return Ok(()) };
    let followed = async {
        let begun = Follower::begin(request, watch, tell, (source, mirror), &tenure);
        let Some(begun) = watch.interrupt.run_until_cancelled(Box::pin(begun)).await else { return Ok(()) };
        let (follower, diffs, position) = begun?;
        Box::pin(follower.run(diffs, position)).await
    };
    let outcome = tokio::select! {
        outcome = followed => outcome,
        () = async { watch.interrupt.cancelled().await; sleep(GRACE).await } => Ok(()),
    };
    let outcome = outcome.map_err(|stopped| Stopped { error: tenure.loss().unwrap_or(stopped.error), ..stopped });
    let released = tenure.release().await;
    outcome.and(released.map_err(Stopped::from))
}

async fn find_sides(request: &Request) -> Result<(Mirror, Mirror)> {
    if request.dry_run {
        return Err(store::Error::new(ErrorKind::Invalid, "following has no dry run; try one backup"));
    }
    check_sides(&request.source, &request.target).await?;
    let (source, mirror) = tokio::try_join!(Snapshotted::find(&request.source), Snapshotted::find(&request.target))?;
    let sides = source.map(Mirror::new).zip(mirror.map(Mirror::new));
    let (source, mirror) = sides.ok_or_else(|| needs_a_backup(request, "it has no point of this source"))?;
    match mirror.records().stat(store::Detail::Brief).await? {
        Some(_) => Ok((source, mirror)),
        None => Err(needs_a_backup(request, "it has no records")),
    }
}

fn needs_a_backup(request: &Request, reason: &str) -> store::Error {
    request.target.error(ErrorKind::Invalid, format!("it cannot be followed, because {reason}; run a backup first"))
}

/// An interrupt ends the wait for the lock, and leaves a lock that was taken good for the last checkpoint.
async fn lock(mirror: &Mirror, interrupt: &CancellationToken) -> Result<Option<Arc<Tenure>>> {
    let (records, giving_up) = (mirror.records(), CancellationToken::new());
    let mut taking = std::pin::pin!(Tenure::take(&records, &giving_up));
    if let Some(taken) = interrupt.run_until_cancelled(&mut taking).await {
        return taken.map(|tenure| Some(Arc::new(tenure)));
    }
    giving_up.cancel();
    match taking.await {
        Ok(tenure) => tenure.release().await.map(|()| None),
        Err(_) => Ok(None),
    }
}

/// All that following records is in here, until the next point.
fn directory(tree: &Place) -> Place {
    records::place(tree, records::FOLLOWING)
}

pub(super) fn checksums(tree: &Place) -> Place {
    directory(tree).child(&Name::own(records::CHECKSUMS))
}

impl<'a> Follower<'a> {
    async fn begin(
        request: &'a Request,
        watch: &'a Watch,
        tell: &'a (dyn Fn(Following) + Sync),
        (source, mirror): (Mirror, Mirror),
        tenure: &Arc<Tenure>,
    ) -> Result<(Follower<'a>, Diffs, Option<Position>), Stopped> {
        let ((), start) = tokio::try_join!(check_apart(&source, &mirror, tenure), Start::find(&source, &mirror))?;
        let (point, record) = start.last.clone().ok_or_else(|| needs_a_backup(request, "it has no point"))?;
        let is_shared = start.common == Some(Common::Point(point));
        if matches!(start.common, Some(Common::Reversed(_))) {
            return Err(needs_a_backup(request, "it has been its source's source since its last point").into());
        } else if !is_shared && record.source.url != request.source.to_string() {
            return Err(needs_a_backup(request, "its last point is of another source").into());
        } else if record.exclude.iter().any(|pattern| !request.exclude.contains(pattern)) {
            return Err(needs_a_backup(request, "an exclusion has been dropped since its last point").into());
        }
        // It is never opened: the commands are for points.
        let bracket = &Bracket::new(&request.commands, watch);
        let mut run = Run { request, source, mirror, tenure: tenure.clone(), start, homecoming: None, bracket, watch };
        run.secure().await?;
        let (live, books) = (run.mirror.live(), run.books(run.start.reference.unwrap_or(point))?);
        let directory = directory(&live);
        let (position, last_inode, _) = tokio::try_join!(
            Position::read(&live, books.reference()),
            run.mirror.last_inode(point),
            directory.make_directory(records::PRIVATE)
        )?;
        let since = Timestamp::from_millisecond(record.source.snapshot.millis).unwrap_or(point.time);
        let agenda = Agenda::new(since, position.as_ref());
        let diffs = Diffs::new(&run, books.filter.clone(), point, record, is_shared);
        let (source, point) = (run.source.live(), run.mirror.at(point));
        let (claimed, deleted, gives_away) = Default::default();
        let shared = Arc::new(Shared { source, books, point, last_inode, claimed, deleted, gives_away });
        let (agenda, stop) = (Mutex::new(agenda), tenure.stop().child_token());
        Ok((Follower { request, watch, tell, shared, agenda, has_work: Notify::new(), stop }, diffs, position))
    }

    async fn run(&self, mut diffs: Diffs, position: Option<Position>) -> Result<(), Stopped> {
        self.report();
        let fed = async {
            let _ends_all = self.stop.drop_guard_ref();
            tokio::select! {
                fed = Box::pin(self.feed(&mut diffs, position.map(|it| it.cursor))) => fed,
                () = self.watch.interrupt.cancelled() => Ok(()),
                () = self.stop.cancelled() => Ok(()),
            }
        };
        let (fed, copied, watched) = tokio::join!(fed, Box::pin(self.copy()), Box::pin(self.watch_the_mirror()));
        let (closed, released) = tokio::join!(
            async {
                watched?;
                if copied.as_ref().is_err_and(|error| !copy::ends_the_run(error)) {
                    // The cause may be someone else's change, which is the better thing to tell.
                    self.shared.books.checkpoint().await?;
                }
                fed.and(copied)?;
                self.shared.books.tenure.check().await?;
                self.checkpoint().await
            },
            diffs.release()
        );
        closed.and(released.map_err(Stopped::from))
    }

    /// Ends with a refusal soon after someone else has changed the mirror.
    async fn watch_the_mirror(&self) -> Result<(), Stopped> {
        let (_ends_all, books) = (self.stop.drop_guard_ref(), &self.shared.books);
        let rest_after = |began: Instant| Instant::now() + (began.elapsed() * REST).max(SHORTEST_TIME_BETWEEN_LOOKS);
        let mut checkpointed = Instant::now();
        let (mut next_look, mut next_checkpoint) = (rest_after(checkpointed), rest_after(checkpointed));
        while self.stop.run_until_cancelled(sleep(Duration::from_secs(1))).await.is_some() {
            let (began, notes) = (Instant::now(), books.journal.len());
            let is_due = notes >= NOTES_FOR_A_CHECKPOINT || checkpointed.elapsed() >= TIME_BETWEEN_CHECKPOINTS;
            if is_due && began >= next_checkpoint || notes >= MOST_NOTES {
                self.checkpoint().await?;
                (checkpointed, next_checkpoint) = (Instant::now(), rest_after(began));
            } else if began >= next_look {
                // What is seen in the live tree may be a race with the copier. A snapshot decides.
                if self.stop.run_until_cancelled(books.seems_changed()).await == Some(true) {
                    books.checkpoint().await?;
                }
                next_look = rest_after(began);
            }
        }
        Ok(())
    }

    async fn checkpoint(&self) -> Result<(), Stopped> {
        let books = &self.shared.books;
        // It comes first, since a stop may not wait for the rest.
        let position = self.agenda().position(books.reference().number);
        if let Some(position) = position {
            position.write(&books.mirror.live(), &books.tenure).await?;
        }
        if books.journal.len() > 0 { books.checkpoint().await } else { Ok(()) }
    }

    fn agenda(&self) -> MutexGuard<'_, Agenda> {
        self.agenda.lock()
    }

    fn report(&self) {
        let following = self.agenda().following();
        (self.tell)(following);
    }
}
