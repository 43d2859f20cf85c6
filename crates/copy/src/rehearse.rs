//! Tells what a plan would change, and changes nothing.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use store::{Described, Detail, Kind, Path, Place, Result};

use crate::access::{Kept, permitted};
use crate::compare::{Need, Pair};
use crate::execute::files_at_once;
use crate::job::{Job, ends_the_run};
use crate::plan::{FileOp, Occupant, Op};
use crate::preflight::Tops;
use crate::spool::Spool;
use crate::{Action, Attribute, Change, Mode};

pub(crate) fn top(job: &Job, tops: &Tops) {
    // A listing does not describe its own top.
    if !tops.source.entry.is_directory() || job.rules.is_blind || job.options.leaves_existing {
        return;
    }
    directory(job, tops, Path::default(), &tops.source, &tops.target).into_iter().for_each(|change| job.record(change));
}

pub(crate) async fn ops(job: &Arc<Job>, tops: &Tops, ops: &Spool<Op>) -> Result<()> {
    let ops = stream::try_unfold((), |()| async { Ok(ops.next().await?.map(|op| (op, ()))) });
    let changes =
        ops.map_ok(|op| async { Ok(change_for(job, tops, op).await) }).try_buffered(files_at_once(tops.round_trip));
    let mut changes = changes.boxed();
    while let Some(change) = job.unless_stopped(changes.try_next()).await? {
        change.into_iter().for_each(|change| job.record(change));
    }
    Ok(())
}

async fn change_for(job: &Arc<Job>, tops: &Tops, op: Op) -> Option<Change> {
    match op {
        Op::Enter(_, op) if job.options.leaves_existing && op.target.same_kind().is_some() => None,
        Op::Enter(_, op) => directory(job, tops, op.path, &op.source, &op.target),
        Op::File(_, op) => {
            let outcome = file(job, tops, &op).await;
            job.progress.advance(op.source.size);
            match outcome {
                Ok(Some((action, bytes))) => return Some(Change { path: op.path, kind: Kind::File, action, bytes }),
                Ok(None) => job.unchanged(),
                Err(_) if !op.path.is_top() && is_gone(&job.source.join(&op.path)).await => job.vanished(&op.path),
                Err(error) => job.fail(&op.path, error),
            }
            None
        }
        Op::Delete(_, extra) => {
            job.progress.deleted.add(extra.amount.files);
            Some(Change { path: extra.path, kind: extra.kind, action: Action::Delete, bytes: extra.amount.bytes })
        }
        Op::Sweep(..) | Op::Batch(..) | Op::Leave(_) => None,
    }
}

async fn is_gone(file: &Place) -> bool {
    file.stat(Detail::Brief).await.is_ok_and(|now| now.is_none())
}

fn directory(job: &Job, tops: &Tops, path: Path, source: &Described, target: &Occupant<Described>) -> Option<Change> {
    let action = target.same_kind().map_or(Some(target.action()), |target| update(job, tops, &path, source, target))?;
    Some(Change { path, kind: Kind::Directory, action, bytes: 0 })
}

async fn file(
    job: &Arc<Job>,
    tops: &Tops,
    FileOp { path, source, target, .. }: &FileOp,
) -> Result<Option<(Action, u64)>> {
    let (from, to) = (job.source.join(path), job.target.join(path));
    if source.is_encrypted && from.store.raw_view(&from.path).is_some() {
        job.key_proofs.require(job, &from, &from.extended(source).await?).await?;
    }
    let Occupant::SameKind(target) = target else { return Ok(Some((target.action(), source.size))) };
    let mut pair = Pair::new(job, path, (&from, &to), source.clone());
    let (need, length) = match pair.glance(target).await? {
        Some(need) => (need, source.size),
        None => {
            let file = pair.open().await?;
            match pair.examine(&*file, target).await {
                Err(error) if job.options.is_diff() || ends_the_run(&error) => return Err(error),
                need => (need.unwrap_or(Need::Copy), file.length()),
            }
        }
    };
    Ok(match need {
        Need::Attributes(target) => update(job, tops, path, &pair.source, &target).map(|action| (action, 0)),
        Need::Tail(_, prefix) => Some((Action::Append, length - prefix.length())),
        Need::Copy if job.rules.is_blind && source.size == target.size => {
            Some((Action::Update(vec![Attribute::Time]), length))
        }
        Need::Copy => Some((Action::Replace, length)),
    })
}

fn update(job: &Job, tops: &Tops, path: &Path, source: &Described, target: &Described) -> Option<Action> {
    if !path.is_top() {
        return update_to_match(job, source, target);
    }
    let mut shielded = tops.ancestors.shield(source);
    if shielded.entry.owner.is_empty() {
        shielded.entry.owner.clone_from(&target.entry.owner);
    }
    let is_as_the_source = job.options.is_diff() && update_to_match(job, source, target).is_none();
    update_to_match(job, &shielded, target).filter(|_| !is_as_the_source)
}

fn update_to_match(job: &Job, source: &Described, target: &Described) -> Option<Action> {
    let mut differences = job.rules.differences(source, target);
    if !job.rules.share_accounts {
        // The two stores need not know each other's users, and a copy then has its mode cut to match.
        let is_copy_of = |copy: &Described, source| {
            (permitted(source, Kept::by(copy, source)).0 ^ copy.entry.mode) & job.rules.mode_bits == 0
        };
        let mode_is_right = is_copy_of(target, source) || job.options.is_diff() && is_copy_of(source, target);
        differences.retain(|it| !matches!(it, Attribute::Owner | Attribute::Group | Attribute::Acl));
        differences.retain(|it| *it != Attribute::Mode || !mode_is_right);
    }
    let time_counts = !job.options.is_diff() && !source.entry.is_directory();
    differences
        .retain(|it| job.options.mode != Mode::Diff { attributes: false } && (*it != Attribute::Time || time_counts));
    (!differences.is_empty()).then_some(Action::Update(differences))
}
