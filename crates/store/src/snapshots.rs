//! Snapshots of a directory. Each is read as `DIRECTORY/.snapshot/NAME`.

use async_trait::async_trait;

use crate::{Name, Path, Result};

/// Paths start at the directory, and go through the names of the earlier tree. Only where a rename ends is a path of
/// the later one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    Created(Path),
    Deleted(Path),
    Modified(Path),
    Renamed { from: Path, to: Path },
}

#[async_trait]
pub trait Snapshots: Send + Sync {
    /// No name stands for the live tree.
    async fn differences(&self, directory: &Path, from: Option<&Name>, to: Option<&Name>) -> Result<Vec<Difference>>;

    /// Present if it can take snapshots too.
    fn keeper(&self) -> Option<&dyn SnapshotKeeper>;
}

#[async_trait]
pub trait SnapshotKeeper: Send + Sync {
    async fn allow(&self, directory: &Path) -> Result<()>;

    async fn create(&self, directory: &Path, name: &Name) -> Result<()>;

    async fn rename(&self, directory: &Path, from: &Name, to: &Name) -> Result<()>;

    async fn delete(&self, directory: &Path, name: &Name) -> Result<()>;

    /// The whole paths of at least those under `directory` that writers hold. Nothing if this user cannot be told.
    async fn open_files(&self, directory: &Path) -> Result<Option<Vec<Path>>>;

    /// The lengths of all files in a tree, added up.
    async fn bytes_in(&self, tree: &Path) -> Result<u64>;
}

impl Difference {
    /// From the mark that `hdfs snapshotDiff` prints. Nothing if it makes no sense.
    pub(crate) fn marked(mark: &str, path: &[u8], new_path: Option<&[u8]>) -> Option<Difference> {
        let path = Path::parse(path)?;
        match mark {
            "+" => Some(Difference::Created(path)),
            "-" => Some(Difference::Deleted(path)),
            "M" => Some(Difference::Modified(path)),
            "R" => Some(Difference::Renamed { from: path, to: Path::parse(new_path?)? }),
            _ => None,
        }
    }

    pub fn path(&self) -> &Path {
        let (Self::Created(path) | Self::Deleted(path) | Self::Modified(path) | Self::Renamed { from: path, .. }) =
            self;
        path
    }

    /// As `hdfs snapshotDiff` prints it.
    pub fn mark(&self) -> char {
        match self {
            Difference::Created(_) => '+',
            Difference::Deleted(_) => '-',
            Difference::Modified(_) => 'M',
            Difference::Renamed { .. } => 'R',
        }
    }

    pub fn rename(&self) -> Option<(&Path, &Path)> {
        if let Difference::Renamed { from, to } = self { Some((from, to)) } else { None }
    }
}
