//! Nothing that someone else wrote to a mirror is overwritten before a pinned snapshot has it.

use std::sync::Arc;

use copy::{Comparison, Mode, Options, Whose};
use futures_util::future::ready;
use futures_util::{StreamExt, TryStreamExt};
use store::{Detail, Difference, ErrorKind, Name, Path, Place, Result, Setting};

use super::base::Start;
use super::follow::Audit;
use super::request::{Request, Stopped, options};
use super::run::Run;
use super::strangers::{Inquiry, MOST_FOUND};
use super::{Mirror, filter, records};
use crate::names::{Role, Snapshot};
use crate::{recorded, tree};

const OVERWRITE: &str = "To keep them in a pinned snapshot and go on, add --overwrite-target";

/// Why a run may not write to the mirror, if there is a reason.
pub(super) async fn objection(request: &Request, sides: (&Mirror, &Mirror), start: &Start) -> Result<Option<Stopped>> {
    let audit = (start.journal.len() > 0).then(|| Audit::begin(&start.journal));
    let inquiry = Inquiry { audit, ..inquiry(request, sides, start, start.cut_off, None).await? };
    match refuse_if_any(&request.target, strangers(sides.1, start, &inquiry, None).await?) {
        Ok(()) => never_backed_up(request, start).await,
        Err(stopped) => Ok(Some(stopped)),
    }
}

/// The last backup between the two sides vouches neither for what it left out nor, going back, for what it failed on.
async fn never_backed_up(request: &Request, start: &Start) -> Result<Option<Stopped>> {
    let Some(record) = start.reversed.as_ref().or(start.last.as_ref().map(|(_, record)| record)) else {
        return Ok(None);
    };
    let stop = |reason: String, changes| Stopped { error: request.target.refusal(reason), changes };
    if start.reversed.is_some() && record.failed > 0 {
        let reason = format!("its last backup was incomplete, so it may have the only copy of these. {OVERWRITE}");
        return Ok(Some(stop(reason, recorded::paths(&record.lacks).map(Difference::Modified).collect())));
    }
    let Some(dropped) = record.exclude.iter().find(|it| !request.exclude.contains(it)) else { return Ok(None) };
    let (before, files) =
        (filter(&record.exclude)?, tree::files(&request.target, &Path::default(), &filter(&request.exclude)?));
    let unseen = files.try_filter(|(path, _)| ready(before.leaves_out_entry(path, Whose::Target, false)));
    let changes: Vec<_> = unseen.map_ok(|(path, _)| Difference::Created(path)).take(MOST_FOUND).try_collect().await?;
    let reason = format!(
        "the last backup left these out. To leave them alone, add its exclusions, such as --exclude {dropped:?}. {OVERWRITE}"
    );
    Ok((!changes.is_empty()).then(|| stop(reason, changes)))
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
        Some(name) if source.directory.identity(&name).await?.is_some() => Some(source.directory.at(&name)),
        gone => gone.map(|_| source.live()),
    };
    Ok(Inquiry {
        before: start.reference.map(|reference| mirror.at(reference)),
        now: now.map_or_else(|| mirror.live(), |now| mirror.directory.at(now)),
        source,
        base: start.common.map(|common| mirror.at(common.snapshot())),
        audit: None,
        filter: filter(&request.exclude)?,
    })
}

async fn strangers(mirror: &Mirror, start: &Start, inquiry: &Inquiry, now: Option<&Name>) -> Result<Vec<Difference>> {
    match start.reference {
        Some(reference) => inquiry.run(mirror.changes(reference, now, &inquiry.filter).await?).await,
        // It is being adopted.
        None if inquiry.source.is_none() => Ok(Vec::new()),
        None => inquiry.run(None).await,
    }
}

pub(super) fn refuse_if_any(mirror: &Place, changes: Vec<Difference>) -> Result<(), Stopped> {
    let reason = format!(
        "someone else has changed it, so it may be in use. To bring those changes to the source, swap source and \
         target. {OVERWRITE}"
    );
    if changes.is_empty() { Ok(()) } else { Err(Stopped { error: mirror.refusal(reason), changes }) }
}

impl Run<'_> {
    /// Makes sure that all that the mirror holds is in a snapshot, or is howdah's to replace. Names a saved snapshot.
    pub(super) async fn secure_the_mirror(&mut self) -> Result<Option<String>, Stopped> {
        let saved = self.secure().await?;
        self.list_what_was_followed().await?;
        Ok(saved)
    }

    /// As much of that as following needs, which removes nothing that no point holds.
    pub(super) async fn secure(&mut self) -> Result<Option<String>, Stopped> {
        self.delete_own(Role::Pending, None).await?;
        self.settle_following().await?;
        let (start, live) = (&self.start, self.mirror.live());
        let objection = objection(self.request, (&self.source, &self.mirror), start).await?;

        let is_adopted = start.reference.is_none() && start.cut_off.is_none() && has_data(&live).await?;
        let is_saved = is_adopted || objection.is_some();
        objection.filter(|_| !self.request.overwrite_target).map_or(Ok(()), Err)?;
        if is_adopted {
            self.check_adoption().await?;
        }
        if start.state.is_none() {
            self.begin_records().await?;
        }
        let snapshot = start.snapshot.with(if is_saved { Role::Saved } else { Role::Checkpoint });
        if is_saved {
            let reason =
                if is_adopted { "the target before its first backup" } else { "changes that a backup overwrote" };
            self.mirror.write_pin(&snapshot.to_string(), reason, Some(&self.tenure)).await?;
            self.mirror.directory.take(&snapshot.name()).await?;
        } else if start.cut_off.is_some() {
            let pending = self.take_pending(start.cut_off).await?;
            self.mirror.directory.rename(&pending, &snapshot.name()).await?;
        } else {
            return Ok(None);
        }
        self.start.reference = Some(snapshot);
        self.start.own.push(snapshot);
        self.delete_own(Role::Checkpoint, Some(snapshot)).await?;
        Ok(is_saved.then(|| snapshot.to_string()))
    }

    /// A mistyped target is refused before it gets a snapshot, which would keep it from being deleted.
    async fn check_adoption(&self) -> Result<()> {
        let (mode, comparison) = (Mode::DryRun, Comparison::Existence);
        let options = Options { mode, comparison, skip_space_check: true, ..options(self.request)? };
        let (source, target) = (self.source.live(), self.mirror.live());
        let report = copy::run(source, target, options, Arc::default(), &self.watch.interrupt).await;
        report.error.filter(|error| error.kind == ErrorKind::Refused).map_or(Ok(()), Err)
    }

    /// If someone has deleted the records, the pins come back from the newest point.
    async fn begin_records(&self) -> Result<()> {
        if let Some((last, _)) = &self.start.last {
            for (name, reason) in Mirror::pins(&self.mirror.at(*last)).await? {
                self.mirror.write_pin(&name, &reason, Some(&self.tenure)).await?;
            }
        }
        // What is staged must not go to archive disks that this cluster may lack. It is no matter if policies are off.
        let _ = self.mirror.records().set(Setting::StoragePolicy(store::ON_DISK)).await;
        self.write_state(None).await
    }

    pub(super) async fn take_pending(&self, copying: Option<Snapshot>) -> Result<Name, Stopped> {
        let name = self.start.snapshot.with(Role::Pending).name();
        self.tenure.renew().await?;
        self.mirror.directory.take(&name).await?;
        let checked = async {
            self.tenure.renew().await?;
            let inquiry =
                inquiry(self.request, (&self.source, &self.mirror), &self.start, copying, Some(&name)).await?;
            refuse_if_any(&self.request.target, strangers(&self.mirror, &self.start, &inquiry, Some(&name)).await?)
        };
        if let Err(stopped) = checked.await {
            // If this fails too, the next run does it.
            let _ = self.mirror.directory.delete(&name).await;
            return Err(stopped);
        }
        Ok(name)
    }
}

async fn has_data(directory: &Place) -> Result<bool> {
    let mut listing = directory.list(Detail::Brief);
    let first = listing.rest_if_at_most(1).await?;
    Ok(first.is_none_or(|names| names.iter().any(|(name, _)| name.as_bytes() != records::RECORDS.as_bytes())))
}
