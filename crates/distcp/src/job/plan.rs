//! From the arguments to a job, with all that is refused before anything is changed.

use std::sync::Arc;

use copy::{CancellationToken, SnapshotDiff};
use store::Detail;

use super::Job;
use crate::by_diff::{self, ByDiff};
use crate::exit::{Code, Result, Stop};
use crate::file_systems::FileSystems;
use crate::filters::Filters;
use crate::layout::{Layout, Target};
use crate::recheck::{self, Recheck};
use crate::{Aboard, Arguments, hazards, sources};

impl<'a> Job<'a> {
    /// Makes each check in DistCp's order, which decides the exit code when several would fail.
    pub(super) async fn plan(
        arguments: &Arc<Arguments>,
        aboard: Option<&Aboard>,
        interrupt: &'a CancellationToken,
    ) -> Result<(Job<'a>, Option<SnapshotDiff>)> {
        let (itinerary, had_target) = (aboard.map(|it| &it.itinerary), aboard.and_then(Aboard::had_target));
        let is_resumed = had_target.is_some();
        let config = match aboard {
            Some(aboard) => aboard.config.clone(),
            None => arguments.config()?,
        };
        let systems = Arc::new(FileSystems::new(config, arguments.generic.token_files.clone()));
        let mut target =
            find_target(&systems, &arguments.target).await.map_err(|error| Stop { code: Code::Invalid, error })?;
        target.entry.take_if(|_| had_target == Some(false));
        hazards::check_target(arguments, &systems.config, &target).await?;
        let filters = Arc::new(match itinerary {
            Some(itinerary) => itinerary.filters.clone(),
            None => Filters::load(arguments, &systems).await?,
        });
        let (arguments, live_source, recheck) = (arguments.clone(), None, None);
        if let Some(ByDiff { source, live, diff, bases }) =
            ByDiff::plan(&arguments, &systems, &target, is_resumed).await?
        {
            hazards::check_views(std::slice::from_ref(&source), &target)?;
            let layout = Arc::new(Layout::of_one(source, arguments.has("updateRoot")));
            let job = Job { arguments, systems, target, layout, filters, live_source: Some(live), recheck, interrupt };
            if job.systems.config.flag(hazards::ON_PURPOSE)? != Some(true) {
                by_diff::check_extras(bases, job.filter(), interrupt).await?;
            }
            // Its renames may be half done, so the whole trees are compared.
            return Ok((job, Some(diff).filter(|_| !is_resumed)));
        }
        let globs = match itinerary {
            Some(itinerary) => itinerary.globs.clone(),
            None => sources::globs(&arguments, &systems).await?,
        };
        let sources = sources::find(&globs, &systems).await?;
        hazards::check_views(&sources, &target)?;
        let layout = Arc::new(Layout::of(&arguments, &sources, &target, &filters).await?);
        sources.iter().try_for_each(|source| hazards::check_attributes(&arguments, &source.uri))?;
        if arguments.has("delete") {
            hazards::check_deletes(&systems.config, &sources, &target).await?;
        }
        let recheck = Some(Arc::new(Recheck {
            arguments: arguments.clone(),
            systems: systems.clone(),
            filters: filters.clone(),
            target: target.clone(),
            layout: layout.clone(),
            globs,
            directories: recheck::directories(&sources),
        }));
        Ok((Job { arguments, systems, target, layout, filters, live_source, recheck, interrupt }, None))
    }
}

async fn find_target(systems: &FileSystems, text: &str) -> store::Result<Target> {
    let uri = systems.uri(text)?;
    let place = systems.place(&uri)?;
    Ok(Target { entry: place.stat(Detail::Brief).await?, uri, place })
}
