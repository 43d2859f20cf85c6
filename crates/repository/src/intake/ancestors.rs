//! The directories above a source, which may keep out whom its top lets in.

use store::{Described, Detail, Entry, ErrorKind, Place, Result};

use crate::tree::Node;
use crate::vault::for_all;

/// The highest first, each with no more than decides who may pass it.
pub(super) async fn ancestors(source: &Place) -> Result<Vec<Node>> {
    let places = source.path.ancestors().filter(|_| source.store.objects().is_none()).map(|path| source.at(path));
    let mut nodes = for_all(Vec::from_iter(places), |place| async move {
        let Some(entry) = place.stat(Detail::Brief).await? else { return Ok(None) };
        let Described { entry, extended } = match Described::made(&place, entry.clone()).await {
            // An ACL that cannot be read is taken to keep out all that it could.
            Err(error) if error.kind == ErrorKind::Denied => {
                Described::plain(Entry { mode: entry.mode & 0o700, ..entry })
            }
            described => described?,
        };
        let Entry { kind, mode, owner, group, .. } = entry;
        let extended = store::Extended { acl: extended.acl, ..Default::default() };
        Ok(Some(Node::new(&[], &Entry { kind, mode, owner, group, ..Entry::default() }, extended)))
    })
    .await?;
    nodes.reverse();
    Ok(nodes.into_iter().flatten().collect())
}
