//! Where a run starts from: what the mirror was last known to hold, and the last snapshot that both sides share.

use std::sync::Arc;

use store::{ErrorKind, Result};

use super::Mirror;
use super::follow::Journal;
use super::records::{MirrorState, PointRecord};
use crate::names::{Role, Snapshot};
use crate::recorded;

pub(super) struct Start {
    /// For the run that is beginning.
    pub snapshot: Snapshot,
    /// The mirror's newest snapshot with nothing unknown in it.
    pub reference: Option<Snapshot>,
    /// The mirror's newest point.
    pub last: Option<(Snapshot, PointRecord)>,
    pub common: Option<Common>,
    /// The source's record of the common point, if the two have changed places since.
    pub reversed: Option<PointRecord>,
    /// The source's snapshot that a run began to copy, and of which there is no point.
    pub cut_off: Option<Snapshot>,
    /// The same, even if a checkpoint has since accounted for what it did.
    pub unfinished: Option<Snapshot>,
    /// This mirror's own snapshots.
    pub own: Vec<Snapshot>,
    pub state: Option<MirrorState>,
    /// What following has done since the reference.
    pub journal: Arc<Journal>,
    /// The snapshots that following has left on the source.
    pub rolling: Vec<Snapshot>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Common {
    /// The mirror's is a copy of the source's.
    Point(Snapshot),
    /// The source's is a copy of the mirror's: the two have changed places.
    Reversed(Snapshot),
}

impl Common {
    pub fn snapshot(self) -> Snapshot {
        let (Common::Point(snapshot) | Common::Reversed(snapshot)) = self;
        snapshot
    }
}

impl Start {
    /// The source is looked at as a mirror too, since it may have been one.
    pub async fn find(source: &Mirror, mirror: &Mirror) -> Result<Start> {
        let (in_source, in_mirror, state) = tokio::try_join!(source.snapshots(), mirror.snapshots(), mirror.state())?;
        let id = mirror.identify(&in_mirror, state.as_ref()).await?.map_or_else(|| fastrand::u32(..), |(id, _)| id);
        let applying = state.as_ref().and_then(|state| Snapshot::parse(state.applying.as_ref()?));
        let highest = in_source.last().into_iter().chain(in_mirror.last()).chain(&applying).map(|it| it.number).max();
        let (mut reference, mut last, mut common, mut reversed) = (None, None, None, None);
        for snapshot in in_mirror.iter().rev().copied().filter(|it| it.role != Role::Pending) {
            let (is_own, is_shared) = (snapshot.mirror == id, in_source.binary_search(&snapshot).is_ok());
            if is_own && snapshot.role != Role::Point {
                reference.get_or_insert(snapshot);
            } else if is_own && (last.is_none() || is_shared && common.is_none()) {
                let Some(record) = readable(mirror.record(snapshot).await)? else { continue };
                if is_shared && is_copy(&record, source, snapshot).await? {
                    common.get_or_insert(Common::Point(snapshot));
                }
                reference.get_or_insert(snapshot);
                last.get_or_insert((snapshot, record));
            } else if !is_own && is_shared && common.is_none() {
                let Some(record) = readable(source.record(snapshot).await)? else { continue };
                if is_copy(&record, mirror, snapshot).await? {
                    (common, reversed) = (Some(Common::Reversed(snapshot)), Some(record));
                    reference.get_or_insert(snapshot);
                }
            }
        }
        Ok(Start {
            journal: Arc::new(Journal::load(&mirror.live(), reference.map_or(0, |it| it.number)).await?),
            rolling: in_source.into_iter().filter(|it| it.mirror == id && it.role == Role::Following).collect(),
            snapshot: Snapshot::new(highest.unwrap_or(0) + 1, id),
            cut_off: applying.filter(|applying| Some(*applying) > reference),
            unfinished: applying.filter(|applying| Some(applying) > last.as_ref().map(|(point, _)| point)),
            own: in_mirror.into_iter().filter(|it| it.mirror == id).collect(),
            reference,
            last,
            common,
            reversed,
            state,
        })
    }
}

async fn is_copy(record: &PointRecord, of: &Mirror, snapshot: Snapshot) -> Result<bool> {
    let is_the_directory = record.source.below == recorded::text(&of.directory.below);
    Ok(is_the_directory && of.directory.identity(&snapshot.name()).await? == Some(record.source.snapshot))
}

/// A point whose record is lost, or is another user's, is passed over.
pub(super) fn readable(record: Result<Option<PointRecord>>) -> Result<Option<PointRecord>> {
    match record {
        Err(error) if matches!(error.kind, ErrorKind::Corrupt | ErrorKind::Denied) => {
            tracing::warn!("a point is passed over: {error}");
            Ok(None)
        }
        record => record,
    }
}
