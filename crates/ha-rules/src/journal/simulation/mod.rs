//! Three or five of the journals that ship, under rival writers, with calls and answers lost and reordered, and with
//! crashes and power cuts at any change to a disk.

pub(super) mod disk;
mod writer;

use std::collections::BTreeSet;

use fastrand::Rng;
use metadata::Storage;
use metadata::edits::Layout;

use self::disk::MemoryDisk;
use self::writer::{Answer, Call, Writer};
use super::{Acceptance, DOWNLOADS, Disk, Error, File, Journal, Options, Result, Segment, Stamp, Verified, scan};
use crate::rule::{Rule, assert_caught_without, assert_no_seed_breaks, seeds};

pub(super) const LAYOUT: Layout = Layout(-67);
pub(super) const OPTIONS: Options = Options { filling: 64, recent: Some(200) };

/// The error says which promise is broken.
type Verdict<T = ()> = Result<T, String>;

struct World {
    random: Rng,
    has_faults: bool,
    nodes: Vec<Node>,
    writers: Vec<Writer>,
    network: Vec<Message>,
    /// Every edit that was committed, or seen in a finalized segment.
    log: Vec<Vec<u8>>,
    epochs: BTreeSet<u64>,
    /// The last edit that a checkpoint covers.
    image: u64,
    downloads: u32,
}

struct Node {
    disk: MemoryDisk,
    journal: Option<Journal<MemoryDisk>>,
}

struct Message {
    writer: usize,
    node: usize,
    stamp: Stamp,
    body: Body,
}

enum Body {
    Call(Call),
    /// A recovery's download has arrived.
    Fetched(Segment, Verified),
    Answer(Answer),
}

pub(super) fn storage() -> Storage {
    Storage { layout: LAYOUT, namespace: 7, cluster: "a b:\\é".into(), block_pool: String::new(), ctime: Some(0) }
}

#[test]
fn no_schedule_loses_or_changes_a_committed_edit_or_lets_two_write() {
    assert_no_seed_breaks(schedule, seeds(0..1000));
}

#[test]
#[ignore = "takes a minute or two"]
fn nor_do_a_hundred_thousand() {
    assert_no_seed_breaks(schedule, seeds(0..100_000));
}

#[test]
fn each_rule_is_missed_when_it_is_removed() {
    use Rule::*;
    let rules = [
        OldEpochsAreRefused,
        AnEpochIsPromisedOnce,
        PromisesAreStored,
        EditsAreSynced,
        NamesAreSynced,
        EditsHaveNoGaps,
        FinalizingChecksTheEnd,
        AcceptancesAreStored,
        WhatIsFoundIsSynced,
    ];
    assert_caught_without(schedule, &rules);
}

fn schedule(seed: u64) -> Verdict {
    let mut world = World::new(Rng::with_seed(seed));
    let [crashes, rivals, losses, disorder] = [60, 40, 200, 600].map(|most| world.random.u32(..most));
    for _ in 0..world.random.u32(50..400) {
        let (node, mut dice) = (world.random.usize(..world.nodes.len()), world.random.fork());
        let mut happens = |per_thousand| dice.u32(..1000) < per_thousand;
        if happens(crashes) {
            world.nodes[node].disk.fuse.set(Some(world.random.u32(..6)));
        } else if happens(crashes / 2) {
            world.crash(node);
        } else if world.nodes[node].journal.is_none() && happens(400) {
            world.restart(node)?;
        } else if happens(15) {
            world.sync_with_a_peer(node)?;
        } else if world.network.is_empty() || happens(rivals) {
            world.start_writer();
        } else {
            let index = if happens(disorder) { world.random.usize(..world.network.len()) } else { 0 };
            let message = world.network.remove(index);
            if !happens(losses) {
                world.deliver(message)?;
            }
        }
    }
    world.recover_from_a_blackout()
}

impl World {
    fn new(mut random: Rng) -> World {
        let node = |_| {
            let disk = MemoryDisk::default();
            let mut journal = Journal::open(disk.clone(), OPTIONS).unwrap();
            journal.format(&storage(), false).unwrap();
            disk.sync_dir("current").unwrap();
            Node { disk, journal: Some(journal) }
        };
        let nodes = (0..if random.u8(..8) == 0 { 5 } else { 3 }).map(node).collect();
        let (writers, network, log, epochs) = Default::default();
        World { random, has_faults: true, nodes, writers, network, log, epochs, image: 0, downloads: 0 }
    }

    /// With a bare majority, a new writer must take over and find every edit.
    fn recover_from_a_blackout(&mut self) -> Verdict {
        (self.has_faults, self.network) = (false, Vec::new());
        for node in 0..self.nodes.len() {
            self.nodes[node].disk.fuse.set(None);
            self.nodes[node].disk.cut_power(&mut self.random);
            self.restart(node)?;
        }
        let needed = self.log.len() as u64;
        let mut order = Vec::from_iter(0..self.nodes.len());
        self.random.shuffle(&mut order);
        order.iter().take(order.len() / 2).for_each(|node| self.nodes[*node].journal = None);
        self.start_writer();
        while self.writers.last().unwrap().stamp.committed.is_none() {
            if self.network.is_empty() {
                return Err(format!("the last writer is stuck at {:?}", self.writers.last().unwrap().awaited));
            }
            let message = self.network.remove(0);
            self.deliver(message)?;
        }
        match self.writers.last().unwrap().read_up_to {
            Some(read) if read >= needed => Ok(()),
            read => Err(format!("{needed} edits were committed, and the last writer finds {read:?}")),
        }
    }

    fn start_writer(&mut self) {
        let cut_off = (self.has_faults && self.random.bool()).then(|| self.random.usize(..self.nodes.len()));
        let stamp = Stamp { epoch: 0, serial: 0, committed: None };
        self.writers.push(Writer { stamp, awaited: Call::Epoch, answers: Vec::new(), cut_off, read_up_to: None });
        self.broadcast(self.writers.len() - 1, &Call::Epoch);
    }

    fn broadcast(&mut self, writer: usize, call: &Call) {
        let Writer { stamp, cut_off, .. } = self.writers[writer];
        let mut nodes = Vec::from_iter((0..self.nodes.len()).filter(|node| Some(*node) != cut_off));
        self.random.shuffle(&mut nodes);
        for node in nodes.into_iter().filter(|node| self.nodes[*node].journal.is_some()) {
            self.network.push(Message { writer, node, stamp, body: Body::Call(call.clone()) });
        }
    }

    /// Its connections end with it.
    fn crash(&mut self, node: usize) {
        self.nodes[node].journal = None;
        self.nodes[node].disk.fuse.set(None);
        self.network.retain(|message| message.node != node || matches!(message.body, Body::Answer(_)));
        if self.random.bool() {
            self.nodes[node].disk.cut_power(&mut self.random);
        }
    }

    fn restart(&mut self, node: usize) -> Verdict {
        match Journal::open(self.nodes[node].disk.clone(), OPTIONS) {
            Ok(journal) => self.nodes[node].journal = Some(journal),
            Err(_) if self.nodes[node].disk.fuse.get() == Some(0) => self.crash(node),
            Err(error) => return Err(format!("a node cannot start: {error}")),
        }
        Ok(())
    }

    /// Nothing if the node is down, refuses, or crashes over it.
    fn ask<T>(&mut self, node: usize, call: impl FnOnce(&mut Journal<MemoryDisk>) -> Result<T>) -> Option<T> {
        let outcome = call(self.nodes[node].journal.as_mut()?);
        if let Err(Error::Disk(error)) = &outcome {
            assert_eq!(self.nodes[node].disk.fuse.get(), Some(0), "{error}");
            self.crash(node);
        }
        outcome.ok()
    }

    fn deliver(&mut self, Message { writer, node, stamp, body }: Message) -> Verdict {
        let next = match body {
            Body::Answer(answer) => return self.hear(writer, stamp.serial, node, answer),
            Body::Fetched(chosen, copy) => {
                self.ask(node, |it| it.accept_copy(stamp, chosen, &copy)).map(|()| Body::Answer(Answer::Done))
            }
            Body::Call(Call::Accept { chosen, source }) => match self.ask(node, |it| it.accept(stamp, chosen)) {
                Some(Acceptance::NeedsCopy) => self.fetch(node, source, chosen).map(|it| Body::Fetched(chosen, it)),
                done => done.map(|_| Body::Answer(Answer::Done)),
            },
            Body::Call(call) => {
                let answer = self.ask(node, |journal| serve(journal, stamp, &call));
                if let (Some(_), Call::Finalize { start, end, .. }) = (&answer, call) {
                    self.check_finalized(node, start, end)?;
                }
                answer.map(Body::Answer)
            }
        };
        match next.map(|body| Message { writer, node, stamp, body }) {
            Some(message) if self.has_faults && self.random.u8(..4) == 0 => self.network.push(message),
            Some(message) => self.deliver(message)?,
            None => {}
        }
        Ok(())
    }

    fn bytes_of(&mut self, node: usize, start: u64, may_be_unfinished: bool) -> Option<Vec<u8>> {
        let download = self.ask(node, |it| it.download(start, may_be_unfinished))??;
        download.file.read(0, download.length as usize).ok()
    }

    fn fetch(&mut self, node: usize, source: usize, segment: Segment) -> Option<Verified> {
        self.downloads += 1;
        let (bytes, path) = (self.bytes_of(source, segment.start, true)?, format!("{DOWNLOADS}/{}", self.downloads));
        self.ask(node, |journal| {
            let file = journal.disk.create(&path)?;
            file.write(0, &bytes)?;
            Ok(Verified::check(&path, &file, segment)?)
        })?
    }

    fn sync_with_a_peer(&mut self, node: usize) -> Verdict {
        let peer = self.random.usize(..self.nodes.len());
        let theirs = self.ask(peer, |it| it.manifest(0, false)).unwrap_or_default();
        for segment in self.ask(node, |it| it.lacking(&theirs)).unwrap_or_default() {
            if let Some(copy) = self.fetch(node, peer, segment) {
                self.ask(node, |it| it.adopt(&storage(), &copy));
                self.check_finalized(node, segment.start, segment.end)?;
            }
        }
        Ok(())
    }

    /// Returns whether the node serves it.
    fn check_finalized(&mut self, node: usize, start: u64, end: u64) -> Verdict<bool> {
        let Some(bytes) = self.bytes_of(node, start, false) else { return Ok(false) };
        let mut rest = bytes.strip_prefix(&LAYOUT.header()[..]).unwrap_or_default();
        let lengths = scan::lengths(LAYOUT, rest, start).filter(|all| start + all.len() as u64 == end + 1);
        let lengths =
            lengths.ok_or_else(|| format!("the finalized segment {start}-{end} does not hold those edits"))?;
        lengths
            .iter()
            .zip(start..)
            .try_for_each(|(length, txid)| self.agree(txid, rest.split_off(..*length).unwrap()))?;
        Ok(true)
    }

    fn agree(&mut self, txid: u64, record: &[u8]) -> Verdict {
        if txid == self.log.len() as u64 + 1 {
            self.log.push(record.into());
        }
        match self.log.get(txid as usize - 1) {
            Some(earlier) if earlier == record => Ok(()),
            Some(_) => Err(format!("edit {txid} has changed")),
            None => Err(format!("edit {txid} follows a gap")),
        }
    }
}

fn serve(journal: &mut Journal<MemoryDisk>, stamp: Stamp, call: &Call) -> Result<Answer> {
    match *call {
        Call::Epoch => return Ok(Answer::Epoch(journal.position()?.promised)),
        Call::NewEpoch => return journal.new_epoch(&storage(), stamp.epoch).map(Answer::Last),
        Call::Prepare(start) => return journal.prepare(stamp, start).map(Answer::Prepared),
        Call::Manifest(since) => return journal.manifest(since, false).map(Answer::Listed),
        Call::Finalize { start, end, .. } => journal.finalize(stamp, start, end)?,
        Call::Start(start) => journal.start_segment(stamp, start, Some(LAYOUT))?,
        Call::Append { segment, first, ref records, .. } => {
            journal.append(stamp, segment, first, records.len() as u32, &records.concat())?;
        }
        Call::Purge(keep_from) => journal.purge(stamp, keep_from)?,
        Call::Accept { .. } => unreachable!("it may take two steps"),
    }
    Ok(Answer::Done)
}
