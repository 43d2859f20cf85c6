//! Whether two places can be a source and its mirror.

use copy::Tenure;
use futures_util::future::try_join_all;
use store::{Detail, ErrorKind, Place, Result};

use super::Mirror;
use super::records::{self, PointRecord};
use crate::snapshotted::can_have_snapshots;

pub(crate) async fn check_sides(source: &Place, target: &Place) -> Result<()> {
    try_join_all(source.directories().iter().map(|directory| check_pair(directory, target))).await?;
    if target.path.is_top() && is_a_mirror_of_a_list(source).await {
        let reason = format!(
            "{source} holds only some directories of a cluster, and all others would be deleted; back each of them up \
             to its own place"
        );
        return Err(target.refusal(reason));
    }
    Ok(())
}

async fn is_a_mirror_of_a_list(top: &Place) -> bool {
    let record = records::read::<PointRecord>(&records::place(top, records::POINT)).await;
    record.is_ok_and(|record| record.is_some_and(|it| !it.source.members.is_empty()))
}

async fn check_pair(source: &Place, target: &Place) -> Result<()> {
    for place in [source, target] {
        if !can_have_snapshots(place) {
            return Err(
                place.error(ErrorKind::Invalid, "a backup is from one live hdfs:// directory to another; or use copy")
            );
        }
    }
    let (from, to) = tokio::try_join!(source.stat(Detail::Brief), target.stat(Detail::Brief))?;
    let from = from.ok_or_else(|| source.refusal("no such directory; check the path"))?;

    match [(source, Some(from)), (target, to)]
        .into_iter()
        .find(|(_, it)| it.as_ref().is_some_and(|it| !it.is_directory()))
    {
        Some((place, _)) => Err(place.error(ErrorKind::Invalid, "it is not a directory; name one")),
        None => Ok(()),
    }
}

/// Two names may lead to one cluster. Then the source's side sees the lock too.
pub(super) async fn check_apart(source: &Mirror, mirror: &Mirror, tenure: &Tenure) -> Result<()> {
    let Some(shared) = source.directory.roots().into_iter().find(|it| it.root.path == mirror.directory.root.path)
    else {
        return Ok(());
    };
    if !shared.root.at(tenure.staging().path.clone()).stat(Detail::Brief).await.is_ok_and(|it| it.is_some()) {
        return Ok(());
    }
    let reason = "it shares its snapshots with the source, so one is in the other or both are in one; name another";
    Err(mirror.live().refusal(reason))
}
