//! Which worker gets which task: one that has room, is least busy, and if it can be is near the task's blocks.

use std::collections::{BTreeSet, HashMap, VecDeque};

use serde::{Deserialize, Serialize};

/// What a worker carries at once, unless it is held to a low rate.
pub const FULL_LOAD: u32 = 256;
/// The weight of a task that keeps one stream busy.
pub const STREAM: u32 = FULL_LOAD / 8;
const LISTINGS_AT_ONCE: u32 = 8;
/// A worker looks this far down the line for a task near it, and the first is passed over this many times.
const LOOKAHEAD: usize = 32;

/// No two connections have the same.
pub type WorkerId = u64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Need {
    /// Listings have a line of their own, so that the totals are known early.
    is_listing: bool,
    weight: u32,
    hosts: Vec<String>,
}

/// A worker's room that a task has taken.
#[derive(Clone, Copy)]
pub(crate) struct Booking {
    pub worker: WorkerId,
    line: usize,
    weight: u32,
}

/// `W` stands for whoever waits.
pub(crate) struct Roster<W> {
    members: HashMap<WorkerId, Member>,
    by_host: HashMap<String, Vec<WorkerId>>,
    lines: [Line<W>; 2],
}

struct Member {
    host: String,
    capacity: [u32; 2],
    load: [u32; 2],
}

struct Line<W> {
    /// Those with room, by load. While there is one, nobody waits.
    ready: BTreeSet<(u32, WorkerId)>,
    waiting: VecDeque<(Need, W)>,
    first_passed_over: usize,
}

impl Need {
    pub fn listing() -> Need {
        Need { is_listing: true, weight: 1, hosts: Vec::new() }
    }

    /// `hosts` have its bytes.
    pub fn moving(weight: u32, hosts: Vec<String>) -> Need {
        Need { is_listing: false, weight: weight.clamp(1, FULL_LOAD), hosts }
    }
}

impl<W> Roster<W> {
    pub fn new() -> Roster<W> {
        let line = || Line { ready: BTreeSet::new(), waiting: VecDeque::new(), first_passed_over: 0 };
        Roster { members: HashMap::new(), by_host: HashMap::new(), lines: [line(), line()] }
    }

    pub fn join(&mut self, worker: WorkerId, host: String, capacity: u32) -> Vec<(Booking, W)> {
        self.by_host.entry(host.clone()).or_default().push(worker);
        self.members.insert(worker, Member { host, capacity: [capacity.max(1), LISTINGS_AT_ONCE], load: [0; 2] });
        (0..2).flat_map(|line| self.release(Booking { worker, line, weight: 0 })).collect()
    }

    pub fn leave(&mut self, worker: WorkerId) {
        let Some(Member { host, load, .. }) = self.members.remove(&worker) else { return };
        self.lines.iter_mut().zip(load).for_each(|(line, load)| _ = line.ready.remove(&(load, worker)));
        self.by_host.entry(host).or_default().retain(|other| *other != worker);
    }

    /// Nothing if it has to wait.
    pub fn book(&mut self, need: Need, waiter: W) -> Option<(Booking, W)> {
        let line = usize::from(need.is_listing);
        let Some(&least) = self.lines[line].ready.first() else {
            self.lines[line].waiting.push_back((need, waiter));
            return None;
        };
        let near = need.hosts.iter().filter_map(|host| self.by_host.get(host)).flatten();
        let near = near.map(|worker| (self.members[worker].load[line], *worker));
        // Nearness must not leave the others idle, as it would for a file whose blocks are all on one host.
        let near = near.filter(|it| it.0 < least.0 + need.weight && self.lines[line].ready.contains(it)).min();
        let booking = Booking { worker: near.unwrap_or(least).1, line, weight: need.weight };
        self.shift_load(booking, |load| load + booking.weight);
        Some((booking, waiter))
    }

    /// Returns those who get the room.
    pub fn release(&mut self, freed: Booking) -> Vec<(Booking, W)> {
        let (mut has_room, mut served) = (self.shift_load(freed, |load| load - freed.weight), Vec::new());
        while has_room && let Some((need, waiter)) = self.lines[freed.line].next_for(&self.members[&freed.worker].host)
        {
            let booking = Booking { weight: need.weight, ..freed };
            has_room = self.shift_load(booking, |load| load + booking.weight);
            served.push((booking, waiter));
        }
        served
    }

    /// Returns whether the worker is still there, and has room.
    fn shift_load(&mut self, Booking { worker, line, .. }: Booking, change: impl Fn(u32) -> u32) -> bool {
        let Some(Member { capacity, load, .. }) = self.members.get_mut(&worker) else { return false };
        self.lines[line].ready.remove(&(load[line], worker));
        load[line] = change(load[line]);
        load[line] < capacity[line] && self.lines[line].ready.insert((load[line], worker))
    }
}

impl<W> Line<W> {
    fn next_for(&mut self, host: &str) -> Option<(Need, W)> {
        let near = self.waiting.iter().take(LOOKAHEAD).position(|(need, _)| need.hosts.iter().any(|it| it == host));
        let index = near.filter(|_| self.first_passed_over < LOOKAHEAD).unwrap_or(0);
        self.first_passed_over = if index == 0 { 0 } else { self.first_passed_over + 1 };
        self.waiting.remove(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(host: &str) -> Need {
        Need::moving(STREAM, vec![host.into()])
    }

    fn two_workers(capacity: u32) -> Roster<u32> {
        let mut roster = Roster::new();
        assert!(roster.join(0, "a".into(), capacity).is_empty() && roster.join(1, "b".into(), capacity).is_empty());
        roster
    }

    #[test]
    fn a_task_goes_near_its_blocks_unless_that_leaves_a_worker_idle() {
        let mut roster = two_workers(FULL_LOAD);
        let workers = Vec::from_iter((0..4).map(|task| roster.book(on("b"), task).unwrap().0.worker));
        assert_eq!(workers, [1, 0, 1, 0]);
    }

    #[test]
    fn a_worker_that_has_room_again_takes_what_is_near_it_and_nothing_waits_for_ever() {
        let mut roster = two_workers(1);
        let mut booking = roster.book(on("a"), 0).unwrap().0;
        roster.book(on("b"), 0).unwrap();
        assert!(roster.book(on("b"), 1).is_none() && (2..100).all(|task| roster.book(on("a"), task).is_none()));
        let mut order = Vec::new();
        while let Some((next, task)) = roster.release(booking).pop() {
            order.push(task);
            booking = next;
        }
        assert_eq!((order[0], order[LOOKAHEAD], order.len()), (2, 1, 99));
    }

    #[test]
    fn a_worker_that_has_left_gets_nothing_and_listings_do_not_wait_for_bytes() {
        let mut roster = two_workers(1);
        let booking = roster.book(on("a"), 0).unwrap().0;
        roster.book(on("b"), 1).unwrap();
        assert!(roster.book(on("a"), 2).is_none());
        roster.leave(0);
        assert!(roster.release(booking).is_empty());
        assert_eq!(roster.book(Need::listing(), 3).unwrap().0.worker, 1);
        assert_eq!(roster.join(2, "c".into(), 1)[0].1, 2);
    }
}
