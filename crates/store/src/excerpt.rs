//! Some directories of a store, each at its own path, as a store that shows nothing else and can only be read.
//!
//! The directories on the way to them are shown with whatever decides who may pass, so a copy lets nobody new in.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};

use crate::*;

#[derive(Clone)]
pub struct Excerpt {
    whole: Arc<dyn Store>,
    /// None is in another.
    directories: Arc<[Path]>,
    /// Directories, each with the snapshot that is read in its place.
    snapshots: Arc<[(Path, Path)]>,
}

enum Standing {
    Shown,
    /// It has these names, which are directories that are shown or lead to some.
    OnTheWay(BTreeSet<Name>),
    Hidden,
}

impl Excerpt {
    /// Its top. If there are `snapshots`, each of the directories is in one.
    pub fn top(whole: Arc<dyn Store>, directories: Vec<Path>, snapshots: Vec<(Path, Path)>) -> Place {
        let excerpt = Excerpt { whole, directories: directories.into(), snapshots: snapshots.into() };
        Place { store: Arc::new(excerpt), path: Path::default() }
    }

    fn standing(&self, path: &Path) -> Standing {
        if self.directories.iter().any(|directory| path.below(directory).is_some()) {
            return Standing::Shown;
        }
        let names = BTreeSet::from_iter(self.directories.iter().filter_map(|it| it.below(path)?.names().next()));
        if names.is_empty() { Standing::Hidden } else { Standing::OnTheWay(names) }
    }

    fn real(&self, path: &Path) -> Place {
        let frozen = self.snapshots.iter().find_map(|(live, snapshot)| Some(snapshot.join(&path.below(live)?)));
        Place { store: self.whole.clone(), path: frozen.unwrap_or_else(|| path.clone()) }
    }

    /// It is not `NotFound`, which a copy would take for something that was deleted.
    fn gone(&self, path: &Path) -> Error {
        self.real(path).error(ErrorKind::Changed, "it was moved or deleted while it was read; run again")
    }

    async fn passage(&self, path: &Path) -> Result<Entry> {
        let place = self.real(path);
        let mut entry = place.stat(Detail::Brief).await?.filter(Entry::is_directory).ok_or_else(|| self.gone(path))?;
        // Its time tells of names that are not shown.
        (entry.modified, entry.accessed) = Default::default();
        match Described::made(&place, entry.clone()).await {
            // An ACL that cannot be read is taken to keep out all that it could.
            Err(error) if error.kind == ErrorKind::Denied => {
                Ok(Entry { mode: entry.mode & 0o700, has_acl: false, ..entry })
            }
            described => described.map(|it| it.entry),
        }
    }

    async fn list_passage(self, path: Path, names: BTreeSet<Name>, detail: Detail) -> Result<Vec<(Name, Entry)>> {
        let described = names.into_iter().map(|name| async {
            let child = path.child(&name);
            Ok((name, self.stat(&child, detail).await?.ok_or_else(|| self.gone(&child))?))
        });
        try_join_all(described).await
    }
}

#[async_trait]
impl Store for Excerpt {
    fn url(&self, path: &Path) -> String {
        self.real(path).to_string()
    }

    /// A directory on the way is not the real one, which holds more.
    fn address(&self, path: &Path) -> String {
        let address = self.whole.address(&self.real(path).path);
        if matches!(self.standing(path), Standing::Shown) { address } else { format!("part of {address}") }
    }

    fn abilities(&self) -> Abilities {
        self.whole.abilities()
    }

    fn why_read_only(&self) -> &'static str {
        "a list of directories cannot be written to; name one of them"
    }

    fn check_path(&self, path: &Path) -> Result<()> {
        self.whole.check_path(path)
    }

    fn is_frozen(&self, _path: &Path) -> bool {
        !self.snapshots.is_empty()
    }

    fn whereabouts(&self) -> Whereabouts {
        let (directories, snapshots) = (self.directories.to_vec(), self.snapshots.to_vec());
        Whereabouts::Excerpt { whole: self.whole.whereabouts().into(), directories, snapshots }
    }

    fn excerpted(&self) -> Option<Vec<Place>> {
        Some(self.directories.iter().map(|directory| self.real(directory)).collect())
    }

    async fn stat(&self, path: &Path, detail: Detail) -> Result<Option<Entry>> {
        match self.standing(path) {
            Standing::Shown => self.real(path).stat(detail).await,
            Standing::OnTheWay(_) => self.passage(path).await.map(Some),
            Standing::Hidden => Ok(None),
        }
    }

    fn list(&self, path: &Path, detail: Detail) -> Pages {
        match self.standing(path) {
            Standing::Shown => self.whole.list(&self.real(path).path, detail),
            Standing::OnTheWay(names) => stream::once(self.clone().list_passage(path.clone(), names, detail)).boxed(),
            Standing::Hidden => {
                stream::iter([Err(self.real(path).error(ErrorKind::NotFound, "no such directory"))]).boxed()
            }
        }
    }

    /// Xattrs take the right to read a directory, and one on the way need only be passed.
    async fn extended(&self, path: &Path, entry: &Entry) -> Result<Extended> {
        match self.standing(path) {
            Standing::Shown => self.real(path).extended(entry).await,
            _ if entry.has_acl => {
                Ok(Extended { acl: self.real(path).extended(entry).await?.acl, ..Extended::default() })
            }
            _ => Ok(Extended::default()),
        }
    }

    async fn open(&self, path: &Path, entry: &Entry) -> Result<Arc<dyn File>> {
        self.real(path).open(entry).await
    }
}
