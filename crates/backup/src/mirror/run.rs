//! One backup to a mirror, from the lock to the new point.
//!
//! A snapshot of the mirror is taken under a pending name, and gets its own once the run has seen that it still holds
//! the lock and that nothing in the snapshot is someone else's.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use copy::{Amount, Failure, Keeping, Mode, Options, Report, Tenure};
use jiff::Timestamp;
use store::{Detail, Difference, Error, ErrorKind, Name, Place, Result, Setting};

use super::base::{Common, Start};
use super::ledger::Ledger;
use super::names::{Role, Snapshot};
use super::records::{self, MirrorState, PointRecord, SourceRecord, Writers};
use super::strangers::Inquiry;
use super::update::{Planner, Update};
use super::{Mirror, filter, loss, pruning};
use crate::checksums::Checksums;
use crate::retention::Retention;
use crate::snapshotted::{Snapshotted, keeper};
use crate::{Pruned, Watch};

/// Of failed or open files. A record of more says only that there are more.
const MOST_PATHS_RECORDED: usize = 10_000;

pub struct Request {
    pub source: Place,
    pub target: Place,
    pub exclude: Vec<String>,
    /// Keep what others have changed in a pinned snapshot, and go on.
    pub overwrite_target: bool,
    pub allow_mass_delete: bool,
    pub allow_decrypt: bool,
    pub pin: bool,
    /// How often the whole trees are compared though there is a diff.
    pub compare_every: Option<Duration>,
    pub bandwidth: Option<NonZeroU64>,
    pub retention: Retention,
    pub dry_run: bool,
}

pub struct BackedUp {
    /// Nothing in a dry run, or if the copy ended early.
    pub point: Option<String>,
    pub is_complete: bool,
    /// The snapshot that was copied.
    pub from: Place,
    pub report: Report,
    /// Files that the mirror has, and of which the source gave no checksum.
    pub unrecorded: Vec<Failure>,
    /// Why the whole trees were compared, if they were.
    pub compared: Option<&'static str>,
    /// The snapshot with what the target held that was not howdah's.
    pub saved: Option<String>,
    pub alert: Option<String>,
    pub pruned: Result<Pruned>,
}

pub struct Stopped {
    pub error: Error,
    /// What others have changed in the mirror, or the first of very much.
    pub changes: Vec<Difference>,
}

impl From<Error> for Stopped {
    fn from(error: Error) -> Stopped {
        Stopped { error, changes: Vec::new() }
    }
}

struct Run<'a> {
    request: &'a Request,
    source: Mirror,
    mirror: Mirror,
    tenure: Arc<Tenure>,
    start: Start,
    watch: &'a Watch,
}

pub async fn back_up(request: &Request, watch: &Watch) -> Result<BackedUp, Stopped> {
    let Request { source, target, .. } = request;
    filter(&request.exclude)?;
    let is_new = check_sides(source, target).await?;
    if request.dry_run {
        return rehearse(request, watch).await;
    }
    let source = Mirror(Snapshotted::find_or_allow(source).await?);
    target.make_with_parents(records::PRIVATE, 0o755).await?;
    let mirror = Mirror(Snapshotted::find_or_allow(target).await?);
    mirror.records().make_directory(records::PRIVATE).await?;
    let tenure = Arc::new(Tenure::take(&mirror.records(), &watch.interrupt).await?);
    let outcome = async {
        check_apart(&source, &mirror, &tenure).await?;
        let start = Start::find(&source, &mirror).await?;
        Run { request, source, mirror: mirror.clone(), tenure: tenure.clone(), start, watch }.run().await
    };
    let outcome = outcome.await.map_err(|stopped| Stopped { error: tenure.loss().unwrap_or(stopped.error), ..stopped });
    let released = tenure.release().await;
    if outcome.is_err() {
        // These go only if they are empty, which is when a target that was refused has never been a mirror.
        for made in [Some(mirror.records()), is_new.then(|| target.clone())].into_iter().flatten() {
            let _ = made.remove(false).await;
        }
    }
    outcome.and_then(|backed_up| Ok(released.map(|()| backed_up)?))
}

/// Returns whether the target is missing.
async fn check_sides(source: &Place, target: &Place) -> Result<bool> {
    for place in [source, target] {
        if keeper(place).is_err() || place.store.is_frozen(&place.path) {
            return Err(
                place.error(ErrorKind::Invalid, "a backup is from one live hdfs:// directory to another; or use copy")
            );
        }
    }
    let (from, to) = tokio::try_join!(source.stat(Detail::Brief), target.stat(Detail::Brief))?;
    let from = from.ok_or_else(|| source.refusal("no such directory; check the path"))?;
    let is_new = to.is_none();
    match [(source, Some(from)), (target, to)]
        .into_iter()
        .find(|(_, it)| it.as_ref().is_some_and(|it| !it.is_directory()))
    {
        Some((place, _)) => Err(place.error(ErrorKind::Invalid, "it is not a directory; name one")),
        None => Ok(is_new),
    }
}

/// Two names may lead to one cluster. Then the source's side sees the lock too.
async fn check_apart(source: &Mirror, mirror: &Mirror, tenure: &Tenure) -> Result<()> {
    let (root, lock) = (&source.0.root, tenure.staging().path.clone());
    if root.path != mirror.0.root.path || !root.at(lock).stat(Detail::Brief).await.is_ok_and(|it| it.is_some()) {
        return Ok(());
    }
    let reason = "it shares its snapshots with the source, so one is in the other or both are in one; name another";
    Err(mirror.0.live().refusal(reason))
}

fn options(request: &Request) -> Result<Options> {
    Ok(Options {
        keeping: Keeping::AllWithPolicies,
        delete: true,
        allow_mass_delete: request.allow_mass_delete,
        // The points hold what is deleted.
        skip_trash: true,
        allow_decrypt: request.allow_decrypt,
        filter: filter(&request.exclude)?,
        bandwidth: request.bandwidth,
        ..Options::default()
    })
}

/// It takes no snapshot, so it compares the live source, and shows a rename as a copy and a delete.
async fn rehearse(request: &Request, watch: &Watch) -> Result<BackedUp, Stopped> {
    let (source, target) = tokio::try_join!(Snapshotted::find(&request.source), Snapshotted::find(&request.target))?;
    if let Some((source, mirror)) = source.map(Mirror).zip(target.map(Mirror)).filter(|_| !request.overwrite_target) {
        let start = Start::find(&source, &mirror).await?;
        let inquiry = inquiry(request, (&source, &mirror), &start, start.cut_off, None).await?;
        refuse_if_any(request, strangers(&mirror, &start, &inquiry, None).await?)?;
    }
    let options = Options { mode: Mode::DryRun, ..options(request)? };
    let from = request.source.clone();
    let report =
        copy::run(from.clone(), request.target.clone(), options, watch.progress.clone(), &watch.interrupt).await;
    let (is_complete, unrecorded, pruned) = (report.is_complete(), Vec::new(), Ok(Pruned::default()));
    Ok(BackedUp {
        point: None,
        is_complete,
        from,
        report,
        unrecorded,
        compared: None,
        saved: None,
        alert: None,
        pruned,
    })
}

/// About the mirror's snapshot `now`, or else its live tree, while the source's snapshot `copying` is being copied.
async fn inquiry(
    request: &Request,
    (source, mirror): (&Mirror, &Mirror),
    start: &Start,
    copying: Option<Snapshot>,
    now: Option<&Name>,
) -> Result<Inquiry> {
    let source = match copying.map(Snapshot::name) {
        Some(name) if source.0.identity(&name).await?.is_some() => Some(source.0.at(&name)),
        gone => gone.map(|_| source.0.live()),
    };
    Ok(Inquiry {
        before: start.reference.map(|reference| mirror.0.at(&reference.name())),
        now: now.map_or_else(|| mirror.0.live(), |now| mirror.0.at(now)),
        source,
        base: start.common.map(|common| mirror.0.at(&common.snapshot().name())),
        filter: filter(&request.exclude)?,
    })
}

async fn strangers(mirror: &Mirror, start: &Start, inquiry: &Inquiry, now: Option<&Name>) -> Result<Vec<Difference>> {
    match start.reference {
        Some(reference) => inquiry.run(mirror.0.differences(&reference.name(), now).await?).await,
        // It is being adopted.
        None if inquiry.source.is_none() => Ok(Vec::new()),
        None => inquiry.run(None).await,
    }
}

fn refuse_if_any(request: &Request, changes: Vec<Difference>) -> Result<(), Stopped> {
    let reason = "someone else has changed it, so it may be in use. To bring those changes to the source, swap source \
                  and target. To keep them in a pinned snapshot and go on, add --overwrite-target";
    if changes.is_empty() { Ok(()) } else { Err(Stopped { error: request.target.refusal(reason), changes }) }
}

impl Run<'_> {
    async fn run(mut self) -> Result<BackedUp, Stopped> {
        let saved = self.secure_the_mirror().await?;
        let source = self.snapshot_the_source().await?;
        let (request, snapshot, live) = (self.request, self.start.snapshot, self.mirror.0.live());
        let options = Options { tenure: Some(self.tenure.clone()), wants_crcs: true, ..options(request)? };
        let planner = Planner { request, source: &self.source, mirror: &self.mirror, start: &self.start };
        let Update { mut options, compares: compared, notes } = planner.prepare(options).await?;
        let (from, ledger) = (self.source.0.at(&snapshot.name()), Arc::new(self.ledger(compared.is_some()).await?));
        let observer = ledger.clone();
        options.observer = Some(Arc::new(move |visit| observer.record(visit)));
        let mut report =
            copy::run(from.clone(), live.clone(), options, self.watch.progress.clone(), self.tenure.stop()).await;
        report.error = self.tenure.loss().or(report.error);
        let (unrecorded, pruned) = (Vec::new(), Ok(Pruned::default()));
        let mut done = BackedUp {
            point: None,
            is_complete: false,
            from,
            report,
            unrecorded,
            compared,
            saved,
            alert: None,
            pruned,
        };
        if done.report.ended_early() {
            return Ok(done);
        }
        done.unrecorded = ledger.complete(&done.from, &self.tenure).await?;
        done.is_complete = done.report.is_complete() && done.unrecorded.is_empty();
        self.record_checksums(&ledger, &done, &notes).await?;
        done.alert = self.commit(source, &ledger, &done).await?;
        done.point = Some(snapshot.to_string());
        done.pruned = self.tidy().await;
        Ok(done)
    }

    /// Makes sure that all that the mirror holds is in a snapshot, or is howdah's to replace. Names a saved snapshot.
    async fn secure_the_mirror(&mut self) -> Result<Option<String>, Stopped> {
        self.delete_own(Role::Pending, None).await?;
        let (start, live) = (&self.start, self.mirror.0.live());
        let inquiry = inquiry(self.request, (&self.source, &self.mirror), start, start.cut_off, None).await?;
        let changes = strangers(&self.mirror, start, &inquiry, None).await?;
        let is_adopted = start.reference.is_none() && start.cut_off.is_none() && has_data(&live).await?;
        let is_saved = is_adopted || !changes.is_empty();
        if !self.request.overwrite_target {
            refuse_if_any(self.request, changes)?;
        }
        if start.state.is_none() {
            self.begin_records().await?;
        }
        let snapshot = start.snapshot.with(if is_saved { Role::Saved } else { Role::Checkpoint });
        if is_saved {
            let reason =
                if is_adopted { "the target before its first backup" } else { "changes that a backup overwrote" };
            self.mirror.write_pin(&snapshot.to_string(), reason, Some(&self.tenure)).await?;
            self.mirror.0.take(&snapshot.name()).await?;
        } else if start.cut_off.is_some() {
            let pending = self.take_pending(start.cut_off).await?;
            self.mirror.0.rename(&pending, &snapshot.name()).await?;
        } else {
            return Ok(None);
        }
        self.start.reference = Some(snapshot);
        self.start.own.push(snapshot);
        self.delete_own(Role::Checkpoint, Some(snapshot)).await?;
        Ok(is_saved.then(|| snapshot.to_string()))
    }

    /// If someone has deleted the records, the pins come back from the newest point.
    async fn begin_records(&self) -> Result<()> {
        if let Some((last, _)) = &self.start.last {
            for (name, reason) in Mirror::pins(&self.mirror.0.at(&last.name())).await? {
                self.mirror.write_pin(&name, &reason, Some(&self.tenure)).await?;
            }
        }
        // What is staged must not go to archive disks that this cluster may lack. It is no matter if policies are off.
        let _ = self.mirror.records().set(Setting::StoragePolicy(store::ON_DISK)).await;
        self.write_state(None).await
    }

    async fn write_state(&self, applying: Option<Snapshot>) -> Result<()> {
        let (mirror, inode) = (self.start.snapshot.mirror, self.mirror.records().entry(Detail::Brief).await?.id);
        let state = MirrorState { mirror, inode, applying: applying.map(|snapshot| snapshot.to_string()) };
        records::write(&records::place(&self.mirror.0.live(), records::STATE), &state, Some(&self.tenure)).await
    }

    /// The snapshot is named in the state before it is taken, so however many runs die, the source keeps one.
    async fn snapshot_the_source(&self) -> Result<SourceRecord> {
        let (directory, name) = (&self.source.0, self.start.snapshot.name());
        if let Some(old) = self.start.unfinished.map(Snapshot::name)
            && directory.identity(&old).await?.is_some()
        {
            self.tenure.renew().await?;
            directory.delete(&old).await?;
        }
        self.write_state(Some(self.start.snapshot)).await?;
        directory.take(&name).await?;
        let (identity, open) = tokio::try_join!(directory.identity(&name), directory.open_files())?;

        let writers = match open.filter(|files| files.len() <= MOST_PATHS_RECORDED) {
            Some(files) => Writers::Hold(files.iter().map(records::text).collect()),
            None => directory.bytes_in(&name).await?.map_or(Writers::Unknown, Writers::BytesThen),
        };
        let snapshot =
            identity.ok_or_else(|| directory.at(&name).error(ErrorKind::NotFound, "someone deleted it at once"))?;
        let (root, below) = (records::text(&directory.root.path), records::text(&directory.below));
        Ok(SourceRecord { url: self.request.source.to_string(), root, below, snapshot, writers })
    }

    async fn ledger(&self, is_whole: bool) -> Result<Ledger> {
        let known = async |tree: Place, is_wanted: bool| match is_wanted {
            true => Checksums::load(&records::place(&tree, records::CHECKSUMS)).await.unwrap_or_else(|error| {
                tracing::warn!("the checksums are taken anew: {error}");
                Checksums::default()
            }),
            false => Checksums::default(),
        };
        let is_reversed = matches!(self.start.common, Some(Common::Reversed(_)));
        Ledger::new([known(self.mirror.0.live(), is_whole).await, known(self.source.0.live(), is_reversed).await])
    }

    async fn record_checksums(&self, ledger: &Ledger, done: &BackedUp, notes: &[Name]) -> Result<()> {
        let [checksums, damage] =
            [records::CHECKSUMS, records::DAMAGE].map(|it| records::place(&self.mirror.0.live(), it));
        let replaces_all = done.compared.is_some() && done.is_complete;
        let old = if replaces_all { records::names_in(&checksums).await? } else { Vec::new() };
        ledger
            .publish(&checksums.child(&Name::own(format!("{:06}", self.start.snapshot.number))), &self.tenure)
            .await?;
        let answered = notes.iter().filter(|_| done.is_complete).map(|name| damage.child(name));
        for spent in Vec::from_iter(old.iter().map(|name| checksums.child(name)).chain(answered)) {
            spent.rename(&self.tenure.stage(), false).await?;
        }
        Ok(())
    }

    /// Returns an alert, if much of the point before is gone.
    async fn commit(&self, source: SourceRecord, ledger: &Ledger, done: &BackedUp) -> Result<Option<String>, Stopped> {
        let (snapshot, last, live) = (self.start.snapshot, self.start.last.as_ref(), self.mirror.0.live());
        let (before, lost) = match last {
            Some((last, record)) => (record.amount, self.lost_since(*last).await?),
            None => Default::default(),
        };
        let lacks = done.report.failed_paths(MOST_PATHS_RECORDED)?;
        let lacks = lacks.iter().chain(done.unrecorded.iter().map(|it| &it.path)).take(MOST_PATHS_RECORDED);
        let lacks: Vec<_> = lacks.map(records::text).collect();
        let failed = done.report.counts.failed.get() + done.unrecorded.len() as u64;
        let (now, totals) = (Timestamp::now().as_millisecond(), ledger.totals());
        let staging = self.tenure.staging().path.below(&self.mirror.records().path).unwrap_or_default();
        let record = PointRecord {
            name: snapshot.to_string(),
            staging: records::text(&staging),
            source,
            exclude: self.request.exclude.clone(),
            amount: if done.compared.is_some() { totals.seen } else { before.minus(lost).plus(totals.added) },
            failed,
            is_behind: done.report.error.is_some() || (lacks.len() as u64) < failed,
            lacks,
            compared: last
                .filter(|_| done.compared.is_none())
                .map_or((now, 0), |(_, it)| (it.compared.0, it.compared.1 + 1)),
        };
        records::write(&records::place(&live, records::POINT), &record, Some(&self.tenure)).await?;
        let alert = self.pin_if_alarming(lost, before).await?;
        if self.request.pin {
            self.mirror.write_pin(&record.name, "asked for", Some(&self.tenure)).await?;
        }
        let pending = self.take_pending(Some(snapshot)).await?;
        self.mirror.0.rename(&pending, &snapshot.name()).await?;
        Ok(alert)
    }

    async fn lost_since(&self, point: Snapshot) -> Result<Amount> {
        let differences = self.mirror.0.differences(&point.name(), None).await?.unwrap_or_default();
        loss::measure(&self.mirror.0.at(&point.name()), &differences, &filter(&self.request.exclude)?).await
    }

    async fn pin_if_alarming(&self, lost: Amount, of: Amount) -> Result<Option<String>> {
        let Some((last, _)) = self.start.last.as_ref().filter(|_| loss::is_alarming(lost, of)) else { return Ok(None) };
        let harm = format!(
            "{} of its {} files, and {} of its {} bytes, were deleted or overwritten",
            lost.files, of.files, lost.bytes, of.bytes
        );
        self.mirror.write_pin(&last.to_string(), &harm, Some(&self.tenure)).await?;
        Ok(Some(format!(
            "{last} is now pinned, because {harm}; if that was meant, lift the pin with `howdah pin --remove`"
        )))
    }

    async fn take_pending(&self, copying: Option<Snapshot>) -> Result<Name, Stopped> {
        let name = self.start.snapshot.with(Role::Pending).name();
        self.tenure.renew().await?;
        self.mirror.0.take(&name).await?;
        let checked = async {
            self.tenure.renew().await?;
            let inquiry =
                inquiry(self.request, (&self.source, &self.mirror), &self.start, copying, Some(&name)).await?;
            refuse_if_any(self.request, strangers(&self.mirror, &self.start, &inquiry, Some(&name)).await?)
        };
        if let Err(stopped) = checked.await {
            // If this fails too, the next run does it.
            let _ = self.mirror.0.delete(&name).await;
            return Err(stopped);
        }
        Ok(name)
    }

    async fn delete_own(&mut self, role: Role, but: Option<Snapshot>) -> Result<()> {
        for snapshot in Vec::from_iter(self.start.own.extract_if(.., |it| it.role == role && Some(*it) != but)) {
            self.tenure.renew().await?;
            self.mirror.0.delete(&snapshot.name()).await?;
        }
        Ok(())
    }

    async fn tidy(&mut self) -> Result<Pruned> {
        self.delete_own(Role::Checkpoint, None).await?;
        if self.request.retention.keeps_all() {
            return Ok(Pruned::default());
        }
        pruning::prune(&self.mirror, Some(&self.source.0), &self.request.retention, Some(&self.tenure)).await
    }
}

async fn has_data(directory: &Place) -> Result<bool> {
    let mut listing = directory.list(Detail::Brief);
    let first = listing.rest_if_at_most(1).await?;
    Ok(first.is_none_or(|names| names.iter().any(|(name, _)| name.as_bytes() != records::RECORDS.as_bytes())))
}
