//! Deletes the snapshots that retention lets go, one at a time.

use std::collections::HashMap;

use copy::Tenure;
use store::{Name, Result};

use super::Mirror;
use super::names::{Role, Snapshot};
use super::records;
use crate::retention::{Candidate, Policy, Retention};
use crate::snapshotted::Snapshotted;
use crate::{Archive, Point, Pruned, State};

/// Without a tenure it only tells what it would delete.
pub(super) async fn prune(
    mirror: &Mirror,
    source: Option<&Snapshotted>,
    retention: &Retention,
    tenure: Option<&Tenure>,
) -> Result<Pruned> {
    let points = mirror.points().await?;
    let Some(newest) = points.iter().rfind(|it| it.is_of_the_source()).and_then(|it| Snapshot::parse(&it.name)) else {
        return Ok(Pruned::default());
    };
    if let Some(source) = source
        && Mirror(source.clone()).record(newest).await.is_ok_and(|record| record.is_some())
    {
        return Err(source.live().refusal("it is the mirror, so its snapshots are the points; name the source"));
    }
    let (mut pruned, pins) = (Pruned::default(), records::place(&mirror.0.live(), records::PINS));
    for name in doomed_points(&points, newest, retention) {
        // A pin needs no lock, so one may have come since.
        if pins.child(&Name::own(&name)).stat(store::Detail::Brief).await?.is_none() {
            delete(&mirror.0, &name, tenure).await?;
            pruned.points.push(name);
        }
    }
    let Some(source) = source else { return Ok(pruned) };
    let mut snapshots = Snapshot::among(source.names().await?);
    // A later one is what a run that was cut off was copying.
    snapshots.retain(|it| it.mirror == newest.mirror && it.role == Role::Point && *it <= newest);
    let by_name: HashMap<_, _> = points.iter().map(|point| (point.name.clone(), point)).collect();
    let candidates = snapshots.iter().map(|snapshot| match by_name.get(&snapshot.to_string()) {
        // A pin may never be lifted, and a snapshot keeps what production has deleted.
        Some(point) => (point.name.clone(), Candidate { is_pinned: false, ..candidate(point) }),
        None => (snapshot.to_string(), Candidate { time: snapshot.time, is_complete: true, is_pinned: false }),
    });
    for name in let_go(retention.source_snapshots, retention, candidates.collect()) {
        delete(source, &name, tenure).await?;
        pruned.source_snapshots.push(name);
    }
    Ok(pruned)
}

/// A saved snapshot goes once its pin is lifted and a point has followed it. One of unknown state never goes.
fn doomed_points(points: &[Point], newest: Snapshot, retention: &Retention) -> Vec<String> {
    let backups = points.iter().filter(|point| point.is_of_the_source()).map(|it| (it.name.clone(), candidate(it)));
    let is_spent = |point: &&Point| {
        point.state == State::Saved
            && point.pin.is_none()
            && point.number <= newest.number
            && !retention.points.keeps_all()
    };
    let saved = points.iter().filter(is_spent).map(|point| point.name.clone());
    let_go(retention.points, retention, backups.collect()).into_iter().chain(saved).collect()
}

fn candidate(point: &Point) -> Candidate {
    Candidate { time: point.time, is_complete: point.state == State::Complete, is_pinned: point.pin.is_some() }
}

fn let_go(policy: Policy, retention: &Retention, named: Vec<(String, Candidate)>) -> Vec<String> {
    let (names, candidates): (Vec<_>, Vec<_>) = named.into_iter().unzip();
    names
        .into_iter()
        .zip(policy.decide(&candidates, &retention.zone))
        .filter_map(|(name, stays)| (!stays).then_some(name))
        .collect()
}

async fn delete(directory: &Snapshotted, name: &str, tenure: Option<&Tenure>) -> Result<()> {
    let Some(tenure) = tenure else { return Ok(()) };
    tenure.renew().await?;
    directory.delete(&Name::own(name)).await
}
