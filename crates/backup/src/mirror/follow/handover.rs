//! What a run does about a mirror that has been followed.
//!
//! The last checkpoint becomes a point before a backup removes anything. That point goes again if it turns out to hold
//! nothing that the points on either side of it lack.

use std::sync::Arc;

use copy::{Amount, Options, SnapshotDiff};
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use store::{Detail, Difference, Entry, ErrorKind, Name, Path, Place, Result};

use super::books::pairing;
use super::journal::Deed;
use super::position::Position;
use crate::checksums::{Checksums, Version};
use crate::mirror::base::{Common, Start};
use crate::mirror::run::Run;
use crate::mirror::{Mirror, Stopped, filter, loss, records};
use crate::names::{Role, Snapshot};
use crate::tree;

const STATS_AT_ONCE: usize = 64;

/// A mirror that has been followed since this point.
pub(in crate::mirror) struct Followed {
    point: Snapshot,
    amount: Amount,
    /// What has a higher inode came after the point.
    pub last_inode: u64,
}

impl Mirror {
    /// A point's record is the last thing that its run makes.
    pub(super) async fn last_inode(&self, point: Snapshot) -> Result<u64> {
        Ok(records::place(&self.at(point), records::POINT).entry(Detail::Brief).await?.id)
    }
}

impl Start {
    /// Oldest first.
    fn followed_points(&self) -> Vec<Snapshot> {
        let last = self.last.as_ref().map(|(point, _)| *point);
        let mut points =
            Vec::from_iter(self.own.iter().copied().filter(|it| it.role == Role::Followed && Some(*it) > last));
        points.sort();
        points
    }
}

impl Followed {
    pub async fn find(mirror: &Mirror, start: &Start) -> Result<Option<Followed>> {
        let is_followed = !start.followed_points().is_empty() && !matches!(start.common, Some(Common::Reversed(_)));
        let Some((point, record)) = start.last.as_ref().filter(|_| is_followed) else { return Ok(None) };
        Ok(Some(Followed { point: *point, amount: record.amount, last_inode: mirror.last_inode(*point).await? }))
    }

    /// The guard weighs the point's files alone, as it would without following, and no copy need be read again.
    pub async fn inform(&self, options: Options, live: &Place) -> Options {
        let known = Checksums::load(&super::checksums(live)).await.unwrap_or_else(|error| {
            tracing::warn!("what was followed is compared by its checksums: {error}");
            Checksums::default()
        });
        let crc_of = move |source: &Entry, stamp, copy: &Entry| {
            known.get(Version { id: pairing(source.id, stamp, copy.id), ..Version::of(copy) })
        };
        Options {
            known_copies: Some(Arc::new(crc_of)),
            target_amount: Some(self.amount),
            last_guarded_inode: Some(self.last_inode),
            ..options
        }
    }

    /// By how much the point's files have grown. `differences` lead from it to the live mirror.
    pub async fn growth(&self, mirror: &Mirror, differences: Vec<Difference>) -> Result<Amount> {
        let (diff, before) = (SnapshotDiff::forwards(differences.clone()), mirror.at(self.point));
        let modified = differences.iter().filter(|it| matches!(it, Difference::Modified(path) if loss::is_data(path)));
        let places = Vec::from_iter(modified.map(|it| [before.join(it.path()), mirror.live().join(&diff.path_of(it))]));
        let mut bytes = 0;
        for batch in places.chunks(STATS_AT_ONCE) {
            bytes += try_join_all(batch.iter().map(growth_of)).await?.into_iter().sum::<u64>();
        }
        Ok(Amount { files: 0, bytes })
    }
}

async fn growth_of([before, now]: &[Place; 2]) -> Result<u64> {
    let (before, now) = tokio::try_join!(before.stat(Detail::Brief), now.stat(Detail::Brief))?;
    let both = before.zip(now).filter(|(before, now)| before.is_same_inode(now));
    Ok(both.map_or(0, |(before, now)| now.size.saturating_sub(before.size)))
}

impl Run<'_> {
    /// Clears up after following that was cut off, and makes a checkpoint of what its journal accounts for.
    pub(in crate::mirror) async fn settle_following(&mut self) -> Result<(), Stopped> {
        for snapshot in std::mem::take(&mut self.start.rolling) {
            self.tenure.renew().await?;
            self.source.directory.delete(&snapshot.name()).await?;
        }
        let Some(reference) = self.start.reference else { return Ok(()) };
        let is_stale =
            |it: &mut Snapshot| it.role == Role::Following && it.number == reference.number && *it != reference;
        for snapshot in Vec::from_iter(self.start.own.extract_if(.., is_stale)) {
            self.tenure.renew().await?;
            self.mirror.directory.delete(&snapshot.name()).await?;
        }
        if self.start.journal.len() == 0 {
            return Ok(());
        }
        let (books, live) = (self.books(reference)?, self.mirror.live());
        let txids = books.journal.select(|deed| if let Deed::Moved { txid, .. } = deed { *txid } else { None });
        if let Some((position, txid)) = Position::read(&live, reference).await?.zip(txids.into_iter().max()) {
            Position { renamed: position.renamed.max(txid), ..position }.write(&live, &self.tenure).await?;
        }
        match books.checkpoint().await {
            Err(stopped) if self.request.overwrite_target && !stopped.changes.is_empty() => return Ok(()),
            checked => checked?,
        }
        self.start.own.retain(|it| *it != reference || it.role != Role::Following);
        self.start.own.push(books.reference());
        self.start.reference = Some(books.reference());
        Ok(())
    }

    pub(in crate::mirror) async fn list_what_was_followed(&mut self) -> Result<()> {
        for checkpoint in Vec::from_iter(self.start.own.extract_if(.., |it| it.role == Role::Following)) {
            let (point, earlier) = (checkpoint.with(Role::Followed), self.start.followed_points().pop());
            self.tenure.renew().await?;
            self.mirror.directory.rename(&checkpoint.name(), &point.name()).await?;
            self.start.own.push(point);
            self.start.reference = self.start.reference.map(|it| if it == checkpoint { point } else { it });
            // Or a backup that fails time after time would leave a point each time.
            if let Some(earlier) = earlier.filter(|earlier| *earlier < point)
                && self.drop_if_needless(earlier, point).await?
            {
                self.start.own.retain(|it| *it != earlier);
            }
        }
        Ok(())
    }

    /// Comes before the new point is taken.
    pub(in crate::mirror) async fn forget_following(&self) -> Result<()> {
        match super::directory(&self.mirror.live()).rename(&self.tenure.stage(), false).await {
            Err(error) if error.kind != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// Comes after the new point is taken. With an alarm, what was followed is the last that was good.
    pub(in crate::mirror) async fn weigh_followed_points(&self, alarm: Option<&str>) -> Result<()> {
        for point in self.start.followed_points() {
            if !self.drop_if_needless(point, self.start.snapshot).await?
                && let Some(reason) = alarm
            {
                self.mirror.write_pin(&point.to_string(), reason, Some(&self.tenure)).await?;
            }
        }
        Ok(())
    }

    async fn drop_if_needless(&self, point: Snapshot, later: Snapshot) -> Result<bool> {
        let pin = self.mirror.pin_of(point);
        if self.has_more_than(point, &later.name()).await? || pin.stat(Detail::Brief).await?.is_some() {
            return Ok(false);
        }
        self.tenure.renew().await?;
        self.mirror.directory.delete(&point.name()).await.map(|()| true)
    }

    /// Whether a followed point has a file that neither the later snapshot nor the last point has.
    async fn has_more_than(&self, point: Snapshot, later: &Name) -> Result<bool> {
        let Some((last, record)) = &self.start.last else { return Ok(true) };
        let (filter, tree, held) = (filter(&record.exclude)?, self.mirror.at(point), self.mirror.at(*last));
        let Some(differences) = self.mirror.changes(point, Some(later), &filter).await? else { return Ok(true) };
        for batch in loss::deleted(&differences).chunks(STATS_AT_ONCE) {
            if try_join_all(batch.iter().map(|path| has_more(&tree, &held, path, &filter))).await?.contains(&true) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

async fn has_more(tree: &Place, held: &Place, path: &Path, filter: &copy::Filter) -> Result<bool> {
    let held = held.clone();
    let is_unheld = move |(path, file): (Path, Entry)| {
        let place = held.join(&path);
        async move { Ok(place.stat(Detail::Brief).await?.is_none_or(|it| (it.id, it.size) != (file.id, file.size))) }
    };
    tree::files(tree, path, filter)
        .map_ok(is_unheld)
        .try_buffer_unordered(STATS_AT_ONCE)
        .try_any(std::future::ready)
        .await
}
