//! The parts of a new HDFS file. Each is a file of whole blocks, and `concat` joins them.

use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use hdfs::Namespace;

use super::errors::translate;
use crate::{Blueprint, Entry, Error, ErrorKind, Result};

const SMALLEST_PART: u64 = 32 << 20;
const PARTS_PER_CONCAT: usize = 500;

pub(crate) struct Parts {
    pub size: u64,
    /// The first is the file itself.
    pub paths: Vec<String>,
}

impl Parts {
    pub fn one(path: String) -> Parts {
        Parts { size: u64::MAX, paths: vec![path] }
    }

    /// `file` is as it was created, and `block_capacity` is how much of it one block or block group holds.
    pub async fn plan(
        client: &impl Namespace,
        path: String,
        file: &Entry,
        blueprint: &Blueprint,
        block_capacity: u64,
    ) -> Parts {
        let directory = path.rsplit_once('/').map_or("", |(directory, _)| directory);
        let can_concat = may_have_parts(&path, file, blueprint)
            && hdfs::concat_harms_snapshots(client, directory).await.is_ok_and(|harms| !harms);
        if !can_concat {
            return Parts::one(path);
        }
        let size = SMALLEST_PART.next_multiple_of(block_capacity.max(1));
        let later = (1..blueprint.size.div_ceil(size))
            .map(|_| format!("{directory}/.howdah-part-{}", uuid::Uuid::new_v4().simple()));
        Parts { size, paths: std::iter::once(path.clone()).chain(later).collect() }
    }

    /// The path of the part that begins at `offset`.
    pub fn at(&self, offset: u64) -> &str {
        &self.paths[(offset / self.size) as usize]
    }

    pub async fn join(&self, client: &impl Namespace, url: &str) -> Result<()> {
        for parts in self.paths[1..].chunks(PARTS_PER_CONCAT) {
            client.concat(&self.paths[0], parts.to_vec()).await.map_err(|error| {
                match error.is("SnapshotException") {
                    // Someone took a snapshot that holds the parts. New parts will not be in it.
                    true => Error { kind: ErrorKind::Changed, ..translate(error, url.into()) },
                    false => translate(error, url.into()),
                }
            })?;
        }
        Ok(())
    }
}

fn may_have_parts(path: &str, file: &Entry, blueprint: &Blueprint) -> bool {
    !blueprint.is_one_part && blueprint.size > SMALLEST_PART && !file.is_encrypted && !path.starts_with("/.reserved/")
}

pub(crate) async fn remove(client: &impl Namespace, paths: &[String], url: &str) -> Result<()> {
    let deleted =
        stream::iter(paths).map(Ok).try_for_each_concurrent(16, |path| client.delete(path, false).map_ok(drop));
    deleted.await.map_err(|error| translate(error, url.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_asked_for_in_one_part_has_one_however_large() {
        let large = |is_one_part| Blueprint { size: 1 << 40, is_one_part, ..Blueprint::default() };
        assert!(may_have_parts("/d/f", &Entry::default(), &large(false)));
        assert!(!may_have_parts("/d/f", &Entry::default(), &large(true)));
    }
}
