//! A point as a read-only store, so that whatever reads a tree can read one.
//!
//! Its top is as deep as the source was, under directories with the attributes of those above the source. A copy of it
//! is then closed to whom they kept out.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use store::*;

use crate::ids::BlobKind;
use crate::tree::{Link, Node, malformed};
use crate::{PointRecord, Repository};

const CHUNKS_AHEAD: usize = 2;
const LEAVES_AHEAD: usize = 2;
/// HDFS's own limit.
const DEEPEST: usize = 1000;
const READ_ONLY: &str = "a restore point cannot be changed; name another target";

#[derive(Clone)]
struct PointStore(Arc<Inner>);

struct Inner {
    repository: Arc<Repository>,
    url: String,
    record: Result<PointRecord>,
    top: Path,
}

struct StoredFile {
    repository: Arc<Repository>,
    /// Each with where it begins.
    chunks: Vec<(u64, Link)>,
    whole: WholeCrc,
    url: String,
}

impl Repository {
    /// `url` is what it is called in messages.
    pub fn view(self: &Arc<Self>, record: Result<PointRecord>, url: String) -> Place {
        let depth = record.as_ref().map_or(0, |record| record.depth.min(DEEPEST));
        let top = Path::from_iter(std::iter::repeat_n(Name::own("_"), depth));
        Place {
            path: top.clone(),
            store: Arc::new(PointStore(Arc::new(Inner { repository: self.clone(), url, record, top }))),
        }
    }
}

/// The place of an error in a point's file is the pack, which is worth knowing too.
fn about(url: &str, error: Error) -> Error {
    Error::new(error.kind, &error).at(url)
}

impl PointStore {
    async fn node(&self, path: &Path) -> Result<Option<Node>> {
        let Inner { repository, record, top, .. } = &*self.0;
        let found = async {
            let root = record.as_ref().map_err(Error::clone)?.root;
            match path.below(top) {
                Some(below) => repository.pages.find(root, &below).await,
                None if top.below(path).is_some() => {
                    Ok(repository.pages.get(root).await?.above.get(path.names().count()).cloned())
                }
                None => Ok(None),
            }
        };
        found.await.map_err(|error| about(&self.url(path), error))
    }

    async fn required(&self, path: &Path) -> Result<Node> {
        self.node(path)
            .await?
            .ok_or_else(|| Error::new(ErrorKind::NotFound, "no such file or directory").at(self.url(path)))
    }
}

#[async_trait]
impl Store for PointStore {
    fn url(&self, path: &Path) -> String {
        match path.below(&self.0.top).filter(|below| !below.is_top()) {
            Some(below) => format!("{}/{below}", self.0.url),
            None => self.0.url.clone(),
        }
    }

    fn abilities(&self) -> Abilities {
        let Ok(record) = &self.0.record else {
            return Abilities { time_precision: 1, mode_bits: 0, accounts: "unknown" };
        };
        let accounts =
            ["local", "hdfs", "labels"].into_iter().find(|known| *known == record.accounts).unwrap_or("unknown");
        Abilities { time_precision: record.time_precision.max(1).into(), mode_bits: record.mode_bits, accounts }
    }

    fn why_read_only(&self) -> &'static str {
        READ_ONLY
    }

    fn check_path(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    fn is_frozen(&self, _: &Path) -> bool {
        true
    }

    async fn stat(&self, path: &Path, _: Detail) -> Result<Option<Entry>> {
        Ok(self.node(path).await?.as_ref().map(Node::entry))
    }

    fn list(&self, path: &Path, _: Detail) -> Pages {
        let (store, path, url) = (self.clone(), path.clone(), self.url(path));
        let leaves = stream::once(async move {
            let (pages, node) = (store.0.repository.pages.clone(), store.required(&path).await?);
            if !node.is_directory() {
                return Err(Error::new(ErrorKind::NotFound, "no such directory").at(url));
            }
            let leaves = pages.lowest(node.entries.into_iter().collect()).await.map_err(|error| about(&url, error))?;
            let read = move |leaf: Link| {
                let pages = pages.clone();
                async move { pages.get(leaf.id()).await?.nodes.iter().map(|it| Ok((it.name()?, it.entry()))).collect() }
            };
            Ok(stream::iter(leaves).map(read).buffered(LEAVES_AHEAD).map_err(move |error| about(&url, error)))
        });
        leaves.try_flatten().boxed()
    }

    async fn extended(&self, path: &Path, _: &Entry) -> Result<Extended> {
        self.required(path).await?.extended()
    }

    async fn open(&self, path: &Path, _: &Entry) -> Result<Arc<dyn File>> {
        let (node, repository, url) = (self.required(path).await?, self.0.repository.clone(), self.url(path));
        let (whole, mut end) = (WholeCrc { crc: node.crc, length: node.size() }, 0u64);
        let links = repository.pages.lowest(node.content).await.map_err(|error| about(&url, error))?;
        let mut start_of = |link: &Link| (end, end = end.saturating_add(link.bytes)).0;
        let chunks = links.into_iter().map(|link| (start_of(&link), link)).collect();
        if end != whole.length {
            return Err(malformed().at(url));
        }
        Ok(Arc::new(StoredFile { repository, chunks, whole, url }))
    }
}

#[async_trait]
impl File for StoredFile {
    fn length(&self) -> u64 {
        self.whole.length
    }

    fn read(&self, range: Range<u64>) -> Pieces {
        let (repository, url) = (self.repository.clone(), self.url.clone());
        if range.end > self.whole.length {
            return stream::iter([Err(Error::new(ErrorKind::Changed, "it is not that long").at(url))]).boxed();
        }
        let from = self.chunks.partition_point(|(start, link)| start + link.bytes <= range.start);
        let wanted = self.chunks[from..].iter().take_while(|(start, _)| *start < range.end && !range.is_empty());
        let wanted = Vec::from_iter(wanted.map(|(start, link)| {
            (
                link.id(),
                link.bytes,
                range.start.saturating_sub(*start) as usize..link.bytes.min(range.end - start) as usize,
            )
        }));
        let read = move |(id, length, part): (_, u64, Range<usize>)| {
            let repository = repository.clone();
            async move {
                let bytes = repository.blobs.read(BlobKind::Chunk, id).await?;
                (bytes.len() as u64 == length)
                    .then(|| Piece::compute(bytes.slice(part), Scheme::DEFAULT))
                    .ok_or_else(malformed)
            }
        };
        stream::iter(wanted).map(read).buffered(CHUNKS_AHEAD).map_err(move |error| about(&url, error)).boxed()
    }

    fn mark(&self) -> Option<String> {
        Some(self.whole.crc.to_string())
    }

    async fn stored_crcs(&self, length: u64) -> Result<Vec<(Range<u64>, Option<WholeCrc>)>> {
        Ok(vec![(0..length, Some(self.whole).filter(|whole| whole.length == length))])
    }

    async fn append(&self, _: Pieces, _: u64) -> Result<()> {
        Err(Error::new(ErrorKind::Invalid, READ_ONLY).at(&self.url))
    }
}
