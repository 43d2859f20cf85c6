//! A place, told so that another process with the same configuration can find it.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Excerpt, Path, Place, Result, Store};

#[derive(Clone, Serialize, Deserialize)]
pub struct Directions {
    store: Whereabouts,
    path: Path,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Whereabouts {
    Root(Root),
    Excerpt { whole: Box<Whereabouts>, directories: Vec<Path>, snapshots: Vec<(Path, Path)> },
}

/// The [`Store::url`] and the [`Store::address`] of a store's top.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Root {
    pub url: String,
    pub address: String,
}

/// One side's way to open stores.
#[async_trait]
pub trait Atlas: Send + Sync {
    async fn open(&self, root: &Root) -> Result<Arc<dyn Store>>;
}

impl Place {
    pub fn directions(&self) -> Directions {
        Directions { store: self.store.whereabouts(), path: self.path.clone() }
    }
}

impl Directions {
    pub async fn follow(self, atlas: &dyn Atlas) -> Result<Place> {
        Ok(Place { store: self.store.open(atlas).await?, path: self.path })
    }
}

impl Whereabouts {
    async fn open(self, atlas: &dyn Atlas) -> Result<Arc<dyn Store>> {
        match self {
            Whereabouts::Root(root) => atlas.open(&root).await,
            Whereabouts::Excerpt { whole, directories, snapshots } => {
                Ok(Excerpt::top(Box::pin(whole.open(atlas)).await?, directories, snapshots).store)
            }
        }
    }
}
