//! Takes a directory in: all its names, or where a diff vouches for the rest, only those that have changed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use copy::{Amount, Spool, Whose};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use store::{Detail, Entry, ErrorKind, Kind, Listing, Name, Path, Place, Result};
use tokio_util::task::AbortOnDropHandle;

use super::delegated::Delegation;
use super::file::{SMALL, Wanted};
use super::{BUDGET, Changes, Walk};
use crate::seal::joined;
use crate::tree::{self, DirectoryBuilder, Node};

const FILES_IN_A_GROUP: usize = 64;
/// In KiB, of the budget: what a small file takes at least, for its connection, and what a stream takes at most.
const LEAST_WEIGHT: u64 = 64;
const MOST_WEIGHT: u64 = BUDGET as u64 / 4;
/// Finished groups wait for those before them. This many stop the listing.
const MOST_WAITING: usize = 128;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Visit {
    pub path: Path,
    pub entry: Entry,
    pub old: Option<Node>,
    /// Each process has all of them, and finds these by the path.
    #[serde(skip)]
    pub changes: Option<Arc<Changes>>,
    /// A diff says that what `changes` does not name is as in `old`.
    pub is_vouched_for: bool,
    pub lists_all: bool,
}

/// What a name needs.
#[derive(Serialize, Deserialize)]
pub(super) enum Sighting {
    Known(Node),
    File(Wanted),
    Directory(Visit),
}

enum Pending {
    Done(Box<Node>),
    Running(AbortOnDropHandle<Result<Vec<Option<Node>>>>),
}

enum Sink<'a> {
    Whole(DirectoryBuilder<'a>),
    Edits(BTreeMap<Name, Option<Node>>),
    Nowhere,
}

/// The names of one directory on their way to its pages, in order.
struct Line<'a> {
    walk: &'a Arc<Walk>,
    place: Place,
    group: Vec<Wanted>,
    weight: u64,
    pending: VecDeque<Pending>,
    /// The job's output, until its name's turn has come.
    output: Option<&'a Node>,
    sink: Sink<'a>,
}

impl Walk {
    pub(super) async fn directory(self: &Arc<Self>, visit: &Visit) -> Result<Node> {
        let place = self.source.join(&visit.path);
        let old = visit.old.as_ref().filter(|_| visit.is_vouched_for && !visit.lists_all);
        let entries = async {
            if let Some(old) = old
                && let Some(entries) = self.edit(visit, &place, old).await?
            {
                return Ok(entries);
            }
            let sink = self.writer.as_ref().map_or(Sink::Nowhere, |writer| Sink::Whole(DirectoryBuilder::new(writer)));
            // A repair writes pages as it compares.
            let taken = match self.delegation.as_ref().filter(|_| !self.terms.must_repair) {
                Some(delegation) => Box::pin(self.take_from_a_worker(delegation, visit, sink)).await,
                None => self.take_names(visit, place.list(Detail::ForReading), sink).await,
            };
            match taken? {
                Sink::Whole(builder) => builder.finish().await,
                _ => Ok(None),
            }
        };
        let (extended, entries) = tokio::try_join!(place.extended(&visit.entry), entries)?;
        let name = visit.path.name();
        let mut node = Node::new(name.as_ref().map_or(&[], Name::as_bytes), &visit.entry, extended);
        node.entries = entries;
        Ok(node)
    }

    /// Nothing if the old pages are damaged.
    async fn edit(self: &Arc<Self>, visit: &Visit, place: &Place, old: &Node) -> Result<Option<Option<tree::Link>>> {
        let Some(writer) = &self.writer else { return Ok(None) };
        let names = Vec::from_iter(visit.changes.iter().flat_map(|it| it.children.keys().cloned()));
        let mut untouched = old.amount();
        for name in &names {
            let Some(child) = self.unless_damaged(self.pages.child(old, name.as_bytes()).await)? else {
                return Ok(None);
            };
            untouched = untouched.minus(child.as_ref().map(Node::amount).unwrap_or_default());
        }
        let places = Vec::from_iter(names.iter().map(|name| (name.clone(), place.child(name))));
        let (listing, gone) =
            (Listing::of_places(place.clone(), places.into_iter(), |_| {}), names.into_iter().map(|it| (it, None)));
        let Sink::Edits(edits) = self.take_names(visit, listing, Sink::Edits(gone.collect())).await? else {
            return Ok(None);
        };
        let edited = self.unless_damaged(tree::edit((writer, &self.pages), old, edits).await)?;
        Ok(edited.inspect(|_| {
            self.progress.unchanged.add(untouched.files);
            self.tally(untouched, untouched);
        }))
    }

    async fn take_names<'a>(
        self: &'a Arc<Self>,
        visit: &Visit,
        mut listing: Listing,
        sink: Sink<'a>,
    ) -> Result<Sink<'a>> {
        let mut line = Line::new(self, visit, sink);
        while let Some((name, entry)) = listing.next().await? {
            if let Some(sighting) = self.sight(visit, &name, entry).await? {
                line.add(&name, sighting).await?;
            }
        }
        line.finish().await
    }

    async fn take_from_a_worker<'a>(
        self: &'a Arc<Self>,
        delegation: &Delegation,
        visit: &Visit,
        sink: Sink<'a>,
    ) -> Result<Sink<'a>> {
        let (mut line, sightings) = (Line::new(self, visit, sink), Spool::default());
        let taken = async {
            while let Some((name, mut sighting)) = sightings.next().await? {
                if let Sighting::Directory(below) = &mut sighting {
                    below.changes = visit.changes.as_ref().and_then(|it| it.children.get(&name)).cloned();
                }
                line.add(&name, sighting).await?;
            }
            line.finish().await
        };
        Ok(tokio::try_join!(self.have_listed(delegation, visit, &sightings), taken)?.1)
    }

    /// Nothing if it is left out, or has failed.
    pub(super) async fn sight(&self, parent: &Visit, name: &Name, entry: Entry) -> Result<Option<Sighting>> {
        let path = parent.path.child(name);
        if self.leaves_out(name, &path, &entry) {
            return Ok(None);
        }
        self.check_encryption(&path, &entry)?;
        let below = self.visit_below(parent, name, path, entry).await?;
        match below.entry.kind {
            Kind::File => {
                let file = Wanted { name: name.clone(), path: below.path, entry: below.entry, old: below.old };
                let known = match self.glance(&file, below.is_vouched_for).await {
                    Err(error) if !self.is_fatal(&error) => None,
                    known => known?,
                };
                Ok(Some(known.map_or(Sighting::File(file), Sighting::Known)))
            }
            Kind::Directory => Ok(Some(Sighting::Directory(below))),
            kind => {
                let cause = format!("it is a {}, which howdah does not back up; --exclude it", kind.noun());
                self.fail(&below.path, None, self.source.join(&below.path).error(ErrorKind::Unsupported, cause))
                    .map(|_| None)
            }
        }
    }

    fn leaves_out(&self, name: &Name, path: &Path, entry: &Entry) -> bool {
        let is_the_repository = || self.source.store.address(&self.source.path.join(path)) == self.own_address;
        copy::is_run_directory(name)
            || self.terms.filter.leaves_out_entry(path, Whose::Source, entry.is_directory())
            || entry.is_directory() && is_the_repository()
    }

    async fn visit_below(&self, parent: &Visit, name: &Name, path: Path, entry: Entry) -> Result<Visit> {
        let changes = parent.changes.as_ref().and_then(|it| it.children.get(name)).cloned();
        let renamed_from = changes.as_ref().and_then(|it| it.renamed_from.as_ref()).zip(self.terms.base);
        let old = match (renamed_from, &parent.old) {
            (Some((from, base)), _) => self.pages.find(base, from).await,
            (None, Some(directory)) => self.pages.child(directory, name.as_bytes()).await,
            (None, None) => Ok(None),
        };
        let mut old = self.unless_damaged(old)?.flatten().filter(|old| old.kind() == entry.kind);
        old.iter_mut().for_each(|old| name.as_bytes().clone_into(&mut old.name));
        let is_known = match &changes {
            None => parent.is_vouched_for,
            Some(changes) => {
                entry.is_directory() && !changes.is_unknown && (parent.is_vouched_for || renamed_from.is_some())
            }
        };
        let is_vouched_for = is_known && old.as_ref().is_some_and(|old| old.inode == entry.id);
        let lists_all = parent.lists_all || renamed_from.is_some() && self.terms.filter.depends_on_place();
        Ok(Visit { path, entry, old, changes, is_vouched_for, lists_all })
    }

    fn subdirectory(self: Arc<Self>, visit: Visit) -> BoxFuture<'static, Result<Vec<Option<Node>>>> {
        Box::pin(async move {
            let error = match self.directory(&visit).await {
                Ok(node) => return Ok(vec![Some(node)]),
                Err(error) => error,
            };
            let is_gone =
                |now: Option<Entry>| now.is_none_or(|now| !now.is_directory() || !now.is_same_inode(&visit.entry));
            let place = self.source.join(&visit.path);
            if error.kind == ErrorKind::NotFound
                && !self.is_fatal(&error)
                && place.stat(Detail::Brief).await.is_ok_and(is_gone)
            {
                self.vanished(&visit.path);
                return Ok(Vec::new());
            }
            Ok(vec![self.fail(&visit.path, visit.old, error)?])
        })
    }
}

impl<'a> Line<'a> {
    fn new(walk: &'a Arc<Walk>, visit: &Visit, sink: Sink<'a>) -> Line<'a> {
        let (place, output) = (walk.source.join(&visit.path), walk.output.get().filter(|_| visit.path.is_top()));
        Line { walk, place, group: Vec::new(), weight: 0, pending: VecDeque::new(), output, sink }
    }

    async fn add(&mut self, name: &Name, sighting: Sighting) -> Result<()> {
        let output = self.output.take_if(|it| tree::compare(&it.name, name.as_bytes()).is_lt());
        self.add_node(output.cloned()).await;
        match sighting {
            Sighting::Known(node) => self.add_node(Some(node)).await,
            Sighting::File(file) => self.add_file(file).await,
            Sighting::Directory(visit) => self.add_directory(visit).await?,
        }
        self.drain(MOST_WAITING * self.walk.delegation.as_ref().map_or(1, Delegation::size)).await
    }

    async fn finish(mut self) -> Result<Sink<'a>> {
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

impl Walk {
    /// Of the parent point's files: those that still have their names, and those that still have their bytes too.
    pub(super) fn tally(&self, named: Amount, kept: Amount) {
        let mut tallies = crate::vault::locked(&self.tallies);
        *tallies = (tallies.0.plus(named), tallies.1.plus(kept));
    }
}
