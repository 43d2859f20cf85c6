//! What a point records of the source's snapshot that it was made from.

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use store::{Detail, ErrorKind, Name, Path, Place, Result};

use crate::Point;
use crate::snapshotted::{Identity, Snapshotted, keeper};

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

/// HDFS's names are UTF-8.
fn text(path: &Path) -> String {
    String::from_utf8_lossy(path.as_bytes()).into()
}

impl SourceRecord {
    /// Of a snapshot that has just been taken.
    pub async fn describe(url: String, directory: &Snapshotted, name: &Name) -> Result<SourceRecord> {
        let (identity, open) = tokio::try_join!(directory.identity(name), directory.open_files())?;
        let writers = match open.filter(|files| files.len() <= MOST_OPEN_FILES) {
            Some(files) => Writers::Hold(files.iter().map(text).collect()),
            None => directory.bytes_in(name).await?.map_or(Writers::Unknown, Writers::BytesThen),
        };
        let snapshot =
            identity.ok_or_else(|| directory.at(name).error(ErrorKind::NotFound, "someone deleted it at once"))?;
        Ok(SourceRecord { url, root: text(&directory.root.path), below: text(&directory.below), snapshot, writers })
    }

    pub fn open_files(&self) -> Vec<Path> {
        let Writers::Hold(files) = &self.writers else { return Vec::new() };
        files.iter().filter_map(|file| Path::parse(file.as_bytes())).collect()
    }

    /// Whether files other than those known to have been open may have grown in the snapshot since.
    pub async fn may_have_grown(&self, directory: &Snapshotted, name: &Name) -> Result<bool> {
        Ok(match self.writers {
            Writers::Hold(_) => false,
            Writers::BytesThen(bytes) => directory.bytes_in(name).await? != Some(bytes),
            Writers::Unknown => true,
        })
    }

    /// The snapshot, if it is still as the point has it. Asks only the cluster of `place`, since the source's may be gone.
    pub async fn twin_near(&self, point: &Point, place: &Place) -> Result<Option<Place>> {
        let [root, below] = [&self.root, &self.below].map(|text| Path::parse(text.as_bytes()).unwrap_or_default());
        let (directory, name) = (Snapshotted { root: place.at(root), below }, Name::own(&point.name));
        if keeper(place).is_err() || directory.identity(&name).await.ok().flatten() != Some(self.snapshot) {
            return Ok(None);
        }
        let twin = directory.at(&name);
        let sizes = self.open_files().into_iter().map(|path| has_one_size([twin.join(&path), point.tree.join(&path)]));
        let is_unchanged = !join_all(sizes).await.contains(&false) && !self.may_have_grown(&directory, &name).await?;
        Ok(is_unchanged.then_some(twin))
    }
}

async fn has_one_size([a, b]: [Place; 2]) -> bool {
    let both = tokio::try_join!(a.stat(Detail::Brief), b.stat(Detail::Brief));
    both.is_ok_and(|(a, b)| a.map(|it| it.size) == b.map(|it| it.size))
}
