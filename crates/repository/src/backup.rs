//! One backup, from its claim to its point. It adds objects, and never overwrites or deletes one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use copy::CancellationToken;
use store::{ErrorKind, ObjectLock, Result};

use crate::ids::{Batch, BlobId, PackId, Run};
use crate::object_lock::Locking;
use crate::points::made_name;
use crate::runs::{self, Hold, OUTCOMES};
use crate::survey::{Nothing, Survey};
use crate::writer::Writer;
use crate::{PointRecord, Repository};

/// [`Backup::commit`] or [`Backup::abandon`] must end it.
pub struct Backup {
    pub(crate) repository: Arc<Repository>,
    hold: Hold,
    pub(crate) writer: Arc<Writer>,
    /// The source's newest point, if that can be read.
    pub parent: Option<(Run, PointRecord)>,
    /// Lists, compares, reads and stores a tree in this process's place.
    pub crew: Option<copy::Crew>,
    notes: Vec<String>,
    known_damage: BTreeSet<PackId>,
    locking: Option<Locking>,
}

impl Repository {
    pub async fn begin_backup(self: &Arc<Self>, source: &str, lock_for: Option<Duration>) -> Result<Backup> {
        let hold = Hold::take(&self.vault, self.lane_of(source), None).await?;
        let prepared = async {
            let (condemned, notes, parent, locking, unended) = tokio::try_join!(
                self.condemned(),
                self.heed_damage(),
                self.newest(hold.run.lane),
                self.locking(hold.run, lock_for),
                runs::unended(&self.vault),
            )?;
            self.blobs.index.adopt(|batch: &Batch| !runs::is_among(batch.run, &unended)).await?;
            Ok((condemned, notes, parent.and_then(|it| Some((it.run, it.record.ok()?))), locking))
        };
        let (condemned, notes, parent, locking) = match Box::pin(prepared).await {
            Ok(prepared) => prepared,
            Err(error) => {
                let _ = hold.end().await;
                return Err(error);
            }
        };
        let writer = Arc::new(Writer::new(self, hold.run, condemned));
        Ok(Backup {
            repository: self.clone(),
            hold,
            writer,
            parent,
            crew: None,
            notes,
            known_damage: self.suspects(),
            locking,
        })
    }
}

impl Backup {
    pub fn run(&self) -> Run {
        self.hold.run
    }

    /// Cancelled once another run is known to have taken this one's place.
    pub fn lost(&self) -> &CancellationToken {
        &self.hold.lost
    }

    /// Fails if another has.
    pub async fn check(&self) -> Result<()> {
        self.hold.check().await
    }

    /// Damage has been noted since the parent was made, so nothing of that can be taken on trust.
    pub fn must_repair(&self) -> bool {
        self.parent.as_ref().is_some_and(|(_, parent)| self.notes.iter().any(|note| !parent.answers.contains(note)))
    }

    /// The pins are set first, so that no prune can come between. Returns the bytes that were added in packs.
    pub async fn commit(&self, mut record: PointRecord, pins: &[(Run, String)]) -> Result<u64> {
        let (repository, vault) = (&self.repository, &self.repository.vault);
        let written = self.writer.finish().await?;
        repository.blobs.index.publish_what_was_found(self.run()).await?;
        repository.note_damage(&self.known_damage, Vec::new()).await?;
        let lock = self.locking.map(|locking| (locking, locking.for_a_point()));
        if let Some((locking, lock)) = lock {
            record.locked_until = Some(self.lock_packs(record.root, written.used, locking, lock).await?);
        }
        for (run, reason) in pins {
            repository.add_pin(*run, reason).await?;
        }
        if let Some((parent, _)) = &self.parent
            && !repository.has_point(*parent).await?
        {
            self.check().await?;
            return Err(vault
                .top
                .error(ErrorKind::Changed, "someone has removed the point that this run builds on; run again"));
        }
        record.parent = self.parent.as_ref().map(|(run, _)| run.number);
        // What could not be read is as the parent had it, damaged or not.
        let unmended = self.parent.as_ref().filter(|_| record.failed > 0);
        record.answers = unmended.map_or(&self.notes, |(_, parent)| &parent.answers).clone();
        self.hold.commit(&record).await?;
        if let Some((_, lock)) = lock {
            vault.depot.lock(&self.run().under(OUTCOMES), lock).await?;
        }
        vault.depot.add(&made_name(self.run()), b"\n"[..].into()).await.map(|()| written.bytes)
    }

    /// Returns the time until which they all are locked.
    async fn lock_packs(
        &self,
        root: BlobId,
        used: BTreeSet<PackId>,
        locking: Locking,
        least: ObjectLock,
    ) -> Result<i64> {
        let inherited = self.parent.as_ref().and_then(|(_, parent)| parent.locked_until);
        let (packs, lock) = match inherited.filter(|until| *until >= least.until) {
            Some(until) => (used, ObjectLock { until, ..least }),
            None if self.parent.is_none() => (used, locking.for_packs()),
            None => {
                let survey = Survey::new(&self.repository.pages, Nothing);
                survey.point(root).await?;
                (self.repository.packs_with(&survey.whole).await?, locking.for_packs())
            }
        };
        self.repository.lock_packs(packs, lock).await.map(|()| lock.until)
    }

    /// What has been read so far stays for the next run.
    pub async fn abandon(&self) -> Result<()> {
        let _ = self.writer.save_progress().await;
        self.hold.end().await
    }
}
