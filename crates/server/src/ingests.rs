//! The ingests that run beside the jobs. The service only shows them.

use std::path::PathBuf;
use std::sync::Arc;

use ingest::Status;
use jiff::Timestamp;
use parking_lot::Mutex;

#[derive(Clone)]
pub struct ShownIngest {
    pub name: String,
    data: PathBuf,
    /// Why it does not run.
    failure: Arc<Mutex<Option<String>>>,
}

impl ShownIngest {
    pub fn new(name: String, data: PathBuf) -> ShownIngest {
        ShownIngest { name, data, failure: Arc::default() }
    }

    /// Returns whether that is news.
    pub fn set_failure(&self, failure: Option<String>) -> bool {
        std::mem::replace(&mut *self.failure.lock(), failure.clone()) != failure
    }

    pub(crate) fn status(&self, now: Timestamp) -> Status {
        let status = Status::read(&self.name, &self.data, now);
        match self.failure.lock().clone() {
            Some(failure) => Status { is_running: false, error: Some(failure), ..status },
            None => status,
        }
    }
}
