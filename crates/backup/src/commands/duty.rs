//! Whether a run still owes its application the `after` command. Until then, nobody may give the run up.

use store::Result;
use tokio::sync::watch::Sender;

/// How the commands have ended, or nothing while they have not. Clones share it.
#[derive(Clone)]
pub struct Duty(Sender<Option<Result<()>>>);

impl Default for Duty {
    fn default() -> Duty {
        Duty(Sender::new(Some(Ok(()))))
    }
}

impl Duty {
    pub(super) fn begin(&self) {
        self.0.send_replace(None);
    }

    pub(super) fn end(&self, after: Result<()>) {
        self.0.send_replace(Some(after));
    }

    /// Waits until nothing is owed. Fails if `after` has.
    pub async fn done(&self) -> Result<()> {
        let mut changes = self.0.subscribe();
        changes.wait_for(Option::is_some).await.ok().and_then(|ended| ended.clone()).unwrap_or(Ok(()))
    }
}
