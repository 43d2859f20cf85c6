//! What a run copies: one tree, or things from many places that become one directory.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use store::{Abilities, Atlas, Detail, Directions, Listing, Name, Path, Place, Result};

#[derive(Clone)]
pub struct Source {
    /// For things that are gathered, a directory whose attributes stand for the top's.
    pub(crate) top: Place,
    pub(crate) gathered: Option<Arc<BTreeMap<Name, Place>>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SourceDirections(Directions, Option<Vec<(Name, Directions)>>);

impl SourceDirections {
    pub fn of(source: &Source) -> SourceDirections {
        let each = |children: &BTreeMap<Name, Place>| {
            children.iter().map(|(name, it)| (name.clone(), it.directions())).collect()
        };
        SourceDirections(source.top.directions(), source.gathered.as_deref().map(each))
    }

    pub async fn follow(self, atlas: &dyn Atlas) -> Result<Source> {
        let (top, mut children) = (self.0.follow(atlas).await?, BTreeMap::new());
        let Some(gathered) = self.1 else { return Ok(top.into()) };
        for (name, directions) in gathered {
            children.insert(name, directions.follow(atlas).await?);
        }
        Ok(Source::gathered(top, children))
    }
}

impl From<Place> for Source {
    fn from(top: Place) -> Source {
        Source { top, gathered: None }
    }
}

impl Source {
    pub fn gathered(top: Place, children: BTreeMap<Name, Place>) -> Source {
        Source { top, gathered: Some(Arc::new(children)) }
    }

    /// Nothing if it is under a name that was not gathered.
    pub fn find(&self, path: &Path) -> Option<Place> {
        let mut names = path.names();
        match self.gathered.as_ref().zip(names.next()) {
            Some((children, first)) => Some(children.get(&first)?.join(&names.collect())),
            None => Some(self.top.join(path)),
        }
    }

    pub fn join(&self, path: &Path) -> Place {
        self.find(path).unwrap_or_else(|| self.top.join(path))
    }

    /// What was gathered and is gone is `missing`.
    pub fn list(&self, path: &Path, detail: Detail, missing: impl Fn(&Name) + Send + 'static) -> Listing {
        match self.gathered.as_deref().filter(|_| path.is_top()) {
            Some(children) => Listing::of_places(self.top.clone(), children.clone().into_iter(), missing),
            None => self.join(path).list(detail),
        }
    }

    /// The directories that things are gathered from, each once.
    pub(crate) fn origins(&self) -> Vec<Place> {
        let mut seen = HashSet::new();
        let parents = self.gathered.iter().flat_map(|children| children.values()).filter_map(Place::parent);
        parents.filter(|parent| seen.insert(parent.to_string())).collect()
    }

    pub(crate) fn abilities(&self) -> Abilities {
        self.places().map(|place| place.store.abilities()).fold(self.top.store.abilities(), Abilities::common)
    }

    pub(crate) fn is_frozen(&self) -> bool {
        self.places().all(|place| place.store.is_frozen(&place.path))
    }

    fn places(&self) -> impl Iterator<Item = &Place> {
        let children = self.gathered.iter().flat_map(|children| children.values());
        children.chain(self.gathered.is_none().then_some(&self.top))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.top.fmt(f)
    }
}
