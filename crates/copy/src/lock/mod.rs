//! One run owns a target at a time.
//!
//! The lock is the directory `.howdah-run/NUMBER/OWNER`, and is also where its owner stages files. Whatever a run
//! publishes is renamed out of it, so taking it away stops that run at the store. `objects.rs` has the form that it
//! takes where nothing can be renamed.

mod claim;
mod loan;
mod names;
mod objects;
mod owner;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use store::{ErrorKind, Name, Place, Result, Setting, Time};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::claim::{is_abandoned, is_genuine};
pub use self::loan::Loan;
pub use self::names::is_run_directory;
pub(crate) use self::names::{private_run_directory, run_directory, run_directory_for_file};
pub use self::owner::{Liveness, Owner, Presence};
use crate::Counter;
use crate::job::Job;

const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);
/// An owner on another host counts as dead after going this long without renewing.
const EXPIRY: Duration = Duration::from_secs(60);

pub(crate) struct Lock {
    run: Place,
    lease: Arc<Lease>,
    /// The user who owns what this run creates.
    pub user: String,
    staged: Arc<Counter>,
    presence: Mutex<Option<Presence>>,
    renewal: Renewal,
    lent: loan::Lent,
}

enum Renewal {
    Own(AbortOnDropHandle<()>),
    /// A worker has a part of its master's staging, for as long as the master answers it.
    ByTheMaster(crew::Post),
}

struct Lease {
    record: Place,
    staging: Place,
    renewed: Mutex<Instant>,
    /// An object's renewal replaces the version that it has seen, so two at once would look like a takeover.
    turn: tokio::sync::Mutex<()>,
}

impl Lock {
    pub async fn claim(job: &Arc<Job>, run: Place) -> Result<Lock> {
        let me = Owner::this_process();
        let presence = Mutex::new(Some(me.appear()));
        let claim::Claim { record, staging, user } = claim::claim(job, &run, &me).await?;
        let lease = Lease::new(record, staging);
        let renewal = AbortOnDropHandle::new(tokio::spawn(lease.clone().keep_renewing(job.clone())));
        let (staged, lent) = Default::default();
        Ok(Lock { run, lease, user, staged, presence, renewal: Renewal::Own(renewal), lent })
    }

    pub fn is_at(&self, run: &Place) -> bool {
        self.run.path == run.path
    }

    pub fn staging(&self) -> &Place {
        &self.lease.staging
    }

    /// An unused name that only this user can reach.
    pub fn stage(&self) -> Place {
        self.lease.staging.child(&Name::own(self.staged.add(1)))
    }

    /// Comes before each change that does not go through staging. A process that was paused learns here of its loss.
    pub async fn check(&self) -> Result<()> {
        match self.renewal {
            Renewal::Own(_) if self.lease.age() < EXPIRY / 2 => Ok(()),
            _ => self.renew_if_older(EXPIRY / 2).await,
        }
    }

    pub async fn renew(&self) -> Result<()> {
        self.renew_if_older(Duration::ZERO).await
    }

    async fn renew_if_older(&self, age: Duration) -> Result<()> {
        match &self.renewal {
            Renewal::Own(_) => self.lease.renew_if_older(age).await,
            Renewal::ByTheMaster(post) => {
                post.confirm().await;
                Ok(())
            }
        }
    }

    /// Removes only what is this run's own, in case another has taken over.
    pub async fn release(&self) -> Result<()> {
        let _turn = self.lease.turn.lock().await;
        let Renewal::Own(renewal) = &self.renewal else { return Ok(()) };
        renewal.abort();
        let _ends_with_this = self.presence.lock().take();
        let Lease { record, staging, .. } = &*self.lease;
        if let Some(objects) = staging.store.objects() {
            objects::release(objects, record, staging).await?;
            // Some object stores have real directories.
            return self.run.remove_if_empty().await;
        }
        staging.remove(true).await?;
        for directory in staging.parent().iter().chain([&self.run]) {
            directory.remove_if_empty().await?;
        }
        Ok(())
    }
}

impl Lease {
    fn new(record: Place, staging: Place) -> Arc<Lease> {
        Arc::new(Lease { record, staging, renewed: Mutex::new(Instant::now()), turn: Default::default() })
    }

    fn age(&self) -> Duration {
        self.renewed.lock().elapsed()
    }

    async fn renew_if_older(&self, age: Duration) -> Result<()> {
        let _turn = self.turn.lock().await;
        if self.age() < age {
            return Ok(());
        }
        let began = Instant::now();
        let renewal = match self.record.store.objects() {
            Some(objects) => objects::renew(objects, &self.record, &self.staging).await,
            None => self.record.set(Setting::Times { modified: Time::now(), accessed: None }).await,
        };
        match renewal {
            Ok(()) => *self.renewed.lock() = began,
            Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Changed) => {
                let cause = "this run's lock is gone: another run took the target over, or someone removed it";
                return Err(self.staging.error(ErrorKind::Refused, cause));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn keep_renewing(self: Arc<Self>, job: Arc<Job>) {
        loop {
            sleep(RENEWAL_INTERVAL).await;
            match self.renew_if_older(Duration::ZERO).await {
                Err(error) if error.kind == ErrorKind::Refused => return job.abort(error),
                _ => {}
            }
        }
    }
}
