//! A worker's share of an intake: comparing a directory with the parent point, storing files, or one span of a large one.
//!
//! A task answers only once its packs are on disk. What a lost worker has written is like that of a killed run.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use copy::spread::Kit;
use copy::{Amount, Counts, Failure};
use crew::{Errand, Post, Trade};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use store::{Detail, Directions, Entry, ErrorKind, Name, Path, Result};

use super::cutter::Cutter;
use super::directory::{Sighting, Visit};
use super::file::Wanted;
use super::inflow::store_the_rest;
use super::{Changes, Outpost, Terms, Walk};
use crate::Access;
use crate::tree::{Link, Node};
use crate::writer::{Delivery, Writer};

pub const TRADE: &str = "intake";
const NAMES_IN_A_REPLY: usize = 2048;
const GROUPS_AT_ONCE: usize = 4;

#[derive(Serialize, Deserialize)]
pub(super) struct Briefing {
    pub tree: Directions,
    pub terms: Arc<Terms>,
    pub changes: Option<Arc<Changes>>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Task {
    /// With the last name that is done. Its replies are [`Seen`].
    List(Box<Visit>, Option<Name>),
    /// Groups, each of one directory. It tells of its bytes, and ends with [`Taken`].
    Take(Vec<Vec<Wanted>>),
    /// It tells of its bytes, and ends with [`Cut`].
    Cut(Box<Span>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Span {
    pub path: Path,
    pub entry: Entry,
    pub mark: String,
    pub range: Range<u64>,
    pub guide: Vec<Link>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Seen {
    pub sightings: Vec<(Name, Sighting)>,
    pub last: Option<Name>,
    pub record: Record,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Taken {
    pub nodes: Vec<Vec<Option<Node>>>,
    pub delivery: Delivery,
    pub record: Record,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Cut {
    pub links: Vec<Link>,
    pub crc: u32,
    /// For the source's store.
    pub checksum: Option<u64>,
    pub has_followed: bool,
    pub delivery: Delivery,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub counts: Counts,
    pub failures: Vec<Failure>,
    pub tallies: (Amount, Amount),
}

struct Storing {
    outpost: Outpost,
    changes: Option<Arc<Changes>>,
    /// It does nothing itself. Each task has one like it.
    model: Walk,
}

pub async fn set_up(briefing: &[u8], post: Post, kit: &Kit, access: &Access) -> Result<Arc<dyn Trade>> {
    let (commission, Briefing { tree, terms, changes }) = crew::decode(briefing)?;
    let (outpost, tree) = (Outpost::open(commission, &*kit.target, access).await?, tree.follow(&*kit.source).await?);
    let model =
        Walk { bandwidth: kit.bandwidth.at(&post), ..Walk::by(&outpost.repository, terms, &tree, &Arc::default()) };
    Ok(Arc::new(Storing { outpost, changes, model }))
}

#[async_trait]
impl Trade for Storing {
    async fn perform(&self, task: &[u8], errand: &Errand) -> Result<()> {
        let (Storing { outpost, model, .. }, writer) = (self, &self.outpost.writer());
        let walk = Walk::by(&outpost.repository, model.terms.clone(), &model.source, &Arc::default());
        let (bandwidth, storing) = (model.bandwidth.clone(), model.storing.clone());
        let walk = &Arc::new(Walk { writer: Some(writer.clone()), bandwidth, storing, ..walk });
        let moved = || walk.progress.bytes_done.take();
        let performed = async {
            match crew::decode(task)? {
                Task::List(visit, done) => {
                    let changes = self.changes.as_ref().and_then(|all| all.under(&visit.path));
                    walk.list(&Visit { changes, ..*visit }, done, errand).await
                }
                Task::Take(groups) => errand.report(moved, walk.take_groups(writer, groups)).await,
                Task::Cut(span) => errand.report(moved, walk.cut(writer, *span)).await,
            }
        };
        copy::unless_interrupted(&errand.stop, Box::pin(performed)).await
    }
}

impl Walk {
    async fn list(&self, visit: &Visit, done: Option<Name>, errand: &Errand) -> Result<()> {
        let mut listing = self.source.join(&visit.path).list(Detail::ForReading);
        loop {
            let (mut sightings, mut last, mut count) = (Vec::new(), None, 0);
            while count < NAMES_IN_A_REPLY
                && let Some((name, entry)) = listing.next().await?
            {
                if done.as_ref().is_none_or(|done| name > *done) {
                    sightings.extend(self.sight(visit, &name, entry).await?.map(|it| (name.clone(), it)));
                    (last, count) = (Some(name), count + 1);
                }
            }
            errand.reply(&Seen { sightings, last, record: self.take_record()? }).await;
            if count < NAMES_IN_A_REPLY {
                return Ok(());
            }
        }
    }

    async fn take_groups(self: &Arc<Self>, writer: &Writer, groups: Vec<Vec<Wanted>>) -> Result<Taken> {
        let taken = stream::iter(groups).map(|files| {
            let directory = files.first().and_then(|file| file.path.parent()).unwrap_or_default();
            self.clone().take_files(self.source.join(&directory), files)
        });
        let nodes = taken.buffered(GROUPS_AT_ONCE).try_collect().await?;
        Ok(Taken { nodes, delivery: writer.deliver().await?, record: self.take_record()? })
    }

    async fn cut(&self, writer: &Arc<Writer>, Span { path, entry, mark, range, guide }: Span) -> Result<Cut> {
        let place = self.source.join(&path);
        let file = place.open(&entry).await?;
        if file.mark() != Some(mark) {
            return Err(
                place.error(ErrorKind::Changed, "it changed while it was read; back it up at rest, or from a snapshot")
            );
        }
        let cutter = Cutter::new(&self.vault, &self.gear, guide);
        let (cutter, pieces) = self.stream(writer, &*file, range.clone(), cutter).await?;
        let cutter = store_the_rest(writer, cutter, pieces).await?;
        let (crc, has_followed, checksum) = (cutter.crc().crc, cutter.has_followed(), file.part_checksum(range));
        Ok(Cut { links: cutter.links, crc, checksum, has_followed, delivery: writer.deliver().await? })
    }

    fn take_record(&self) -> Result<Record> {
        // The master counts them as it adds them.
        self.progress.failed.reset();
        let failures = self.report.lock().take_failures().collect::<Result<_>>()?;
        Ok(Record { counts: self.progress.take_counts(), failures, tallies: std::mem::take(&mut *self.tallies.lock()) })
    }
}
