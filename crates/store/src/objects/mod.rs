//! Buckets of S3, Google Cloud Storage and Azure, and what sets them apart from a file system.
//!
//! An upload is unseen until it is finished, and then takes its final name at once, so nothing is staged. Attributes
//! are a label on the object: written whole, and enforced by nobody. Nothing is appended to.

mod azure;
mod body;
mod bucket;
mod changes;
mod checksum;
mod depot;
mod fault;
mod file;
mod google;
mod http;
mod label;
mod listing;
mod notes;
mod past;
mod reply;
mod request;
mod rights;
mod s3;
mod service;
mod sorter;
mod store;
mod tokens;
mod upload;

use std::sync::Arc;

use async_trait::async_trait;
use hadoop::Config;

use self::bucket::Bucket;
pub use self::rights::Right;
use self::store::ObjectStore;
use crate::{Depot, Described, Entry, Error, ErrorKind, Outflow, Path, Result, Store, Time, Upload};

pub struct NewObject {
    pub size: u64,
    pub label: Described,
    /// The file that it is to replace. If the name holds anything else by then, finishing fails with `Changed`.
    pub replaces: Option<Entry>,
}

#[async_trait]
pub trait Objects: Send + Sync {
    /// Whether a label with this ACL and these xattrs is small enough.
    fn holds(&self, label: &Described) -> bool;

    async fn begin(&self, path: &Path, object: NewObject) -> Result<Arc<dyn Upload>>;

    /// An object without a label, whose length is known only at its end.
    fn outflow(&self, path: &Path) -> Result<Box<dyn Outflow>>;

    /// Replaces the label of `current`, and returns its new entry. A directory that is not there is made.
    async fn label(&self, path: &Path, current: &Entry, label: &Described) -> Result<Entry>;

    /// Writes a small file that says only who wrote it and when, as its owner and its time. Fails with `Changed` if
    /// the name holds anything but what it `replaces`.
    async fn write_record(&self, path: &Path, owner: &str, replaces: Option<&Entry>) -> Result<Entry>;

    /// From now on, each upload in parts is noted in this directory before it begins, unless an earlier one is in use.
    fn note_uploads_in(&self, directory: &Path);

    /// Aborts the uploads that are noted in a directory, and removes it.
    async fn abort_noted(&self, directory: &Path) -> Result<()>;

    fn depot(&self, top: &Path) -> Result<Arc<dyn Depot>>;

    /// Fails if these credentials lack the right at a path where nothing is, and leaves nothing there. False if that
    /// cannot be told.
    async fn try_right(&self, path: &Path, right: Right) -> Result<bool>;

    /// What the service's clock and this host's showed when it first answered, to the second.
    fn clocks(&self) -> Option<[Time; 2]>;
}

/// Nothing is sent, and no credential is looked for, until the store is used.
pub(crate) fn open(scheme: &str, authority: &str, config: &Config) -> Result<Arc<dyn Store>> {
    let is_azure = matches!(scheme, "abfs" | "abfss" | "az");
    let (name, host) = authority.split_once('@').filter(|_| is_azure).unwrap_or((authority, ""));
    let is_plain = |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || "-._$".contains(it));
    if !name.contains(|it: char| it.is_ascii_alphanumeric()) || !is_plain(name) || !is_plain(host) {
        let form = if is_azure { "CONTAINER@ACCOUNT.dfs.core.windows.net" } else { "BUCKET" };
        let cause =
            format!("write {scheme}://{form}/PATH, with keys and endpoints in the environment or core-site.xml");
        // What was typed may hold a key.
        return Err(Error::new(ErrorKind::Invalid, cause).at(format_args!("{scheme}://...")));
    }
    let (service, address) = match scheme {
        "gs" => google::open(name, config)?,
        _ if is_azure => azure::open(name, host, config)?,
        _ => s3::open(name, config)?,
    };
    let (shown, name, address) = (format!("{scheme}://{authority}").into(), name.into(), address.into());
    Ok(Arc::new(ObjectStore(Bucket { service, notes: Arc::default(), shown, name, address })))
}

/// A variable of the environment. An empty one counts as none.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// An endpoint may be configured without one.
fn with_scheme(endpoint: &str, scheme: &str) -> String {
    if endpoint.contains("://") { endpoint.into() } else { format!("{scheme}://{endpoint}") }
}

fn unsupported(setting: &str, what: &str) -> Error {
    let cause = format!("{setting} asks for {what}, which howdah cannot do; give it a configuration without that");
    Error::new(ErrorKind::Invalid, cause)
}
