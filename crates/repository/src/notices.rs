//! What runs tell each other about packs: prune, which it has condemned; and any run, which it has found damaged.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};
use store::{Error, ErrorKind, Result};

use crate::Repository;
use crate::ids::{Batch, PackId};

pub(crate) const CONDEMNED: &str = "condemned";
pub(crate) const DAMAGE: &str = "damage";
/// A record of this many stays well under the longest object.
const MOST_PACKS: usize = 500_000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Notice {
    packs: Vec<String>,
    tables: Vec<String>,
}

impl Notice {
    pub fn of(packs: impl IntoIterator<Item = PackId>) -> Notice {
        Notice { packs: packs.into_iter().take(MOST_PACKS).map(|pack| pack.to_string()).collect(), tables: Vec::new() }
    }

    pub fn packs(&self) -> impl Iterator<Item = PackId> {
        self.packs.iter().filter_map(|pack| PackId::parse(pack))
    }
}

impl Repository {
    pub(crate) async fn publish(&self, directory: &str, notice: &Notice) -> Result<String> {
        let name = format!("{:016x}", self.vault.nonce());
        self.vault.add(&format!("{directory}/{name}"), notice).await.map(|()| name)
    }

    pub(crate) async fn condemned(&self) -> Result<BTreeSet<PackId>> {
        let mut packs = BTreeSet::new();
        let is_a_notice = |name: &str| hex::decode(name).is_ok_and(|bytes| bytes.len() == 8);
        for (_, notice) in self.vault.read_all::<Notice>(CONDEMNED).await?.into_iter().filter(|it| is_a_notice(&it.0)) {
            let unknown = |it: Error| Error { cause: format!("{}; `howdah prune` clears it away", it.cause), ..it };
            packs.extend(notice.map_err(unknown)?.packs());
        }
        Ok(packs)
    }

    /// From now on, what the notes name is read last and relied on for nothing. Returns their names.
    pub(crate) async fn heed_damage(&self) -> Result<Vec<String>> {
        let notes = self.vault.read_all::<Notice>(DAMAGE).await?;
        for notice in notes.iter().flat_map(|(_, notice)| notice) {
            notice.packs().for_each(|pack| self.blobs.suspect(pack, &self.vault.damaged(&crate::pack::name(pack))));
            for table in notice.tables.iter().filter_map(|table| Batch::parse(table)) {
                self.blobs.index.set_aside(
                    table,
                    Error::new(ErrorKind::Corrupt, "it is damaged").at(self.vault.url(&format!("index/{table}"))),
                )?;
            }
        }
        Ok(notes.into_iter().map(|(name, _)| name).collect())
    }

    /// Has the next backup of each source look at all that it relies on, if this run has met with damage.
    pub(crate) async fn note_damage(&self, known: &BTreeSet<PackId>, tables: Vec<Batch>) -> Result<()> {
        let packs = Vec::from_iter(self.blobs.suspects().into_keys().filter(|pack| !known.contains(pack)));
        if packs.is_empty() && tables.is_empty() && !self.blobs.has_lost.load(Relaxed) {
            return Ok(());
        }
        let tables = tables.iter().map(Batch::to_string).collect();
        self.publish(DAMAGE, &Notice { tables, ..Notice::of(packs) }).await.map(drop)
    }

    pub(crate) fn suspects(&self) -> BTreeSet<PackId> {
        self.blobs.suspects().into_keys().collect()
    }
}
