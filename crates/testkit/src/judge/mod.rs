//! Apache's own client, as the independent judge of what a cluster holds.

mod changes;
mod process;
mod queries;
mod tools;
mod tree;
mod writes;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use process::JudgeProcess;
pub use tools::ToolOutput;
pub use tree::{Aspect, Entry, Kind, Tree};
pub use writes::{ChecksumType, FileSpec, OpenFile};

/// Java's client for one cluster, as one user. It is cheap to clone, and any thread may use it.
///
/// A path is absolute on that cluster, or a whole URL: `hdfs://host:port/path` or `file:///path`. Nothing in it is
/// percent-encoded.
#[derive(Clone)]
pub struct Judge {
    process: Arc<JudgeProcess>,
    conf_dir: PathBuf,
    /// `None` is the superuser.
    user: Option<String>,
}

impl Judge {
    pub(crate) fn new(process: Arc<JudgeProcess>, conf_dir: &Path) -> Self {
        Self { process, conf_dir: conf_dir.into(), user: None }
    }

    pub fn as_user(&self, user: &str) -> Self {
        Self { user: Some(user.into()), ..self.clone() }
    }

    #[track_caller]
    fn call<T: DeserializeOwned>(&self, op: &str, args: Value) -> T {
        let path = args["path"].as_str().unwrap_or_default().to_owned();
        match self.process.call(json!({ "op": op, "conf_dir": self.conf_dir, "user": self.user, "args": args })) {
            Ok(result) => serde_json::from_value(result).expect("the judge's reply has the agreed shape"),
            Err(error) => panic!("the judge failed to {op} {path}: {error}"),
        }
    }
}
