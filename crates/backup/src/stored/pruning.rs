//! Applies retention to one source's points in a repository, and to that source's snapshots.

use serde_json::json;
use store::{Name, Result};

use super::Stored;
use crate::doomed::{doomed_backups, doomed_snapshots};
use crate::names::Snapshot;
use crate::snapshotted::{Snapshotted, can_have_snapshots};
use crate::{Archive, Pruned, Pruning, Watch, require_one_source};

/// Unless it `always_frees`, the repository is left alone if no point is to go. Credentials that cannot delete will then do.
pub(super) async fn prune(stored: &Stored, pruning: &Pruning, always_frees: bool, watch: &Watch) -> Result<Pruned> {
    let Pruning { retention, source, forget, lock_for, dry_run } = pruning;
    let (points, mut pruned) = (stored.points().await?, Pruned::default());
    if !retention.keeps_all() {
        require_one_source(&points)?;
    }
    if let Some(point) = points.iter().find(|point| point.pin.is_some() && forget.contains(&point.name)) {
        return Err(point.tree.refusal("it is pinned; lift that first with `howdah pin --remove`"));
    }
    let newest = points.iter().rfind(|it| it.is_of_the_source()).and_then(|it| Snapshot::parse(&it.name));
    if let Some((source, newest)) =
        source.as_ref().filter(|it| can_have_snapshots(it) && !retention.keeps_all()).zip(newest)
        && let Some(source) = Snapshotted::find_for_pruning(source, &points).await?
    {
        pruned.source_snapshots = doomed_snapshots(&source, &points, newest, retention).await?;
        for name in pruned.source_snapshots.iter().filter(|_| !dry_run) {
            source.delete(&Name::own(name)).await?;
        }
    }
    let by_rules = if retention.keeps_all() { Vec::new() } else { doomed_backups(&points, retention) };
    let doomed = points.iter().filter(|point| by_rules.contains(&point.name) || forget.contains(&point.name));
    let doomed =
        doomed.map(|point| Ok((stored.stored(&point.name)?.run, point.name.clone()))).collect::<Result<Vec<_>>>()?;
    if doomed.is_empty() && !always_frees {
        return Ok(pruned);
    }
    let points = doomed.iter().map(|(run, _)| *run).collect();
    let freed = stored
        .repository
        .prune(&repository::Pruning { points, lock_for: *lock_for, dry_run: *dry_run }, &watch.interrupt)
        .await?;
    pruned.points = doomed.into_iter().filter(|(run, _)| freed.points.contains(run)).map(|(_, name)| name).collect();
    if !dry_run {
        let report = json!({ "exit_code": 0, "removed": pruned.points, "deleted": freed.bytes_deleted, "repacked": freed.bytes_repacked });
        stored.keep_report("prune", report).await;
    }
    Ok(Pruned { freed: Some(freed), ..pruned })
}
