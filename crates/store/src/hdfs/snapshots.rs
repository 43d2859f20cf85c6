//! HDFS's snapshots, and their diffs.

use async_trait::async_trait;

use super::{HdfsStore, Protocol};
use crate::{Difference, Name, Path, Result, SnapshotKeeper, Snapshots};

impl<P: Protocol> HdfsStore<P> {
    /// Some calls about snapshots do not understand `/.reserved/raw`, and none needs it.
    pub(super) fn snapshot_root(&self, directory: &Path) -> Result<String> {
        self.absolute(&super::raw::ordinary(directory))
    }
}

#[async_trait]
impl<P: Protocol> Snapshots for HdfsStore<P> {
    async fn differences(&self, directory: &Path, from: Option<&Name>, to: Option<&Name>) -> Result<Vec<Difference>> {
        let [from, to] = [from, to].map(|name| String::from_utf8_lossy(name.map_or(&[], Name::as_bytes)));
        let entries = self.client.snapshot_diff(&self.snapshot_root(directory)?, &from, &to).await;
        let entries = entries.map_err(self.failed(directory))?;
        let differences = entries.iter().map(|it| Difference::marked(&it.mark, &it.path, it.new_path.as_deref()));
        differences.collect::<Option<_>>().ok_or_else(|| self.bad_listing(directory))
    }

    fn keeper(&self) -> Option<&dyn SnapshotKeeper> {
        P::snapshot_keeper(self)
    }
}

#[async_trait]
impl SnapshotKeeper for HdfsStore {
    async fn allow(&self, directory: &Path) -> Result<()> {
        self.client.allow_snapshots(&self.snapshot_root(directory)?).await.map_err(self.failed(directory))
    }

    async fn create(&self, directory: &Path, name: &Name) -> Result<()> {
        self.client
            .create_snapshot(&self.snapshot_root(directory)?, &name.to_string())
            .await
            .map_err(self.failed(directory))
    }

    async fn rename(&self, directory: &Path, from: &Name, to: &Name) -> Result<()> {
        let (from, to) = (from.to_string(), to.to_string());
        self.client.rename_snapshot(&self.snapshot_root(directory)?, &from, &to).await.map_err(self.failed(directory))
    }

    async fn delete(&self, directory: &Path, name: &Name) -> Result<()> {
        self.client
            .delete_snapshot(&self.snapshot_root(directory)?, &name.to_string())
            .await
            .map_err(self.failed(directory))
    }

    async fn open_files(&self, directory: &Path) -> Result<Option<Vec<Path>>> {
        let ordinary = super::raw::ordinary(directory);
        let as_asked = |path: &String| Some(directory.join(&Path::parse(path.as_bytes())?.below(&ordinary)?));
        match self.client.open_files(&self.absolute(&ordinary)?).await {
            Err(error) if error.is("AccessControlException") || error.is("RpcNoSuchMethodException") => Ok(None),
            paths => Ok(Some(paths.map_err(self.failed(directory))?.iter().filter_map(as_asked).collect())),
        }
    }

    async fn bytes_in(&self, tree: &Path) -> Result<u64> {
        self.client.bytes_in(&self.absolute(tree)?).await.map_err(self.failed(tree))
    }
}
