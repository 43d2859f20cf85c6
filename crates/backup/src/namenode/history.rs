//! The timelines that one source's points make, and the edits in them.

use std::future::ready;
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use repository::Tail;
use store::{Error, ErrorKind, Result};

use super::files::edits_of;
use super::{Batches, Held, tail};
use crate::{Archive, Point, require_one_source};

pub struct History {
    /// Oldest first.
    pub timelines: Vec<Timeline>,
    /// The points whose records cannot be read.
    pub(super) unknown: Vec<Point>,
}

pub struct Timeline {
    /// Oldest first. There is one at least.
    pub points: Vec<(Point, Arc<Held>)>,
    /// With the transaction that it goes on from.
    tail: Option<(Tail, u64)>,
    /// The last transaction, and up to when it has all.
    pub end: (u64, Timestamp),
    /// Of the tail's last record, which may reach beyond the `end`.
    pub(super) damage: Option<Error>,
}

impl History {
    /// Nothing if these are not the points of a NameNode.
    pub async fn load(archive: &dyn Archive, points: &[Point]) -> Result<Option<History>> {
        if points.iter().all(|point| point.held.is_none()) {
            return Ok(None);
        }
        require_one_source(points)?;
        let known = Vec::from_iter(points.iter().filter_map(|point| Some((point.clone(), point.held.clone()?))));
        let timelines =
            known.chunk_by(|a, b| a.1.timeline == b.1.timeline).map(|points| Timeline::load(archive, points));
        let timelines = stream::iter(Vec::from_iter(timelines)).buffered(16).try_collect().await?;
        Ok(Some(History { timelines, unknown: points.iter().filter(|it| it.held.is_none()).cloned().collect() }))
    }

    pub fn has_txids(&self) -> bool {
        self.timelines.iter().any(|timeline| timeline.newest().1.has_txids())
    }
}

impl Timeline {
    async fn load(archive: &dyn Archive, points: &[(Point, Arc<Held>)]) -> Result<Timeline> {
        let (point, held) = &points[points.len() - 1];
        let mut timeline = Timeline { points: points.into(), tail: None, end: (held.last(), point.time), damage: None };
        // While a backup is made by hand, a follower goes on adding to the tail of the point before.
        for (followed, held) in
            points[points.len().saturating_sub(2)..].iter().filter(|(_, it)| it.has_txids()).collect::<Vec<_>>()
        {
            let Some(mut tail) = archive.tail(followed).await? else { continue };
            while tail.length > 0 {
                match tail::read(&tail, tail.length).await {
                    Err(error) if error.kind == ErrorKind::Corrupt => {
                        timeline.damage = Some(error).filter(|_| followed.number == point.number);
                        tail.length -= 1;
                    }
                    read => {
                        let end = read.map(|(batch, time)| (*batch.txids().end(), time.max(point.time)))?;
                        if end.0 > timeline.end.0 {
                            (timeline.end, timeline.tail) = (end, Some((tail, held.last())));
                        }
                        break;
                    }
                }
            }
        }
        Ok(timeline)
    }

    pub fn newest(&self) -> &(Point, Arc<Held>) {
        &self.points[self.points.len() - 1]
    }

    /// The point whose image a restore to this transaction begins with.
    pub(super) fn base_for(&self, txid: u64) -> Option<&(Point, Arc<Held>)> {
        let base = self.points.iter().rfind(|(_, held)| held.checkpoint <= txid)?;
        self.restorable()
            .iter()
            .any(|txids| txids.contains(&txid) && txids.contains(&base.1.checkpoint))
            .then_some(base)
    }

    /// The transactions that can be restored to, in order.
    pub fn restorable(&self) -> Vec<RangeInclusive<u64>> {
        let mut all = Vec::<RangeInclusive<u64>>::new();
        for (_, held) in &self.points {
            let from = all.pop_if(|earlier| earlier.end() + 1 >= held.first).map_or(held.checkpoint, |it| *it.start());
            all.push(from..=held.last());
        }
        all.last_mut().into_iter().for_each(|last| *last = *last.start()..=self.end.0);
        all
    }

    /// Those of them that it has, in order.
    pub(super) fn edits(&self, txids: RangeInclusive<u64>) -> Batches {
        let (mut next, last, mut parts) = (*txids.start(), *txids.end(), Vec::new());
        while let Some(from) =
            self.points.iter().filter(|(_, it)| it.last() >= next.max(it.first)).map(|(_, it)| it.first.max(next)).min()
        {
            let Some((point, held)) = self.points.iter().rfind(|(_, it)| it.first <= from && from <= last) else {
                break;
            };
            parts.push(edits_of(&point.tree, from..=last.min(held.last())));
            next = held.last() + 1;
        }
        let txids = (self.newest().1.last() + 1).max(*txids.start())..=last;
        if let Some((tail, before)) = self.tail.as_ref().filter(|_| !txids.is_empty()) {
            // It ends with the last that is wanted, so that damage after that does no harm.
            let wanted = tail::edits(tail, *before).scan(false, move |has_ended, batch| {
                let is_last = batch.as_ref().is_ok_and(|batch| *batch.txids().end() >= last);
                ready((!std::mem::replace(has_ended, is_last)).then_some(batch))
            });
            parts.push(wanted.try_filter_map(move |batch| ready(Ok(batch.within(&txids)))).boxed());
        }
        stream::iter(parts).flatten().boxed()
    }
}
