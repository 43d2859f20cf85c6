//! A worker's hold on its master's run. It writes packs, and leaves the index to the master.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use store::{Atlas, Directions, ErrorKind, Result};

use super::Inflow;
use super::inflow::Inflows;
use crate::ids::PackId;
use crate::tree::Link;
use crate::writer::{Delivery, Writer};
use crate::{Access, Backup, Repository, Run};

#[derive(Serialize, Deserialize)]
pub struct Commission {
    repository: Directions,
    run: String,
}

pub struct Outpost {
    pub(super) repository: Arc<Repository>,
    run: Run,
    condemned: BTreeSet<PackId>,
    inflows: Inflows,
}

/// A file for an [`Assembly`](super::Assembly), with its packs on disk.
#[derive(Serialize, Deserialize)]
pub struct Parcel {
    pub(super) crc: u32,
    pub(super) links: Vec<Link>,
    pub(super) delivery: Delivery,
}

impl Backup {
    pub async fn commission(&self) -> Result<Commission> {
        // Workers read the index for themselves, and must find in it what a killed run has stored.
        self.repository.blobs.index.publish_what_was_found(self.run()).await?;
        Ok(Commission { repository: self.repository.vault.top.directions(), run: self.run().to_string() })
    }
}

impl Outpost {
    pub async fn open(
        Commission { repository, run }: Commission,
        atlas: &dyn Atlas,
        access: &Access,
    ) -> Result<Outpost> {
        let top = repository.follow(atlas).await?;
        let missing = || top.error(ErrorKind::Invalid, "a worker finds no repository here");
        let (repository, run) = Repository::open(&top, access).await?.zip(Run::parse(&run)).ok_or_else(missing)?;
        let (condemned, _) = tokio::try_join!(repository.condemned(), repository.heed_damage())?;
        let inflows = Inflows::new(&repository.vault);
        Ok(Outpost { repository, run, condemned, inflows })
    }

    /// Each task has its own, so that it can answer for its packs.
    pub(super) fn writer(&self) -> Arc<Writer> {
        Arc::new(Writer::new(&self.repository, self.run, self.condemned.clone()))
    }

    pub fn inflow(&self) -> Inflow {
        self.inflows.begin(&self.writer())
    }
}
