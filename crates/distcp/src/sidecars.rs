//! Hadoop keeps a local file's checksums in `.NAME.crc`, and would take a new version for corrupt by the old one's.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use store::{Detail, Kind, Name, Path, Place, Result};

use crate::layout::Layout;

const FILES_AT_ONCE: usize = 16;

/// Ends when there are no more `replaced` files, each of which is a path from the `target`.
pub(crate) async fn drop_stale(replaced: BoxStream<'static, Path>, layout: Arc<Layout>, target: Place) -> Result<()> {
    let drops = replaced.map(|file| drop_one(file, &layout, &target)).buffer_unordered(FILES_AT_ONCE);
    drops.fold(Ok(()), async |all, one| all.and(one)).await
}

async fn drop_one(file: Path, layout: &Layout, target: &Place) -> Result<()> {
    let path = target.path.join(&file);
    let name = path.name().and_then(|name| Name::new([b".", name.as_bytes(), b".crc"].concat()));
    let Some((directory, name)) = path.parent().zip(name) else { return Ok(()) };
    let sidecar = target.at(directory.child(&name));
    if !sidecar.stat(Detail::Brief).await.is_ok_and(|it| it.is_some_and(|it| it.kind == Kind::File)) {
        return Ok(());
    }
    // On HDFS such a name is a file like any other, and has been copied.
    let origin = sidecar.path.below(&target.path).filter(|it| layout.source_uri(it).is_some_and(|it| !it.is_hidden()));
    match origin.and_then(|path| layout.source.find(&path)) {
        Some(origin) if origin.stat(Detail::Brief).await?.is_some() => Ok(()),
        _ => sidecar.remove(false).await,
    }
}
