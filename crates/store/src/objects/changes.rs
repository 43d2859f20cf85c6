//! Changes to objects that are there: labelling, moving and removing them. No bytes pass through howdah.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::body::Body;
use super::bucket::{AT_ONCE, Bucket, Found, crc32c_of, label_of, prefix_of};
use super::fault::changed_meanwhile;
use super::label;
use super::notes::{self, Noted};
use super::service::{Completion, Condition, Head, Pager, Role, Stamp};
use crate::{Described, Entry, Error, ErrorKind, Kind, Result};

const COPIED_PART_SIZE: u64 = 1 << 30;
const PARTS_COPIED_AT_ONCE: usize = 8;

/// What is done with each object of a tree before it is deleted.
#[derive(Clone, Copy)]
pub(super) enum BeforeDelete<'a> {
    Nothing,
    CopyUnder(&'a str),
    AbortWhatItNotes,
}

impl Bucket {
    pub async fn label_directory(&self, key: &str, label: &Described) -> Result<Entry> {
        // The top of a bucket has no key, so nothing can be said of it.
        if key.is_empty() {
            return self.entry(key, Kind::Directory, None);
        }
        let stamp = Stamp::new(Role::Marker, Some(label::encode(label, 0, None)));
        let version = self.service.put(&self.marker_key(key), &stamp, &Body::default(), &Condition::Anything).await?;
        self.entry(key, Kind::Directory, Some(Head { version, label: stamp.label, is_marker: true, ..Head::default() }))
    }

    pub async fn label_file(&self, key: &str, current: &Entry, label: &Described) -> Result<Entry> {
        let head = self.current(key, current).await?;
        let text = Some(label::encode(label, head.size, crc32c_of(&head)));
        let copied = self.copy(key, &head, key, text.clone()).await;
        let now = self.head(key).await?;
        // A repeated request fails if its first try gave the object a new version.
        if now.label != text {
            copied?;
            return Err(changed_meanwhile());
        }
        self.entry(key, Kind::File, Some(now))
    }

    pub async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let (source, target) = tokio::try_join!(self.find(from), self.find(to))?;
        if source.object.is_none() && !source.is_prefix {
            return Err(Error::new(ErrorKind::NotFound, "no such file or directory"));
        }
        if prefix_of(to).starts_with(&prefix_of(from)) {
            return Err(Error::new(ErrorKind::Invalid, "it cannot be moved into itself"));
        }
        let is_file = |found: &Found| !found.is_prefix && found.object.as_ref().is_some_and(|head| !head.is_marker);
        if (target.is_prefix || target.object.is_some()) && !(overwrite && is_file(&source) && is_file(&target)) {
            return Err(Error::new(ErrorKind::Exists, format!("it cannot be moved to {to:?}, which exists")));
        }
        self.clear(from, source, BeforeDelete::CopyUnder(to)).await
    }

    /// Deletes what was `found` at `key`, and all that is under it.
    pub async fn clear(&self, key: &str, found: Found, before: BeforeDelete<'_>) -> Result<()> {
        let prefix = prefix_of(key);
        let mut pages = Pager::deep(&*self.service, &prefix);
        // Where directories are real, as in Azure's Data Lake, only an empty one can be deleted.
        let mut last: Vec<_> = found.object.map(|head| (key.to_owned(), head)).into_iter().collect();
        while found.is_prefix
            && let Some(page) = pages.next().await?
        {
            let is_last = |(key, head): &(String, Head)| head.is_marker && !key.ends_with('/');
            let (markers, others): (Vec<_>, Vec<_>) = page.objects.into_iter().partition(is_last);
            last.extend(markers);
            let deletes = stream::iter(others).map(|object| self.delete(key, object, before));
            deletes.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        }
        for object in last.into_iter().rev() {
            self.delete(key, object, before).await?;
        }
        Ok(())
    }

    async fn delete(&self, top: &str, (key, listed): (String, Head), before: BeforeDelete<'_>) -> Result<()> {
        match before {
            BeforeDelete::Nothing => {}
            BeforeDelete::AbortWhatItNotes => notes::abort_noted(self, &key, &listed).await?,
            BeforeDelete::CopyUnder(new_top) => {
                let below = key.strip_prefix(top).ok_or_else(|| super::reply::malformed("the prefix"))?;
                let head = self.head(&key).await?;
                // A copy in parts has no CRC32C of the service's, so the label takes it along.
                let label = label_of(&head)?.map(|label| label::encode(&label.described, head.size, crc32c_of(&head)));
                self.copy(&key, &head, &format!("{new_top}{below}"), label).await?;
            }
        }
        self.service.delete(&key).await
    }

    async fn copy(&self, from: &str, head: &Head, to: &str, label: Option<String>) -> Result<()> {
        let (service, traits) = (&self.service, self.service.traits());
        if head.is_marker && head.size == 0 {
            return service
                .put(to, &Stamp::new(Role::Marker, label), &Body::default(), &Condition::Anything)
                .await
                .map(drop);
        }
        let stamp = &Stamp { role: Role::File, label, other_headers: head.other_headers.clone() };
        if head.size <= traits.largest_copy {
            return service.copy(from, &head.version, to, stamp).await;
        }
        let noted = Noted::begin(self, to, stamp, false).await?;
        let part_size = COPIED_PART_SIZE.min(traits.largest_copy).max(head.size.div_ceil(traits.most_parts));
        let copy_part = |index: u64| {
            let range = index * part_size..head.size.min((index + 1) * part_size);
            service.copy_part(&noted.upload, index + 1, (from, &head.version), range)
        };
        let copied = async {
            let parts = stream::iter(0..head.size.div_ceil(part_size)).map(copy_part).buffered(PARTS_COPIED_AT_ONCE);
            let parts: Vec<_> = parts.try_collect().await?;
            let condition = &if from == to { Condition::Version(head.version.clone()) } else { Condition::Anything };
            service.complete(&noted.upload, Completion { parts: &parts, crc: None, stamp, condition }).await
        };
        match copied.await {
            Ok(()) => noted.forget(self).await,
            Err(error) => return noted.abort(self).await.and(Err(error)),
        }
        Ok(())
    }
}
