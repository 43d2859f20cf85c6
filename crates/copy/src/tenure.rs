//! A lock that its caller holds across more than one run of the engine.

use std::sync::Arc;

use crew::{Post, WorkerId};
use store::{Error, Place, Result};
use tokio_util::sync::CancellationToken;

use crate::job::Job;
use crate::lock::{self, Lock};
use crate::{Counter, Loan, Options};

pub struct Tenure {
    pub(crate) lock: Arc<Lock>,
    /// It copies nothing, and is what the lock stops if it is lost.
    holder: Arc<Job>,
}

impl Tenure {
    /// The lock is made in `directory`.
    pub async fn take(directory: &Place, interrupt: &CancellationToken) -> Result<Tenure> {
        let holder = holder(directory, interrupt.child_token());
        Ok(Tenure { lock: Lock::claim(&holder, lock::run_directory(&holder, directory)).await?.into(), holder })
    }

    /// A worker's part of its master's. `staged` numbers the names of all that it borrows.
    pub fn borrow(loan: Loan, directory: &Place, post: &Post, staged: &Arc<Counter>) -> Tenure {
        let holder = holder(directory, CancellationToken::new());
        Tenure { lock: Lock::borrow(loan, directory, post, staged).into(), holder }
    }

    pub async fn lend(&self, worker: WorkerId) -> Result<Loan> {
        self.lock.lend(worker).await
    }

    /// The worker can then publish nothing more that it has staged.
    pub async fn fence(&self, worker: WorkerId) -> Result<()> {
        self.lock.fence(worker).await
    }

    /// Cancelled by an interrupt, or when the lock is lost.
    pub fn stop(&self) -> &CancellationToken {
        &self.holder.stop
    }

    /// Why it has stopped, if it has.
    pub fn loss(&self) -> Option<Error> {
        self.holder.report().error
    }

    /// Comes before each change that does not go through staging.
    pub async fn check(&self) -> Result<()> {
        self.holder.check_running()?;
        self.lock.check().await
    }

    /// Proves that the lock has been held until now.
    pub async fn renew(&self) -> Result<()> {
        self.holder.check_running()?;
        self.lock.renew().await.inspect_err(|error| {
            if error.kind == store::ErrorKind::Refused {
                self.holder.abort(error.clone());
            }
        })
    }

    /// An unused name, which is gone once the lock is.
    pub fn stage(&self) -> Place {
        self.lock.stage()
    }

    pub fn staging(&self) -> &Place {
        self.lock.staging()
    }

    pub async fn release(&self) -> Result<()> {
        self.lock.release().await
    }
}

fn holder(directory: &Place, stop: CancellationToken) -> Arc<Job> {
    Arc::new(Job::new(directory.clone().into(), directory.clone(), Options::default(), Arc::default(), stop))
}
