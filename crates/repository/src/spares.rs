//! Nothing can be read without the marker and a key, so each has a second copy.

use bytes::Bytes;
use store::{Depot, Error, ErrorKind, Result};

use crate::Repository;
use crate::keys::KEYS;
use crate::open::MARKER;

pub(crate) const SPARES: &str = "spares";

/// The object's own name, and then its spare's.
pub(crate) fn copies(name: &str) -> [String; 2] {
    [name.into(), format!("{SPARES}/{}", name.rsplit('/').next().unwrap_or(name))]
}

pub(crate) async fn add(depot: &dyn Depot, name: &str, bytes: Bytes) -> Result<()> {
    for copy in copies(name) {
        depot.add(&copy, bytes.clone()).await?;
    }
    Ok(())
}

pub(crate) async fn remove(depot: &dyn Depot, name: &str) -> Result<()> {
    for copy in copies(name).iter().rev() {
        depot.remove(copy).await?;
        depot.settle(copy.rsplit_once('/').map_or("", |(directory, _)| directory)).await?;
    }
    Ok(())
}

/// Nothing if it is missing or cannot be read.
pub(crate) async fn read(depot: &dyn Depot, copy: &str) -> Result<Option<Vec<u8>>> {
    match depot.read(copy, None).await {
        Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Corrupt) => Ok(None),
        bytes => bytes.map(Some),
    }
}

impl Repository {
    /// The marker and the keys, by their own names.
    async fn vital_objects(&self) -> Result<Vec<String>> {
        Ok(self.keys().await?.iter().map(|key| format!("{KEYS}/{}", key.name)).chain([MARKER.into()]).collect())
    }

    /// A run that was killed just as it made one may have left no spare, which is no damage.
    pub(crate) async fn compare_spares(&self) -> Result<Vec<Error>> {
        let (depot, mut errors) = (&*self.vault.depot, Vec::new());
        for [own, spare] in Vec::from_iter(self.vital_objects().await?.iter().map(|name| copies(name))) {
            let (first, second) = (read(depot, &own).await?, read(depot, &spare).await?);
            if second.is_some() && first != second {
                let cause = format!("it is not the same as {spare}; copy the one that works over the other");
                errors.push(Error::new(ErrorKind::Corrupt, cause).at(self.vault.url(&own)));
            }
        }
        Ok(errors)
    }
}
