//! Changing names and attributes.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::Judge;

impl Judge {
    /// Creates a directory and its parents.
    #[track_caller]
    pub fn mkdir(&self, path: &str) {
        self.call("mkdir", json!({ "path": path }))
    }

    /// Removes a file or a whole tree, which must exist.
    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.call("delete", json!({ "path": path }))
    }

    /// Replaces a file at `to`, whose parent must exist.
    #[track_caller]
    pub fn rename(&self, path: &str, to: &str) {
        self.call("rename", json!({ "path": path, "to": to }))
    }

    /// Cut inside a block, the file stays open until the NameNode has recovered that block.
    #[track_caller]
    pub fn truncate(&self, path: &str, length: u64) {
        self.call("truncate", json!({ "path": path, "length": length }))
    }

    /// Makes `path` a link to `target`.
    #[track_caller]
    pub fn symlink(&self, path: &str, target: &str) {
        self.call("symlink", json!({ "path": path, "target": target }))
    }

    #[track_caller]
    pub fn set_owner(&self, path: &str, owner: &str, group: &str) {
        self.call("set_owner", json!({ "path": path, "owner": owner, "group": group }))
    }

    #[track_caller]
    pub fn set_mode(&self, path: &str, mode: u16) {
        self.call("set_mode", json!({ "path": path, "mode": mode }))
    }

    /// In milliseconds since 1970; -1 leaves a time as it is.
    #[track_caller]
    pub fn set_times(&self, path: &str, modified: i64, accessed: i64) {
        self.call("set_times", json!({ "path": path, "modified": modified, "accessed": accessed }))
    }

    /// As `setfacl -m`: `user:alice:r-x,default:group:staff:rwx`.
    #[track_caller]
    pub fn add_acl(&self, path: &str, spec: &str) {
        self.call("add_acl", json!({ "path": path, "spec": spec }))
    }

    #[track_caller]
    pub fn remove_acl(&self, path: &str) {
        self.call("remove_acl", json!({ "path": path }))
    }

    /// `name` includes its namespace: `user.colour`.
    #[track_caller]
    pub fn set_xattr(&self, path: &str, name: &str, value: impl AsRef<[u8]>) {
        self.call("set_xattr", json!({ "path": path, "name": name, "value": BASE64_STANDARD.encode(value) }))
    }

    #[track_caller]
    pub fn remove_xattr(&self, path: &str, name: &str) {
        self.call("remove_xattr", json!({ "path": path, "name": name }))
    }

    #[track_caller]
    pub fn set_replication(&self, path: &str, replicas: u16) {
        self.call("set_replication", json!({ "path": path, "replication": replicas }))
    }

    /// `None` lifts that limit. `bytes` counts every replica.
    #[track_caller]
    pub fn set_quota(&self, path: &str, names: Option<u64>, bytes: Option<u64>) {
        self.call("set_quota", json!({ "path": path, "names": names, "bytes": bytes }))
    }

    /// Creates a directory whose new files are striped. `XOR-2-1-1024k` needs three DataNodes, `RS-3-2-1024k` five.
    #[track_caller]
    pub fn set_erasure_policy(&self, path: &str, policy: &str) {
        self.call("set_erasure_policy", json!({ "path": path, "policy": policy }))
    }

    /// Defines a policy with cells of that many KiB, and returns its name.
    #[track_caller]
    pub fn add_erasure_policy(&self, codec: &str, data: u32, parity: u32, cell_kib: u32) -> String {
        let policy = json!({ "path": "/", "codec": codec, "data": data, "parity": parity, "cell": cell_kib << 10 });
        let () = self.call("add_erasure_policy", policy);
        format!("{}-{data}-{parity}-{cell_kib}k", codec.to_uppercase())
    }

    /// Allows snapshots of the directory, and takes `path/.snapshot/name`.
    #[track_caller]
    pub fn snapshot(&self, path: &str, name: &str) {
        self.call("snapshot", json!({ "path": path, "name": name }))
    }

    #[track_caller]
    pub fn delete_snapshot(&self, path: &str, name: &str) {
        self.call("delete_snapshot", json!({ "path": path, "name": name }))
    }

    #[track_caller]
    pub fn set_safe_mode(&self, on: bool) {
        self.call("safe_mode", json!({ "path": "/", "on": on }))
    }
}
