//! One backup to a mirror, from the lock to the new point.
//!
//! A snapshot of the mirror is taken under a pending name, and gets its own once the run has seen that it still holds
//! the lock and that nothing in the snapshot is someone else's.

use std::sync::Arc;

use copy::{Homecoming, Mode, Options, SnapshotDiff, Tenure};
use store::{Detail, ErrorKind, Place, Result};

use super::base::{Common, Start};
use super::ledger::Ledger;
use super::records::{self, MirrorState};
use super::request::{BackedUp, Request, Stopped, options};
use super::sides::{check_apart, check_sides};
use super::update::{Planner, Update};
use super::{Mirror, filter, home, pruning, securing};
use crate::checksums::Checksums;
use crate::commands::Bracket;
use crate::group::check_none_is_excluded;
use crate::names::{Role, Snapshot};
use crate::origin::SourceRecord;
use crate::snapshotted::Snapshotted;
use crate::{Pruned, Watch};

pub(super) struct Run<'a> {
    pub request: &'a Request,
    pub source: Mirror,
    pub mirror: Mirror,
    pub tenure: Arc<Tenure>,
    pub start: Start,
    pub homecoming: Option<Homecoming>,
    pub bracket: &'a Bracket<'a>,
    pub watch: &'a Watch,
}

pub async fn back_up(request: &Request, watch: &Watch) -> Result<BackedUp, Stopped> {
    let bracket = Bracket::new(&request.commands, watch);
    let mut outcome = lock_and_run(request, &bracket, watch).await;
    bracket.conclude(outcome.as_mut().map(|done| &mut done.after).map_err(|stopped| &mut stopped.error)).await;
    outcome
}

async fn lock_and_run(request: &Request, bracket: &Bracket<'_>, watch: &Watch) -> Result<BackedUp, Stopped> {
    let Request { source, target, .. } = request;
    check_none_is_excluded(source, &filter(&request.exclude)?)?;
    check_sides(source, target).await?;
    if request.dry_run {
        return rehearse(request, watch).await;
    }
    let source = Mirror::new(Snapshotted::find_or_allow(source).await?);
    let made = target.make_with_parents(records::PRIVATE, 0o755).await?;
    let mirror = Mirror::new(Snapshotted::find_or_allow(target).await?);
    mirror.records().make_directory(records::PRIVATE).await?;
    let tenure = Arc::new(Tenure::take(&mirror.records(), &watch.interrupt).await?);
    let outcome = async {
        check_apart(&source, &mirror, &tenure).await?;
        let (start, homecoming) = tokio::try_join!(Start::find(&source, &mirror), home::failback(&source, target))?;
        Run { request, source, mirror: mirror.clone(), tenure: tenure.clone(), start, homecoming, bracket, watch }
            .run()
            .await
    };
    let outcome = outcome.await.map_err(|stopped| Stopped { error: tenure.loss().unwrap_or(stopped.error), ..stopped });
    let released = tenure.release().await;
    if outcome.is_err() {
        // These go only if they are empty, which is when a target that was refused has never been a mirror.
        for made in [&mirror.records()].into_iter().chain(&made) {
            let _ = made.remove(false).await;
        }
    }
    outcome.and_then(|backed_up| Ok(released.map(|()| backed_up)?))
}

/// It takes no snapshot, so it compares the live source, and shows a rename as a copy and a delete.
async fn rehearse(request: &Request, watch: &Watch) -> Result<BackedUp, Stopped> {
    let (source, target) = tokio::try_join!(Snapshotted::find(&request.source), Snapshotted::find(&request.target))?;
    if let Some((source, mirror)) =
        source.map(Mirror::new).zip(target.map(Mirror::new)).filter(|_| !request.overwrite_target)
    {
        let start = Start::find(&source, &mirror).await?;
        securing::objection(request, (&source, &mirror), &start).await?.map_or(Ok(()), Err)?;
    }
    let options = Options { mode: Mode::DryRun, ..options(request)? };
    let from = request.source.clone();
    let report =
        copy::run(from.clone(), request.target.clone(), options, watch.progress.clone(), &watch.interrupt).await;
    Ok(BackedUp::without_a_point(from, report))
}

impl Run<'_> {
    async fn run(mut self) -> Result<BackedUp, Stopped> {
        let saved = self.secure_the_mirror().await?;
        let source = self.snapshot_the_source().await?;
        let (request, snapshot, live) = (self.request, self.start.snapshot, self.mirror.live());
        let (tenure, homecoming) = (Some(self.tenure.clone()), self.homecoming.clone());
        let plain = Options { tenure, homecoming, wants_crcs: true, ..options(request)? };
        let planner = Planner { request, source: &self.source, mirror: &self.mirror, start: &self.start };
        let Update { mut options, compares: compared, notes } = planner.prepare(plain.clone()).await?;
        let (from, ledger) = (self.source.at(snapshot), Arc::new(self.ledger(compared.is_some()).await?));
        let observer = ledger.clone();
        options.crew = self.watch.crew.clone();
        options.observer = Some(Arc::new(move |visit| observer.record(visit)));
        let mut report =
            copy::run(from.clone(), live.clone(), options, self.watch.progress.clone(), self.tenure.stop()).await;
        report.error = self.tenure.loss().or(report.error);
        let mut done = BackedUp { is_complete: false, compared, saved, ..BackedUp::without_a_point(from, report) };
        if done.report.ended_early() {
            if done.report.error.as_ref().is_some_and(|error| error.kind == ErrorKind::Refused) {
                self.take_back_renames(&plain).await?;
            }

            return Ok(done);
        }
        done.unrecorded = ledger.complete(&done.from, &self.tenure).await?;
        done.is_complete = done.report.is_complete() && done.unrecorded.is_empty();
        self.record_checksums(&ledger, &done, &notes).await?;
        Box::pin(self.replace_output(&mut done)).await?;
        done.alert = self.commit(source, &ledger, &done).await?;
        done.point = Some(snapshot.to_string());
        done.pruned = self.tidy().await;
        Ok(done)
    }

    /// They come before the deletes are weighed, and a refused run is to leave a mirror that can be used.
    async fn take_back_renames(&self, options: &Options) -> Result<()> {
        let Some(reference) = self.start.reference.filter(|_| self.tenure.loss().is_none()) else { return Ok(()) };
        let changes = self.mirror.changes(reference, None, &options.filter).await?;
        SnapshotDiff::backwards(changes.unwrap_or_default()).rename(&self.mirror.live(), options).await
    }

    pub(super) async fn write_state(&self, applying: Option<Snapshot>) -> Result<()> {
        let (mirror, inode) = (self.start.snapshot.mirror, self.mirror.records().entry(Detail::Brief).await?.id);
        let state = MirrorState { mirror, inode, applying: applying.map(|snapshot| snapshot.to_string()) };
        records::write(&records::place(&self.mirror.live(), records::STATE), &state, Some(&self.tenure)).await
    }

    /// The snapshot is named in the state before it is taken, so however many runs die, the source keeps one.
    async fn snapshot_the_source(&mut self) -> Result<SourceRecord> {
        let (directory, bracket, stop) = (self.source.directory.clone(), self.bracket, self.tenure.stop().clone());
        if let Some(old) = self.start.unfinished.map(Snapshot::name)
            && directory.names().await?.contains(&old)
        {
            self.tenure.renew().await?;
            directory.delete(&old).await?;
        }
        let take = async {
            // `before` may have taken long, and the name tells the time.
            self.start.snapshot = Snapshot::new(self.start.snapshot.number, self.start.snapshot.mirror);
            self.write_state(Some(self.start.snapshot)).await?;
            directory.take(&self.start.snapshot.name()).await
        };
        let taken = bracket.open(&stop, take).await;
        let described = async {
            taken?;
            SourceRecord::describe(self.request.source.to_string(), &directory, &self.start.snapshot.name()).await
        };
        tokio::join!(bracket.close(), described).1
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
        Ledger::new([known(self.mirror.live(), is_whole).await, known(self.source.live(), is_reversed).await])
    }

    pub(super) async fn delete_own(&mut self, role: Role, but: Option<Snapshot>) -> Result<()> {
        for snapshot in Vec::from_iter(self.start.own.extract_if(.., |it| it.role == role && Some(*it) != but)) {
            self.tenure.renew().await?;
            self.mirror.directory.delete(&snapshot.name()).await?;
        }
        Ok(())
    }

    async fn tidy(&mut self) -> Result<Pruned> {
        self.delete_own(Role::Checkpoint, None).await?;
        if self.request.retention.keeps_all() {
            return Ok(Pruned::default());
        }
        pruning::prune(&self.mirror, Some(&self.request.source), &self.request.retention, Some(&self.tenure)).await
    }
}
