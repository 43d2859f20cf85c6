//! Apache's own client, as the independent judge of what a cluster holds.

mod changes;
mod hbase;
mod hbase_operations;
mod keys;
mod process;
mod queries;
mod tools;
mod tree;
mod writes;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use hbase::{Exporter, HBaseJudge, HBaseTable, Marker, Mutation, Scanned};
pub use keys::TokenFormat;
pub(crate) use process::JudgeProcess;
pub use tools::{ListedFile, ToolOutput};
pub use tree::{Aspect, Entry, Kind, Tree};
pub use writes::{ChecksumType, FileSpec, OpenFile};

use crate::kerberos::Realm;

/// Java's client for one cluster, as one user. It is cheap to clone, and any thread may use it.
///
/// A path is absolute on that cluster, or a whole URL: `hdfs://host:port/path` or `file:///path`. Nothing in it is
/// percent-encoded.
#[derive(Clone)]
pub struct Judge {
    process: Arc<JudgeProcess>,
    conf_dir: PathBuf,
    /// `None` is whoever runs the tests.
    user: Option<String>,
    realm: Option<Arc<Realm>>,
}

impl Judge {
    pub(crate) fn new(process: Arc<JudgeProcess>, conf_dir: &Path, realm: Option<Arc<Realm>>) -> Self {
        Self { process, conf_dir: conf_dir.into(), user: None, realm }
    }

    /// On a secure cluster, this logs in with the user's keytab.
    pub fn as_user(&self, user: &str) -> Self {
        Self { user: Some(user.into()), ..self.clone() }
    }

    #[track_caller]
    fn call_for_bytes(&self, op: &str, args: Value) -> Vec<u8> {
        BASE64_STANDARD.decode(self.call::<String>(op, args)).expect("Jackson writes base64")
    }

    #[track_caller]
    fn call<T: DeserializeOwned>(&self, op: &str, args: Value) -> T {
        let path = args["path"].as_str().unwrap_or_default().to_owned();
        let keytab = self.realm.as_ref().zip(self.user.as_ref()).map(|(realm, user)| realm.keytab(user));
        let request = json!({ "op": op, "conf_dir": self.conf_dir, "user": self.user, "keytab": keytab, "args": args });
        match self.process.call(request) {
            Ok(result) => serde_json::from_value(result).expect("the judge's reply has the agreed shape"),
            Err(error) => panic!("the judge failed to {op} {path}: {error}"),
        }
    }
}
