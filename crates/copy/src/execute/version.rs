//! Makes sure that what is read from a source file is all of one version of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use store::{Detail, Entry, Error, ErrorKind, File, Pieces, Place, Result, WholeCrc};

use crate::compare::{same_bytes, whole_crc};
use crate::job::Job;

/// How much is held back, and for how long, between two looks at the source.
const MOST_HELD: usize = 2 << 20;
const LONGEST_HOLD: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(super) struct Version {
    pub place: Place,
    /// As it was before the file was opened.
    pub entry: Entry,
    /// As it was read, which for an open file is more than its size.
    pub length: u64,
}

/// The bytes that were read, as the target has them.
pub(super) enum Landed<'a> {
    At(&'a Place),
    Unseen(Option<WholeCrc>),
}

impl Version {
    /// Fails unless `copy` holds this version. A source that has only grown since still shows that it does.
    pub async fn confirm(&self, job: &Arc<Job>, copy: Landed<'_>) -> Result<()> {
        let Some(now) = self.successor().await? else { return Ok(()) };
        if self.entry.is_same_inode(&now) && now.size >= self.length {
            let grown = self.place.open(&now).await?;
            if grown.length() >= self.length && self.begins_with(job, &*grown, copy).await? {
                return Ok(());
            }
        }
        Err(self.changed())
    }

    async fn begins_with(&self, job: &Arc<Job>, grown: &dyn File, copy: Landed<'_>) -> Result<bool> {
        match copy {
            Landed::At(copy) => {
                same_bytes(job, grown, &*copy.open(&copy.entry(Detail::Brief).await?).await?, self.length).await
            }
            Landed::Unseen(crc) => Ok(crc == Some(whole_crc(job, grown, self.length).await?)),
        }
    }

    /// For bytes that go straight under a final name: none is let through until the source is seen not to have changed.
    pub fn vouch_for(self, pieces: Pieces) -> Pieces {
        let batches = stream::try_unfold((self, pieces.fuse()), |(version, mut pieces)| async move {
            let (began, mut batch, mut held) = (Instant::now(), Vec::new(), 0);
            while let Some(piece) = pieces.try_next().await? {
                held += piece.len();
                batch.push(Ok(piece));
                if held >= MOST_HELD || began.elapsed() >= LONGEST_HOLD {
                    break;
                }
            }
            if batch.is_empty() {
                return Ok(None);
            }
            match version.successor().await? {
                Some(_) => Err(version.changed()),
                None => Ok(Some((stream::iter(batch), (version, pieces)))),
            }
        });
        batches.try_flatten().boxed()
    }

    /// The source as it is now, if that is another version.
    async fn successor(&self) -> Result<Option<Entry>> {
        // Every read of an object asks for the one version.
        if self.place.store.is_frozen(&self.place.path) || self.place.store.objects().is_some() {
            return Ok(None);
        }
        let now = self.place.entry(Detail::Brief).await?;
        let is_current = self.entry.is_same_version(&now) && (self.entry.is_open || self.length == now.size);
        Ok((!is_current).then_some(now))
    }

    fn changed(&self) -> Error {
        self.place.error(ErrorKind::Changed, "it kept changing while it was read; copy it at rest, or from a snapshot")
    }
}
