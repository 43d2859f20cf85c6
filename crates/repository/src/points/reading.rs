//! A reader's claim, which keeps prune from freeing what a point needs for as long as the point is read.

use std::sync::Arc;

use store::Result;

use crate::Repository;
use crate::ids::{BlobId, Lane, Run};
use crate::runs::{BEATS, Hold, OUTCOMES, RUNS};
use crate::vault::Vault;

pub struct Reading(Option<(Arc<Vault>, Hold)>);

impl Repository {
    /// Credentials that cannot write get no such protection, and a read then fails if the point is pruned under it.
    pub async fn begin_reading(&self, point: Run, root: BlobId) -> Result<Reading> {
        let hold = Hold::take(&self.vault, Lane::of_reader(self.vault.nonce()), Some(root)).await;
        let hold = hold.inspect_err(|error| tracing::info!("a prune cannot be told of this run: {error}"));
        let reading = Reading(hold.ok().map(|hold| (self.vault.clone(), hold)));
        match self.require_point(point).await {
            Ok(()) => Ok(reading),
            Err(error) => {
                reading.end().await;
                Err(error)
            }
        }
    }
}

impl Reading {
    /// Whatever fails here, prune clears up.
    pub async fn end(self) {
        if let Some((vault, hold)) = self.0
            && hold.end().await.is_ok()
        {
            let _ = forget_reader(&vault, hold.run).await;
        }
    }
}

pub(crate) async fn forget_reader(vault: &Vault, run: Run) -> Result<()> {
    for directory in [format!("{RUNS}/{}", run.lane), format!("{OUTCOMES}/{}", run.lane), format!("{BEATS}/{run}")] {
        vault.remove_directory(&directory).await?;
    }
    Ok(())
}
