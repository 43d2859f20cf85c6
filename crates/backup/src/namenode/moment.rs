//! From what a person asks for to a timeline and a transaction.

use std::sync::Arc;

use futures_util::TryStreamExt;
use jiff::Timestamp;
use metadata::edits::Deed;
use store::{Error, ErrorKind, Result};

use super::history::Timeline;
use super::{Held, History};
use crate::{Point, State};

pub enum Wish {
    /// With the edits that have been followed since the newest point.
    Newest,
    Point(Point),
    At(Timestamp),
    /// The point chooses the timeline.
    TxId(u64, Option<Point>),
}

#[derive(Clone)]
pub struct Moment {
    pub(super) timeline: usize,
    /// The point whose image it begins with.
    pub base: Point,
    pub held: Arc<Held>,
    pub txid: u64,
    /// The latest time that is known to be no later than it.
    pub time: Option<Timestamp>,
    /// How many of its last edits carry no time, so that they may be later than was asked for.
    pub untimed: u64,
    /// Why it lacks edits that were asked for.
    pub lacks: Option<String>,
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, cause)
}

fn unreadable(point: &Point) -> Error {
    let reason = if let State::Unknown(reason) = &point.state { reason } else { "it is of another kind" };
    Error::new(ErrorKind::Corrupt, format!("{reason}; choose another point")).at(&point.name)
}

impl History {
    pub async fn choose(&self, wish: &Wish) -> Result<Moment> {
        match wish {
            Wish::Newest => self.newest(),
            Wish::Point(point) => self.whole(point),
            Wish::At(time) => self.at(*time).await,
            Wish::TxId(txid, point) => self.after(*txid, point.as_ref()),
        }
    }

    fn newest(&self) -> Result<Moment> {
        let timeline = &self.timelines[self.timelines.len() - 1];
        let (point, held) = timeline.newest();
        if let Some(later) = self.unknown.last().filter(|it| it.number > point.number) {
            return Err(unreadable(later));
        } else if let Some(error) = timeline.damage.clone() {
            return Err(Error {
                cause: format!("{}; restore what is before it with --txid {}", error.cause, timeline.end.0),
                ..error
            });
        }
        let ((txid, time), is_followed) = (timeline.end, timeline.end.0 > held.last());
        Ok(Moment { txid, time: Some(time), lacks: held.lacks.clone().filter(|_| !is_followed), ..self.whole(point)? })
    }

    fn timeline_of(&self, point: &Point) -> Result<usize> {
        let has_it = |timeline: &Timeline| timeline.points.iter().any(|(other, _)| other.number == point.number);
        self.timelines.iter().position(has_it).ok_or_else(|| unreadable(point))
    }

    fn whole(&self, point: &Point) -> Result<Moment> {
        let (timeline, held) = (self.timeline_of(point)?, point.held.clone().ok_or_else(|| unreadable(point))?);
        let (txid, lacks) = (held.last(), held.lacks.clone());
        Ok(Moment { timeline, base: point.clone(), held, txid, time: Some(point.time), untimed: 0, lacks })
    }

    fn cut(&self, timeline: usize, txid: u64) -> Option<Moment> {
        let (base, held) = self.timelines[timeline].base_for(txid).filter(|(_, held)| held.has_txids())?.clone();
        Some(Moment { timeline, base, held, txid, time: None, untimed: 0, lacks: None })
    }

    fn after(&self, txid: u64, point: Option<&Point>) -> Result<Moment> {
        if !self.has_txids() {
            return Err(invalid("Hadoop 1 has no transaction ids; choose a whole point with --point or --at"));
        }
        let chosen = point.map(|point| self.timeline_of(point)).transpose()?;
        let timelines = (0..self.timelines.len()).filter(|it| chosen.is_none_or(|chosen| chosen == *it));
        match &Vec::from_iter(timelines.filter_map(|timeline| self.cut(timeline, txid)))[..] {
            [moment] => Ok(moment.clone()),
            [] => Err(invalid(format!("transaction {txid} cannot be restored to; `howdah points` tells which can"))),
            several => {
                let points =
                    several.iter().map(|it| format!("--point {}", self.timelines[it.timeline].newest().0.number));
                let points = Vec::from_iter(points).join(" or ");
                Err(invalid(format!("several timelines have a transaction {txid}; choose one with {points}")))
            }
        }
    }

    /// After a rollback, the state at a time is in the timeline that knows of the latest time before it.
    async fn at(&self, time: Timestamp) -> Result<Moment> {
        let points = || self.timelines.iter().flat_map(|timeline| &timeline.points).map(|(point, _)| point);
        let before = points().rfind(|point| point.time <= time);
        if let Some(point) =
            self.unknown.iter().rfind(|it| it.time <= time && Some(it.number) > before.map(|it| it.number))
        {
            return Err(unreadable(point));
        }
        let mut best = before.map(|point| self.whole(point)).transpose()?;
        let around = before.into_iter().chain(points().find(|point| Some(point.number) > before.map(|it| it.number)));
        let mut timelines = around.map(|point| self.timeline_of(point)).collect::<Result<Vec<_>>>()?;
        timelines.dedup();
        for timeline in timelines.into_iter().filter(|it| self.timelines[*it].newest().1.has_txids()) {
            let Some(moment) = self.replay(timeline, time).await? else { continue };
            best = best.filter(|best| best.timeline != timeline && best.time >= moment.time).or(Some(moment));
        }
        best.ok_or_else(|| {
            invalid(format!("nothing is known to be as old as {time:.0}; `howdah points` tells what can be restored"))
        })
    }

    /// Up to the first edit that has a later time, and not beyond the first point that has.
    async fn replay(&self, index: usize, time: Timestamp) -> Result<Option<Moment>> {
        let timeline = &self.timelines[index];
        let (earlier, later) = timeline
            .points
            .split_at(timeline.points.iter().rposition(|(it, _)| it.time <= time).map_or(0, |at| at + 1));
        // A point has the edits that came while it was made too, and its time is by another clock.
        let from = earlier.len().checked_sub(2).map_or(0, |at| earlier[at].1.last());
        let from = earlier.last().map_or(0, |(_, held)| from.max(held.first - 1));
        let until = later.first().map_or(timeline.end.0, |(_, held)| held.last());
        let sure = earlier.last().map(|(point, held)| (held.last(), point.time));
        let sure = if later.is_empty() && timeline.end.1 <= time { Some(timeline.end) } else { sure };
        let (mut txid, mut known, mut untimed) = (from, sure.map(|(_, time)| time), 0);
        let (mut edits, mut is_cut) = (timeline.edits(from + 1..=until), false);
        'edits: while let Some(batch) = edits.try_next().await? {
            // Nothing is known of the times in a stretch that was pruned.
            if *batch.txids().start() > txid + 1 && known.is_some() {
                is_cut = true;
                break;
            }
            for edit in batch.edits() {
                match edit.time().and_then(|millis| Timestamp::from_millisecond(millis).ok()) {
                    Some(its) if its > time => {
                        (is_cut, txid) = (true, edit.txid - 1);
                        break 'edits;
                    }
                    Some(its) => (known, untimed) = (known.max(Some(its)), 0),
                    None if matches!(edit.deed(), Deed::BeginSegment | Deed::EndSegment) => {}
                    None => untimed += u64::from(sure.is_none_or(|(sure, _)| edit.txid > sure)),
                }
                txid = edit.txid;
            }
        }
        let txid = if is_cut { txid } else { txid.max(sure.map_or(0, |(sure, _)| sure)) };
        if let Some(error) = timeline.damage.clone().filter(|_| !is_cut && later.is_empty()) {
            return Err(error);
        }
        let lacks = timeline
            .newest()
            .1
            .lacks
            .clone()
            .filter(|_| !is_cut && later.is_empty() && txid == timeline.newest().1.last());
        Ok(known.and_then(|_| self.cut(index, txid)).map(|moment| Moment { time: known, untimed, lacks, ..moment }))
    }
}
