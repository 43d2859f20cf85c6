//! A mirror's top is closed to those whom the directories above its source keep out. Going back must not close the source.

use copy::Homecoming;
use store::{Detail, Path, Place, Result};

use super::Mirror;
use super::records::PointRecord;

/// Something if `place` is where `path` came from. `tree` is the record's point, or the mirror as it is now.
pub(super) async fn homecoming(
    record: &PointRecord,
    tree: &Place,
    path: &Path,
    place: &Place,
) -> Result<Option<Homecoming>> {
    if record.is_failback || !record.source.is_home(path, place).await? {
        return Ok(None);
    }
    let ([original, closed], top) = (&record.tops, tree.entry(Detail::Brief).await?);
    Ok(Some(Homecoming { top: (path.is_top() && (top.mode, top.owner) == *closed).then(|| original.clone()) }))
}

/// Something if the source is a mirror of the target.
pub(super) async fn failback(source: &Mirror, target: &Place) -> Result<Option<Homecoming>> {
    let newest = async {
        let Some(state) = source.state().await? else { return Ok(None) };
        let own = Vec::from_iter(source.snapshots().await?.into_iter().filter(|it| it.mirror == state.mirror));
        let Some(point) = source.newest_point(&own).await? else { return Ok(None) };
        source.record(point).await
    };
    let Some(record) = super::base::readable(newest.await)? else { return Ok(None) };
    homecoming(&record, &source.live(), &Path::default(), target).await
}
