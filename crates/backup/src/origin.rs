//! What a point records of the source's snapshot that it was made from.

use futures_util::future::{join_all, try_join_all};
use serde::{Deserialize, Serialize};
use store::{Detail, ErrorKind, Name, Path, Place, Result};

use crate::recorded::{self, text};
use crate::snapshotted::{Identity, Snapshotted, keeper};
use crate::{OUTPUT, Point};

/// A record of more says only that there are more.
const MOST_OPEN_FILES: usize = 10_000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SourceRecord {
    pub url: String,
    /// The path of the directory that has the snapshot, and the way from there to the source.
    pub root: String,
    pub below: String,
    pub snapshot: Identity,
    pub writers: Writers,
    /// One for each directory of a source that is a list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<SourceRecord>,
}

/// A file that is open when a snapshot is taken goes on growing in it, and no diff shows that.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Writers {
    Hold(Vec<String>),
    /// They could not be asked for. If the snapshot still has this many bytes, there were none that mattered.
    BytesThen(u64),
    Unknown,
}

impl SourceRecord {
    /// Of a snapshot that has just been taken.
    pub async fn describe(url: String, directory: &Snapshotted, name: &Name) -> Result<SourceRecord> {
        let Some(group) = &directory.group else { return SourceRecord::of_one(url, directory, name).await };
        let members = try_join_all(group.members.iter().map(|member| SourceRecord::of_member(member, name))).await?;
        let snapshot = group.combine(&Vec::from_iter(members.iter().map(|member| member.snapshot)));
        let (root, below, writers) = (String::new(), String::new(), Writers::Hold(Vec::new()));
        Ok(SourceRecord { url, root, below, snapshot, writers, members })
    }

    /// One that went just before the snapshot would pass for a directory that the source no longer wants.
    async fn of_member(member: &Snapshotted, name: &Name) -> Result<SourceRecord> {
        if !member.at(name).stat(Detail::Brief).await?.is_some_and(|entry| entry.is_directory()) {
            return Err(member.live().refusal("no such directory; check the path"));
        }
        SourceRecord::of_one(member.live().to_string(), member, name).await
    }

    async fn of_one(url: String, directory: &Snapshotted, name: &Name) -> Result<SourceRecord> {
        let (identity, open) = tokio::try_join!(directory.identity(name), directory.open_files())?;
        let writers = match open.filter(|files| files.len() <= MOST_OPEN_FILES) {
            Some(files) => Writers::Hold(files.iter().map(text).collect()),
            None => directory.bytes_in(name).await?.map_or(Writers::Unknown, Writers::BytesThen),
        };
        let snapshot =
            identity.ok_or_else(|| directory.at(name).error(ErrorKind::NotFound, "someone deleted it at once"))?;
        let (root, below) = (text(&directory.root.path), text(&directory.below));
        Ok(SourceRecord { url, root, below, snapshot, writers, members: Vec::new() })
    }

    fn paths(&self) -> [Path; 2] {
        [&self.root, &self.below].map(|text| Path::parse(text.as_bytes()).unwrap_or_default())
    }

    fn path(&self) -> Path {
        let [root, below] = self.paths();
        root.join(&below)
    }

    /// If `place` is on the source's cluster.
    fn directory_near(&self, place: &Place) -> Snapshotted {
        let [root, below] = self.paths();
        Snapshotted { root: place.at(root), below, group: None }
    }

    /// Those of a source that is a list.
    pub fn directories(&self) -> Vec<Path> {
        self.members.iter().map(SourceRecord::path).collect()
    }

    /// Whether `place` is where this path of the point came from.
    pub async fn is_home(&self, path: &Path, place: &Place) -> Result<bool> {
        let holder = match self.members.is_empty() {
            true => Some(self),
            false => self.members.iter().find(|member| path.below(&member.paths()[0]).is_some()),
        };
        let Some(holder) = holder.filter(|_| place.path == self.path().join(path)) else { return Ok(false) };
        let root = holder.directory_near(place).root.stat(Detail::Brief).await?;
        Ok(root.is_some_and(|root| root.id == holder.snapshot.inode))
    }

    pub fn open_files(&self) -> Vec<Path> {
        let Writers::Hold(files) = &self.writers else { return Vec::new() };
        let of_member =
            |member: &SourceRecord| Vec::from_iter(member.open_files().iter().map(|it| member.path().join(it)));
        let own = recorded::paths(files);
        own.chain(self.members.iter().flat_map(of_member)).collect()
    }

    /// Whether files other than those known to have been open may have grown in the snapshot since.
    pub async fn may_have_grown(&self, directory: &Snapshotted, name: &Name) -> Result<bool> {
        let Some(group) = &directory.group else { return self.may_one_have_grown(directory, name).await };
        let each = self.members.iter().zip(&group.members).map(|(record, it)| record.may_one_have_grown(it, name));
        Ok(try_join_all(each).await?.contains(&true))
    }

    async fn may_one_have_grown(&self, directory: &Snapshotted, name: &Name) -> Result<bool> {
        Ok(match self.writers {
            Writers::Hold(_) => false,
            Writers::BytesThen(bytes) => directory.bytes_in(name).await? != Some(bytes),
            Writers::Unknown => true,
        })
    }

    /// This path in the snapshot, if that is still as the point has it. Asks only the cluster of `place`, since the
    /// source's may be gone.
    pub async fn twin_near(&self, point: &Point, path: &Path, place: &Place) -> Result<Option<Place>> {
        let holder = match self.members.is_empty() {
            true => Some((self, Path::default())),
            false => self.members.iter().map(|it| (it, it.path())).find(|(_, top)| path.below(top).is_some()),
        };
        let is_output = path.names().next().is_some_and(|name| name.as_bytes() == OUTPUT.as_bytes());
        let Some((holder, top)) = holder.filter(|_| !is_output) else { return Ok(None) };
        let twin = holder.twin_of(&point.tree.join(&top), Name::own(&point.name), place).await?;
        Ok(twin.zip(path.below(&top)).map(|(twin, below)| twin.join(&below)))
    }

    async fn twin_of(&self, tree: &Place, name: Name, place: &Place) -> Result<Option<Place>> {
        let directory = self.directory_near(place);
        if keeper(place).is_err() || directory.identity(&name).await.ok().flatten() != Some(self.snapshot) {
            return Ok(None);
        }
        let twin = directory.at(&name);
        let sizes = self.open_files().into_iter().map(|path| has_one_size([twin.join(&path), tree.join(&path)]));
        let is_unchanged = !join_all(sizes).await.contains(&false) && !self.may_have_grown(&directory, &name).await?;
        Ok(is_unchanged.then_some(twin))
    }
}

async fn has_one_size([a, b]: [Place; 2]) -> bool {
    let both = tokio::try_join!(a.stat(Detail::Brief), b.stat(Detail::Brief));
    both.is_ok_and(|(a, b)| a.map(|it| it.size) == b.map(|it| it.size))
}
