//! A point of several directories has only those, so it says nothing of what else is in the directories on the way.

use store::{Detail, Path, Place, Result};

use crate::Point;
use crate::snapshotted::Snapshotted;

/// The paths from `path` down that are restored each by itself, to a destination `to` that has data. Nothing if `path`
/// is restored as one. A directory on the way that the destination has is left as it is.
pub(crate) async fn split(point: &Point, path: &Path, to: &Place) -> Result<Option<Vec<Path>>> {
    let is_on_the_way = |path: &Path| point.directories.iter().any(|it| it != path && it.below(path).is_some());
    let address = |place: &Place| place.store.address(&place.path);
    let mirror = Snapshotted::of_snapshot(&point.tree).map(|(mirror, _)| mirror.live().join(path));
    if !is_on_the_way(path) || mirror.is_some_and(|mirror| address(&mirror) == address(to)) {
        return Ok(None);
    }
    let (mut parts, mut passed) = (Vec::new(), vec![Path::default()]);
    while let Some(directory) = passed.pop() {
        let mut listing = point.tree.join(path).join(&directory).list(Detail::Brief);
        while let Some((name, _)) = listing.next().await? {
            let (below, whole) = (directory.child(&name), path.join(&directory).child(&name));
            if is_on_the_way(&whole) && to.join(&below).stat(Detail::Brief).await?.is_some_and(|it| it.is_directory()) {
                passed.push(below);
            } else if point.directories.iter().any(|it| it.below(&whole).is_some()) {
                parts.push(below);
            }
        }
    }
    Ok(Some(parts))
}
