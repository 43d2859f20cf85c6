//! Takes files in: small ones in groups, whose chunks are stored side by side, and large ones as streams.

use std::ops::Range;
use std::sync::Arc;

use copy::{Action, Amount};
use futures_util::TryStreamExt;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use store::{Detail, Entry, Error, ErrorKind, Extended, File, Kind, Name, Path, Piece, Place, Result, WholeCrc};

use super::cutter::{Cutter, LONGEST};
use super::{Inflow, Walk};
use crate::ids::BlobKind;
use crate::tasks::compute;
use crate::tree::{Link, Node, list_chunks};
use crate::vault::for_all;
use crate::writer::Writer;

/// Up to this size a file is read whole, whatever a checksum could have told of it.
pub(super) const SMALL: u64 = 256 << 10;
const MOST_TRIES: usize = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct Wanted {
    pub name: Name,
    pub path: Path,
    pub entry: Entry,
    pub old: Option<Node>,
}

/// One version of a file.
struct Reading {
    entry: Entry,
    extended: Extended,
    cutter: Cutter,
    /// What its first chunks hold, where those were not read.
    skipped: WholeCrc,
    unfed: Unfed,
}

enum Unfed {
    Bytes(Vec<u8>),
    Pieces(Vec<Piece>),
}

impl Walk {
    /// The file's node, if its bytes need not be read.
    pub(super) async fn glance(&self, file: &Wanted, is_vouched_for: bool) -> Result<Option<Node>> {
        let (Some(old), entry) = (&file.old, &file.entry) else { return Ok(None) };
        let was = old.entry();
        let looks_same = (was.id, was.size, was.modified) == (entry.id, entry.size, entry.modified) && !entry.is_open;
        let is_unchanged =
            was.changed == entry.changed && entry.changed.is_some_and(|it| it < self.terms.settled_before);
        let has_its_version = entry.version.is_some() && was.version == entry.version;
        if !looks_same || !(is_vouched_for || is_unchanged || has_its_version) {
            return Ok(None);
        }
        let content = match self.writer.as_ref().filter(|_| self.terms.must_repair) {
            None => old.content.clone(),
            Some(writer) => match self.chunks_of(old).await? {
                Some(chunks) if self.can_rely_on(writer, &chunks).await? => list_chunks(writer, chunks).await?,
                _ => return Ok(None),
            },
        };
        // An object's label can change under one version, and has come with the listing.
        let extended =
            if has_its_version { self.source.join(&file.path).extended(entry).await? } else { old.extended()? };
        let mut node = Node::new(file.name.as_bytes(), entry, extended).with_access_time_of(old);
        (node.content, node.crc) = (content, old.crc);
        self.count(file, &node, true).map(|()| Some(node))
    }

    async fn chunks_of(&self, old: &Node) -> Result<Option<Vec<Link>>> {
        self.unless_damaged(self.pages.lowest(old.content.clone()).await)
    }

    async fn can_rely_on(&self, writer: &Writer, chunks: &[Link]) -> Result<bool> {
        Ok(!self.terms.must_repair
            || !for_all(Vec::from_iter(chunks.iter().map(Link::id)), |id| writer.holds(id)).await?.contains(&false))
    }

    /// For each its node, which for one that failed is the old one, and for one that has vanished nothing.
    pub(super) async fn take_files(self: Arc<Self>, directory: Place, files: Vec<Wanted>) -> Result<Vec<Option<Node>>> {
        let Some(writer) = &self.writer else { return files.into_iter().map(|file| self.rehearse(file)).collect() };
        let small = files.iter().take_while(|it| it.entry.size <= SMALL).map(|it| (it.name.clone(), it.entry.clone()));
        let mut whole = directory.store.read_together(&directory.path, small.collect()).await.into_iter();
        let reads = Vec::from_iter(files.iter().map(|file| self.read(writer, file, whole.next().flatten())));
        let (mut readings, mut nodes) = (Vec::new(), Vec::from_iter(files.iter().map(|_| None)));
        for (index, read) in join_all(reads).await.into_iter().enumerate() {
            match read {
                Ok(reading) => readings.extend(reading.map(|reading| (index, reading))),
                Err(error) => nodes[index] = self.fail(&files[index].path, files[index].old.clone(), error)?,
            }
        }
        let size = readings.iter().map(|(_, it)| it.entry.size.min(LONGEST as u64) as usize).sum();
        let (readings, chunks) = compute(size, move || {
            let chunks =
                readings.iter_mut().map(|(_, it)| match std::mem::replace(&mut it.unfed, Unfed::Bytes(Vec::new())) {
                    Unfed::Bytes(bytes) => Ok(it.cutter.cut(bytes.into(), true)),
                    Unfed::Pieces(pieces) => it.cutter.feed(pieces, true),
                });
            chunks.collect::<Result<Vec<_>>>().map(|chunks| (readings, chunks.concat()))
        })
        .await?;
        writer.put(BlobKind::Chunk, chunks).await?;
        for (index, reading) in readings {
            nodes[index] = Some(self.describe(writer, &files[index], reading).await?);
        }
        self.progress.files_done.add(files.len() as u64);
        Ok(nodes)
    }

    async fn describe(&self, writer: &Writer, file: &Wanted, reading: Reading) -> Result<Node> {
        let Reading { entry, extended, cutter, skipped, .. } = reading;
        let mut node = Node::new(file.name.as_bytes(), &entry, extended);
        let has_followed = cutter.has_followed();
        node.crc = if skipped.length == 0 { cutter.crc() } else { skipped.followed_by(cutter.crc()) }.crc;
        node.content = list_chunks(writer, cutter.links).await?;
        if let Some(old) = &file.old {
            node = node.with_access_time_of(old);
        }
        self.count(file, &node, has_followed).map(|()| node)
    }

    fn rehearse(&self, file: Wanted) -> Result<Option<Node>> {
        let mut node = Node::new(file.name.as_bytes(), &file.entry, Extended::default());
        node.content.push(Link { bytes: file.entry.size, ..Link::default() });
        let looks_same = file
            .old
            .as_ref()
            .is_some_and(|old| (old.size(), old.entry().modified) == (node.size(), file.entry.modified));
        self.count(&file, file.old.as_ref().filter(|_| looks_same).unwrap_or(&node), looks_same).map(|()| None)
    }

    fn count(&self, file: &Wanted, node: &Node, has_followed: bool) -> Result<()> {
        let (progress, size) = (&self.progress, node.size());
        let (counter, action, bytes) = match &file.old {
            None => (&progress.copied, Some(Action::Create), size),
            Some(_) if !has_followed => (&progress.copied, Some(Action::Replace), size),
            Some(old) if old.size() < size => (&progress.appended, Some(Action::Append), size - old.size()),
            Some(old) if old.is_like(node) => (&progress.unchanged, None, 0),
            Some(_) => (&progress.updated, None, 0),
        };
        counter.add(1);
        progress.bytes.add(bytes);
        if let Some(old) = &file.old {
            self.tally(old.amount(), if has_followed { old.amount() } else { Amount::default() });
        }
        action.map_or(Ok(()), |action| self.record(&file.path, action, bytes))
    }

    /// Nothing if it has vanished.
    async fn read(
        &self,
        writer: &Arc<Writer>,
        file: &Wanted,
        whole: Option<(Extended, Vec<u8>)>,
    ) -> Result<Option<Reading>> {
        let guide = match &file.old {
            Some(old) => self.chunks_of(old).await?,
            None => None,
        };
        if let Some((extended, bytes)) = whole {
            self.pay(bytes.len()).await;
            let (cutter, skipped) = (self.cutter(guide, file), WholeCrc::default());
            return Ok(Some(Reading {
                entry: file.entry.clone(),
                extended,
                cutter,
                skipped,
                unfed: Unfed::Bytes(bytes),
            }));
        }
        let (place, mut entry) = (self.source.join(&file.path), file.entry.clone());
        for tries in 1.. {
            let error = match Box::pin(self.read_version(writer, file, &place, &entry, guide.clone())).await {
                Err(error) if !self.is_fatal(&error) => error,
                reading => return reading.map(Some),
            };
            let Some(now) = place.stat(Detail::ForReading).await?.filter(|now| now.kind == Kind::File) else { break };
            let may_pass = matches!(error.kind, ErrorKind::Changed | ErrorKind::NotFound | ErrorKind::Unavailable);
            if tries == MOST_TRIES || !may_pass && entry.is_same_version(&now) {
                return Err(error);
            }
            entry = now;
        }
        self.vanished(&file.path);
        Ok(None)
    }

    fn cutter(&self, guide: Option<Vec<Link>>, file: &Wanted) -> Cutter {
        // A last version whose list of chunks is lost has not been followed.
        let lost = || Vec::from_iter(file.old.as_ref().map(|_| Link::default()));
        Cutter::new(&self.vault, &self.gear, guide.unwrap_or_else(lost))
    }

    async fn read_version(
        &self,
        writer: &Arc<Writer>,
        wanted: &Wanted,
        place: &Place,
        entry: &Entry,
        guide: Option<Vec<Link>>,
    ) -> Result<Reading> {
        let (extended, file) = tokio::try_join!(place.extended(entry), place.open(entry))?;
        let (mut cutter, mut skipped) = (self.cutter(guide.clone(), wanted), WholeCrc::default());
        if let Some((old, chunks)) = wanted.old.as_ref().zip(guide).filter(|_| file.length() > SMALL)
            && begins_with(&*file, entry, old).await?
            && self.can_rely_on(writer, &chunks).await?
        {
            (cutter, skipped) = (self.cutter(Some(Vec::new()), wanted), WholeCrc { crc: old.crc, length: old.size() });
            cutter.links = chunks;
            self.progress.bytes_done.add(skipped.length);
        }
        if let Some(rest) = self.have_cut((&wanted.path, entry, &*file), skipped.length, &mut cutter).await? {
            skipped = if skipped.length == 0 { rest } else { skipped.followed_by(rest) };
        }
        let (mut cutter, mut pieces) = self.stream(writer, &*file, skipped.length..file.length(), cutter).await?;
        if let Some(now) = successor(place, entry, &*file).await? {
            // A file that has only grown still shows that what was read is one version of it.
            let chunks = cutter.feed(std::mem::take(&mut pieces), true)?;
            let is_longer = entry.is_same_inode(&now) && now.size >= file.length();
            if !is_longer
                || copy::crc_of(&*place.open(&now).await?, file.length()).await? != skipped.followed_by(cutter.crc())
            {
                let cause = "it kept changing while it was read; back it up at rest, or from a snapshot";
                return Err(place.error(ErrorKind::Changed, cause));
            }
            writer.put(BlobKind::Chunk, chunks).await?;
        }
        Ok(Reading { entry: entry.clone(), extended, cutter, skipped, unfed: Unfed::Pieces(pieces) })
    }

    /// Stores all but the last of the range, which it returns.
    pub(super) async fn stream(
        &self,
        writer: &Arc<Writer>,
        file: &dyn File,
        range: Range<u64>,
        cutter: Cutter,
    ) -> Result<(Cutter, Vec<Piece>)> {
        let (mut left, mut inflow) = (range.end - range.start, Inflow::new(writer, cutter, &self.storing));
        let mut source = if range.is_empty() { Box::pin(futures_util::stream::empty()) } else { file.read(range) };
        while let Some(piece) = source.try_next().await? {
            self.pay(piece.len()).await;
            left = left.saturating_sub(piece.len() as u64);
            inflow.push(piece).await?;
        }
        let settled = inflow.settle().await?;
        if left > 0 { Err(Error::new(ErrorKind::Changed, "it ended early")) } else { Ok(settled) }
    }
}

/// Whether the store's own checksums show, with no bytes read, that the file begins with its last version.
async fn begins_with(file: &dyn File, entry: &Entry, old: &Node) -> Result<bool> {
    let length = old.size();
    if old.inode != entry.id || entry.version.is_some() || !(1..=file.length()).contains(&length) {
        return Ok(false);
    }
    // A store may lack the checksum of a last part of a block, which is then read.
    let stored = file.stored_crcs(length).await?;
    if stored.iter().all(|(_, crc)| crc.is_none()) {
        return Ok(false);
    }
    let mut whole = WholeCrc::default();
    for (range, crc) in stored {
        whole = whole.followed_by(if let Some(crc) = crc { crc } else { WholeCrc::of(file.read(range)).await? });
    }
    Ok(whole == WholeCrc { crc: old.crc, length })
}

/// The file as it is now, if that is another version than the one that was read.
async fn successor(place: &Place, entry: &Entry, file: &dyn File) -> Result<Option<Entry>> {
    if place.store.is_frozen(&place.path) || place.store.objects().is_some() {
        return Ok(None);
    }
    let (now, entry) =
        (place.entry(Detail::Brief).await?, Entry { is_open: entry.is_open || file.is_open(), ..entry.clone() });
    let is_current =
        entry.is_same_version(&now) && entry.changed == now.changed && (entry.is_open || file.length() == now.size);
    Ok((!is_current).then_some(now))
}
