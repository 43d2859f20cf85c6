//! Keys and passphrases. Each opens a copy of the master key that `age` has wrapped, so they come and go cheaply.

mod secret;

use store::{Depot, ErrorKind, Result, Time};

pub use self::secret::Secret;
use crate::Repository;
use crate::open::MARKER;
use crate::seal::random;
use crate::spares::{self, SPARES};
use crate::tasks::joined;

pub(crate) const KEYS: &str = "keys";

pub struct Key {
    pub name: String,
    pub added: Time,
    /// The repository was opened with it.
    pub is_in_use: bool,
}

impl Secret {
    /// Returns the key's name.
    pub(crate) async fn store(&self, depot: &dyn Depot, master: [u8; 32]) -> Result<String> {
        let (wrapped, name) = (self.in_turn(move |secret| secret.wrap(master)).await?, hex::encode(random::<8>()?));
        spares::add(depot, &format!("{KEYS}/{name}"), wrapped.into()).await.map(|()| name)
    }

    /// The name of the oldest key that it opens to a master key that is `genuine`, and that master key.
    pub(crate) async fn find(
        &self,
        depot: &dyn Depot,
        is_genuine: impl Fn([u8; 32]) -> bool,
    ) -> Result<Option<(String, [u8; 32])>> {
        let (keys, mut tried) = (list(depot, None).await?, Vec::new());
        let copies = Vec::from_iter((0..2).flat_map(|copy| keys.iter().map(move |key| (copy, key))));
        for (copy, key) in copies {
            let wrapped = spares::read(depot, &spares::copies(&format!("{KEYS}/{}", key.name))[copy]).await?;
            let Some(wrapped) = wrapped.filter(|it| !tried.contains(&blake3::hash(it))) else { continue };
            tried.push(blake3::hash(&wrapped));
            let master = self.in_turn(move |secret| Ok(secret.unwrap(&wrapped))).await?;

            if let Some(master) = master.filter(|master| is_genuine(*master)) {
                if copy > 0 {
                    tracing::warn!("{KEYS}/{} is damaged or missing; copy {SPARES}/{0} over it", key.name);
                }
                return Ok(Some((key.name.clone(), master)));
            }
        }
        Ok(None)
    }

    /// A service opens many repositories at once, and has the memory to stretch one passphrase.
    async fn in_turn<T: Send + 'static>(&self, work: impl FnOnce(Secret) -> Result<T> + Send + 'static) -> Result<T> {
        static STRETCHING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let secret = self.clone();
        let _turn = if matches!(secret, Secret::Passphrase(_)) { Some(STRETCHING.lock().await) } else { None };
        joined(tokio::task::spawn_blocking(|| work(secret)).await)
    }
}

async fn list(depot: &dyn Depot, in_use: Option<&String>) -> Result<Vec<Key>> {
    let (own, spare) = tokio::try_join!(depot.list(KEYS), depot.list(SPARES))?;
    let files = spare.into_iter().chain(own).filter(|it| it.size.is_some() && it.name != MARKER);
    let files = std::collections::BTreeMap::from_iter(files.map(|it| (it.name, it.written)));
    let mut keys =
        Vec::from_iter(files.into_iter().map(|(name, added)| Key { is_in_use: Some(&name) == in_use, name, added }));
    keys.sort_by_key(|key| key.added);
    Ok(keys)
}

impl Repository {
    /// Oldest first.
    pub async fn keys(&self) -> Result<Vec<Key>> {
        list(&*self.vault.depot, self.key.as_ref()).await
    }

    /// Returns its name.
    pub async fn add_key(&self, secret: &Secret) -> Result<String> {
        secret.store(&*self.vault.depot, self.vault.sealer.master).await
    }

    /// The key in use stays, so that one that is known to work always does.
    pub async fn remove_key(&self, name: &str, dry_run: bool) -> Result<()> {
        let Some(key) = self.keys().await?.into_iter().find(|key| key.name.eq_ignore_ascii_case(name)) else {
            let cause = format!("it has no key called {name:?}; `howdah key list` names them");
            return Err(self.vault.top.error(ErrorKind::Invalid, cause));
        };
        if key.is_in_use {
            return Err(self.vault.top.refusal("that key is the one in use; give another with --key-file"));
        }
        if dry_run { Ok(()) } else { spares::remove(&*self.vault.depot, &format!("{KEYS}/{}", key.name)).await }
    }
}
