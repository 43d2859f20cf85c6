//! The arguments are turned into sources once. This looks whether they still stand for the same.

use std::collections::HashMap;
use std::sync::Arc;

use store::{Error, ErrorKind};

use crate::exit::{Result, Stop};
use crate::file_systems::{FileSystems, Uri};
use crate::filters::Filters;
use crate::layout::{Layout, Target};
use crate::sources::{self, Found};
use crate::{Arguments, hazards};

pub(crate) struct Recheck {
    pub arguments: Arc<Arguments>,
    pub systems: Arc<FileSystems>,
    pub filters: Arc<Filters>,
    /// As it was before the run.
    pub target: Target,
    pub layout: Arc<Layout>,
    pub globs: Vec<String>,
    pub directories: HashMap<Uri, u64>,
}

/// By their inodes, since a rotation leaves a new directory under an old name.
pub(crate) fn directories(sources: &[Found]) -> HashMap<Uri, u64> {
    sources.iter().filter(|it| it.entry.is_directory()).map(|it| (it.uri.clone(), it.entry.id)).collect()
}

impl Recheck {
    /// What only the target has may now be the source's under a name that was not gathered.
    pub async fn before_deletes(&self) -> store::Result<()> {
        let checked = async {
            let (sources, now) = self.plan_again().await?;
            hazards::check_deletes(&self.systems.config, &sources, &self.target).await?;
            now.source_not_in(&self.layout).map_or(Ok(()), |new| Err(changed(new, "is new").into()))
        };
        checked.await.map_err(|stop: Stop| advise(stop.error, "nothing was deleted"))
    }

    /// The engine looks for a new name only under the ones that it was given.
    pub async fn after_vanishing(&self) -> store::Result<()> {
        let checked = async {
            let (_, now) = self.plan_again().await?;
            let renamed = self.layout.source_not_in(&now).zip(now.source_not_in(&self.layout));
            renamed.map_or(Ok(()), |(old, new)| Err(changed(old, &format!("is gone, and {new} is new")).into()))
        };
        checked.await.map_err(|stop: Stop| advise(stop.error, "the copy is not complete"))
    }

    async fn plan_again(&self) -> Result<(Vec<Found>, Layout)> {
        let sources = sources::find(&self.globs, &self.systems).await?;
        let now = directories(&sources);
        if let Some((uri, _)) = self.directories.iter().find(|(uri, id)| now.get(uri) != Some(id)) {
            return Err(changed(uri, "was moved or replaced").into());
        }
        let layout = Layout::of(&self.arguments, &sources, &self.target, &self.filters).await?;
        Ok((sources, layout))
    }
}

fn changed(uri: &Uri, how: &str) -> Error {
    Error::new(ErrorKind::Changed, format_args!("{uri} {how}"))
}

fn advise(error: Error, outcome: &str) -> Error {
    Error::new(error.kind, format_args!("{outcome}, because the sources changed during the run ({error}); run again"))
}
