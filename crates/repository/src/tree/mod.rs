//! A point's Merkle tree. A directory is a tree of pages, sorted by name, and so is the list of a long file's chunks.

mod build;
mod node;

use std::cmp::Ordering;
use std::sync::Arc;

use prost::Message;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use store::{Error, ErrorKind, Path, Result};

pub(crate) use self::build::{DirectoryBuilder, edit, list_chunks};
pub(crate) use self::node::{Link, Node, Page};
use crate::blobs::Blobs;
use crate::ids::{BlobId, BlobKind};
use crate::vault::for_all;

const CACHED_BYTES: u64 = 24 << 20;
const CACHED_PAGES: usize = 256;

#[derive(Clone)]
pub(crate) struct Pages {
    blobs: Arc<Blobs>,
    cache: Arc<Cache<BlobId, Arc<Page>, ByMemory>>,
}

#[derive(Clone)]
struct ByMemory;

impl Weighter<BlobId, Arc<Page>> for ByMemory {
    fn weight(&self, _: &BlobId, page: &Arc<Page>) -> u64 {
        (200 + 2 * page.encoded_len() + page.nodes.capacity() * size_of::<Node>() + page.links.len() * 100) as u64
    }
}

/// As names are ordered: by their bytes, taken as signed.
pub(crate) fn compare(a: &[u8], b: &[u8]) -> Ordering {
    a.iter().map(|byte| *byte as i8).cmp(b.iter().map(|byte| *byte as i8))
}

pub(crate) fn malformed() -> Error {
    Error::new(ErrorKind::Corrupt, "a page of the point makes no sense to this howdah; use the newest release")
}

impl Pages {
    pub fn new(blobs: Arc<Blobs>) -> Pages {
        Pages { blobs, cache: Arc::new(Cache::with_weighter(CACHED_PAGES, CACHED_BYTES, ByMemory)) }
    }

    pub async fn get(&self, id: BlobId) -> Result<Arc<Page>> {
        match self.cache.get(&id) {
            Some(page) => Ok(page),
            None => Box::pin(self.cache.get_or_insert_async(&id, self.read(id))).await,
        }
    }

    /// Past the cache.
    pub async fn read(&self, id: BlobId) -> Result<Arc<Page>> {
        Page::decode(&self.blobs.read(BlobKind::Page, id).await?[..]).map(Arc::new).map_err(|_| malformed())
    }

    pub async fn top(&self, root: BlobId) -> Result<Node> {
        self.get(root).await?.nodes.first().cloned().ok_or_else(malformed)
    }

    pub async fn child(&self, directory: &Node, name: &[u8]) -> Result<Option<Node>> {
        let mut next = directory.entries.as_ref().map(Link::id);
        while let Some(id) = next {
            let page = self.get(id).await?;
            if let Ok(index) = page.nodes.binary_search_by(|node| compare(&node.name, name)) {
                return Ok(Some(page.nodes[index].clone()));
            }
            next = page.links[..page.links.partition_point(|link| compare(&link.first, name).is_le())]
                .last()
                .map(Link::id);
        }
        Ok(None)
    }

    pub async fn find(&self, root: BlobId, path: &Path) -> Result<Option<Node>> {
        let mut node = self.top(root).await?;
        for name in path.names() {
            let Some(child) = self.child(&node, name.as_bytes()).await? else { return Ok(None) };
            node = child;
        }
        Ok(Some(node))
    }

    /// The links of height zero that these lead to: a directory's leaves, or a file's chunks.
    pub async fn lowest(&self, mut links: Vec<Link>) -> Result<Vec<Link>> {
        while links.iter().any(|link| link.height > 0) {
            let below = for_all(links, |link| async move {
                Ok(if link.height == 0 { vec![link] } else { self.get(link.id()).await?.links.clone() })
            });
            links = below.await?.into_iter().flatten().collect();
        }
        Ok(links)
    }

    /// The file with this index among all under the node, in the order of their paths.
    pub async fn nth_file(&self, mut node: Node, mut path: Path, mut index: u64) -> Result<(Path, Node)> {
        let mut holds_it = |files: u64| index.checked_sub(files).map(|rest| index = rest).is_none();
        while node.is_directory() {
            let mut page = self.get(node.entries.ok_or_else(malformed)?.id()).await?;
            while let Some(link) = page.links.iter().find(|link| holds_it(link.files)) {
                page = self.get(link.id()).await?;
            }
            node = page.nodes.iter().find(|node| holds_it(node.amount().files)).cloned().ok_or_else(malformed)?;
            path = path.child(&node.name()?);
        }
        Ok((path, node))
    }
}
