//! How much of one point another has lost, under whatever names it has the rest.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use copy::Amount;
use store::{Error, ErrorKind, Path, Result};

use crate::Backup;
use crate::ids::BlobId;
use crate::survey::{Inspector, Survey};
use crate::tree::Link;
use crate::vault::locked;

/// What cannot be read counts as lost.
struct Lenient;

struct Losses {
    later: Arc<Survey<Lenient>>,
    lost: Mutex<Amount>,
}

impl Inspector for Lenient {
    fn harm(&self, _: &Path, _: Option<u64>, _: Error) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl Inspector for Losses {
    async fn chunk(&self, chunk: &Link) -> Result<()> {
        self.later.whole.has(&chunk.id())?.then_some(()).ok_or(Error::new(ErrorKind::NotFound, ""))
    }

    fn harm(&self, _: &Path, size: Option<u64>, _: Error) -> Result<()> {
        let mut lost = locked(&self.lost);
        *lost = lost.plus(Amount { files: 1, bytes: size.unwrap_or(0) });
        Ok(())
    }
}

impl Backup {
    /// The parent's files of which some bytes are nowhere under `root`. It reads all the pages of both.
    pub async fn loss(&self, root: BlobId) -> Result<Amount> {
        let Some((_, parent)) = &self.parent else { return Ok(Amount::default()) };
        self.writer.finish().await?;
        let (pages, later) = (&self.repository.pages, Survey::new(&self.repository.pages, Lenient));
        later.point(root).await?;
        let earlier = Survey::new(pages, Losses { later, lost: Mutex::default() });
        earlier.point(parent.root).await.map(|()| *locked(&earlier.inspector.lost))
    }
}
