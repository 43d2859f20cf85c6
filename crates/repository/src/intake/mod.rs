//! Takes a tree of files into a repository, bottom up, reading only what the parent point does not have.

mod ancestors;
mod assembly;
mod changes;
mod cutter;
mod delegated;
mod directory;
mod file;
mod inflow;
mod line;
mod loss;
mod outpost;
mod output;
pub mod share;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use copy::{Action, Amount, Bandwidth, CancellationToken, Change, Counter, Failure, Filter, Progress, Report};
use parking_lot::Mutex;
use prost::Message;
use serde::{Deserialize, Serialize};
use store::{Detail, Entry, Error, ErrorKind, Kind, Path, Place, Result, Time};
use tokio::sync::Semaphore;

use self::ancestors::ancestors;
pub use self::assembly::Assembly;
pub use self::changes::Changes;
use self::cutter::Gear;
use self::delegated::Delegation;
use self::directory::Visit;
pub use self::inflow::Inflow;
pub use self::outpost::{Commission, Outpost, Parcel};
pub use self::output::OUTPUT;
use crate::ids::BlobId;
use crate::tree::{Node, Page, Pages};
use crate::vault::{Vault, is_damage};
use crate::writer::Writer;
use crate::{Backup, FILES, PointRecord, Repository};

const DIRECTORIES_AT_ONCE: usize = 16;
/// In KiB, for all the files that are being read.
const BUDGET: usize = 24 << 10;
/// Of some MiB each.
const BUFFERS_BEING_STORED: usize = 4;
const MOST_LACKS_RECORDED: usize = 10_000;
/// Beyond the files that are under way together, this many failures in a row show that no server will answer.
const MOST_UNAVAILABLE_IN_A_ROW: u64 = 500;
/// A file can change twice within one tick of its file system's clock, which may also be another host's.
const TICK: i128 = 2 * Time::SECOND;

pub struct Intake {
    /// What is read: the source, or a snapshot of it.
    pub tree: Place,
    pub source: Place,
    /// A directory that the point is to have as [`OUTPUT`]. What the tree has under that name is left out.
    pub output: Option<Place>,
    pub filter: Filter,
    /// Since the parent point.
    pub changes: Option<Changes>,
    /// Every directory is listed though there is a diff.
    pub lists_all: bool,
    pub bandwidth: Bandwidth,
    pub progress: Arc<Progress>,
    pub interrupt: CancellationToken,
}

pub struct Taken {
    pub report: Report,
    /// With what the tree itself tells. Nothing if the run ended early, or was a rehearsal.
    pub record: Option<PointRecord>,
    /// At most this much of the parent point was deleted or overwritten. Some of it may only have been renamed.
    pub most_lost: Amount,
}

/// What decides which files are read.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Terms {
    filter: Filter,
    base: Option<BlobId>,
    must_repair: bool,
    /// A file that last changed before this was at rest when the parent point read it.
    settled_before: Time,
}

struct Walk {
    vault: Arc<Vault>,
    pages: Pages,
    /// Nothing in a rehearsal.
    writer: Option<Arc<Writer>>,
    gear: Arc<Gear>,
    own_address: String,
    source: Place,
    output: OnceLock<Node>,
    terms: Arc<Terms>,
    delegation: Option<Delegation>,
    bandwidth: Bandwidth,
    budget: Arc<Semaphore>,
    storing: Arc<Semaphore>,
    walkers: Arc<Semaphore>,
    progress: Arc<Progress>,
    report: Mutex<Report>,
    tallies: Mutex<(Amount, Amount)>,
    unavailable: Counter,
}

impl Backup {
    pub async fn take_in(&self, intake: Intake) -> Taken {
        let parent = self.parent.as_ref().map(|(_, parent)| parent);
        let walk = Walk::new(&self.repository, Some(self), parent, &intake);
        let walk = Arc::new(match &self.crew {
            Some(crew) => walk.with_crew(crew, &intake),
            None => walk,
        });
        let of_output = |output| Walk::new(&self.repository, Some(self), None, &intake).of_output(output);
        let output = intake.output.clone().map(of_output);
        let lost = async { (self.lost().cancelled().await, self.check().await).1.map(|()| None) };
        let outcome = tokio::select! {
            biased;
            outcome = Box::pin(walk.run(intake, parent, output)) => outcome,
            outcome = lost => outcome,
            error = Box::pin(walk.dispatch(self)) => Err(error),
        };
        walk.conclude(outcome, parent)
    }
}

impl Repository {
    /// Tells what a backup of this source would read, as far as listings show.
    pub async fn rehearse(self: &Arc<Self>, source: &str, intake: Intake) -> Result<Taken> {
        let parent = self.newest(self.lane_of(source)).await?.and_then(|point| point.record.ok());
        let walk = Arc::new(Walk::new(self, None, parent.as_ref(), &intake));
        let outcome = Box::pin(walk.run(intake, parent.as_ref(), None)).await;
        Ok(walk.conclude(outcome, parent.as_ref()))
    }
}

impl Walk {
    fn new(repository: &Repository, backup: Option<&Backup>, parent: Option<&PointRecord>, intake: &Intake) -> Walk {
        let terms = Terms {
            filter: intake.filter.clone().and_trees([output::path()]),
            base: parent.map(|parent| parent.root),
            must_repair: backup.is_some_and(Backup::must_repair),
            settled_before: Time(Time::from_millis(parent.map_or(0, |parent| parent.began)).0 - TICK),
        };
        let walk = Walk::by(repository, terms.into(), &intake.tree, &intake.progress);
        Walk { writer: backup.map(|backup| backup.writer.clone()), bandwidth: intake.bandwidth.clone(), ..walk }
    }

    fn by(repository: &Repository, terms: Arc<Terms>, tree: &Place, progress: &Arc<Progress>) -> Walk {
        let (vault, semaphore) = (repository.vault.clone(), |permits| Arc::new(Semaphore::new(permits)));
        Walk {
            pages: repository.pages.clone(),
            writer: None,
            gear: Arc::new(Gear::new(&vault)),
            own_address: vault.top.store.address(&vault.top.path),
            vault,
            source: tree.clone(),
            output: OnceLock::new(),
            terms,
            delegation: None,
            bandwidth: Bandwidth::default(),
            budget: semaphore(BUDGET),
            storing: semaphore(BUFFERS_BEING_STORED),
            walkers: semaphore(DIRECTORIES_AT_ONCE),
            progress: progress.clone(),
            report: Mutex::new(Report::new(progress.clone())),
            tallies: Mutex::default(),
            unavailable: Counter::default(),
        }
    }

    async fn run(
        self: &Arc<Self>,
        intake: Intake,
        parent: Option<&PointRecord>,
        output: Option<Arc<Walk>>,
    ) -> Result<Option<PointRecord>> {
        let Intake { source, mut changes, lists_all, interrupt, .. } = intake;
        let walked = async {
            let began = Time::now().in_units(Time::MILLISECOND) as i64;
            let (entry, above) = tokio::try_join!(self.source.entry(Detail::Brief), ancestors(&source))?;
            self.check_encryption(&Path::default(), &entry)?;
            let old = match parent {
                Some(parent) => self.unless_damaged(self.pages.top(parent.root).await)?,
                None => None,
            };
            let output = Box::pin(self.take_output(output, old.as_ref(), changes.as_mut())).await?;
            let is_vouched_for = changes.as_ref().is_some_and(|it| !it.is_unknown) && old.is_some();
            let (changes, lists_all) = (changes.map(Arc::new), lists_all || self.terms.must_repair);
            let top = self
                .directory(&Visit { path: Path::default(), entry, old, changes, is_vouched_for, lists_all })
                .await?;
            let Some(writer) = &self.writer else { return Ok(None) };
            let (Amount { files, bytes }, depth, abilities) =
                (top.amount().minus(output), above.len(), self.source.store.abilities());
            let root = writer.put_page(Page { nodes: vec![top], links: Vec::new(), above }.encode_to_vec()).await?;
            let lacks = self.report.lock().failed_paths(MOST_LACKS_RECORDED)?;
            Ok(Some(PointRecord {
                kind: FILES.into(),
                time: began,
                began,
                root,
                depth,
                files,
                bytes,
                is_instant: self.source.store.is_frozen(&self.source.path),
                failed: self.progress.failed.get(),
                lacks: lacks.iter().map(|path| path.as_bytes().into()).collect(),
                time_precision: abilities.time_precision as u64,
                mode_bits: abilities.mode_bits,
                accounts: abilities.accounts.into(),
                ..PointRecord::default()
            }))
        };
        let cause = "interrupted; what was stored is kept, and the same command goes on from there";
        interrupt.run_until_cancelled(walked).await.unwrap_or_else(|| Err(Error::new(ErrorKind::Interrupted, cause)))
    }

    fn conclude(&self, outcome: Result<Option<PointRecord>>, parent: Option<&PointRecord>) -> Taken {
        let mut report = std::mem::replace(&mut *self.report.lock(), Report::new(Arc::default()));
        let before = parent.map(|it| Amount { files: it.files, bytes: it.bytes }).unwrap_or_default();
        let (named, kept) = *self.tallies.lock();
        self.progress.passes.add(1);
        self.progress.is_listed.store(true, Relaxed);
        self.progress.deleted.add(if outcome.is_ok() { before.minus(named).files } else { 0 });
        report.error = outcome.as_ref().err().cloned();
        Taken { report, record: outcome.ok().flatten(), most_lost: before.minus(kept) }
    }

    fn check_encryption(&self, path: &Path, entry: &Entry) -> Result<()> {
        let reason =
            "it is in an encryption zone, and the repository has no key; back it up to a new one with --key-file";
        let is_exposed = entry.is_encrypted && !self.vault.sealer.is_encrypted;
        if is_exposed { Err(self.source.join(path).refusal(reason)) } else { Ok(()) }
    }

    /// What the parent point cannot tell is read from the source.
    fn unless_damaged<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if is_damage(&error) && !self.is_fatal(&error) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn is_fatal(&self, error: &Error) -> bool {
        copy::ends_the_run(error) || self.writer.as_ref().is_some_and(|writer| writer.failure.get().is_some())
    }

    /// Returns `old`, which the point keeps in its place.
    fn fail(&self, path: &Path, old: Option<Node>, error: Error) -> Result<Option<Node>> {
        let is_outage = matches!(error.kind, ErrorKind::Unavailable | ErrorKind::NoKey);
        if self.is_fatal(&error) {
            return Err(error);
        } else if is_outage && self.unavailable.add(1) >= MOST_UNAVAILABLE_IN_A_ROW {
            return Err(Error { kind: ErrorKind::Unreachable, ..error });
        }
        old.iter().for_each(|old| self.tally(old.amount(), old.amount()));
        self.report.lock().add_failure(&Failure { path: path.clone(), error }).map(|()| old)
    }

    /// Of the parent point's files: those that still have their names, and those that still have their bytes too.
    fn tally(&self, named: Amount, kept: Amount) {
        let mut tallies = self.tallies.lock();
        *tallies = (tallies.0.plus(named), tallies.1.plus(kept));
    }

    fn vanished(&self, path: &Path) {
        tracing::info!("{} was gone before it could be read", self.source.join(path));
        self.progress.vanished.add(1);
    }

    fn record(&self, path: &Path, action: Action, bytes: u64) -> Result<()> {
        if self.writer.is_some() {
            tracing::info!("{action:?} {path}");
            return Ok(());
        }
        self.report.lock().add_change(&Change { path: path.clone(), kind: Kind::File, action, bytes })
    }

    async fn pay(&self, bytes: usize) {
        self.unavailable.reset();
        self.progress.bytes_done.add(bytes as u64);
        self.bandwidth.pay(bytes).await;
    }
}
