//! A backup waits minutes for a server to come back. A check waits seconds.

use std::fmt::Display;
use std::time::Duration;

use store::{Error, ErrorKind, Result};
use tokio::sync::oneshot;
use tokio::time::timeout;

/// For one answer.
pub(super) const BRIEF: Duration = Duration::from_secs(8);
/// For a few calls, of which the first may have to get past a NameNode that is hung.
const LONGER: Duration = Duration::from_secs(20);

fn silence(limit: Duration) -> Error {
    let cause = format!("no answer within {limit:?}; check that it is not hung, and that no firewall is in the way");
    Error::new(ErrorKind::Unreachable, cause)
}

pub(super) async fn briefly<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(BRIEF, call).await.unwrap_or_else(|_| Err(silence(BRIEF)))
}

pub(super) async fn in_time<T>(place: impl Display, step: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(LONGER, Box::pin(step)).await.unwrap_or_else(|_| Err(silence(LONGER).at(place)))
}

/// On a thread of its own, because Kerberos cannot be interrupted, and would use up the runtime's threads.
pub(super) async fn log_in<T: Send + 'static>(login: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, outcome) = oneshot::channel();
    let broken = |cause: &dyn Display| Error::new(ErrorKind::Other, cause);
    std::thread::Builder::new().spawn(move || drop(sender.send(login()))).map_err(|error| broken(&error))?;
    let late = format!("the login did not end within {BRIEF:?}; check the KDC, and its address in krb5.conf");
    timeout(BRIEF, outcome).await.map_err(|_| Error::new(ErrorKind::Unreachable, late))?.map_err(|it| broken(&it))?
}
