//! For a caller that must hear of each change to the target before it is made, and may forbid it.

use std::any::Any;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use store::{Described, Entry, Path, Result};

use crate::job::Job;

/// The run holds it until the step is over, whichever way that ends.
pub type Permit = Option<Arc<dyn Any + Send + Sync>>;

pub enum Step<'a> {
    /// All the work on a file that may differ.
    Examine { source: &'a Entry, target: Option<&'a Entry> },
    /// Beginning a copy that is to take the place of this file.
    Replace { source: &'a Entry, target: &'a Entry },
    /// Giving a staged file or directory its final name. To forbid it is to fail it.
    Publish { source: &'a Entry, stamp: Option<u64>, copy: &'a Entry, crc: Option<u32>, replaces: bool },
    /// Changing attributes in place, and appending up to `size`. A directory's time is set without asking.
    Alter { wanted: &'a Described, target: &'a Described, size: u64 },
    /// In place of an `Alter` of a directory that was forbidden: at most taking rights away. To forbid it is to fail it.
    Narrow { target: &'a Entry },
}

/// With a warden, a run leaves a name that is taken by another kind, and stages each file by itself and in one part.
pub trait Warden: Send + Sync {
    /// `None` forbids the step, and the path is then left as it is.
    fn permit<'a>(&'a self, path: &'a Path, step: Step<'a>) -> BoxFuture<'a, Result<Option<Permit>>>;
}

impl Job {
    pub async fn permit(&self, path: &Path, step: Step<'_>) -> Result<Option<Permit>> {
        let Some(warden) = &self.options.warden else { return Ok(Some(None)) };
        self.unless_stopped(warden.permit(path, step)).await
    }

    /// For a step that cannot be left out.
    pub async fn require(&self, path: &Path, step: Step<'_>) -> Result<Permit> {
        let changed = || self.target.join(path).error(store::ErrorKind::Exists, "it has changed under this run");
        self.permit(path, step).await?.ok_or_else(changed)
    }
}
