//! What the checks of several jobs must not do all at once.

use std::collections::HashMap;

use repository::{Access, Secret};
use store::Place;
use tokio::sync::{Mutex, MutexGuard, Semaphore, SemaphorePermit};

/// Each takes 128 MiB.
const PASSPHRASES_AT_ONCE: usize = 2;

pub(super) struct Turns {
    passphrases: Semaphore,
    /// By their addresses. One job's probe would be in the directory that another made for its own, and removes.
    targets: HashMap<String, Mutex<()>>,
}

impl Turns {
    pub fn new<'a>(targets: impl Iterator<Item = &'a Place>) -> Turns {
        let targets = targets.map(|target| (address(target), Mutex::default())).collect();
        Turns { passphrases: Semaphore::new(PASSPHRASES_AT_ONCE), targets }
    }

    pub async fn at(&self, target: &Place) -> MutexGuard<'_, ()> {
        self.targets[&address(target)].lock().await
    }

    /// Nothing if it takes no passphrase.
    pub async fn to_open(&self, access: &Access) -> Option<SemaphorePermit<'_>> {
        match access.secret {
            Some(Secret::Passphrase(_)) => self.passphrases.acquire().await.ok(),
            _ => None,
        }
    }
}

fn address(place: &Place) -> String {
    place.store.address(&place.path)
}
