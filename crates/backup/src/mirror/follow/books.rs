//! What a followed mirror is known to hold: its newest snapshot, and the journal of what has been done since.

use std::io::Cursor;
use std::sync::Arc;

use copy::{Filter, Tenure};
use parking_lot::Mutex;
use store::{Difference, Name, Place, Result};

use super::Audit;
use super::journal::{Deed, Deeds, Journal};
use crate::checksums::{HEADER, Version};
use crate::mirror::run::Run;
use crate::mirror::securing::refuse_if_any;
use crate::mirror::strangers::Inquiry;
use crate::mirror::{Mirror, Stopped, filter, records};
use crate::names::{Role, Snapshot};

pub(super) struct Books {
    pub mirror: Mirror,
    pub tenure: Arc<Tenure>,
    pub filter: Filter,
    pub journal: Arc<Journal>,
    pub reference: Mutex<Snapshot>,
}

impl Run<'_> {
    pub(super) fn books(&self, reference: Snapshot) -> Result<Books> {
        Ok(Books {
            mirror: self.mirror.clone(),
            tenure: self.tenure.clone(),
            // A look at the mirror passes over such names, and so would miss their copies.
            filter: filter(&[&self.request.exclude[..], &[copy::ASIDE_PATTERN.into()]].concat())?,
            journal: self.start.journal.clone(),
            reference: Mutex::new(reference),
        })
    }
}

/// Among the checksums, this stands for the inode of a copy of just those bytes of just that file of the source.
pub(super) fn pairing(source_inode: u64, stamp: u64, inode: u64) -> u64 {
    source_inode.rotate_left(32) ^ stamp ^ inode
}

impl Books {
    pub fn reference(&self) -> Snapshot {
        *self.reference.lock()
    }

    /// The deeds may be done for as long as the result is held.
    pub async fn announce(&self, deeds: Deeds) -> Result<Arc<()>> {
        self.journal.write(deeds, self.reference().number, &self.tenure).await
    }

    /// It takes no snapshot, and may be wrong in saying yes.
    pub async fn seems_changed(&self) -> bool {
        let audit = Audit::begin(&self.journal);
        !self.strangers(&audit, None).await.is_ok_and(|found| found.is_empty() && audit.missed().is_empty())
    }

    /// Refuses if someone else has changed the mirror.
    pub async fn checkpoint(&self) -> Result<(), Stopped> {
        let (old, directory) = (self.reference(), &self.mirror.directory);
        let new = old.next_following();
        let (spent, pending) = (self.journal.turn().await, new.with(Role::Pending).name());
        self.record_checksums(&spent).await?;
        let audit = Audit::begin(&self.journal);
        self.tenure.renew().await?;
        directory.take(&pending).await?;
        if let Err(stopped) = self.check(&audit, &pending).await {
            // If this fails too, the next run does it.
            let _ = directory.delete(&pending).await;
            return Err(stopped);
        }
        directory.rename(&pending, &new.name()).await?;
        *self.reference.lock() = new;
        self.journal.retire(&audit.take_seen(), new.number, &self.tenure).await?;
        if old.role == Role::Following {
            directory.delete(&old.name()).await?;
        }
        Ok(())
    }

    async fn check(&self, audit: &Arc<Audit>, pending: &Name) -> Result<(), Stopped> {
        let mut found = self.strangers(audit, Some(pending)).await?;
        if found.is_empty() && !audit.missed().is_empty() {
            self.announce(audit.missed()).await?;
            found = audit.missed_before();
        }
        self.tenure.renew().await?;
        refuse_if_any(&self.mirror.live(), found)
    }

    async fn strangers(&self, audit: &Arc<Audit>, now: Option<&Name>) -> Result<Vec<Difference>> {
        let (reference, directory) = (self.reference(), &self.mirror.directory);
        let inquiry = Inquiry {
            before: Some(directory.at(&reference.name())),
            now: now.map_or_else(|| directory.live(), |now| directory.at(now)),
            source: None,
            base: None,
            audit: Some(audit.clone()),
            filter: self.filter.clone(),
        };
        inquiry.run(self.mirror.changes(reference, now, &self.filter).await?).await
    }

    /// No diff shows a new time, so the next backup may not come upon a file that has got one. Its checksum is for good.
    async fn record_checksums(&self, deeds: &Deeds) -> Result<()> {
        let (mut copies, mut retimed) = (HEADER.to_vec(), HEADER.to_vec());
        for (id, deed) in deeds.iter().map(|(inode, deed)| (*inode, deed)) {
            match *deed {
                Deed::Made { source_inode, stamp, file: Some((size, millis)), crc: Some(crc), .. } => {
                    let ids = [id].into_iter().chain(stamp.map(|stamp| pairing(source_inode, stamp, id)));
                    copies.extend(ids.flat_map(|id| Version { id, size, millis }.record(crc)));
                }
                Deed::Altered { size, retimed: Some((millis, crc)) } => {
                    retimed.extend(Version { id, size, millis }.record(crc));
                }
                _ => {}
            }
        }
        let live = self.mirror.live();
        self.publish(super::checksums(&live), copies).await?;
        self.publish(records::place(&live, records::CHECKSUMS), retimed).await
    }

    /// A checkpoint that is tried again writes the same name.
    async fn publish(&self, directory: Place, checksums: Vec<u8>) -> Result<()> {
        if checksums.len() == HEADER.len() {
            return Ok(());
        }
        let place = directory.child(&self.reference().name());
        records::publish(&place, checksums.len() as u64, Cursor::new(checksums), Some(&self.tenure)).await
    }
}
