//! Deletes the snapshots that retention lets go, one at a time.

use copy::Tenure;
use store::{Name, Place, Result};

use super::Mirror;
use crate::doomed::{doomed_backups, doomed_snapshots};
use crate::names::Snapshot;
use crate::retention::Retention;
use crate::snapshotted::Snapshotted;
use crate::{Archive, Point, Pruned, State};

/// Without a tenure it only tells what it would delete.
pub(super) async fn prune(
    mirror: &Mirror,
    source: Option<&Place>,
    retention: &Retention,
    tenure: Option<&Tenure>,
) -> Result<Pruned> {
    let points = mirror.points().await?;
    let Some(newest) = points.iter().rfind(|it| it.is_of_the_source()).and_then(|it| Snapshot::parse(&it.name)) else {
        return Ok(Pruned::default());
    };
    let source = match source {
        Some(source) => Snapshotted::find_for_pruning(source, &points).await?,
        None => None,
    };
    for root in source.as_ref().map(Snapshotted::roots).unwrap_or_default() {
        let seen_from_there = Mirror::new(Snapshotted { below: mirror.directory.below.clone(), ..root });
        if seen_from_there.record(newest).await.is_ok_and(|record| record.is_some()) {
            let reason = "it is the mirror, so its snapshots are the points; name the source";
            return Err(seen_from_there.live().refusal(reason));
        }
    }
    let mut pruned = Pruned::default();
    for name in doomed_points(&points, newest, retention) {
        // A pin needs no lock, so one may have come since.
        if mirror.pin_of(&name).stat(store::Detail::Brief).await?.is_none() {
            delete(&mirror.directory, &name, tenure).await?;
            pruned.points.push(name);
        }
    }
    let Some(source) = &source else { return Ok(pruned) };
    for name in doomed_snapshots(source, &points, newest, retention).await? {
        delete(source, &name, tenure).await?;
        pruned.source_snapshots.push(name);
    }
    Ok(pruned)
}

/// A saved snapshot goes once its pin is lifted and a point has followed it. One of unknown state never goes.
fn doomed_points(points: &[Point], newest: Snapshot, retention: &Retention) -> Vec<String> {
    let is_spent = |point: &&Point| {
        point.state == State::Saved
            && point.pin.is_none()
            && point.number <= newest.number
            && !retention.points.keeps_all()
    };
    let saved = points.iter().filter(is_spent).map(|point| point.name.clone());
    let backups = doomed_backups(points, retention);
    // What was followed goes with the backup that removed it from the mirror, and so keeps no other point out.
    let is_outlived = |(index, point): &(usize, &Point)| {
        let next = || points[*index..].iter().find(|it| it.is_of_the_source());
        point.state == State::Followed && point.pin.is_none() && next().is_some_and(|it| backups.contains(&it.name))
    };
    let followed = Vec::from_iter(points.iter().enumerate().filter(is_outlived).map(|(_, point)| point.name.clone()));
    followed.into_iter().chain(backups).chain(saved).collect()
}

async fn delete(directory: &Snapshotted, name: &str, tenure: Option<&Tenure>) -> Result<()> {
    let Some(tenure) = tenure else { return Ok(()) };
    tenure.renew().await?;
    directory.delete(&Name::own(name)).await
}
