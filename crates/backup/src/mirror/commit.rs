//! Turns what a run has copied into a restore point.

use copy::Amount;
use jiff::Timestamp;
use store::{Detail, Entry, Name, Result};

use super::follow::Followed;
use super::ledger::Ledger;
use super::records::{self, MOST_PATHS_RECORDED, PointRecord};
use super::request::{BackedUp, Stopped};
use super::run::Run;
use super::{filter, loss};
use crate::alarm::Alarm;
use crate::names::Snapshot;
use crate::origin::SourceRecord;
use crate::point::ASKED_FOR;
use crate::{recorded, tree};

impl Run<'_> {
    pub(super) async fn record_checksums(&self, ledger: &Ledger, done: &BackedUp, notes: &[Name]) -> Result<()> {
        let [checksums, damage] =
            [records::CHECKSUMS, records::DAMAGE].map(|it| records::place(&self.mirror.live(), it));
        let replaces_all = done.compared.is_some() && done.is_complete;
        let old = if replaces_all { tree::names_in(&checksums).await? } else { Vec::new() };
        ledger
            .publish(&checksums.child(&Name::own(format!("{:06}", self.start.snapshot.number))), &self.tenure)
            .await?;
        let answered = notes.iter().filter(|_| done.is_complete).map(|name| damage.child(name));
        for spent in Vec::from_iter(old.iter().map(|name| checksums.child(name)).chain(answered)) {
            spent.rename(&self.tenure.stage(), false).await?;
        }
        Ok(())
    }

    /// Returns an alert, if much of the point before is gone.
    pub(super) async fn commit(
        &self,
        source: SourceRecord,
        ledger: &Ledger,
        done: &BackedUp,
    ) -> Result<Option<String>, Stopped> {
        let (snapshot, last, live) = (self.start.snapshot, self.start.last.as_ref(), self.mirror.live());
        let (before, (lost, added)) = match last {
            Some((last, record)) => (record.amount, self.lost_and_added_since(*last, ledger).await?),
            None => Default::default(),
        };
        let lacks = done.report.failed_paths(MOST_PATHS_RECORDED)?;
        let lacks = lacks.iter().chain(done.unrecorded.iter().map(|it| &it.path)).take(MOST_PATHS_RECORDED);
        let lacks: Vec<_> = lacks.map(recorded::text).collect();
        let failed = done.report.counts.failed.get() + done.unrecorded.len() as u64;
        let (now, totals) = (Timestamp::now().as_millisecond(), ledger.totals());
        let staging = self.tenure.staging().path.below(&self.mirror.records().path).unwrap_or_default();
        let (original, copy) = tokio::try_join!(done.from.entry(Detail::Brief), live.entry(Detail::Brief))?;
        let record = PointRecord {
            tops: [original, copy].map(|Entry { mode, owner, .. }| (mode, owner)),
            is_failback: self.homecoming.is_some(),
            name: snapshot.to_string(),
            staging: recorded::text(&staging),
            source,
            exclude: self.request.exclude.clone(),
            amount: if done.compared.is_some() { totals.seen } else { before.minus(lost).plus(added) },
            failed,
            is_behind: done.report.error.is_some() || (lacks.len() as u64) < failed,
            lacks,
            compared: last
                .filter(|_| done.compared.is_none())
                .map_or((now, 0), |(_, it)| (it.compared.0, it.compared.1 + 1)),
        };
        self.forget_following().await?;
        records::write(&records::place(&live, records::POINT), &record, Some(&self.tenure)).await?;
        let alert = self.pin_if_alarming(lost, before).await?;
        if self.request.pin {
            self.mirror.write_pin(&record.name, ASKED_FOR, Some(&self.tenure)).await?;
        }
        let pending = self.take_pending(Some(snapshot)).await?;
        self.mirror.directory.rename(&pending, &snapshot.name()).await?;
        if let Err(error) = self.weigh_followed_points(Alarm::at(lost, before).as_ref().map(|it| &*it.0)).await {
            tracing::warn!("what was followed stays as a point, needed or not: {error}");
        }
        Ok(alert)
    }

    async fn lost_and_added_since(&self, point: Snapshot, ledger: &Ledger) -> Result<(Amount, Amount)> {
        let filter = filter(&self.request.exclude)?;
        let differences = self.mirror.changes(point, None, &filter).await?.unwrap_or_default();
        let lost = loss::measure(&self.mirror.at(point), &differences, &filter).await?;
        let Some(followed) = Followed::find(&self.mirror, &self.start).await? else {
            return Ok((lost, ledger.totals().added));
        };
        Ok((lost, followed.growth(&self.mirror, differences).await?.plus(ledger.amount_after(followed.last_inode)?)))
    }

    async fn pin_if_alarming(&self, lost: Amount, of: Amount) -> Result<Option<String>> {
        let Some(((last, _), alarm)) = self.start.last.as_ref().zip(Alarm::at(lost, of)) else { return Ok(None) };
        self.mirror.write_pin(&last.to_string(), &alarm.0, Some(&self.tenure)).await?;
        Ok(Some(alarm.alert(last)))
    }
}
