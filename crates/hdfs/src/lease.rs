//! Keeps the client's lease alive while it has files open for writing.

use std::sync::{Arc, Weak};
use std::time::Duration;

use hadoop::rpc;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::messages::{Empty, Named};

/// Another writer may take a file after a minute without renewal.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(20);

pub(crate) struct Lease {
    namenode: rpc::Client,
    client_name: String,
    renewal: Mutex<Weak<Renewal>>,
}

/// The lease is renewed until the last of these is dropped.
pub(crate) struct Renewal {
    _task: JoinSet<()>,
}

impl Lease {
    pub fn new(namenode: rpc::Client, client_name: String) -> Lease {
        Lease { namenode, client_name, renewal: Mutex::default() }
    }

    pub fn hold(&self) -> Arc<Renewal> {
        let mut current = self.renewal.lock();
        current.upgrade().unwrap_or_else(|| {
            let mut task = JoinSet::new();
            task.spawn(renew_for_ever(self.namenode.clone(), Named { name: self.client_name.clone() }));
            let renewal = Arc::new(Renewal { _task: task });
            *current = Arc::downgrade(&renewal);
            renewal
        })
    }
}

async fn renew_for_ever(namenode: rpc::Client, request: Named) {
    loop {
        tokio::time::sleep(RENEWAL_INTERVAL).await;
        // A writer that has lost its file hears of it at its next call.
        if let Err(error) = namenode.call::<_, Empty>("renewLease", &request).await {
            tracing::debug!(%error, "the lease was not renewed");
        }
    }
}
