//! The data directory, which one process at a time may use.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use store::{Error, ErrorKind, Result};

use crate::disk::{make_directory, sync_directory};
use crate::slate;
use crate::threads::Threads;

const FORMAT: u32 = 1;
const LOCK: &str = "lock";
const DESTINATIONS: &str = "destinations";

pub struct Data {
    pub path: PathBuf,
    /// Goes into the CRC of each record's head, so that no event can pass for a record.
    pub salt: u32,
    threads: Threads,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct Identity {
    format: u32,
    salt: u32,
}

impl Data {
    /// Makes it if need be. This blocks.
    pub fn open(path: &Path) -> Result<Arc<Data>> {
        let failed = |error| {
            let cause = format!("{error}; name a data directory that this user can write to, on a disk with room");
            Error::new(ErrorKind::Invalid, cause).at(path.display())
        };
        let path = &std::path::absolute(path).map_err(failed)?;
        let made = Vec::from_iter(path.ancestors().take_while(|it| !it.exists()));
        make_directory(path).map_err(failed)?;
        made.iter().filter_map(|it| it.parent()).try_for_each(sync_directory).map_err(failed)?;
        let lock = File::create(path.join(LOCK)).map_err(failed)?;
        // `is_in_use` holds it for an instant, and a process that was just killed for a little longer.
        for tries_left in (0..40).rev() {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(failed(error)),
                Err(_) if tries_left > 0 => std::thread::sleep(Duration::from_millis(50)),
                Err(_) => {
                    let cause = "another howdah uses it; stop that one, or name another data directory";
                    return Err(Error::new(ErrorKind::Refused, cause).at(path.display()));
                }
            }
        }
        let data = Data { salt: identify(path, failed)?, path: path.into(), threads: Threads::default(), _lock: lock };
        [data.log(), data.claimed(), data.destinations()]
            .iter()
            .try_for_each(|it| make_directory(it))
            .map_err(failed)?;
        sync_directory(path).map_err(failed).map(|()| data.into())
    }

    pub fn is_at(path: &Path) -> bool {
        path.join(DESTINATIONS).exists()
    }

    pub fn is_in_use(path: &Path) -> bool {
        File::open(path.join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    pub fn log(&self) -> PathBuf {
        self.path.join("log")
    }

    pub fn claimed(&self) -> PathBuf {
        self.path.join("claimed")
    }

    pub fn destinations(&self) -> PathBuf {
        self.path.join(DESTINATIONS)
    }

    pub fn error(&self, error: io::Error) -> Error {
        let is_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        let (kind, advice) = if is_full { (ErrorKind::Full, "; free some space") } else { (ErrorKind::Other, "") };
        Error::new(kind, format_args!("{error}{advice}")).at(self.path.display())
    }

    /// Runs `work` off the async threads. The directory stays locked until it ends, even if nobody waits for it.
    pub async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let data = self.clone();
        let outcome = self.threads.start(move || work().map_err(|error| data.error(error)));
        outcome.map_err(|error| self.error(error))?.await.map_err(bug)?
    }
}

fn identify(path: &Path, failed: impl Fn(io::Error) -> Error) -> Result<u32> {
    let name = path.join("identity");
    let refuse = |cause: String| Err(Error::new(ErrorKind::Refused, cause).at(path.display()));
    match slate::read(&name) {
        Ok(Identity { format: FORMAT, salt }) => Ok(salt),
        Ok(Identity { format, .. }) => refuse(format!("it has format {format}; use a newer howdah")),
        Err(error) if Data::is_at(path) => refuse(format!(
            "its identity cannot be read ({error}), so neither can its log; restore the two identity files"
        )),
        Err(_) => {
            let salt = fastrand::u32(..);
            slate::write(&name, &Identity { format: FORMAT, salt })
                .and_then(|()| sync_directory(path))
                .map_err(failed)?;
            Ok(salt)
        }
    }
}

/// For a task or a thread that has panicked.
pub fn bug(_: impl std::error::Error) -> Error {
    Error::new(ErrorKind::Other, "howdah has a bug; please report the message above")
}
