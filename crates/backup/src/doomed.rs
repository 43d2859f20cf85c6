//! Which of one source's points, and of its snapshots, retention lets go.

use std::collections::HashMap;

use store::Result;

use crate::names::{Role, Snapshot};
use crate::retention::{Candidate, Policy, Retention};
use crate::snapshotted::Snapshotted;
use crate::{Point, State};

pub(crate) fn doomed_backups(points: &[Point], retention: &Retention) -> Vec<String> {
    let backups = points.iter().filter(|point| point.is_of_the_source()).map(|it| (it.name.clone(), candidate(it)));
    let_go(retention.points, retention, backups.collect())
}

pub(crate) async fn doomed_snapshots(
    source: &Snapshotted,
    points: &[Point],
    newest: Snapshot,
    retention: &Retention,
) -> Result<Vec<String>> {
    let mut snapshots = Snapshot::among(source.names().await?);
    // A later one is what a run that was cut off was copying.
    snapshots.retain(|it| it.mirror == newest.mirror && it.role == Role::Point && *it <= newest);
    let by_name: HashMap<_, _> = points.iter().map(|point| (point.name.clone(), point)).collect();
    let candidates = snapshots.iter().map(|snapshot| match by_name.get(&snapshot.to_string()) {
        // A pin may never be lifted, and a snapshot keeps what production has deleted.
        Some(point) => (point.name.clone(), Candidate { is_pinned: false, ..candidate(point) }),
        None => (snapshot.to_string(), Candidate { time: snapshot.time, is_complete: true, is_pinned: false }),
    });
    Ok(let_go(retention.source_snapshots, retention, candidates.collect()))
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
