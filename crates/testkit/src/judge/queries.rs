//! Looking at what is there.

use serde_json::json;

use super::{Judge, Tree};

impl Judge {
    /// Everything about a file or tree, having read every byte. Like any reader, this may advance access times.
    #[track_caller]
    pub fn describe(&self, path: &str) -> Tree {
        self.call("describe", json!({ "path": path, "deep": true }))
    }

    /// What listings alone say: no digests, checksums, ACLs or xattrs, and no file counts as open.
    #[track_caller]
    pub fn list(&self, path: &str) -> Tree {
        self.call("describe", json!({ "path": path, "deep": false }))
    }

    /// A short text that stands for the names, kinds and bytes of a tree on HDFS, however many files it has.
    #[track_caller]
    pub fn fingerprint(&self, path: &str) -> String {
        self.call("fingerprint", json!({ "path": path }))
    }

    #[track_caller]
    pub fn exists(&self, path: &str) -> bool {
        self.call("exists", json!({ "path": path }))
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> Vec<u8> {
        self.call_for_bytes("read", json!({ "path": path }))
    }

    /// Whether the NameNode lets this user read the path, counting its ancestors and ACLs.
    #[track_caller]
    pub fn can_read(&self, path: &str) -> bool {
        self.call("can_read", json!({ "path": path }))
    }

    /// The ids of a file's blocks or, if it is striped, of its block groups.
    #[track_caller]
    pub fn block_ids(&self, path: &str) -> Vec<i64> {
        self.call("block_ids", json!({ "path": path }))
    }
}
