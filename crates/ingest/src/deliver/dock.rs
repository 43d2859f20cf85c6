//! The steps that make a delivery happen exactly once.
//!
//! 1. A new staging directory's name is written in the book, on the local disk, and the files are staged in it.
//! 2. The book promises the delivery.
//! 3. Each file is renamed out of staging. From the promise on, a file that is not in staging has been delivered,
//!    wherever it is by now, so after a crash this step is just done again.
//! 4. The book says that the delivery is done, and the staging directory is removed.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use store::{Detail, ErrorKind, Name, Place, Result};

use super::merge::{Clash, merge};
use super::{Courier, Top, connect};
use crate::slate;

const STAGING: &str = ".howdah-ingest-";
/// In staging on an object store: where the copy engine, and the events too, note their uploads in parts.
const NOTES: &str = ".howdah-run";
const PRIVATE: u16 = 0o700;

/// `D` tells how far the deliveries have come.
#[derive(Clone, Serialize, Deserialize)]
pub struct Book<D> {
    pub done: D,
    staging: Option<String>,
    pub promised: Option<D>,
}

pub(super) struct Dock<'a, D> {
    courier: &'a Courier,
    file: PathBuf,
    pub book: Book<D>,
    top: Top,
    /// The staging directory that the book names is known to be gone.
    is_clear: bool,
}

impl<D> Book<D> {
    pub fn new(done: D) -> Book<D> {
        Book { done, staging: None, promised: None }
    }
}

impl<'a, D: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Dock<'a, D> {
    pub async fn open(courier: &'a Courier, top: Top, file: PathBuf) -> Result<Dock<'a, D>> {
        let name = file.clone();
        // A process that was killed may have written it and not synced it.
        let book =
            courier.data.work(move || slate::read(&name).and_then(|book| slate::write(&name, &book).map(|()| book)));
        Ok(Dock { courier, book: book.await?, file, top, is_clear: false })
    }

    pub async fn top(&self) -> Result<Place> {
        if let Some(top) = self.top.get() {
            return Ok(top.clone());
        }
        let top = connect(&self.courier.destination).await?;
        if top.stat(Detail::Brief).await?.is_some_and(|entry| !entry.is_directory()) {
            return Err(top.error(ErrorKind::Invalid, "it is not a directory; move it away"));
        }
        Ok(self.top.get_or_init(|| top).clone())
    }

    /// Returns a new, empty staging directory.
    pub async fn stage(&mut self) -> Result<Place> {
        let (staging, top) = (self.name_staging().await?, self.top().await?);
        let mode = self.courier.destination.directory_mode();
        if top.store.objects().is_none() {
            for parent in top.make_with_parents(mode, mode).await?.iter().filter_map(Place::parent) {
                parent.sync_directory().await?;
            }
        }
        staging.make_directory(PRIVATE).await?;
        top.sync_directory().await.map(|()| staging)
    }

    /// For an object store, where an upload is unseen until it ends. Only the notes of uploads are staged.
    pub async fn stage_notes(&mut self) -> Result<()> {
        let notes = self.name_staging().await?.child(&Name::own(NOTES));
        notes.store.objects().inspect(|objects| objects.note_uploads_in(&notes.path));
        Ok(())
    }

    /// All that it delivers must be staged, and on disk.
    pub async fn promise(&mut self, delivery: D) -> Result<()> {
        self.write(Book { promised: Some(delivery), ..self.book.clone() }).await
    }

    /// Keeps the promise, if there is one, and leaves nothing in staging.
    pub async fn publish(&mut self, clash: &Clash) -> Result<()> {
        let (Some(delivery), Some(staging)) = (self.book.promised.clone(), self.staging().await?) else {
            return self.clear().await;
        };
        if staging.stat(Detail::Brief).await?.is_none() {
            tracing::warn!(
                "someone has moved or removed {staging}, so its whole delivery is repeated, also any file that had left it"
            );
            return self.write(Book::new(self.book.done.clone())).await;
        }
        merge(&staging, &self.top().await?, clash).await?;
        self.settle(delivery).await
    }

    pub async fn settle(&mut self, done: D) -> Result<()> {
        let staging = self.book.staging.clone().filter(|_| !self.is_clear);
        self.write(Book { staging, ..Book::new(done) }).await?;
        self.clear().await
    }

    async fn name_staging(&mut self) -> Result<Place> {
        self.clear().await?;
        let name = format!("{STAGING}{:016x}", fastrand::u64(..));
        self.write(Book { staging: Some(name.clone()), ..self.book.clone() }).await?;
        self.is_clear = false;
        Ok(self.top().await?.child(&Name::own(name)))
    }

    async fn staging(&self) -> Result<Option<Place>> {
        let Some(name) = self.book.staging.clone().and_then(Name::new) else { return Ok(None) };
        Ok(Some(self.top().await?.child(&name)))
    }

    async fn clear(&mut self) -> Result<()> {
        if !self.is_clear
            && let Some(staging) = self.staging().await?
        {
            if let Some(objects) = staging.store.objects() {
                objects.abort_noted(&staging.child(&Name::own(NOTES)).path).await?;
            }
            staging.remove(true).await?;
        }
        self.is_clear = true;
        Ok(())
    }

    async fn write(&mut self, book: Book<D>) -> Result<()> {
        let name = self.file.clone();
        self.book = self.courier.data.work(move || slate::write(&name, &book).map(|()| book)).await?;
        Ok(())
    }
}
