//! A NameNode's side of the protocol, as Hadoop's `QuorumJournalManager` has it: each call goes to every node, and the
//! next follows once a majority has answered.

use metadata::edits::record;

use super::{LAYOUT, Verdict, World};
use crate::journal::{Prepared, Segment, Stamp};

#[derive(Clone, Debug)]
pub enum Call {
    Epoch,
    NewEpoch,
    Prepare(u64),
    Accept { chosen: Segment, source: usize },
    Finalize { start: u64, end: u64, recovers: bool },
    Manifest(u64),
    Start(u64),
    Append { segment: u64, first: u64, records: Vec<Vec<u8>>, is_superseded: bool },
    Purge(u64),
}

pub enum Answer {
    Epoch(u64),
    Last(Option<u64>),
    Prepared(Prepared),
    Listed(Vec<Segment>),
    Done,
}

pub struct Writer {
    /// Its serial also tells which call is awaited.
    pub stamp: Stamp,
    pub awaited: Call,
    pub answers: Vec<(usize, Answer)>,
    /// A node that it cannot reach.
    pub cut_off: Option<usize>,
    /// The last edit that it read as it took over.
    pub read_up_to: Option<u64>,
}

impl World {
    pub(super) fn hear(&mut self, id: usize, serial: u64, node: usize, answer: Answer) -> Verdict {
        let writer = &mut self.writers[id];
        if serial != writer.stamp.serial {
            return Ok(());
        }
        writer.answers.push((node, answer));
        if writer.answers.len() == self.nodes.len() / 2 + 1 {
            let (call, answers) = (writer.awaited.clone(), std::mem::take(&mut writer.answers));
            writer.stamp.serial += 1;
            if let Some(call) = self.follow(id, call, answers)? {
                self.broadcast(id, &call);
                self.writers[id].awaited = call;
            }
        }
        Ok(())
    }

    /// The next call, unless the writer gives up.
    fn follow(&mut self, id: usize, done: Call, answers: Vec<(usize, Answer)>) -> Verdict<Option<Call>> {
        let highest = answers.iter().map(|(_, answer)| match answer {
            Answer::Epoch(epoch) => Some(*epoch),
            Answer::Last(start) => *start,
            _ => None,
        });
        let (highest, catch_up) = (highest.max().flatten(), Call::Manifest(self.image + 1));
        Ok(Some(match done {
            Call::Epoch => {
                self.writers[id].stamp.epoch = highest.unwrap() + 1;
                Call::NewEpoch
            }
            Call::NewEpoch => {
                let epoch = self.writers[id].stamp.epoch;
                if !self.epochs.insert(epoch) {
                    return Err(format!("two writers have epoch {epoch}"));
                }
                highest.map_or(catch_up, Call::Prepare)
            }
            Call::Prepare(_) => choose(&answers)?.unwrap_or(catch_up),
            Call::Accept { chosen, .. } => Call::Finalize { start: chosen.start, end: chosen.end, recovers: true },
            Call::Finalize { recovers: true, .. } => catch_up,
            Call::Finalize { end, .. } => Call::Start(end + 1),
            Call::Manifest(since) => return self.read_log(id, since, &answers),
            // It opens every segment alike, and is sent alone.
            Call::Start(start) => self.batch(id, start, start, vec![record(LAYOUT, 24, start, &[])]),
            Call::Append { is_superseded: true, .. } => return Err("two writers commit at once".into()),
            Call::Append { segment, first, records, .. } => {
                let next = first + records.len() as u64;
                records.iter().zip(first..).try_for_each(|(record, txid)| self.agree(txid, record))?;
                self.writers[id].stamp.committed = Some(next - 1);
                self.go_on(id, segment, next)
            }
            Call::Purge(_) => unreachable!("nobody waits for it"),
        }))
    }

    fn go_on(&mut self, id: usize, segment: u64, next: u64) -> Call {
        if self.has_faults && self.random.u8(..12) == 0 {
            self.image = self.image.max(segment - 1);
            self.broadcast(id, &Call::Purge(segment));
            self.writers[id].stamp.serial += 1;
        }
        if self.random.u8(..6) == 0 {
            return Call::Finalize { start: segment, end: next - 1, recovers: false };
        }
        let edits = (next..=next + self.random.u64(..3)).map(|txid| record(LAYOUT, 3, txid, &id.to_be_bytes()));
        self.batch(id, segment, next, edits.collect())
    }

    fn batch(&self, id: usize, segment: u64, first: u64, records: Vec<Vec<u8>>) -> Call {
        let is_superseded = self.epochs.last() > Some(&self.writers[id].stamp.epoch);
        Call::Append { segment, first, records, is_superseded }
    }

    fn read_log(&mut self, id: usize, mut next: u64, answers: &[(usize, Answer)]) -> Verdict<Option<Call>> {
        let mut listed = Vec::new();
        for (node, answer) in answers {
            let Answer::Listed(segments) = answer else { unreachable!() };
            listed.extend(segments.iter().map(|segment| (*node, *segment)));
        }
        listed.sort_by_key(|(_, segment)| segment.start);
        for (node, segment) in &listed {
            if segment.start == next && self.check_finalized(*node, segment.start, segment.end)? {
                next = segment.end + 1;
            }
        }
        self.writers[id].read_up_to = Some(next - 1);
        Ok(listed.iter().all(|(_, segment)| segment.end < next).then_some(Call::Start(next)))
    }
}

/// Hadoop's `SegmentRecoveryComparator`, and the two things that its writer asserts.
fn choose(answers: &[(usize, Answer)]) -> Verdict<Option<Call>> {
    let prepared = answers.iter().map(|(node, answer)| match answer {
        Answer::Prepared(prepared) => (*node, *prepared),
        _ => unreachable!(),
    });
    let rank =
        |it: &Prepared| it.segment.map(|own| (own.is_finalized, it.writer.max(it.accepted_in.unwrap_or(0)), own.end));
    let (source, best) = prepared.clone().max_by_key(|(_, it)| rank(it)).unwrap();
    let Some(chosen) = best.segment else { return Ok(None) };
    for (_, other) in prepared {
        if other.committed > Some(chosen.end) || other.segment.is_some_and(|it| it.is_finalized && it.end != chosen.end)
        {
            return Err(format!("a recovery chooses {chosen}, though a node says {other:?}"));
        }
    }
    Ok(Some(Call::Accept { chosen, source }))
}
