//! Takes a directory in: all its names, or where a diff vouches for the rest, only those that have changed.

use std::sync::Arc;

use copy::{Spool, Whose};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use store::{Detail, Entry, ErrorKind, Kind, Listing, Name, Path, Place, Result};

use super::delegated::Delegation;
use super::file::Wanted;
use super::line::{Line, Sink};
use super::{Changes, Walk};
use crate::tree::{self, DirectoryBuilder, Node};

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

    pub(super) fn subdirectory(self: Arc<Self>, visit: Visit) -> BoxFuture<'static, Result<Vec<Option<Node>>>> {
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
