//! Makes up for WebHDFS creating missing parents, which it cannot be told not to do.
//!
//! A run is fenced by taking its staging away, and a call that was under way would bring that back. So the directories
//! that this client made are remembered by inode, and one that has another inode counts as missing.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::refusal::{missing, remote};
use super::{Client, child, get, parent};
use crate::{Error, FileStatus, Namespace, Result};

#[derive(Default)]
pub(super) struct Lineage(Mutex<BTreeMap<String, u64>>);

impl Lineage {
    pub fn id(&self, path: &str) -> Option<u64> {
        self.0.lock().get(path).copied()
    }

    /// Returns what was below it.
    pub fn forget(&self, path: &str) -> Vec<(String, u64)> {
        let mut made = self.0.lock();
        made.remove(path);
        // The digit follows the slash.
        made.extract_if(child(path, "")..format!("{}0", path.trim_end_matches('/')), |_, _| true).collect()
    }

    /// The directory itself is forgotten, because that is how each is published, and there may be millions.
    pub fn moved(&self, from: &str, to: &str) {
        self.forget(to);
        let below = self.forget(from);
        self.0.lock().extend(below.into_iter().map(|(path, id)| (format!("{to}{}", &path[from.len()..]), id)));
    }
}

impl Client {
    /// Fails unless it is there, and is the one that this client made, if it made one.
    pub(super) async fn directory(&self, path: &str) -> Result<FileStatus> {
        let made = self.0.lineage.id(path);
        match self.status(path).await?.filter(|status| made.is_none_or(|id| id == status.id)) {
            Some(status) if status.is_directory() => Ok(status),
            Some(_) => Err(remote("ParentNotDirectoryException", &format!("{path} is not a directory"))),
            None => Err(missing(path)),
        }
    }

    /// Fails if this client made a directory here, and it is gone.
    pub(super) async fn confirm(&self, path: &str) -> Result<()> {
        if self.0.lineage.id(path).is_some() { self.directory(path).await.map(drop) } else { Ok(()) }
    }

    /// Fails if a directory is not as it was `before` something was made in it.
    pub(super) async fn outlasted(&self, path: &str, before: &FileStatus) -> Result<()> {
        if self.directory(path).await?.id == before.id { Ok(()) } else { Err(missing(path)) }
    }

    pub(super) async fn make_in_parent(&self, path: &str, make: impl Future<Output = Result<()>>) -> Result<()> {
        let before = self.directory(parent(path)).await?;
        // It cannot set a directory's time, by which a lock is renewed.
        if before.id == 0 && self.tell(&get("GETXATTRS", "/")).await.is_err_and(|it| it.says("parameter \"op\"")) {
            return Err(Error::Unsupported("writing to Hadoop 1"));
        }
        make.await?;
        let ((), made) = tokio::try_join!(self.outlasted(parent(path), &before), self.status(path))?;
        self.0.lineage.0.lock().insert(path.into(), made.ok_or_else(|| missing(path))?.id);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_a_directory_follows_it_and_its_neighbours_stay() {
        let paths = ["/a", "/a/b", "/a.b", "/a0", "/ab"];
        let lineage = Lineage(Mutex::new(paths.map(String::from).into_iter().zip(1..).collect()));
        lineage.moved("/a", "/z");
        assert_eq!(paths.map(|path| lineage.id(path)), [None, None, Some(3), Some(4), Some(5)]);
        assert_eq!(["/z", "/z/b"].map(|path| lineage.id(path)), [None, Some(2)]);
    }
}
