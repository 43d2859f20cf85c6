//! The marker that makes a directory a repository, and making and opening one.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use store::{Depot, Detail, ErrorKind, Name, Place, Result, Setting, Time};

use crate::blobs::Blobs;
use crate::keys::KEYS;
use crate::seal::{Sealer, random};
use crate::spares::{self, SPARES};
use crate::tree::Pages;
use crate::vault::{Vault, if_present};
use crate::{BlobId, Repository, Secret, Tuning, pack};

pub(crate) const MARKER: &str = copy::REPOSITORY_MARKER;
const FORMAT: u32 = 1;
const WRONG_KEY: &str = "the key file opens none of its keys; give another";
const PRIVATE: u16 = 0o700;
/// What a run that was killed while it made a repository leaves.
const BEGINNINGS: [&str; 4] = [KEYS, SPARES, "staging", MARKER];

#[derive(Clone, Default)]
pub struct Access {
    pub secret: Option<Secret>,
    /// Read the versions that a bucket had then.
    pub as_of: Option<Time>,
    pub tuning: Tuning,
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Marker {
    format: u32,
    id: BlobId,
    encrypted: bool,
    proof: String,
}

impl Repository {
    pub async fn is_at(top: &Place) -> Result<bool> {
        Ok(top.child(&Name::own(MARKER)).stat(Detail::Brief).await?.is_some_and(|it| !it.is_directory()))
    }

    /// Nothing if it has no marker.
    pub async fn open(top: &Place, access: &Access) -> Result<Option<Arc<Repository>>> {
        let depot = top.depot()?;
        let depot = access.as_of.map_or(Ok(depot.clone()), |time| depot.as_of(time, pack::PACKS))?;
        let [own, spare] = spares::copies(MARKER);
        let first = spares::read(&*depot, &own).await?;
        let failure = match &first {
            Some(text) => match Repository::open_by(top, depot.clone(), text, access).await {
                Err(error) if error.kind == ErrorKind::Corrupt || error.cause == WRONG_KEY => Err(error),
                opened => return opened.map(Some),
            },
            None => Ok(None),
        };
        let Some(text) = spares::read(&*depot, &spare).await?.filter(|it| Some(it) != first.as_ref()) else {
            return failure;
        };
        let repository = Repository::open_by(top, depot, &text, access).await?;
        tracing::warn!("{} is damaged or missing; copy {spare} over it", repository.vault.url(&own));
        Ok(Some(repository))
    }

    async fn open_by(top: &Place, depot: Arc<dyn Depot>, marker: &[u8], access: &Access) -> Result<Arc<Repository>> {
        let marker = parse_marker(top, marker)?;
        let is_genuine = |master| Sealer::new(master, marker.encrypted).proof(&marker.id.0) == marker.proof;
        let invalid = |cause: &str| top.error(ErrorKind::Invalid, cause);
        let (key, master) = match (&access.secret, marker.encrypted) {
            (None, true) => return Err(invalid("it is encrypted; add --key-file")),
            // Whoever can replace the marker must not be able to have backups sent in the clear.
            (Some(_), false) => {
                return Err(top.refusal("it was made without a key; leave out --key-file, or name a new repository"));
            }
            (None, false) if !is_genuine(marker.id.0) => return Err(damaged(top)),
            (None, false) => (None, marker.id.0),
            (Some(secret), true) => {
                let found = secret.find(&*depot, is_genuine).await?;
                let (key, master) = found.ok_or_else(|| invalid(WRONG_KEY))?;
                (Some(key), master)
            }
        };
        Repository::new(top, depot, Sealer::new(master, marker.encrypted), key, access.tuning)
    }

    /// In a directory that is empty or missing. If another run does so first, its repository is opened.
    pub async fn create(top: &Place, access: &Access) -> Result<Arc<Repository>> {
        let depot = top.depot()?;
        if Repository::check_room(top).await? {
            make_private(top).await?;
            let id = access.tuning.seed.map_or_else(random, |seed| Ok(blake3::hash(&seed.to_be_bytes()).into()))?;
            let sealer = Sealer::new(if access.secret.is_some() { random()? } else { id }, access.secret.is_some());
            let key = match &access.secret {
                Some(secret) => Some(secret.store(&*depot, sealer.master).await?),
                None => None,
            };
            let marker =
                Marker { format: FORMAT, id: BlobId(id), encrypted: sealer.is_encrypted, proof: sealer.proof(&id) };
            let text = serde_json::to_string(&marker).map_err(|error| top.error(ErrorKind::Other, error))? + "\n";
            match spares::add(&*depot, MARKER, text.into()).await {
                Err(error) if error.kind == ErrorKind::Exists => {}
                added => return added.and_then(|()| Repository::new(top, depot, sealer, key, access.tuning)),
            }
            // It opens nothing, so it does no harm where it cannot be removed.
            if let Some(key) = key {
                let _ = spares::remove(&*depot, &format!("{KEYS}/{key}")).await;
            }
        }
        Repository::open(top, access).await?.ok_or_else(|| damaged(top))
    }

    /// What a dry run takes for one that is yet to be made. Nothing is written.
    pub fn imagine(top: &Place, access: &Access) -> Result<Arc<Repository>> {
        Repository::new(top, top.depot()?, Sealer::new(random()?, access.secret.is_some()), None, access.tuning)
    }

    /// Fails if other things are there. False if a repository is.
    pub async fn check_room(top: &Place) -> Result<bool> {
        let mut listing = top.list(Detail::Brief);
        let names = if_present(listing.rest_if_at_most(BEGINNINGS.len()).await)?.unwrap_or(Some(&[]));
        let is_own = |name: &Name| BEGINNINGS.iter().any(|own| own.as_bytes() == name.as_bytes());
        match (Repository::is_at(top).await?, names.is_some_and(|names| names.iter().all(|(name, _)| is_own(name)))) {
            (false, false) => {
                Err(top.refusal(format!("it has other things in it, and no {MARKER}; name a new or empty directory")))
            }
            (is_there, _) => Ok(!is_there),
        }
    }

    pub(crate) fn new(
        top: &Place,
        depot: Arc<dyn Depot>,
        mut sealer: Sealer,
        key: Option<String>,
        tuning: Tuning,
    ) -> Result<Arc<Repository>> {
        sealer.level = tuning.compression;
        let seed = tuning.seed.map_or_else(|| random().map(u64::from_be_bytes), Ok)?;
        let vault = Arc::new(Vault {
            top: top.clone(),
            depot,
            sealer,
            tuning,
            random: Mutex::new(fastrand::Rng::with_seed(seed)),
        });
        let blobs = Arc::new(Blobs::new(vault.clone()));
        Ok(Arc::new(Repository { pages: Pages::new(blobs.clone()), blobs, vault, key }))
    }

    pub fn top(&self) -> &Place {
        &self.vault.top
    }

    pub fn is_encrypted(&self) -> bool {
        self.vault.sealer.is_encrypted
    }
}

async fn make_private(top: &Place) -> Result<()> {
    if top.store.objects().is_some() {
        return Ok(());
    }
    let above = Vec::from_iter(top.path.ancestors().map(|path| top.at(path)));
    top.make_with_parents(PRIVATE, 0o755).await?;
    let entry = top.make_directory(PRIVATE).await?;
    // What is in it is private whatever this does, and another user's directory cannot be changed.
    if entry.mode & 0o077 != 0 {
        let _ = top.set(Setting::Mode(PRIVATE)).await;
    }
    for directory in above {
        match directory.sync_directory().await {
            Err(error) if error.kind == ErrorKind::Denied => break,
            synced => synced?,
        }
    }
    Ok(())
}

fn damaged(top: &Place) -> store::Error {
    let cause = "it is damaged; put back a copy, or in a bucket with versions add --as-of";
    top.child(&Name::own(MARKER)).error(ErrorKind::Corrupt, cause)
}

fn parse_marker(top: &Place, text: &[u8]) -> Result<Marker> {
    match serde_json::from_slice(text).map_err(|_| damaged(top))? {
        Versioned { format: FORMAT } => serde_json::from_slice(text).map_err(|_| damaged(top)),
        Versioned { format } => Err(top.error(
            ErrorKind::Invalid,
            format!("it has format {format}, which is unknown here; use the newest howdah"),
        )),
    }
}
