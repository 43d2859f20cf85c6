//! A bucket as a [`Store`].

use std::sync::Arc;

use async_trait::async_trait;

use super::body::Body;
use super::bucket::{Bucket, label_of};
use super::changes::BeforeDelete;
use super::file::ObjectFile;
use super::service::{Condition, Head, Role, Stamp};
use super::upload::ObjectUpload;
use super::{NewObject, Objects, label, listing};
use crate::{
    Abilities, Blueprint, Described, Detail, Entry, Error, ErrorKind, Extended, File, Kind, Pages, Path, Result,
    Setting, Store, Time, Upload,
};

pub(super) struct ObjectStore(pub Bucket);

impl ObjectStore {
    /// Does something with the key of `path`, and names the place in any error.
    async fn at<'a, T, F>(&self, path: &'a Path, work: impl FnOnce(&'a str) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let outcome = async { work(self.0.key(path)?).await };
        outcome.await.map_err(|error| error.at(self.url(path)))
    }

    fn only_whole(&self, path: &Path) -> Error {
        Error::new(ErrorKind::Unsupported, "an object and its attributes are written whole").at(self.url(path))
    }
}

#[async_trait]
impl Store for ObjectStore {
    fn url(&self, path: &Path) -> String {
        self.0.url(path)
    }

    fn address(&self, path: &Path) -> String {
        format!("{}/{path}", self.0.address)
    }

    fn shares_uploads(&self) -> bool {
        true
    }

    fn join_upload(&self, ticket: &[u8], _scratch: &Path) -> Result<Arc<dyn Upload>> {
        Ok(Arc::new(ObjectUpload::join(self.0.clone(), ticket)?))
    }

    fn abilities(&self) -> Abilities {
        Abilities { time_precision: 1, mode_bits: 0o7777, accounts: "labels" }
    }

    fn check_path(&self, path: &Path) -> Result<()> {
        self.0.key(path).map(drop).map_err(|error| error.at(self.url(path)))
    }

    fn objects(&self) -> Option<&dyn Objects> {
        Some(self)
    }

    async fn stat(&self, path: &Path, _: Detail) -> Result<Option<Entry>> {
        self.at(path, |key| self.0.stat(key)).await
    }

    fn list(&self, path: &Path, _: Detail) -> Pages {
        listing::list(self.0.clone(), path.clone())
    }

    async fn extended(&self, path: &Path, entry: &Entry) -> Result<Extended> {
        self.at(path, |key| async move {
            let label = self.0.head_of(key, entry).await?.as_ref().map(label_of).transpose()?.flatten();
            Ok(label.map(|label| label.described.extended).unwrap_or_default())
        })
        .await
    }

    async fn open(&self, path: &Path, entry: &Entry) -> Result<Arc<dyn File>> {
        self.at(path, |key| async move {
            let head = self.0.head_of(key, entry).await?.filter(|head| !head.is_marker);
            let head = head.ok_or_else(|| Error::new(ErrorKind::NotFound, "it is not a file"))?;
            Ok(Arc::new(ObjectFile::new(self.0.service.clone(), key, self.url(path), head)) as _)
        })
        .await
    }

    async fn create(&self, path: &Path, _: Blueprint) -> Result<Arc<dyn Upload>> {
        Err(self.only_whole(path))
    }

    async fn make_directory(&self, path: &Path, mode: u16) -> Result<Entry> {
        self.at(path, |key| async move {
            match self.0.stat(key).await? {
                Some(entry) if !entry.is_directory() => Err(Error::new(ErrorKind::Exists, "a file has this name")),
                Some(entry) if entry.version.is_some() => Ok(entry),
                _ => {
                    let label = Described::plain(Entry { mode, modified: Time::now(), ..Entry::default() });
                    self.0.label_directory(key, &label).await
                }
            }
        })
        .await
    }

    async fn rename(&self, from: &Path, to: &Path, overwrite: bool) -> Result<()> {
        self.check_path(to)?;
        self.at(from, |from| async move { self.0.rename(from, self.0.key(to)?, overwrite).await }).await
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        self.at(path, |key| async move {
            let found = self.0.find(key).await?;
            match found.has_children {
                true if !recursive => Err(Error::new(ErrorKind::Exists, "the directory is not empty")),
                true => self.0.clear(key, found, BeforeDelete::Nothing).await,
                false => {
                    // Only what was seen, and not what may have come since.
                    let marker = (found.is_prefix && !key.is_empty()).then(|| format!("{key}/"));
                    for key in marker.as_deref().into_iter().chain(found.object.is_some().then_some(key)) {
                        self.0.service.delete(key).await?;
                    }
                    Ok(())
                }
            }
        })
        .await
    }

    async fn set(&self, path: &Path, _: Setting) -> Result<()> {
        Err(self.only_whole(path))
    }

    async fn sync_directory(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    async fn volume(&self, _: &Path, _: &Entry) -> Result<String> {
        Ok(String::new())
    }
}

#[async_trait]
impl Objects for ObjectStore {
    fn holds(&self, label: &Described) -> bool {
        label::encode(label, u64::MAX, Some(0)).len() <= self.0.service.traits().longest_label
    }

    async fn begin(&self, path: &Path, object: NewObject) -> Result<Arc<dyn Upload>> {
        Ok(Arc::new(self.at(path, |_| ObjectUpload::begin(self.0.clone(), path, object)).await?))
    }

    fn outflow(&self, path: &Path) -> Result<Box<dyn crate::Outflow>> {
        let upload = ObjectUpload::open_ended(self.0.clone(), path);
        Ok(Box::new(upload.map_err(|error| error.at(self.url(path)))?))
    }

    async fn label(&self, path: &Path, current: &Entry, label: &Described) -> Result<Entry> {
        match current.kind {
            Kind::Directory => self.at(path, |key| self.0.label_directory(key, label)).await,
            _ => self.at(path, |key| self.0.label_file(key, current, label)).await,
        }
    }

    async fn write_record(&self, path: &Path, owner: &str, replaces: Option<&Entry>) -> Result<Entry> {
        self.at(path, |key| async move {
            let entry = Entry { owner: owner.into(), mode: 0o600, modified: Time::now(), ..Entry::default() };
            // Bytes of its own give it an ETag of its own.
            let body = Body::own(format!("{owner} {}\n", entry.modified.0));
            let size = body.crc.length;
            let stamp = Stamp::new(Role::Record, Some(label::encode(&Described::plain(entry), size, None)));
            let head = match self.0.service.put(key, &stamp, &body, &Condition::replacing(replaces)).await {
                Ok(version) => Head { size, version, label: stamp.label, ..Head::default() },
                // The first try of a repeated request may have succeeded.
                Err(error) if error.kind == ErrorKind::Changed => {
                    self.0.service.head(key).await?.filter(|head| head.label == stamp.label).ok_or(error)?
                }
                Err(error) => return Err(error),
            };
            self.0.entry(key, Kind::File, Some(head))
        })
        .await
    }

    fn depot(&self, top: &Path) -> Result<Arc<dyn crate::Depot>> {
        Ok(Arc::new(super::depot::ObjectDepot::new(self.0.clone(), self.0.key(top)?)))
    }

    async fn try_right(&self, path: &Path, right: super::Right) -> Result<bool> {
        self.at(path, |key| self.0.try_right(key, right)).await
    }

    fn clocks(&self) -> Option<[Time; 2]> {
        self.0.service.http().first_answer.get().copied().flatten()
    }

    fn note_uploads_in(&self, directory: &Path) {
        let mut directories = self.0.notes.directories();
        let new = self.0.key(directory).ok().filter(|key| !directories.iter().any(|known| known == key));
        directories.extend(new.map(str::to_owned));
    }

    async fn abort_noted(&self, directory: &Path) -> Result<()> {
        self.at(directory, |key| async move {
            self.0.notes.directories().retain(|other| other != key);
            self.0.clear(key, self.0.find(key).await?, BeforeDelete::AbortWhatItNotes).await
        })
        .await
    }
}
