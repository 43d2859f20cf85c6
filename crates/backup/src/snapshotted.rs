//! A directory and its snapshots, which may be those of a directory above it. The top of a [`Group`] passes for one.

use std::collections::HashSet;
use std::fmt::Display;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use store::{Detail, Difference, ErrorKind, Name, Path, Place, Result, SnapshotKeeper, Snapshots, Time};

use crate::Point;
use crate::differences::within;
use crate::group::{Group, unless_denied};

const SNAPSHOTS: &str = ".snapshot";

#[derive(Clone)]
pub(crate) struct Snapshotted {
    /// The directory that allows snapshots.
    pub root: Place,
    pub below: Path,
    /// With one, `root` is its top, which itself has no snapshots.
    pub group: Option<Group>,
}

/// Tells a snapshot from another that has taken its name: its directory's inode, and when it was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub inode: u64,
    pub millis: i64,
}

impl Snapshotted {
    /// Of a list, it has the directories that allow snapshots.
    pub async fn find(source: &Place) -> Result<Option<Snapshotted>> {
        let Some(directories) = source.store.excerpted() else { return Snapshotted::find_one(source).await };
        let members = try_join_all(directories.iter().map(Snapshotted::find_one)).await?;
        Ok(Snapshotted::of_group(source, members.into_iter().flatten().collect()))
    }

    /// Also has the directories that have left the source's list, for as long as one of the points has them.
    pub async fn find_for_pruning(source: &Place, points: &[Point]) -> Result<Option<Snapshotted>> {
        let mut dropped = HashSet::<&Path>::from_iter(points.iter().flat_map(|point| &point.directories));
        let (found, directories) = (Snapshotted::find(source).await?, source.directories());
        dropped.retain(|path| directories.iter().all(|it| it.path != **path));
        if dropped.is_empty() {
            return Ok(found);
        }
        let members = found.map(|it| it.group.clone().map_or(vec![it], |group| group.members)).unwrap_or_default();
        let mut group = Group { members, dropped: Vec::new() };
        for path in dropped {
            group.dropped.extend(unless_denied(Snapshotted::find_one(&directories[0].at(path.clone())).await)?);
        }
        Ok(Some(Snapshotted { group: Some(group), ..Snapshotted::at_root(source.clone()) }))
    }

    fn of_group(top: &Place, members: Vec<Snapshotted>) -> Option<Snapshotted> {
        (!members.is_empty()).then(|| Snapshotted {
            group: Some(Group { members, dropped: Vec::new() }),
            ..Snapshotted::at_root(top.clone())
        })
    }

    pub fn at_root(root: Place) -> Snapshotted {
        Snapshotted { root, below: Path::default(), group: None }
    }

    async fn find_one(directory: &Place) -> Result<Option<Snapshotted>> {
        snapshots(directory)?;
        let roots = Vec::from_iter(std::iter::once(directory.path.clone()).chain(directory.path.ancestors()));
        let marks: Vec<_> = roots.iter().map(|root| directory.at(root.child(&Name::own(SNAPSHOTS)))).collect();
        let found = try_join_all(marks.iter().map(|mark| mark.stat(Detail::Brief))).await?;
        let root = roots.into_iter().zip(found).find_map(|(root, mark)| mark.and(Some(root)));
        let Some(found) = root.map(|root| Snapshotted::under(root, directory)) else { return Ok(None) };
        // The top of HDFS looks snapshottable whether it is or not.
        let is_doubtful =
            found.root.path == top_above(directory) && found.all().list(Detail::Brief).peek().await?.is_none();
        Ok((!is_doubtful).then_some(found))
    }

    fn under(root: Path, directory: &Place) -> Snapshotted {
        Snapshotted { below: directory.path.below(&root).unwrap_or_default(), root: directory.at(root), group: None }
    }

    /// Of a list, each directory gets snapshots of its own, and never one that is above several.
    pub async fn find_or_allow(source: &Place) -> Result<Snapshotted> {
        let Some(directories) = source.store.excerpted() else { return Snapshotted::find_or_allow_one(source).await };
        let members = try_join_all(directories.iter().map(Snapshotted::find_or_allow_one)).await?;
        Snapshotted::of_group(source, members).ok_or_else(|| source.error(ErrorKind::Invalid, "its list is empty"))
    }

    async fn find_or_allow_one(directory: &Place) -> Result<Snapshotted> {
        if let Some(found) = Snapshotted::find_one(directory).await? {
            return Ok(found);
        }
        match keeper(directory)?.allow(&directory.path).await {
            Ok(()) => Ok(Snapshotted::under(directory.path.clone(), directory)),
            Err(error) if error.cause.contains("the ancestor / is already") => {
                Ok(Snapshotted::under(top_above(directory), directory))
            }
            Err(error) if error.kind == ErrorKind::Denied => Err(directory
                .error(ErrorKind::Invalid, format!("it does not allow snapshots; {}", how_to_allow(directory)))),
            Err(error) if error.kind == ErrorKind::Other => Err(directory.error(
                ErrorKind::Invalid,
                format!(
                    "it cannot allow snapshots ({}); name a directory with no snapshottable one in it",
                    error.cause
                ),
            )),
            Err(error) => Err(error),
        }
    }

    pub fn live(&self) -> Place {
        self.root.join(&self.below)
    }

    /// The directories that have its snapshots.
    pub fn roots(&self) -> Vec<Snapshotted> {
        self.group.as_ref().map_or_else(|| vec![Snapshotted::at_root(self.root.clone())], Group::roots)
    }

    fn all(&self) -> Place {
        self.root.child(&Name::own(SNAPSHOTS))
    }

    pub fn at(&self, snapshot: &Name) -> Place {
        self.group.as_ref().map_or_else(|| self.all().child(snapshot).join(&self.below), |group| group.at(snapshot))
    }

    pub async fn names(&self) -> Result<Vec<Name>> {
        if let Some(group) = &self.group { group.names().await } else { self.own_names().await }
    }

    pub async fn own_names(&self) -> Result<Vec<Name>> {
        let (mut listing, mut names) = (self.all().list(Detail::Brief), Vec::new());
        while let Some((name, _)) = listing.next().await? {
            names.push(name);
        }
        Ok(names)
    }

    pub async fn identity(&self, snapshot: &Name) -> Result<Option<Identity>> {
        if let Some(group) = &self.group { group.identity(snapshot).await } else { self.own_identity(snapshot).await }
    }

    pub async fn own_identity(&self, snapshot: &Name) -> Result<Option<Identity>> {
        let entry = self.all().child(snapshot).stat(Detail::Brief).await?;
        Ok(entry.map(|entry| Identity { inode: entry.id, millis: entry.modified.in_units(Time::MILLISECOND) as i64 }))
    }

    pub async fn take(&self, snapshot: &Name) -> Result<()> {
        match &self.group {
            Some(group) => group.take(snapshot).await,
            None => keeper(&self.root)?.create(&self.root.path, snapshot).await,
        }
    }

    pub async fn rename(&self, from: &Name, to: &Name) -> Result<()> {
        keeper(&self.root)?.rename(&self.root.path, from, to).await
    }

    pub async fn delete(&self, snapshot: &Name) -> Result<()> {
        match &self.group {
            Some(group) => group.delete(snapshot).await,
            None => keeper(&self.root)?.delete(&self.root.path, snapshot).await,
        }
    }

    /// No later snapshot stands for the live tree. Nothing if the directory itself was replaced between them.
    pub async fn differences(&self, earlier: &Name, later: Option<&Name>) -> Result<Option<Vec<Difference>>> {
        if let Some(group) = &self.group {
            return group.differences(earlier, later).await;
        }
        let all = snapshots(&self.root)?.differences(&self.root.path, Some(earlier), later).await?;
        Ok(if self.below.is_top() { Some(all) } else { within(&all, &self.below) })
    }

    /// The same for a backup, which can do without. A diff takes the right to read every directory, also the excluded ones.
    pub async fn differences_if_given(&self, earlier: &Name, later: &Name) -> Result<Option<Vec<Difference>>> {
        match self.differences(earlier, Some(later)).await {
            Err(error) if !copy::ends_the_run(&error) && error.kind != ErrorKind::Unavailable => {
                tracing::warn!("the source gives no diff: {error}");
                Ok(None)
            }
            differences => differences,
        }
    }

    /// The files that writers hold now, if the store tells this user.
    pub async fn open_files(&self) -> Result<Option<Vec<Path>>> {
        let live = self.live();
        let open = keeper(&live)?.open_files(&live.path).await?;
        Ok(open.map(|paths| paths.iter().filter_map(|path| path.below(&live.path)).collect()))
    }

    /// The bytes in a snapshot, if this user may list all of it.
    pub async fn bytes_in(&self, snapshot: &Name) -> Result<Option<u64>> {
        match keeper(&self.root)?.bytes_in(&self.at(snapshot).path).await {
            Err(error) if error.kind == ErrorKind::Denied => Ok(None),
            bytes => bytes.map(Some),
        }
    }

    /// The directory and the snapshot that a path goes through.
    pub fn of_snapshot(place: &Place) -> Option<(Snapshotted, Name)> {
        let mut names = place.path.names();
        let root = names.by_ref().take_while(|name| name.as_bytes() != SNAPSHOTS.as_bytes()).collect();
        let snapshot = names.next().filter(|_| place.store.snapshots().is_some())?;
        Some((Snapshotted { root: place.at(root), below: names.collect(), group: None }, snapshot))
    }

    pub fn is_same_as(&self, other: &Snapshotted) -> bool {
        let address = |it: &Snapshotted| it.root.store.address(&it.root.path);
        address(self) == address(other) && self.below == other.below
    }
}

/// Whether howdah can take snapshots of a source, if its cluster lets it.
pub(crate) fn can_have_snapshots(source: &Place) -> bool {
    source.directories().iter().all(|it| keeper(it).is_ok() && !it.store.is_frozen(&it.path))
}

pub(crate) fn how_to_allow(directory: &Place) -> String {
    format!("have an administrator run: hdfs dfsadmin -allowSnapshot {}", quoted(directory))
}

/// As one word of a shell's command.
pub(crate) fn quoted(word: impl Display) -> String {
    format!("'{}'", word.to_string().replace('\'', r"'\''"))
}

/// The top of the cluster, which under `/.reserved/raw` has that name.
fn top_above(place: &Place) -> Path {
    let is_the_top = |path: &Path| place.store.cluster().is_some_and(|cluster| cluster.ordinary(path).is_top());
    std::iter::once(place.path.clone()).chain(place.path.ancestors()).find(is_the_top).unwrap_or_default()
}

pub(crate) fn keeper(place: &Place) -> Result<&dyn SnapshotKeeper> {
    snapshots(place)?
        .keeper()
        .ok_or_else(|| place.error(ErrorKind::Invalid, "snapshots are taken by RPC; name it by its hdfs:// URL"))
}

pub(crate) fn snapshots(place: &Place) -> Result<&dyn Snapshots> {
    let unsupported = || place.error(ErrorKind::Invalid, "it has no snapshots; name a directory by its hdfs:// URL");
    place.store.snapshots().ok_or_else(unsupported)
}
