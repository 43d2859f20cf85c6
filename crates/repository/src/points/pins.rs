//! Pins, which keep a point from being pruned.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use store::Result;

use crate::Repository;
use crate::ids::{Lane, Run};

const PINS: &str = "pins";

#[derive(Serialize, Deserialize)]
struct Pin {
    reason: String,
}

impl Repository {
    /// A pin that cannot be read holds all the same.
    pub(crate) async fn pins(&self, lane: Lane) -> Result<BTreeMap<Run, String>> {
        let pins = self.vault.read_all::<Pin>(&format!("{PINS}/{lane}")).await?.into_iter();
        let reason = |pin: Result<Pin>| pin.map_or_else(|error| error.cause, |pin| pin.reason);
        Ok(pins.filter_map(|(name, pin)| Some((Run::in_lane(lane, name.split_once('-')?.0)?, reason(pin)))).collect())
    }

    /// Of several pins, the latest gives the reason.
    pub async fn pin(&self, run: Run, reason: &str) -> Result<()> {
        self.add_pin(run, reason).await?;
        self.require_point(run).await
    }

    pub(crate) async fn add_pin(&self, run: Run, reason: &str) -> Result<()> {
        self.vault.add(&format!("{}-{}", run.under(PINS), self.timed_name()), &Pin { reason: reason.into() }).await
    }

    pub async fn unpin(&self, run: Run) -> Result<()> {
        let (directory, own) = (format!("{PINS}/{}", run.lane), format!("{}-", run.number));
        let names = self.vault.names(&directory).await?.into_iter().filter(|name| name.starts_with(&own));
        self.vault.remove_all(Vec::from_iter(names.map(|name| format!("{directory}/{name}")))).await?;
        self.vault.depot.settle(&directory).await
    }
}
