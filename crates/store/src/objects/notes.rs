//! Notes in a run's lock, of the uploads that the run has begun. They let a later run abort those, and no others.

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::body::Body;
use super::bucket::Bucket;
use super::http::read_text;
use super::service::{Condition, Head, Multipart, Role, Stamp};
use crate::{Error, ErrorKind, Result};

const SUFFIX: &str = ".upload";
/// From a note until the last try at beginning its upload, at the most.
const SECONDS_TO_BEGIN: i64 = 180;

/// The directories that notes may go in. The first is the outermost lock's.
#[derive(Default)]
pub(super) struct Notes(Mutex<Vec<String>>);

#[derive(Serialize, Deserialize)]
struct Note {
    version: u32,
    key: String,
    /// Nothing until the service has answered.
    id: Option<String>,
}

/// An upload in parts, and the key of its note.
pub(super) struct Noted {
    pub upload: Multipart,
    note: Option<String>,
}

impl Notes {
    pub fn directories(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock()
    }

    fn unused_key(&self) -> Option<String> {
        self.directories().first().map(|directory| format!("{directory}/{}{SUFFIX}", uuid::Uuid::new_v4().simple()))
    }
}

impl Noted {
    pub async fn begin(bucket: &Bucket, key: &str, stamp: &Stamp, has_crcs: bool) -> Result<Noted> {
        let mut note = bucket.notes.unused_key();
        write(bucket, note.as_deref(), key, None).await?;
        let (id, was_repeated) = bucket.service.begin(key, stamp, has_crcs).await?;
        if was_repeated {
            // The first note stays, for any upload whose id was lost.
            note = bucket.notes.unused_key();
        }
        let noted = Noted { upload: Multipart { key: key.into(), id }, note };
        match write(bucket, noted.note.as_deref(), key, Some(&noted.upload.id)).await {
            Ok(()) => Ok(noted),
            Err(error) => noted.abort(bucket).await.and(Err(error)),
        }
    }

    /// One that another process has begun and noted.
    pub fn elsewhere(upload: Multipart) -> Noted {
        Noted { upload, note: None }
    }

    /// For an upload that has ended. A note that stays goes with the lock.
    pub async fn forget(&self, bucket: &Bucket) {
        if let Some(note) = &self.note {
            let _ = bucket.service.delete(note).await;
        }
    }

    pub async fn abort(&self, bucket: &Bucket) -> Result<()> {
        bucket.service.abort(&self.upload).await?;
        self.forget(bucket).await;
        Ok(())
    }
}

async fn write(bucket: &Bucket, note: Option<&str>, key: &str, id: Option<&str>) -> Result<()> {
    let Some(note) = note else { return Ok(()) };
    let text = serde_json::json!(Note { version: 1, key: key.into(), id: id.map(str::to_owned) }).to_string();
    bucket.service.put(note, &Stamp::new(Role::Record, None), &Body::own(text), &Condition::Anything).await.map(drop)
}

/// Aborts what the object at `key` notes, if it is a note.
pub(super) async fn abort_noted(bucket: &Bucket, key: &str, head: &Head) -> Result<()> {
    if !key.ends_with(SUFFIX) {
        return Ok(());
    }
    let text = match bucket.service.get(key, &super::service::Condition::Version(head.version.clone()), None).await {
        Err(error) if error.kind == ErrorKind::NotFound => return Ok(()),
        response => read_text(&mut response?).await.map_err(|fault| fault.error)?,
    };
    let note = serde_json::from_str::<Note>(&text).ok().filter(|note| note.version == 1);
    let unknown = || Error::new(ErrorKind::Unsupported, format!("{key} is of a later format; use a newer howdah"));
    let uploads = match note.ok_or_else(unknown)? {
        Note { key, id: Some(id), .. } => vec![Multipart { key, id }],
        Note { key, .. } => {
            match bucket.service.unused_uploads(&key, head.written..head.written + SECONDS_TO_BEGIN).await {
                // It holds no bytes, and is not worth a lock that nobody can take.
                Err(error) if error.kind == ErrorKind::Denied => Vec::new(),
                uploads => uploads?,
            }
        }
    };
    for upload in &uploads {
        bucket.service.abort(upload).await?;
    }
    Ok(())
}
