//! The names of one directory on their way to its pages, in order. Files wait there for their groups.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use store::{Name, Place, Result};
use tokio_util::task::AbortOnDropHandle;

use super::delegated::Delegation;
use super::directory::{Sighting, Visit};
use super::file::{SMALL, Wanted};
use super::{BUDGET, Walk};
use crate::tasks::joined;
use crate::tree::{self, DirectoryBuilder, Node};

const FILES_IN_A_GROUP: usize = 64;
/// In KiB, of the budget: what a small file takes at least, for its connection, and what a stream takes at most.
const LEAST_WEIGHT: u64 = 64;
const MOST_WEIGHT: u64 = BUDGET as u64 / 4;
/// Finished groups wait for those before them. This many stop the listing.
const MOST_WAITING: usize = 128;

enum Pending {
    Done(Box<Node>),
    Running(AbortOnDropHandle<Result<Vec<Option<Node>>>>),
}

pub(super) enum Sink<'a> {
    Whole(DirectoryBuilder<'a>),
    Edits(BTreeMap<Name, Option<Node>>),
    Nowhere,
}

pub(super) struct Line<'a> {
    walk: &'a Arc<Walk>,
    place: Place,
    group: Vec<Wanted>,
    weight: u64,
    pending: VecDeque<Pending>,
    /// The job's output, until its name's turn has come.
    output: Option<&'a Node>,
    sink: Sink<'a>,
}

impl<'a> Line<'a> {
    pub fn new(walk: &'a Arc<Walk>, visit: &Visit, sink: Sink<'a>) -> Line<'a> {
        let (place, output) = (walk.source.join(&visit.path), walk.output.get().filter(|_| visit.path.is_top()));
        Line { walk, place, group: Vec::new(), weight: 0, pending: VecDeque::new(), output, sink }
    }

    pub async fn add(&mut self, name: &Name, sighting: Sighting) -> Result<()> {
        let output = self.output.take_if(|it| tree::compare(&it.name, name.as_bytes()).is_lt());
        self.add_node(output.cloned()).await;
        match sighting {
            Sighting::Known(node) => self.add_node(Some(node)).await,
            Sighting::File(file) => self.add_file(file).await,
            Sighting::Directory(visit) => self.add_directory(visit).await?,
        }
        self.drain(MOST_WAITING * self.walk.delegation.as_ref().map_or(1, Delegation::size)).await
    }

    pub async fn finish(mut self) -> Result<Sink<'a>> {
        self.add_node(self.output.cloned()).await;
        self.send_group().await;
        self.drain(0).await.map(|()| self.sink)
    }

    async fn add_file(&mut self, file: Wanted) {
        let size = file.entry.size;
        if size > SMALL {
            self.send_group().await;
        }
        self.walk.progress.plan(size);
        self.weight += (size >> 10).max(LEAST_WEIGHT);
        self.group.push(file);
        if size > SMALL || self.group.len() == FILES_IN_A_GROUP || self.weight >= MOST_WEIGHT {
            self.send_group().await;
        }
    }

    async fn add_node(&mut self, node: Option<Node>) {
        if let Some(node) = node {
            self.send_group().await;
            self.pending.push_back(Pending::Done(node.into()));
        }
    }

    async fn send_group(&mut self) {
        if self.group.is_empty() {
            return;
        }
        let weight = std::mem::take(&mut self.weight).min(MOST_WEIGHT) as u32;
        let admitted = self.walk.budget.clone().acquire_many_owned(weight).await;
        let taken = self.walk.clone().take_group(self.place.clone(), std::mem::take(&mut self.group));
        self.pending
            .push_back(Pending::Running(AbortOnDropHandle::new(tokio::spawn(async { (taken.await, admitted).0 }))));
    }

    /// It is always a task of its own, so that a deep tree needs no deep stack.
    async fn add_directory(&mut self, visit: Visit) -> Result<()> {
        self.send_group().await;
        let (walker, taken) =
            (self.walk.walkers.clone().try_acquire_owned().ok(), self.walk.clone().subdirectory(visit));
        let must_wait = walker.is_none();
        let task = AbortOnDropHandle::new(tokio::spawn(async { (taken.await, walker).0 }));
        match must_wait {
            true => {
                self.pending.extend(joined(task.await)?.into_iter().flatten().map(|node| Pending::Done(node.into())))
            }
            false => self.pending.push_back(Pending::Running(task)),
        }
        Ok(())
    }

    /// Passes on what is finished, and waits until no more than `most` are left.
    async fn drain(&mut self, most: usize) -> Result<()> {
        let is_finished = |it: &mut Pending| if let Pending::Running(task) = it { task.is_finished() } else { true };
        loop {
            let is_crowded = self.pending.len() > most;
            let nodes = match self.pending.pop_front_if(|it| is_crowded || is_finished(it)) {
                Some(Pending::Done(node)) => vec![Some(*node)],
                Some(Pending::Running(task)) => joined(task.await)?,
                None => return Ok(()),
            };
            for node in nodes.into_iter().flatten() {
                match &mut self.sink {
                    Sink::Whole(builder) => builder.push(node).await?,
                    Sink::Edits(edits) => _ = edits.insert(node.name()?, Some(node)),
                    Sink::Nowhere => {}
                }
            }
        }
    }
}
