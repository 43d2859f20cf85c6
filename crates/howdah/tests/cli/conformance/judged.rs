//! Java's client as the witness of any store that it can reach.

use std::collections::BTreeMap;

use testkit::{Cluster, FileSpec, Judge};

use super::{Attributes, Holds, NewFile, Seen, Subject, Witness};
use crate::spot::LOCK;

/// Small enough that a large file has several blocks.
const BLOCK_SIZE: u64 = 8 << 20;

impl Subject {
    /// The directory `/NAME` of a cluster, over `hdfs://`. Set `url` and `prepare` to reach it in another way.
    pub fn on(cluster: &Cluster, name: &str) -> Subject {
        let path = format!("/{name}");
        let (witness, url) = (Box::new(cluster.judge()), cluster.url(&path));
        Subject { witness, path, url, prepare: Box::new(|run, _| run), holds: Holds::default() }
    }
}

impl Witness for Judge {
    fn write(&self, files: &[NewFile]) {
        let spec = |file: &NewFile| FileSpec::new(file.length).seed(file.seed).block_size(BLOCK_SIZE);
        self.write_all(files.iter().map(|file| (&file.path, spec(file))));
    }

    fn mkdir(&self, path: &str) {
        Judge::mkdir(self, path);
    }

    fn remove(&self, path: &str) {
        self.delete(path);
    }

    fn exists(&self, path: &str) -> bool {
        Judge::exists(self, path)
    }

    fn describe(&self, path: &str) -> BTreeMap<String, Seen> {
        let seen = |entry: &testkit::Entry| {
            assert!(!entry.open, "a file under {path} is still open");
            let owner = Some((entry.owner.clone(), entry.group.clone()));
            let attributes = Some(Attributes { owner, mode: entry.mode, modified: entry.modified });
            Seen { kind: entry.kind, length: entry.length, digest: entry.digest.clone(), attributes }
        };
        Judge::describe(self, path).iter().map(|(name, entry)| (name.clone(), seen(entry))).collect()
    }

    fn set_attributes(&self, path: &str, attributes: &Attributes) {
        if let Some((owner, group)) = &attributes.owner {
            self.set_owner(path, owner, group);
        }
        self.set_mode(path, attributes.mode);
        self.set_times(path, attributes.modified, -1);
    }

    fn unfinished(&self, path: &str) -> usize {
        let lock = format!("{path}/{LOCK}");
        if Judge::exists(self, &lock) { self.list(&lock).files().count() } else { 0 }
    }
}
