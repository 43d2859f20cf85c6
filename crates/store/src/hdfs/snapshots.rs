//! HDFS's snapshot diffs.

use async_trait::async_trait;

use super::{HdfsStore, Protocol};
use crate::{Difference, Name, Path, Result, Snapshots};

#[async_trait]
impl<P: Protocol> Snapshots for HdfsStore<P> {
    async fn differences(&self, directory: &Path, from: Option<&Name>, to: Option<&Name>) -> Result<Vec<Difference>> {
        let [from, to] = [from, to].map(|name| String::from_utf8_lossy(name.map_or(&[], Name::as_bytes)));
        let entries = self.client.snapshot_diff(&self.absolute(directory)?, &from, &to).await;
        let entries = entries.map_err(self.failed(directory))?;
        let differences = entries.iter().map(|it| Difference::marked(&it.mark, &it.path, it.new_path.as_deref()));
        differences.collect::<Option<_>>().ok_or_else(|| self.bad_listing(directory))
    }
}
