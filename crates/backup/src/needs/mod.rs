//! Tries what jobs need, before a backup has to. Nothing that it does lasts.
//!
//! Each cluster or bucket is looked at once, and then each job on those that answer.

mod archive;
mod clock;
mod datanodes;
mod examined;
mod files;
mod finding;
mod gaps;
mod namenode;
mod patience;
mod programs;
mod reading;
mod repository;
mod side;
mod site;
mod snapshots;
mod survey;
mod tables;
mod turns;
mod writing;
mod zones;

use std::path::PathBuf;

pub use archive::ArchiveJob;
use copy::CancellationToken;
pub use finding::{Finding, Need, Section, Verdict};
use futures_util::{StreamExt, stream};
pub use gaps::{Gap, Uncovered};
pub use namenode::NameNodeJob;
use store::{Error, Place, Result};
pub use tables::TablesJob;

use self::examined::Examined;
use self::site::Sites;
use self::turns::Turns;
use crate::mirror::Request;
use crate::stored::Settings;

const JOBS_AT_ONCE: usize = 16;
/// A login may wait for a KDC that is down, and those of other realms should not wait behind it.
const LOGINS_AT_ONCE: usize = 64;

pub struct Job {
    pub request: Request,
    pub settings: Settings,
    pub is_continuous: bool,
    pub key_file: Option<PathBuf>,
}

pub enum AnyJob {
    Files(Box<Job>),
    NameNode(Box<NameNodeJob>),
    Archive(Box<ArchiveJob>),
    Tables(Box<TablesJob>),
}

impl AnyJob {
    fn target(&self) -> &Place {
        match self {
            AnyJob::Files(job) => &job.request.target,
            AnyJob::NameNode(job) => &job.request.target,
            AnyJob::Archive(job) => &job.request.top,
            AnyJob::Tables(job) => &job.request.target,
        }
    }

    fn places(&self) -> Vec<Place> {
        if let AnyJob::Files(job) = self { job.places().collect() } else { vec![self.target().clone()] }
    }
}

pub struct Report {
    /// And buckets.
    pub clusters: Vec<Section>,
    pub jobs: Vec<Section>,
    /// What a restore would need, and no job saves.
    pub uncovered: Vec<Uncovered>,
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        self.clusters.iter().chain(&self.jobs).map(Section::verdict).max().unwrap_or(Verdict::Fine)
    }
}

/// Each job is given by its name and a function that logs in for it, which may block.
pub async fn check<F>(jobs: Vec<(String, F)>, interrupt: &CancellationToken) -> Result<Report>
where
    F: FnOnce() -> Result<AnyJob> + Send + 'static,
{
    let (names, logins): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
    let prepared = async {
        let jobs = each(logins.into_iter().map(patience::log_in), LOGINS_AT_ONCE).await;
        let sites = Sites::visit(jobs.iter().flatten().flat_map(AnyJob::places)).await;
        (jobs, sites)
    };
    let (jobs, sites) = interrupt.run_until_cancelled(prepared).await.ok_or_else(Error::interrupted)?;
    let turns = Turns::new(jobs.iter().flatten().map(AnyJob::target));
    let examine = async |job: &Result<AnyJob>| match job {
        Ok(AnyJob::Files(job)) => Box::pin(files::examine(job, &sites, &turns)).await,
        Ok(AnyJob::NameNode(job)) => Box::pin(namenode::examine(job, &sites, &turns)).await,
        Ok(AnyJob::Tables(job)) => Box::pin(tables::examine(job, &sites, &turns)).await,
        Ok(AnyJob::Archive(job)) => Box::pin(archive::examine(job, &sites)).await,
        Err(error) => Examined { findings: vec![Finding::of_login(error.clone())], ..Examined::default() },
    };
    // Those that have begun go on, so that they remove their probes.
    let mut examined = each(jobs.iter().take_while(|_| !interrupt.is_cancelled()).map(examine), JOBS_AT_ONCE).await;
    if interrupt.is_cancelled() {
        return Err(Error::interrupted());
    }
    let wishes = Vec::from_iter(examined.iter().flat_map(|it| it.wishes.clone()));
    let saved = Vec::from_iter(examined.iter().flat_map(|it| it.saved.clone()));
    for Examined { findings, gaps, wishes: own, .. } in &mut examined {
        gaps.retain(|gap| !saved.contains(gap));
        findings.extend(own.iter().filter_map(|wish| wish.clash_among(&wishes)));
    }
    for (index, job) in jobs.iter().enumerate().filter_map(|(index, job)| Some((index, job.as_ref().ok()?))) {
        let others = (0..jobs.len()).filter(|other| *other != index);
        let clashes =
            Vec::from_iter(others.filter_map(|it| examined[it].mirror.as_ref()?.clash_with(&names[it], job.target())));
        examined[index].findings.extend(clashes);
    }
    let uncovered = gaps::gather(names.iter().zip(examined.iter().map(|it| &it.gaps[..])));
    let jobs = names.into_iter().zip(examined).map(|(name, it)| Section { name, findings: it.findings }).collect();
    Ok(Report { clusters: sites.into_sections(), jobs, uncovered })
}

/// The outcomes are in order, but a slow task holds up no other.
async fn each<T>(tasks: impl IntoIterator<Item = impl Future<Output = T>>, at_once: usize) -> Vec<T> {
    let numbered = tasks.into_iter().enumerate().map(async |(number, task)| (number, task.await));
    let mut outcomes: Vec<_> = stream::iter(numbered).buffer_unordered(at_once).collect().await;
    outcomes.sort_by_key(|(number, _)| *number);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}
