//! HDFS deletes a tree, or moves it to the trash, only for a user with all rights on each directory in it.

use super::{HdfsStore, Protocol};
use crate::{Detail, Entry, Path, Place, Result, Setting};

const OWNER_HAS_ALL: u16 = 0o700;

/// Gives the owner those rights. Fails at a read-only directory that is someone else's.
pub(super) async fn unlock(store: &HdfsStore<impl Protocol>, top: &Path) -> Result<()> {
    let top = Place { store: std::sync::Arc::new(store.clone()), path: top.clone() };
    let mut pending =
        Vec::from_iter(top.stat(Detail::Brief).await?.filter(Entry::is_directory).map(|it| (top, it.mode)));
    while let Some((directory, mode)) = pending.pop() {
        if mode & OWNER_HAS_ALL != OWNER_HAS_ALL {
            directory.set(Setting::Mode(mode | OWNER_HAS_ALL)).await?;
        }
        let mut listing = directory.list(Detail::Brief);
        while let Some((name, entry)) = listing.next().await? {
            pending.extend(entry.is_directory().then(|| (directory.child(&name), entry.mode)));
        }
    }
    Ok(())
}
