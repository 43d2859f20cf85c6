//! Writes a new object: in one request if it is small, and otherwise in parts.

use std::collections::BTreeMap;
use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use super::body::Body;
use super::bucket::{Bucket, crc32c_of};
use super::notes::Noted;
use super::service::{Completion, Condition, Multipart, Part, Role, Stamp};
use super::{NewObject, label};
use crate::outflow::pieces_of;
use crate::upload::{from_slip, to_slip};
use crate::{Described, Entry, Error, ErrorKind, Outflow, Path, Pieces, Result, Upload, WholeCrc};

const LEAST_PART_SIZE: u64 = 8 << 20;

pub(super) struct ObjectUpload {
    bucket: Bucket,
    key: String,
    url: String,
    size: u64,
    label: Described,
    /// A label has the size in it, and S3 takes it before the first part.
    is_labelled: bool,
    condition: Condition,
    /// Nothing for an object of one part.
    multipart: Option<Noted>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// By number. The only part of a small object has no receipt: it is `held` until the upload is finished.
    parts: BTreeMap<u64, Part>,
    held: Option<Body>,
}

impl ObjectUpload {
    pub async fn begin(bucket: Bucket, path: &Path, object: NewObject) -> Result<ObjectUpload> {
        let NewObject { size, label, replaces } = object;
        let condition = Condition::replacing(replaces.as_ref());
        let mut upload =
            ObjectUpload { size, label, is_labelled: true, condition, ..ObjectUpload::open_ended(bucket, path)? };
        if size > upload.part_size() {
            upload.go_in_parts().await?;
        }
        Ok(upload)
    }

    pub fn open_ended(bucket: Bucket, path: &Path) -> Result<ObjectUpload> {
        let (key, url, condition) = (bucket.key(path)?.into(), bucket.url(path), Condition::Nothing);
        let (size, label, is_labelled, multipart, progress) = Default::default();
        Ok(ObjectUpload { bucket, key, url, size, label, is_labelled, condition, multipart, progress })
    }

    pub fn join(bucket: Bucket, ticket: &[u8]) -> Result<ObjectUpload> {
        let (key, id, url, size): (String, String, String, u64) = from_slip(ticket)?;
        let (multipart, condition) = (Some(Noted::elsewhere(Multipart { key: key.clone(), id })), Condition::Nothing);
        let (label, is_labelled, progress) = Default::default();
        Ok(ObjectUpload { bucket, key, url, size, label, is_labelled, condition, multipart, progress })
    }

    async fn go_in_parts(&mut self) -> Result<()> {
        self.multipart = Some(Noted::begin(&self.bucket, &self.key, &self.stamp(None), true).await?);
        Ok(())
    }

    async fn put_part(&self, number: u64, pieces: Pieces, length: u64) -> Result<()> {
        let service = &self.bucket.service;
        let body = Body::gather(pieces, length, service.traits().checks_md5).await;
        let body = body.map_err(|error| error.or_at(&self.url))?;
        let (part, held) = match &self.multipart {
            Some(noted) => (service.put_part(&noted.upload, number, &body).await.map_err(|it| it.at(&self.url))?, None),
            None => (Part { receipt: String::new(), crc: Some(body.crc) }, Some(body)),
        };
        let mut progress = self.progress.lock();
        progress.parts.insert(number, part);
        progress.held = held;
        Ok(())
    }

    fn stamp(&self, crc: Option<WholeCrc>) -> Stamp {
        let label = || label::encode(&self.label, self.size, crc.map(|whole| whole.crc));
        Stamp::new(Role::File, self.is_labelled.then(label))
    }

    async fn publish(&self) -> Result<()> {
        let crc = self.written().ok_or_else(|| Error::new(ErrorKind::Other, "a part of it was not written"))?;
        let (service, stamp, condition) = (&self.bucket.service, &self.stamp(Some(crc)), &self.condition);
        let published = match &self.multipart {
            Some(noted) => {
                let parts: Vec<_> = self.progress.lock().parts.values().cloned().collect();
                service.complete(&noted.upload, Completion { parts: &parts, crc: Some(crc), stamp, condition }).await
            }
            None => {
                let body = self.progress.lock().held.take();
                let body = body.ok_or_else(|| Error::new(ErrorKind::Other, "its upload has ended"))?;
                service.put(&self.key, stamp, &body, condition).await.map(drop)
            }
        };
        match published {
            Err(error) if matches!(error.kind, ErrorKind::Changed | ErrorKind::NotFound) => {
                if !self.is_there(crc).await? {
                    return Err(Error { kind: ErrorKind::Changed, ..error });
                }
                // If another upload wrote the same, this one has not ended.
                self.abort().await
            }
            Ok(()) if let Some(noted) = &self.multipart => {
                noted.forget(&self.bucket).await;
                Ok(())
            }
            other => other,
        }
    }

    /// A request whose answer was lost is repeated, and then fails for having succeeded.
    async fn is_there(&self, crc: WholeCrc) -> Result<bool> {
        let Some(head) = self.bucket.service.head(&self.key).await? else { return Ok(false) };
        let has_the_label = [Some(crc), None].into_iter().any(|crc| self.stamp(crc).label == head.label);
        Ok(has_the_label && head.size == self.size && crc32c_of(&head) == Some(crc.crc))
    }
}

#[async_trait]
impl Upload for ObjectUpload {
    fn entry(&self) -> &Entry {
        &self.label.entry
    }

    fn part_size(&self) -> u64 {
        self.size
            .div_ceil(self.bucket.service.traits().most_parts)
            .next_multiple_of(LEAST_PART_SIZE)
            .max(LEAST_PART_SIZE)
    }

    /// A part is held whole, so few run at once if they are large.
    fn stripe_memory(&self) -> u64 {
        self.part_size() - LEAST_PART_SIZE
    }

    async fn write_part(&self, range: Range<u64>, pieces: Pieces) -> Result<()> {
        self.put_part(range.start / self.part_size() + 1, pieces, range.end - range.start).await
    }

    fn ticket(&self, _offset: u64) -> Option<Vec<u8>> {
        Some(to_slip(&(&self.key, &self.multipart.as_ref()?.upload.id, &self.url, self.size)))
    }

    async fn hand_in(&self) -> Result<Vec<u8>> {
        let part = self.progress.lock().parts.pop_first().map(|(_, part)| part);
        let part = part.ok_or_else(|| Error::new(ErrorKind::Other, "its part was not written").at(&self.url))?;
        Ok(to_slip(&(part.receipt, part.crc.map(|it| (it.crc, it.length)))))
    }

    fn take_in(&self, offset: u64, receipt: &[u8]) -> Result<()> {
        let (receipt, crc): (String, Option<(u32, u64)>) = from_slip(receipt)?;
        let part = Part { receipt, crc: crc.map(|(crc, length)| WholeCrc { crc, length }) };
        self.progress.lock().parts.insert(offset / self.part_size() + 1, part);
        Ok(())
    }

    fn written(&self) -> Option<WholeCrc> {
        let whole = self.progress.lock().parts.values().filter_map(|part| part.crc).reduce(WholeCrc::followed_by);
        whole.filter(|whole| whole.length == self.size)
    }

    async fn finish(&self) -> Result<()> {
        self.publish().await.map_err(|error| error.at(&self.url))
    }

    async fn abort(&self) -> Result<()> {
        let Some(noted) = &self.multipart else { return Ok(()) };
        noted.abort(&self.bucket).await.map_err(|error| error.at(&self.url))
    }
}

#[async_trait]
impl Outflow for ObjectUpload {
    async fn write(&mut self, part: Vec<Bytes>, is_last: bool) -> Result<()> {
        if !is_last && self.multipart.is_none() {
            self.go_in_parts().await.map_err(|error| error.at(&self.url))?;
        }
        let ((pieces, length), number) = (pieces_of(part), self.progress.lock().parts.len() as u64 + 1);
        self.size += length;
        self.put_part(number, pieces, length).await?;
        if is_last { self.finish().await } else { Ok(()) }
    }
}
