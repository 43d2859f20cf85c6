//! Where store files are read from: a cluster that keeps moving them, or a point.

use std::sync::Arc;

use hbase::manifest::FileId;
use store::{Detail, Entry, ErrorKind, File, Name, Path, Place, Result};

pub(super) const ARCHIVE: &str = "archive";
pub(super) const MOB: &str = "mobdir";
const TRIES: usize = 3;

#[derive(Clone)]
pub(super) enum Shelf {
    Root(Place),
    Point(Place),
}

/// Its name in a point.
pub(super) fn stored_name(id: &FileId) -> Name {
    Name::own(id.path().replace('/', ","))
}

/// In a directory below the root, or in the root itself.
pub(super) fn place_of(root: &Place, directory: &str, id: &FileId) -> Place {
    root.join(&Path::parse(format!("{directory}/{}", id.path()).as_bytes()).unwrap_or_default())
}

/// A file only ever moves towards the archive, so looking there last cannot miss it.
pub(super) async fn find(root: &Place, id: &FileId) -> Result<Option<(Place, Entry)>> {
    for directory in [if id.is_mob { MOB } else { "" }, ".tmp", ARCHIVE] {
        let place = place_of(root, directory, id);
        if let Some(entry) = place.stat(Detail::Brief).await? {
            return Ok(Some((place, entry)));
        }
    }
    Ok(None)
}

/// For work on one whole file, which a move or a server's fault can cut off.
pub(super) async fn with_retries<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    for _ in 1..TRIES {
        match attempt().await {
            Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Changed | ErrorKind::Unavailable) => {
                tracing::debug!("trying again: {error}");
            }
            outcome => return outcome,
        }
    }
    attempt().await
}

impl Shelf {
    pub async fn find(&self, id: &FileId) -> Result<(Place, Entry)> {
        match self {
            Shelf::Root(root) => find(root, id).await?.ok_or_else(|| {
                place_of(root, "", id).error(ErrorKind::NotFound, "it is neither there nor in the archive; run again")
            }),
            Shelf::Point(tree) => {
                let place = tree.child(&stored_name(id));
                place.entry(Detail::Brief).await.map(|entry| (place, entry))
            }
        }
    }

    pub async fn size(&self, id: &FileId, known: Option<u64>) -> Result<u64> {
        match known {
            Some(size) => Ok(size),
            None => Ok(self.find(id).await?.1.size),
        }
    }

    pub async fn open(&self, id: &FileId, size: u64) -> Result<(Place, Arc<dyn File>)> {
        let (place, entry) = self.find(id).await?;
        let file = place.open(&entry).await?;
        match file.length() {
            length if length == size => Ok((place, file)),
            length => {
                Err(place.error(ErrorKind::Corrupt, format!("it has {length} bytes, and the snapshot says {size}")))
            }
        }
    }
}
