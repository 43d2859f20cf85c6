//! `howdah backup`: turns its options and a job into a request, for each kind of source.

use std::time::Duration;

use backup::mirror::Request;
use backup::stored::Settings;
use backup::{namenode, tables, when};
use store::Result;

use super::lock_length;
use crate::exit::{Exit, invalid};
use crate::jobs::{Job, JobsFile, KeepOptions, Named, Source};
use crate::on_yarn::{Placement, Trip};
use crate::patterns;
use crate::rate::Rate;
use crate::side::{Side, Sides};

const USUAL_COMPARISON: &str = "7d";

#[derive(clap::Args, Default)]
pub struct Arguments {
    /// A job in howdah.toml, or the directory to back up: hdfs://HOST:PORT/PATH, or for a repository any other;
    /// or a NameNode's metadata: namenode://NAMESERVICE, namenode://HOST:HTTP_PORT;
    /// or HBase tables: hbase://ZOOKEEPER/TABLE, hbase://ZOOKEEPER/NAMESPACE:*
    #[arg(value_name = "JOB|SOURCE")]
    first: String,

    /// A mirror on HDFS, or a repository: a local path, or a URL in S3, Google Cloud Storage or Azure
    target: Option<String>,

    /// Go from the job's target to its source, with its logins and exclusions but not its retention or commands
    #[arg(long, conflicts_with = "target")]
    reverse: bool,

    /// Make a target on HDFS a repository, and not a mirror
    #[arg(long, help_heading = "Repository")]
    repository: bool,

    /// What the repository is to know the source as [default: its URL, which for a local one has this host's name]
    #[arg(long, value_name = "NAME", help_heading = "Repository")]
    source_name: Option<String>,

    /// Lock the point and all that it needs for this long, such as 30d (S3 Object Lock) [default: the bucket's]
    #[arg(long, value_name = "TIME", help_heading = "Repository")]
    lock_for: Option<String>,

    /// Leave matching paths out. A glob without a slash matches a name at any depth
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Keep what others have changed in the mirror in a pinned snapshot, and go on
    #[arg(long)]
    overwrite_target: bool,

    /// Go on even if over half of the mirror is to be deleted, or the source is empty
    #[arg(long)]
    allow_mass_delete: bool,

    /// Let files from an encryption zone be stored where they are not encrypted
    #[arg(long)]
    allow_decrypt: bool,

    /// Keep the new point until its pin is lifted
    #[arg(long)]
    pin: bool,

    /// How often to compare the whole trees, for what no snapshot diff shows: a time, always or never [default: 7d]
    #[arg(long, value_name = "TIME")]
    compare_every: Option<String>,

    #[command(flatten)]
    rate: Rate,

    /// Show what would change, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    jobs: JobsFile,
    #[command(flatten)]
    keep: KeepOptions,
    #[command(flatten)]
    sides: Sides,
    #[command(flatten)]
    placement: Placement,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let named = arguments.named()?;
    named.refuse_hbase()?;
    if named.job.tables().is_some() {
        let (request, settings) = arguments.tables_request_for(&named)?;
        return super::tables::backup::run(request, settings, as_json).await;
    }
    if named.job.namenode().is_some() {
        let (request, settings) = arguments.namenode_request_for(&named)?;
        return super::namenode::backup::run(request, settings, as_json).await;
    }
    let (request, settings) = arguments.request_for(&named)?;
    if arguments.reverse && backup::is_a_repository(&request.source).await? {
        return Err(invalid("--reverse is for a mirror; to go back from a repository, use `howdah restore`"));
    }
    super::files::run(request, settings, as_json).await
}

/// What `howdah backup JOB` would ask for.
pub fn request_of(named: &Named) -> Result<(Request, Settings)> {
    Arguments::default().request_for(named)
}

pub fn namenode_request_of(named: &Named) -> Result<(namenode::Request, Settings)> {
    Arguments::default().namenode_request_for(named)
}

pub fn tables_request_of(named: &Named) -> Result<(tables::Request, Settings)> {
    Arguments::default().tables_request_for(named)
}

/// Finds the mistakes that are in the job itself, whatever this host has.
pub fn check_values(named: &Named) -> Result<()> {
    let (usual, job) = (Arguments::default(), &named.job);
    let urls = job.source.iter().flat_map(Source::urls).chain([&job.target]).chain(&job.ready).chain(&job.drill_to);
    urls.into_iter().try_for_each(|url| store::refuse_secret(url)).and(named.check_is_alone())?;
    named.commands().and(named.berths(&usual.placement))?;
    named.check_archive()?;
    job.namenode().map(|_| super::namenode::refuse(&usual.for_files(job))).transpose()?;
    job.tables().map(|url| tables::locate(url).and(super::tables::refuse(&usual.for_files(job)))).transpose()?;
    copy::Filter::new(&job.exclude, &[])?;
    usual
        .compare_every(job)
        .and(usual.rate.or_that_of(job))
        .and(usual.keep.retention(job))
        .and(lock_length(None, named))
        .map(drop)
}

impl Arguments {
    pub fn trip(&self) -> Result<Option<Trip>> {
        if self.dry_run { Ok(None) } else { self.named()?.trip_of_a_run(&self.placement, &self.sides.each()) }
    }

    fn named(&self) -> Result<Named> {
        let mut named = match &self.target {
            Some(target) => self.jobs.with(Job {
                source: Some(Source::One(self.first.clone())),
                target: target.clone(),
                ..Job::default()
            })?,
            None => self.jobs.find(&self.first)?,
        };
        if self.reverse && named.job.namenode().or(named.job.tables()).is_none() {
            reverse(&mut named.job)?;
        }
        Ok(named)
    }

    fn namenode_request_for(&self, named: &Named) -> Result<(namenode::Request, Settings)> {
        let (job, [from, to]) = (&named.job, self.sides.each());
        named.check_is_alone().and(super::namenode::refuse(&self.for_files(job)))?;
        let url = job.namenode().unwrap_or_default();
        let request = namenode::Request {
            source: namenode::Source::new(url, &named.side_for(url, &from))?,
            target: named.resolve(&job.target, &to)?,
            commands: named.commands()?,
            pin: self.pin,
            bandwidth: self.rate.or_that_of(job)?,
            retention: self.keep.retention(job)?,
            dry_run: self.dry_run,
        };
        Ok((request, self.settings(named, &to)?))
    }

    fn tables_request_for(&self, named: &Named) -> Result<(tables::Request, Settings)> {
        let (job, [from, to]) = (&named.job, self.sides.each());
        named.check_is_alone().and(super::tables::refuse(&self.for_files(job)))?;
        let request = tables::Request {
            source: named.site(job.tables().unwrap_or_default(), &from)?,
            target: named.resolve(&job.target, &to)?,
            commands: named.commands()?,
            pin: self.pin,
            bandwidth: self.rate.or_that_of(job)?,
            retention: self.keep.retention(job)?,
            dry_run: self.dry_run,
        };
        Ok((request, self.settings(named, &to)?))
    }

    /// The settings that only a tree has a use for, with whether each is given.
    fn for_files(&self, job: &Job) -> [(&'static str, bool); 6] {
        [
            ("exclude", !self.exclude.is_empty() || !job.exclude.is_empty()),
            ("compare-every", self.compare_every.is_some() || job.compare_every.is_some()),
            ("reverse", self.reverse),
            ("overwrite-target", self.overwrite_target),
            ("allow-decrypt", self.allow_decrypt || job.allow_decrypt),
            ("drill_sample", job.drill_sample.is_some()),
        ]
    }

    fn settings(&self, named: &Named, to: &Side) -> Result<Settings> {
        Ok(Settings {
            is_wanted: self.repository || named.job.repository,
            access: named.access(to)?,
            source_name: self.source_name.clone().or(named.job.source_name.clone()),
            lock_for: lock_length(self.lock_for.as_ref(), named)?,
        })
    }

    fn request_for(&self, named: &Named) -> Result<(Request, Settings)> {
        named.check_is_alone()?;
        let (job, [from, to]) = (&named.job, self.sides.each());
        let typed = job.source.as_ref().ok_or_else(|| invalid("name a source and a target, or a job that has both"))?;
        let (source, target) = (typed.resolve(named, &from)?, named.resolve(&job.target, &to)?);
        let mut exclude = [&job.exclude[..], &self.exclude].concat();
        exclude.sort();
        exclude.dedup();
        patterns::check_relative(exclude.iter(), &[&source, &target].map(|top| format!("/{}", top.path)))?;
        let settings = self.settings(named, &to)?;
        let request = Request {
            source,
            target,
            exclude,
            commands: named.commands()?,
            overwrite_target: self.overwrite_target,
            allow_mass_delete: self.allow_mass_delete,
            allow_decrypt: self.allow_decrypt || job.allow_decrypt,
            pin: self.pin,
            compare_every: self.compare_every(job)?,
            bandwidth: self.rate.or_that_of(job)?,
            retention: self.keep.retention(job)?,
            dry_run: self.dry_run,
        };
        Ok((request, settings))
    }

    fn compare_every(&self, job: &Job) -> Result<Option<Duration>> {
        let every = self.compare_every.as_deref().or(job.compare_every.as_deref()).unwrap_or(USUAL_COMPARISON);
        Ok(match every.to_lowercase().as_str() {
            "never" => None,
            "always" => Some(Duration::ZERO),
            _ => Some(when::length(every).map_err(invalid)?),
        })
    }
}

/// The retention and the commands are meant for the way there.
fn reverse(job: &mut Job) -> Result<()> {
    match &mut job.source {
        Some(Source::One(source)) => std::mem::swap(source, &mut job.target),
        Some(Source::Several(urls)) => {
            let url = urls.first().map_or("", String::as_str);
            let (mirror, path) = (job.target.trim_end_matches('/'), url.splitn(4, '/').nth(3).unwrap_or_default());
            return Err(invalid(format!(
                "--reverse is for a job with one source. To go back to a point, use `howdah restore`; to bring back what a \
                 mirror has now, back up each directory to its own place, as in `howdah backup {mirror}/{path} {url}`"
            )));
        }
        None => {}
    }
    (job.keep, job.source_keep, job.before, job.after, job.allow_decrypt) = Default::default();
    Ok(())
}
