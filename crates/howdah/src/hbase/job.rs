//! A job in `howdah.toml` that archives a table.

use backup::needs::ArchiveJob;
use hbase::Location;
use server::Schedule;
use store::Result;

use super::export::{Arguments, Settings};
use super::{location, prune};
use crate::exit::invalid;
use crate::jobs::{self, Keep, KeepOptions, Named, Source};

impl Named {
    pub(super) fn archived_table(&self) -> Result<(Location, &Settings)> {
        match (&self.job.source, &self.job.archive) {
            (Some(Source::One(url)), Some(settings)) => Ok((location(url)?, settings)),
            _ => Err(invalid("a job that archives a table has one hbase:// source, and archive = { chunk = \"1h\" }")),
        }
    }

    fn is_of_hbase(&self) -> bool {
        let is_meant = self.job.source.iter().flat_map(Source::urls).any(|url| Location::is_meant_by(url));
        self.job.archive.is_some() || is_meant && self.job.tables().is_none()
    }

    /// For `howdah backup`.
    pub fn refuse_hbase(&self) -> Result<()> {
        if self.is_of_hbase() { Err(invalid("an HBase table is archived by `howdah hbase export`")) } else { Ok(()) }
    }

    /// Finds the mistakes that are in the job itself, if it is about HBase.
    pub fn check_archive(&self) -> Result<()> {
        if !self.is_of_hbase() {
            return Ok(());
        }
        let job = &self.job;
        self.archived_table()?.1.check()?;
        job.drill_to.as_deref().map(location).transpose()?;
        let for_others = [
            ("before", job.before.is_some()),
            ("after", job.after.is_some()),
            ("exclude", !job.exclude.is_empty()),
            ("source_keep", job.source_keep != Keep::default()),
            ("compare_every", job.compare_every.is_some()),
            ("repository", job.repository),
            ("key_file", job.key_file.is_some()),
            ("source_name", job.source_name.is_some()),
            ("lock_for", job.lock_for.is_some()),
            ("continuous", job.continuous),
        ];
        match for_others.into_iter().find(|(_, is_given)| *is_given) {
            Some((key, _)) => Err(invalid(format!("an archive of an HBase table has no `{key}`; take it out"))),
            None => prune::within(&KeepOptions::default(), job).map(drop),
        }
    }
}

pub fn needs_of(named: &Named) -> Result<ArchiveJob> {
    Ok(ArchiveJob { request: Arguments::default().untimed(named)?.0, wait: longest_wait(named)? })
}

/// Between two of its runs.
pub fn longest_wait(named: &Named) -> Result<Option<std::time::Duration>> {
    let zone = jobs::zone(named.job.zone.as_ref())?;
    let schedule = named.job.schedule.as_ref().map(|text| Schedule::parse(text, zone).map_err(invalid)).transpose()?;
    Ok(schedule.and_then(|it| it.longest_wait()))
}
