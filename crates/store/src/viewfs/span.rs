//! A tree that spans mounts, as a store that can only be read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::*;

/// What Hadoop shows for a directory that only the mount table has.
const MODE_OF_JUNCTIONS: u16 = 0o555;

#[derive(Clone)]
pub(super) struct Span {
    top_url: Arc<str>,
    user: Arc<str>,
    /// A link that cannot be followed is a directory that cannot be listed, so it is never left out in silence.
    mounts: Arc<[(Path, Result<Place>)]>,
}

impl Span {
    pub fn new(top_url: String, user: &str, mut mounts: Vec<(Path, Result<Place>)>) -> Span {
        mounts.sort_by(|a, b| a.0.as_bytes().cmp(b.0.as_bytes()));
        for (point, mounted) in &mut mounts {
            // Raw files need checks of their keys, which are made only for a tree that is raw as a whole.
            if mounted.as_ref().is_ok_and(|place| place.path.has_name(".reserved")) {
                let cause = "it is mounted from /.reserved; name it alone, and exclude it here";
                *mounted = Err(Error::new(ErrorKind::Invalid, cause).at(format_args!("{top_url}{point}")));
            }
        }
        let user = user.split(['/', '@']).next().unwrap_or(user);
        Span { top_url: top_url.into(), user: user.into(), mounts: mounts.into() }
    }

    /// Where the nearest mount at or above the path has it.
    fn behind(&self, path: &Path) -> Option<Result<Place>> {
        let (mounted, rest) = self.mounts.iter().rev().find_map(|(point, it)| Some((it, path.below(point)?)))?;
        let of_this_path = |error: &Error| Error { kind: ErrorKind::Unsupported, ..error.clone() };
        Some(mounted.as_ref().map(|place| place.join(&rest)).map_err(of_this_path))
    }

    fn real(&self, path: &Path) -> Result<Place> {
        let missing = || Error::new(ErrorKind::NotFound, "no such file or directory").at(self.url(path));
        self.behind(path).unwrap_or_else(|| Err(missing()))
    }

    fn is_mount_point(&self, path: &Path) -> bool {
        self.mounts.iter().any(|(point, _)| point == path)
    }

    /// The names in a directory that are mount points or lead to some. They hide what else has the name.
    fn ways_down(&self, path: &Path) -> BTreeSet<Name> {
        self.mounts.iter().filter_map(|(point, _)| point.below(path)?.names().next()).collect()
    }

    /// It has no time of its own. A fixed one keeps it from looking changed on each run.
    fn junction(&self) -> Entry {
        let (owner, group) = (self.user.to_string(), self.user.to_string());
        Entry { kind: Kind::Directory, mode: MODE_OF_JUNCTIONS, owner, group, ..Entry::default() }
    }

    /// For a mount point, or a directory above one.
    async fn list_with_mounts(self, path: Path, detail: Detail) -> Result<Pages> {
        let mut pages = stream::empty().boxed();
        if let Some(place) = self.behind(&path).transpose()? {
            if place.stat(Detail::Brief).await?.is_some_and(|entry| entry.is_directory()) {
                pages = place.store.list(&place.path, detail);
            } else if self.is_mount_point(&path) {
                let cause = format!("it is mounted from {place}, which is no directory; create that, or exclude it");
                return Err(Error::new(ErrorKind::Other, cause).at(self.url(&path)));
            }
        }
        let hidden = self.ways_down(&path);
        let described = hidden.iter().map(|name| async {
            let entry = self.stat(&path.child(name), detail).await?;
            Ok::<_, Error>((name.clone(), entry.unwrap_or_else(|| self.junction())))
        });
        let mut waiting = BTreeMap::from_iter(try_join_all(described).await?);
        let merged = pages.map_ok(Some).chain(stream::iter([Ok(None)])).map_ok(move |page| {
            let Some(mut page) = page else { return std::mem::take(&mut waiting).into_iter().collect() };
            page.retain(|(name, _)| !hidden.contains(name));
            let Some((last, _)) = page.last() else { return page };
            let later = waiting.split_off(last);
            page.extend(std::mem::replace(&mut waiting, later));
            page.sort_by(|a, b| a.0.cmp(&b.0));
            page
        });
        Ok(merged.boxed())
    }
}

#[async_trait]
impl Store for Span {
    fn url(&self, path: &Path) -> String {
        format!("{}{path}", self.top_url)
    }

    async fn delegation_tokens(&self, renewer: &str) -> Result<Vec<Token>> {
        let mounted = self.mounts.iter().filter_map(|(_, place)| place.as_ref().ok());
        let stores = BTreeMap::from_iter(mounted.map(|it| (it.store.address(&Path::default()), it.store.clone())));
        Ok(try_join_all(stores.values().map(|store| store.delegation_tokens(renewer))).await?.concat())
    }

    /// What all of its mounts can do.
    fn abilities(&self) -> Abilities {
        let each = self.mounts.iter().filter_map(|(_, mounted)| Some(mounted.as_ref().ok()?.store.abilities()));
        let common = each.reduce(Abilities::common);
        common.unwrap_or(Abilities { time_precision: Time::MILLISECOND, mode_bits: 0o777, accounts: "several" })
    }

    fn why_read_only(&self) -> &'static str {
        "a tree that spans mounts cannot be written; name a path inside one mount"
    }

    fn check_path(&self, path: &Path) -> Result<()> {
        self.real(path).map_or(Ok(()), |place| place.store.check_path(&place.path))
    }

    fn is_frozen(&self, path: &Path) -> bool {
        self.ways_down(path).is_empty() && self.real(path).is_ok_and(|place| place.store.is_frozen(&place.path))
    }

    fn mounts(&self, path: &Path) -> Option<Vec<(Path, Place)>> {
        let below = self.mounts.iter().filter(|(point, _)| point != path);
        let below = below.filter_map(|(point, mounted)| Some((point.below(path)?, mounted.clone().ok()?)));
        Some(self.real(path).into_iter().map(|place| (Path::default(), place)).chain(below).collect())
    }

    async fn stat(&self, path: &Path, detail: Detail) -> Result<Option<Entry>> {
        let (is_above_mounts, behind) = (!self.ways_down(path).is_empty(), self.behind(path));
        if !is_above_mounts && !self.is_mount_point(path) {
            let Some(place) = behind.transpose()? else { return Ok(None) };
            return place.stat(detail).await;
        }
        let found = match behind {
            Some(Ok(place)) => place.stat(detail).await,
            _ => Ok(None),
        };
        // Listing it meets the same refusal, which then fails this mount alone.
        let found = found.or_else(|error| if error.kind == ErrorKind::Denied { Ok(None) } else { Err(error) })?;
        Ok(found.filter(|entry| entry.is_directory() || !is_above_mounts).or_else(|| Some(self.junction())))
    }

    fn list(&self, path: &Path, detail: Detail) -> Pages {
        if self.is_mount_point(path) || !self.ways_down(path).is_empty() {
            return stream::once(self.clone().list_with_mounts(path.clone(), detail)).try_flatten().boxed();
        }
        match self.real(path) {
            Ok(place) => place.store.list(&place.path, detail),
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }

    async fn extended(&self, path: &Path, entry: &Entry) -> Result<Extended> {
        if entry.is_same_inode(&self.junction()) {
            return Ok(Extended::default());
        }
        self.real(path)?.extended(entry).await
    }

    async fn open(&self, path: &Path, entry: &Entry) -> Result<Arc<dyn File>> {
        self.real(path)?.open(entry).await
    }
}
