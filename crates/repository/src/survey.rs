//! Visits all that points need. What has been found whole is not visited again, however many points share it.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use store::{Error, Path, Result};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::ids::BlobId;
use crate::index::IdSet;
use crate::tasks::joined;
use crate::tree::{Link, Node, Pages, malformed};
use crate::vault::is_damage;

const PAGES_AT_ONCE: usize = 16;
const FILES_AT_ONCE: usize = 16;
const CHUNKS_AT_ONCE: usize = 4;
/// Of the pages that list a file's chunks. Each level takes stack, and lists at least four times as many.
const MOST_LEVELS: u32 = 32;

#[async_trait]
pub(crate) trait Inspector: Send + Sync {
    /// An error that is damage harms the files that have the chunk. Any other ends the survey.
    async fn chunk(&self, _chunk: &Link) -> Result<()> {
        Ok(())
    }

    fn file(&self, _node: &Node) {}

    /// A file of this size cannot be restored, or without a size some of a directory.
    fn harm(&self, _path: &Path, _size: Option<u64>, error: Error) -> Result<()> {
        Err(error)
    }
}

/// For a survey that only collects ids. A page that cannot be read ends it.
pub(crate) struct Nothing;

impl Inspector for Nothing {}

pub(crate) struct Survey<I> {
    pages: Pages,
    pub inspector: I,
    /// The chunks that passed, and the pages under which all did.
    pub whole: IdSet,
    /// Those pages, by what they were read as. A forged link that takes one for something else must not hide it.
    directories: IdSet,
    lists: IdSet,

    walkers: Arc<Semaphore>,
}

impl<I: Inspector + 'static> Survey<I> {
    pub fn new(pages: &Pages, inspector: I) -> Arc<Self> {
        let walkers = Arc::new(Semaphore::new(PAGES_AT_ONCE));
        let (whole, directories, lists) = Default::default();
        Arc::new(Survey { pages: pages.clone(), inspector, whole, directories, lists, walkers })
    }

    pub async fn point(self: &Arc<Self>, root: BlobId) -> Result<()> {
        self.clone().page(root, Path::default()).await.map(drop)
    }

    /// Returns whether it is whole.
    pub async fn node(self: &Arc<Self>, node: &Node, path: Path) -> Result<bool> {
        match &node.entries {
            Some(link) => self.clone().page(link.id(), path).await,
            None if node.is_directory() => Ok(true),
            None => self.file(node, &path).await,
        }
    }

    fn page(self: Arc<Self>, id: BlobId, path: Path) -> BoxFuture<'static, Result<bool>> {
        Box::pin(async move {
            if self.directories.has(&id)? {
                return Ok(true);
            }
            let page = match self.pages.read(id).await {
                Err(error) if is_damage(&error) => return self.inspector.harm(&path, None, error).map(|()| false),
                page => page?,
            };
            let path_of = |node: &Node| {
                if node.name.is_empty() { Ok(path.clone()) } else { node.name().map(|it| path.child(&it)) }
            };
            let (mut below, mut files) =
                (Vec::from_iter(page.links.iter().map(|it| (it.id(), path.clone()))), Vec::new());
            for node in &page.nodes {
                match &node.entries {
                    Some(link) => below.push((link.id(), path_of(node)?)),
                    None if node.is_directory() => {}
                    None => files.push(self.file_at(node, path_of(node)?)),
                }
            }
            let files = stream::iter(files).buffer_unordered(FILES_AT_ONCE);
            let mut is_whole = files.try_fold(true, |all, one| async move { Ok(all && one) }).await?;
            drop(page);
            // Each is a task of its own, so that a deep tree needs no deep stack.
            let mut tasks = JoinSet::new();
            for (id, path) in below {
                let (walker, visit) = (self.walkers.clone().try_acquire_owned().ok(), self.clone().page(id, path));
                let must_wait = walker.is_none();
                tasks.spawn(async move { (visit.await, walker).0 });
                while let Some(done) = if must_wait { tasks.join_next().await } else { tasks.try_join_next() } {
                    is_whole &= joined(done)?;
                }
            }
            while let Some(done) = tasks.join_next().await {
                is_whole &= joined(done)?;
            }
            if is_whole {
                self.whole.insert(id.0).and(self.directories.insert(id.0))?;
            }
            Ok(is_whole)
        })
    }

    fn file_at<'a>(&'a self, node: &'a Node, path: Path) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move { self.file(node, &path).await })
    }

    async fn file(&self, node: &Node, path: &Path) -> Result<bool> {
        self.inspector.file(node);
        match self.content(&node.content, 0).await? {
            Some(error) => self.inspector.harm(path, Some(node.size()), error).map(|()| false),
            None => Ok(true),
        }
    }

    /// Returns the first damage. It goes on after that, so that all that is damaged comes to light.
    async fn content(&self, links: &[Link], level: u32) -> Result<Option<Error>> {
        let parts =
            stream::iter(Vec::from_iter(links.iter().map(|link| self.part(link, level)))).buffered(CHUNKS_AT_ONCE);
        parts.try_fold(None, |first: Option<Error>, next| async move { Ok(first.or(next)) }).await
    }

    fn part<'a>(&'a self, link: &'a Link, level: u32) -> BoxFuture<'a, Result<Option<Error>>> {
        let visit = async move {
            match link.height {
                0 => self.inspector.chunk(link).await.map(|()| None),
                _ if level == MOST_LEVELS => Err(malformed()),
                _ => self.content(&self.pages.read(link.id()).await?.links, level + 1).await,
            }
        };
        Box::pin(async move {
            let (id, lists) = (link.id(), Some(&self.lists).filter(|_| link.height > 0));
            if lists.unwrap_or(&self.whole).has(&id)? {
                return Ok(None);
            }
            match visit.await {
                Ok(None) => lists.into_iter().chain([&self.whole]).try_for_each(|set| set.insert(id.0)).map(|()| None),
                Err(error) if is_damage(&error) => Ok(Some(error)),
                other => other,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use hadoop::{Config, Identity};
    use prost::Message;

    use super::*;
    use crate::tree::Page;
    use crate::{Access, Repository};

    async fn repository_in(directory: &tempfile::TempDir) -> Arc<Repository> {
        let top = store::resolve(directory.path().as_os_str(), &(Config::default(), Identity::simple("me"))).unwrap();
        Repository::create(&top, &Access::default()).await.unwrap()
    }

    #[tokio::test]
    async fn a_long_chain_of_pages_overflows_no_stack() {
        let (directory, chunk) = (tempfile::tempdir().unwrap(), Link::to_chunk(BlobId([7; 32]), 1));
        let repository = repository_in(&directory).await;
        let (writer, mut link) = (repository.begin_backup("source", None).await.unwrap().writer.clone(), chunk.clone());
        for _ in 0..2000 {
            let page = writer.put_page(Page { links: vec![link], ..Page::default() }.encode_to_vec()).await.unwrap();
            link = Link { height: 1, ..Link::to_chunk(page, 1) };
        }
        writer.finish().await.unwrap();
        assert_eq!(repository.pages.lowest(vec![link.clone()]).await.unwrap(), [chunk]);
        let damage = Survey::new(&repository.pages, Nothing).content(&[link], 0).await.unwrap();
        assert_eq!(damage.unwrap().cause, malformed().cause);
    }

    #[tokio::test]
    async fn a_link_that_takes_a_page_for_something_else_hides_nothing_under_it() {
        let (directory, chunk) = (tempfile::tempdir().unwrap(), BlobId([7; 32]));
        let repository = repository_in(&directory).await;
        let writer = repository.begin_backup("source", None).await.unwrap().writer.clone();
        let with_file = async |link| {
            let mut nodes = vec![Node::default()];
            (nodes[0].name, nodes[0].content) = (b"f".into(), vec![link]);
            writer.put_page(Page { nodes, ..Page::default() }.encode_to_vec()).await.unwrap()
        };
        let honest = with_file(Link::to_chunk(chunk, 1)).await;
        for height in [0, 1] {
            let forged = with_file(Link { height, ..Link::to_chunk(honest, 1) }).await;
            writer.finish().await.unwrap();
            let survey = Survey::new(&repository.pages, Nothing);
            survey.point(forged).await.and(survey.point(honest).await).unwrap();
            assert!(survey.whole.has(&chunk).unwrap(), "height {height}");
        }
    }
}
