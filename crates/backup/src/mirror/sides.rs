//! Whether two places can be a source and its mirror.

use copy::Tenure;
use store::{Detail, ErrorKind, Place, Result};

use super::Mirror;
use crate::snapshotted::keeper;

pub(super) async fn check_sides(source: &Place, target: &Place) -> Result<()> {
    for place in [source, target] {
        if keeper(place).is_err() || place.store.is_frozen(&place.path) {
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
    let (root, lock) = (&source.0.root, tenure.staging().path.clone());
    if root.path != mirror.0.root.path || !root.at(lock).stat(Detail::Brief).await.is_ok_and(|it| it.is_some()) {
        return Ok(());
    }
    let reason = "it shares its snapshots with the source, so one is in the other or both are in one; name another";
    Err(mirror.0.live().refusal(reason))
}
