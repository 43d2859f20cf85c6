//! This node's part in agreeing where the last writer's segment ends: one round of Paxos, led by the new writer.

use std::io;

use prost::Message;

use super::segments::{unfinished, unfinished_path};
use super::{Disk, Error, Journal, Result, Segment, Stamp, Verified, disk};
use crate::rule::Rule;

pub(super) const PAXOS: &str = "current/paxos";

hadoop::messages! {
    /// As Hadoop has it, in this record and on the wire.
    SegmentState {
        1 start: u64 = (uint64, required),
        2 end: u64 = (uint64, required),
        3 is_unfinished: bool = (bool, required),
    }
    Accepted {
        1 segment: SegmentState = (message, required),
        2 epoch: u64 = (uint64, required),
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Prepared {
    pub segment: Option<Segment>,
    pub accepted_in: Option<u64>,
    pub writer: u64,
    pub committed: Option<u64>,
}

#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum Acceptance {
    Done,
    /// Fetch the segment, and then call [`Journal::accept_copy`]. Other calls are served meanwhile.
    NeedsCopy,
}

impl From<SegmentState> for Segment {
    fn from(SegmentState { start, end, is_unfinished }: SegmentState) -> Segment {
        Segment { start, end, is_finalized: !is_unfinished }
    }
}

impl From<Segment> for SegmentState {
    fn from(Segment { start, end, is_finalized }: Segment) -> SegmentState {
        SegmentState { start, end, is_unfinished: !is_finalized }
    }
}

fn record_path(start: u64) -> String {
    format!("{PAXOS}/{start}")
}

impl<D: Disk> Journal<D> {
    pub fn prepare(&mut self, stamp: Stamp, start: u64) -> Result<Prepared> {
        self.admit(stamp)?;
        self.close_segment();
        let mut segment = self.segment_at(start)?;
        self.refuse_damage(start)?;
        let accepted = if segment.is_some_and(|it| it.is_finalized) { None } else { self.accepted(start)? };
        if let Some(Accepted { segment: SegmentState { end, is_unfinished, .. }, .. }) = accepted {
            let lost = || Error::Refused(format!("segment {start}-{end} was accepted here, and is no longer whole"));
            let own = segment.filter(|it| it.end == end).ok_or_else(lost)?;
            segment = Some(Segment { is_finalized: !is_unfinished, ..own });
        }
        Ok(Prepared {
            segment,
            accepted_in: accepted.map(|it| it.epoch),
            writer: self.at.writer,
            committed: self.at.committed,
        })
    }

    pub fn accept(&mut self, stamp: Stamp, chosen: Segment) -> Result<Acceptance> {
        self.admit(stamp)?;
        self.close_segment();
        if !self.has(chosen)? {
            return Ok(Acceptance::NeedsCopy);
        }
        self.record_acceptance(chosen)?;
        Ok(Acceptance::Done)
    }

    /// `stamp` is that of the call to [`Journal::accept`], which must still be the writer's last.
    pub fn accept_copy(&mut self, stamp: Stamp, chosen: Segment, copy: &Verified) -> Result<()> {
        if (self.at.promised, self.serial) != (stamp.epoch, Some(stamp.serial)) || self.is_upgrading || !copy.is(chosen)
        {
            return Err(Error::Refused(format!("a later call came while {chosen} was fetched")));
        } else if self.has(chosen)? {
            return Ok(self.record_acceptance(chosen)?);
        }
        // The record is what commits: with it, a crash is followed by the last rename, and without it by none.
        let path = unfinished_path(chosen.start);
        let staged = format!("{path}.epoch={}", stamp.epoch);
        disk::rename(&self.disk, &copy.path, &staged)?;
        self.record_acceptance(chosen)?;
        disk::rename(&self.disk, &staged, &path)?;
        self.extents.insert(chosen.start, copy.extent());
        self.find_last_segment().map(drop)
    }

    /// Two copies that end alike are alike, since no edit follows one that is not committed. Fails if ours must stay.
    fn has(&mut self, chosen: Segment) -> Result<bool> {
        if chosen.start == 0 || chosen.end < chosen.start {
            return Err(Error::Refused(format!("{chosen} cannot be")));
        }
        let Some(own) = self.segment_at(chosen.start)? else { return Ok(false) };
        let drops_a_commit = self.at.committed.is_some_and(|it| (chosen.end + 1..=own.end).contains(&it));
        if own.end != chosen.end && (own.is_finalized || drops_a_commit) {
            return Err(Error::Refused(format!("{chosen} would undo committed edits of {own}")));
        }
        Ok(own.end == chosen.end)
    }

    fn record_acceptance(&self, segment: Segment) -> io::Result<()> {
        let (Segment { start, end, .. }, epoch) = (segment, self.at.promised);
        let record = Accepted { segment: segment.into(), epoch };
        let mut bytes = record.encode_length_delimited_to_vec();
        bytes.extend(format!("\nsegment {start}-{end}, accepted in epoch {epoch}\n").bytes());
        if Rule::AcceptancesAreStored.holds() { disk::replace(&self.disk, &record_path(start), &bytes) } else { Ok(()) }
    }

    fn accepted(&self, start: u64) -> Result<Option<Accepted>> {
        let path = record_path(start);
        let Some(bytes) = disk::read_small(&self.disk, &path)? else { return Ok(None) };
        let record = Accepted::decode_length_delimited(&bytes[..]).ok().filter(|it| it.segment.start == start);
        record.map(Some).ok_or_else(|| Error::Refused(format!("{path} is damaged; the other JournalNodes must serve")))
    }

    pub(super) fn finish_acceptances(&mut self) -> Result<()> {
        let listing = self.listing()?;
        for name in self.names()? {
            let staged = unfinished(&name)
                .and_then(|(start, it)| Some((start, it.strip_prefix(".epoch=")?.parse::<u64>().ok()?)));
            let (Some((start, epoch)), path) = (staged, format!("current/{name}")) else { continue };
            let is_finalized = listing.get(&start).is_some_and(Option::is_some);
            if !is_finalized && self.accepted(start)?.is_some_and(|it| it.epoch == epoch) {
                disk::rename(&self.disk, &path, &unfinished_path(start))?;
            } else {
                self.disk.remove(&path)?;
                disk::sync_name(&self.disk, &path)?;
            }
        }
        Ok(())
    }

    pub(super) fn forget_acceptance(&self, start: u64) -> io::Result<()> {
        self.forget_acceptances(|other| other == start)
    }

    pub(super) fn forget_acceptances(&self, is_chosen: impl Fn(u64) -> bool) -> io::Result<()> {
        let starts = self.disk.list(PAXOS)?.into_iter().flatten().filter_map(|name| name.parse().ok());
        for path in starts.filter(|start| is_chosen(*start)).map(record_path) {
            self.disk.remove(&path)?;
            disk::sync_name(&self.disk, &path)?;
        }
        Ok(())
    }
}
