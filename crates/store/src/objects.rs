//! What sets an object store apart from a file system.
//!
//! An upload is unseen until it is finished, and then takes its final name at once, so nothing is staged. Attributes
//! are a label on the object: written whole, and enforced by nobody. Nothing is appended to.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{Described, Entry, Path, Result, Upload};

pub struct NewObject {
    pub size: u64,
    pub label: Described,
    /// The file that it is to replace. If the name holds anything else by then, finishing fails with `Changed`.
    pub replaces: Option<Entry>,
    /// An unused name in the run's lock. What is noted there lets the next run abort an upload that this one leaves.
    pub note: Path,
}

#[async_trait]
pub trait Objects: Send + Sync {
    /// Whether a label with this ACL and these xattrs is small enough.
    fn holds(&self, label: &Described) -> bool;

    async fn begin(&self, path: &Path, object: NewObject) -> Result<Arc<dyn Upload>>;

    /// Replaces the label of `current`, and returns its new entry. A directory that is not there is made.
    async fn label(&self, path: &Path, current: &Entry, label: &Described) -> Result<Entry>;
}
