//! Several directories of one cluster as one source. Its top is the cluster's, so each is at its own path in a point.
//!
//! Each directory has its own snapshots, or those of a directory above it. A snapshot of the group is one of the same name
//! in each of those roots.

use std::hash::Hasher;

use copy::{Filter, Whose};
use fnv::FnvHasher;
use futures_util::future::{join_all, try_join_all};
use store::{Difference, Error, ErrorKind, Excerpt, Name, Path, Place, Result};

use crate::differences::{under, within};
use crate::snapshotted::{Identity, Snapshotted, keeper, snapshots};

/// Each costs a few calls on every run, and a look for each path.
const MOST_DIRECTORIES: usize = 1000;

/// The source that these directories make up. One that is repeated, or is in another, adds nothing.
pub fn together(directories: Vec<Place>) -> Result<Place> {
    let invalid = |cause: &str| Error::new(ErrorKind::Invalid, cause);
    let first = directories.first().ok_or_else(|| invalid("the list of sources is empty; name a directory in it"))?;
    if directories.len() > MOST_DIRECTORIES {
        return Err(invalid("the list of sources has over 1,000 directories; name the directory above some of them"));
    }
    let cluster = |place: &Place| place.store.address(&Path::default());
    for directory in &directories {
        let (store, path) = (&directory.store, &directory.path);
        let cause = if keeper(directory).is_err() || store.is_frozen(path) {
            "a list of sources takes only live hdfs:// directories; give this one a job of its own".into()
        } else if cluster(directory) != cluster(first) {
            format!(
                "it is not on the cluster of {first}; make a job for each cluster, or spell the cluster's name alike"
            )
        } else if path.is_top() || store.raw_view(path).is_some() {
            "it cannot be in a list of sources; name it alone, without the brackets".into()
        } else if path.as_bytes().starts_with(b".howdah") {
            "howdah reserves such names at the top of a point; give it a job of its own".into()
        } else {
            continue;
        };
        return Err(directory.error(ErrorKind::Invalid, cause));
    }
    let mut paths = Vec::from_iter(directories.iter().map(|directory| directory.path.clone()));
    paths.sort_by(|a, b| a.names().cmp(b.names()));
    paths.dedup_by(|later, earlier| later.below(earlier).is_some());
    Ok(Excerpt::top(first.store.clone(), paths, Vec::new()))
}

/// A pattern such as `tmp` is meant for what is in the directories, and would take one out in silence.
pub(crate) fn check_none_is_excluded(source: &Place, filter: &Filter) -> Result<()> {
    let mut directories = source.store.excerpted().into_iter().flatten();
    let Some(excluded) = directories.find(|it| filter.leaves_out_entry(&it.path, Whose::Source, true)) else {
        return Ok(());
    };
    let cause = "an exclusion covers all of it; take it off the list of sources, or write the pattern as a full path";
    Err(excluded.error(ErrorKind::Invalid, cause))
}

/// The right to a directory may have gone when it left the list, and that must not stop all pruning.
pub(crate) fn unless_denied<T: Default>(outcome: Result<T>) -> Result<T> {
    match outcome {
        Err(error) if error.kind == ErrorKind::Denied => {
            tracing::warn!("the snapshots of a directory that has left the list are not pruned: {error}");
            Ok(T::default())
        }
        outcome => outcome,
    }
}

#[derive(Clone)]
pub(crate) struct Group {
    /// At least one, unless the group is for pruning.
    pub members: Vec<Snapshotted>,
    /// For pruning: those that have left the list.
    pub dropped: Vec<Snapshotted>,
}

impl Group {
    /// Those that allow snapshots, each once and with nothing below it.
    pub fn roots(&self) -> Vec<Snapshotted> {
        let mut roots =
            Vec::from_iter(self.members.iter().chain(&self.dropped).map(|it| Snapshotted::at_root(it.root.clone())));
        roots.sort_by(|a, b| a.root.path.as_bytes().cmp(b.root.path.as_bytes()));
        roots.dedup_by(|a, b| a.root.path == b.root.path);
        roots
    }

    fn excuse_if_dropped<T: Default>(&self, root: &Snapshotted, outcome: Result<T>) -> Result<T> {
        if self.members.iter().any(|it| it.root.path == root.root.path) { outcome } else { unless_denied(outcome) }
    }

    pub fn at(&self, snapshot: &Name) -> Place {
        let directories = self.members.iter().map(|member| member.live().path).collect();
        let snapshots = self.roots().into_iter().map(|it| (it.root.path.clone(), it.at(snapshot).path)).collect();
        Excerpt::top(self.members[0].root.store.clone(), directories, snapshots)
    }

    /// Also of those that only some roots have.
    pub async fn names(&self) -> Result<Vec<Name>> {
        let of_one = |root: Snapshotted| async move { self.excuse_if_dropped(&root, root.own_names().await) };
        let mut names = try_join_all(self.roots().into_iter().map(of_one)).await?.concat();
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Nothing unless every root has it.
    pub async fn identity(&self, snapshot: &Name) -> Result<Option<Identity>> {
        let each = try_join_all(self.members.iter().map(|member| member.own_identity(snapshot))).await?;
        Ok(each.into_iter().collect::<Option<Vec<_>>>().map(|each| self.combine(&each)))
    }

    /// It differs for another list of directories, so a point is no base once the list has changed. Its time is the
    /// earliest, and in place of an inode it has an FNV-1a hash.
    pub fn combine(&self, each: &[Identity]) -> Identity {
        let mut hash = FnvHasher::default();
        for (member, Identity { inode, millis }) in self.members.iter().zip(each) {
            hash.write(&[member.live().path.as_bytes(), b"\0", &inode.to_be_bytes(), &millis.to_be_bytes()].concat());
        }
        Identity { inode: hash.finish(), millis: each.iter().map(|it| it.millis).min().unwrap_or_default() }
    }

    /// The calls go out together. If one fails, the others are taken back.
    pub async fn take(&self, snapshot: &Name) -> Result<()> {
        let (keeper, roots) = (keeper(&self.members[0].root)?, self.roots());
        let taken = Result::from_iter(join_all(roots.iter().map(|it| keeper.create(&it.root.path, snapshot))).await);
        if taken.is_err() {
            // If this fails too, the next run does it.
            let _ = self.delete(snapshot).await;
        }
        taken
    }

    /// One at a time, from the roots that have it.
    pub async fn delete(&self, snapshot: &Name) -> Result<()> {
        for root in self.roots() {
            let deleted = async {
                let Some(_) = root.own_identity(snapshot).await? else { return Ok(()) };
                keeper(&root.root)?.delete(&root.root.path, snapshot).await
            };
            self.excuse_if_dropped(&root, deleted.await)?;
        }
        Ok(())
    }

    /// No diff tells of the directories on the way, so they always count as modified.
    pub async fn differences(&self, earlier: &Name, later: Option<&Name>) -> Result<Option<Vec<Difference>>> {
        let mut on_the_way = Vec::from_iter(self.members.iter().flat_map(|member| member.live().path.ancestors()));
        on_the_way.sort_by(|a, b| a.as_bytes().cmp(b.as_bytes()));
        on_the_way.dedup();
        let mut all = Vec::from_iter(on_the_way.into_iter().map(Difference::Modified));
        for root in self.roots() {
            let of_the_root = snapshots(&root.root)?.differences(&root.root.path, Some(earlier), later).await?;
            for member in self.members.iter().filter(|member| member.root.path == root.root.path) {
                let Some(own) = within(&of_the_root, &member.below) else { return Ok(None) };
                let directory = member.live().path;
                all.extend(own.iter().map(|difference| under(&directory, difference)));
            }
        }
        Ok(Some(all))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_identity_of_a_list_is_the_one_that_points_have_recorded() {
        let members = ["/a", "/b/c"].map(|path| Snapshotted::at_root(store::on_this_host(path.as_ref()).unwrap()));
        let each = [Identity { inode: 1, millis: 20 }, Identity { inode: 3, millis: 10 }];
        let combined = Group { members: members.into(), dropped: Vec::new() }.combine(&each);
        assert_eq!(combined, Identity { inode: 0x9d32_db18_2296_9bac, millis: 10 });
    }
}
