//! Each worker stages in a directory of its own inside its master's lock. Taking that away fences the worker.
//!
//! In an object store nothing is staged. What a worker still sends there is conditional on the version that it saw.

use std::collections::HashMap;
use std::sync::Arc;

use crew::{Post, WorkerId};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use store::{Name, Path, Place, Result};
use tokio::sync::OnceCell;

use super::claim::{PRIVATE, fence};
use super::{Lease, Lock, Renewal};
use crate::Counter;

#[derive(Clone, Serialize, Deserialize)]
pub struct Loan {
    staging: Path,
    user: String,
}

/// Only the master makes a worker's directory, and only once, so one that has been taken away never comes back.
#[derive(Default)]
pub(super) struct Lent(Mutex<HashMap<WorkerId, Arc<OnceCell<()>>>>);

impl Lock {
    pub async fn lend(&self, worker: WorkerId) -> Result<Loan> {
        let staging = self.staging_of(worker).await?.unwrap_or_else(|| self.staging().clone());
        Ok(Loan { staging: staging.path, user: self.user.clone() })
    }

    /// Comes before a lost worker's task goes to another.
    pub async fn fence(&self, worker: WorkerId) -> Result<()> {
        match self.staging_of(worker).await? {
            Some(staging) => fence(&staging, &self.stage()).await,
            None => Ok(()),
        }
    }

    async fn staging_of(&self, worker: WorkerId) -> Result<Option<Place>> {
        if self.staging().store.objects().is_some() {
            return Ok(None);
        }
        let staging = self.staging().child(&Name::own(format_args!("worker-{worker}")));
        let made = self.lent.0.lock().entry(worker).or_default().clone();
        made.get_or_try_init(|| async { staging.make_directory(PRIVATE).await.map(drop) }).await?;
        Ok(Some(staging))
    }

    /// `staged` numbers the names of all that this worker borrows on the store of `target`.
    pub fn borrow(loan: Loan, target: &Place, post: &Post, staged: &Arc<Counter>) -> Lock {
        let (staging, renewal) = (target.at(loan.staging), Renewal::ByTheMaster(post.clone()));
        staging.store.objects().inspect(|objects| objects.note_uploads_in(&staging.path));
        let (lease, presence, lent) = (Lease::new(staging.clone(), staging.clone()), Mutex::default(), Lent::default());
        Lock { run: staging, lease, user: loan.user, staged: staged.clone(), presence, renewal, lent }
    }
}
