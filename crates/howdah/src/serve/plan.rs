//! Turns `howdah.toml` into what the service runs.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use backup::when;
use copy::Bandwidth;
use jiff::tz::TimeZone;
use server::{Home, Job, Plan, Readiness, Schedule, Triggers, Work};
use store::Result;

use super::hbase::ArchiveWork;
use super::namenode::NameNodeWork;
use super::on_yarn::YarnWork;
use super::tables::TablesWork;
use super::work::FilesWork;
use crate::exit::invalid;
use crate::jobs::{self, Configuration, Named, Source};
use crate::on_yarn::Placement;
use crate::points;

const USUAL_WAIT_FOR_DATA: Duration = Duration::from_secs(3 * 3600);
const USUAL_PAUSE_BEFORE_A_RETRY: Duration = Duration::from_secs(30);

pub fn of(configuration: &Configuration, bandwidth: &Bandwidth) -> Result<Plan> {
    let serve = &configuration.serve;
    let in_serve = |error| invalid(format!("[serve]: {error}")).at(configuration.file.display());
    let (budget, channels) =
        (serve.budget().map_err(in_serve)?, serve.channels(&configuration.file).map_err(in_serve)?);
    Ok(Plan { jobs: jobs(configuration, bandwidth)?, concurrency: serve.concurrency(), budget, channels })
}

pub fn jobs(configuration: &Configuration, bandwidth: &Bandwidth) -> Result<Vec<Arc<Job>>> {
    let file = Arc::<Path>::from(configuration.file.as_path());
    // A file that is being written is empty for a moment, and a reload then must not end every job.
    if configuration.jobs.is_empty() && configuration.ingests.is_empty() {
        return Err(invalid("it has no jobs; add a table such as [job.NAME]").at(file.display()));
    }
    let one = |named: &Named| {
        let job = check_order(configuration, named).and_then(|()| job(named, &file, bandwidth));
        job.map(Arc::new).map_err(|error| invalid(format!("job {:?}: {error}", named.name)).at(file.display()))
    };
    configuration.jobs.iter().map(one).collect()
}

fn job(named: &Named, file: &Arc<Path>, bandwidth: &Bandwidth) -> Result<Job> {
    check_name(&named.name)?;
    points::backup::check_values(named)?;
    let (job, zone) = (&named.job, jobs::zone(named.job.zone.as_ref())?);
    let (here, is_on_yarn) = (work(named, file, bandwidth), named.berths(&Placement::default())?.is_some());
    if is_on_yarn && job.continuous {
        return Err(invalid(
            "a continuous job runs in the service; take `on` out, and make its first backup with --on yarn",
        ));
    }
    Ok(Job {
        name: named.name.clone(),
        source: job.source.as_ref().map(ToString::to_string).unwrap_or_default(),
        target: job.target.clone(),
        triggers: triggers(job, &zone)?,
        drills: schedule("drill_schedule", &job.drill_schedule, &zone)?,
        prunes: schedule("prune_schedule", &job.prune_schedule, &zone)?,
        rpo: length("rpo", &job.rpo)?,
        retry_after: length("retry_after", &job.retry_after)?.unwrap_or(USUAL_PAUSE_BEFORE_A_RETRY),
        work: match is_on_yarn {
            true => Arc::new(YarnWork { named: named.clone().into(), bandwidth: bandwidth.clone(), here }),
            false => here,
        },
    })
}

pub fn work(named: &Named, file: &Path, bandwidth: &Bandwidth) -> Arc<dyn Work> {
    let files = FilesWork { named: Arc::new(named.clone()), file: file.into(), bandwidth: bandwidth.clone() };
    match &named.job {
        job if job.archive.is_some() => Arc::new(ArchiveWork(files)),
        job if job.namenode().is_some() => Arc::new(NameNodeWork(files)),
        job if job.tables().is_some() => Arc::new(TablesWork(files)),
        _ => Arc::new(files),
    }
}

fn triggers(job: &jobs::Job, zone: &TimeZone) -> Result<Triggers> {
    let (mut schedule, mut readiness) = (schedule("schedule", &job.schedule, zone)?, None);
    if let Some(pattern) = &job.ready {
        let offset = read("ready_offset", &job.ready_offset, when::span)?.unwrap_or_default();
        let timeout = length("ready_timeout", &job.ready_timeout)?.unwrap_or(USUAL_WAIT_FOR_DATA);
        let both = Readiness::new(pattern.trim(), (offset, timeout), schedule, zone.clone());
        (readiness, schedule) = Some(both.map_err(|cause| invalid(cause).at("ready"))?).unzip();
    }
    let is_triggered = schedule.is_some() || job.after_job.is_some();
    let is_on_hdfs = |url: &str| ["hdfs:", "viewfs:"].iter().any(|scheme| url.to_lowercase().starts_with(scheme));
    let can_follow = job.namenode().or(job.tables()).is_some() || !job.repository && is_on_hdfs(&job.target);
    let mistakes = [
        (is_triggered && job.source.is_none(), "it has no source to back up; add one"),
        (job.continuous && !is_triggered, "a continuous job takes its restore points on a schedule; add one"),
        (job.continuous && !can_follow, "`continuous` is for a mirror on HDFS, a NameNode's metadata or HBase tables"),
        (
            (job.namenode().or(job.tables()).is_some() || job.archive.is_some())
                && job.ready.as_ref().is_some_and(|pattern| !pattern.contains("://")),
            "its source has no paths; write `ready` as a whole URL",
        ),
        (job.continuous && matches!(job.source, Some(Source::Several(_))), "`continuous` is for one directory"),
        (job.ready.is_some() && job.after_job.is_some(), "it has both `ready` and `after_job`; choose one"),
        (
            job.ready.is_none() && (job.ready_offset.is_some() || job.ready_timeout.is_some()),
            "it has no `ready` path to wait for; add one",
        ),
    ];
    match mistakes.into_iter().find(|(is_made, _)| *is_made) {
        Some((_, cause)) => Err(invalid(cause)),
        None => Ok(Triggers { schedule, readiness, after_job: job.after_job.clone(), is_continuous: job.continuous }),
    }
}

/// It has to do as a file's name and as a command's argument.
fn check_name(name: &str) -> Result<()> {
    let is_odd = |letter: char| letter.is_control() || matches!(letter, '/' | ':');
    match (1..=Home::LONGEST_NAME).contains(&name.len()) && !name.contains(is_odd) && !name.starts_with('-') {
        true => Ok(()),
        false => {
            Err(invalid(format!("rename it, with at most {} bytes, no / or :, and no - first", Home::LONGEST_NAME)))
        }
    }
}

fn check_order(configuration: &Configuration, named: &Named) -> Result<()> {
    let mut job = &named.job;
    for _ in &configuration.jobs {
        let Some(name) = &job.after_job else { return Ok(()) };
        job = &configuration.jobs[configuration.position(name).map_err(|error| error.at("after_job"))?].job;
    }
    Err(invalid("the jobs wait for each other in a circle; give one a schedule instead").at("after_job"))
}

fn schedule(key: &str, text: &Option<String>, zone: &TimeZone) -> Result<Option<Schedule>> {
    read(key, text, |text| Schedule::parse(text, zone.clone()))
}

fn length(key: &str, text: &Option<String>) -> Result<Option<Duration>> {
    read(key, text, when::length)
}

fn read<T>(key: &str, text: &Option<String>, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>> {
    text.as_deref().map(parse).transpose().map_err(|cause| invalid(cause).at(key))
}
