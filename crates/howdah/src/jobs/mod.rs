//! `howdah.toml`, which gives names to jobs and settings to clusters.

mod commands;
mod job;
mod keep;
mod mistake;
mod offline;
mod source;
mod twins;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use store::{Place, Result};

pub use self::commands::CommandLine;
pub use self::job::Job;
pub use self::keep::{Keep, KeepOptions};
pub use self::source::Source;
use crate::exit::invalid;
use crate::on_yarn::cabin;
use crate::serve::Serving;
use crate::side::Side;

const USUAL_FILES: [&str; 2] = ["howdah.toml", "/etc/howdah/howdah.toml"];

#[derive(clap::Args, Clone, Default)]
pub struct JobsFile {
    /// The file that defines jobs and clusters [default for a JOB: ./howdah.toml, then /etc/howdah/howdah.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How to reach and log in to the cluster whose URLs have this nameservice or host.
    cluster: BTreeMap<String, Side>,
    /// Something to back up. Commands take its name in place of its URLs, and `howdah serve` runs it.
    job: BTreeMap<String, Job>,
    /// An ingest that `howdah serve` runs. The keys are the options of `howdah ingest`.
    ingest: BTreeMap<String, crate::ingest::Table>,
    /// The settings of `howdah serve`.
    serve: Serving,
}

/// A whole file.
pub struct Configuration {
    /// From the root, so that it can be shown in a command.
    pub file: PathBuf,
    pub serve: Serving,
    pub jobs: Vec<Named>,
    pub ingests: BTreeMap<String, crate::ingest::Table>,
    /// No job, and the way to each cluster.
    pub clusters: Named,
}

/// A job, or a target that stands for one.
#[derive(Clone)]
pub struct Named {
    /// Empty for a target.
    pub name: String,
    pub job: Job,
    /// The one that defines it or its clusters.
    pub file: Option<PathBuf>,
    /// Another job whose points could not be told from this one's.
    twin: Option<twins::Twin>,
    clusters: Arc<BTreeMap<String, Side>>,
}

impl JobsFile {
    /// A word with no slash or colon in it is a job's name.
    pub fn find(&self, word: &str) -> Result<Named> {
        if word.contains(['/', ':']) {
            return self.with(Job { target: word.into(), ..Job::default() });
        }
        let none = format!("there is no howdah.toml to define the job {word:?}; add --config, or write a URL");
        let mut configuration = Configuration::read(&self.file(&none)?)?;
        let position = configuration.position(word)?;
        Ok(configuration.jobs.swap_remove(position))
    }

    pub fn all(&self) -> Result<Configuration> {
        Configuration::read(&self.file("there is no howdah.toml here or in /etc/howdah; write one, or add --config")?)
    }

    fn file(&self, if_none: &str) -> Result<PathBuf> {
        let usual = || USUAL_FILES.iter().map(PathBuf::from).find(|file| file.exists());
        self.named().or_else(usual).ok_or_else(|| invalid(if_none))
    }

    fn named(&self) -> Option<PathBuf> {
        cabin::get().map_or(&self.config, |cabin| &cabin.papers.jobs_file).clone()
    }

    pub fn with(&self, job: Job) -> Result<Named> {
        let file = self.named();
        let clusters = file.as_deref().map(read).transpose()?.unwrap_or_default().cluster;
        Ok(Named { name: String::new(), job, file, twin: None, clusters: clusters.into() })
    }
}

impl Configuration {
    pub fn read(file: &Path) -> Result<Configuration> {
        let Settings { cluster, job, ingest: mut ingests, serve } = read(file)?;
        ingests.values_mut().for_each(|table| table.zone = table.zone.take().or(serve.zone.clone()));
        let clusters = Arc::new(cluster);
        let named = |(name, job): (&String, &Job)| Named {
            name: name.clone(),
            file: Some(file.into()),
            twin: None,
            job: Job { zone: job.zone.clone().or(serve.zone.clone()), ..job.clone() },
            clusters: clusters.clone(),
        };
        let mut jobs = Vec::from_iter(job.iter().map(named));
        twins::find(&jobs).into_iter().zip(&mut jobs).for_each(|(twin, named)| named.twin = twin);
        let clusters =
            Named { name: String::new(), job: Job::default(), file: Some(file.into()), twin: None, clusters };
        Ok(Configuration {
            file: std::path::absolute(file).map_err(crate::exit::system)?,
            serve,
            jobs,
            ingests,
            clusters,
        })
    }

    /// Leaves only the jobs and ingests of these names, if there are any.
    pub fn narrow(&mut self, names: &[String]) -> Result<()> {
        names
            .iter()
            .filter(|name| !self.ingests.contains_key(*name))
            .try_for_each(|name| self.position(name).map(drop))?;
        self.jobs.retain(|named| names.is_empty() || names.contains(&named.name));
        self.ingests.retain(|name, _| names.is_empty() || names.contains(name));
        Ok(())
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        self.jobs.iter().position(|named| named.name == name).ok_or_else(|| {
            let names = Vec::from_iter(self.jobs.iter().map(|named| named.name.as_str())).join(", ");
            invalid(format!("it has no job {name:?}, only [{names}]")).at(self.file.display())
        })
    }
}

/// This host's, unless one is named.
pub fn zone(name: Option<&String>) -> Result<TimeZone> {
    let unknown = |name| format!("no time zone is called {name:?}; write one such as Europe/Berlin or UTC");
    let named = |name: &String| TimeZone::get(name.trim()).map_err(|_| invalid(unknown(name.clone())));
    name.map_or(Ok(TimeZone::system()), named)
}

impl Named {
    /// Each would prune the other's points, and take them for its own.
    pub fn check_is_alone(&self) -> Result<()> {
        self.twin.as_ref().map_or(Ok(()), |twin| Err(twin.complaint(&self.name)))
    }

    pub fn access(&self, side: &Side) -> Result<repository::Access> {
        let mut side = side.clone();
        side.key_file = side.key_file.or(self.job.key_file.clone());
        side.access()
    }

    /// The options of `side` come before the settings of the cluster that the URL names.
    pub fn resolve(&self, url: &str, side: &Side) -> Result<Place> {
        self.side_for(url, side).resolve(OsStr::new(url))
    }

    pub fn side_for(&self, url: &str, side: &Side) -> Side {
        self.cluster_of(url).map_or(side.clone(), |(_, cluster)| side.clone().or(cluster))
    }

    pub fn sides(&self) -> BTreeMap<String, Side> {
        (*self.clusters).clone()
    }

    pub fn cluster_of(&self, url: &str) -> Option<(&String, &Side)> {
        let authority = url.split_once("://").and_then(|(_, rest)| rest.split('/').next()).unwrap_or_default();
        let named = |name: &str| self.clusters.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        named(authority).or_else(|| named(authority.rsplit_once(':')?.0))
    }
}

fn read(file: &Path) -> Result<Settings> {
    let invalid = |cause: &dyn std::fmt::Display| invalid(cause).at(file.display());
    let mut text = String::new();
    let bytes = hadoop::small_file::read(file).map_err(|error| invalid(&error))?;
    let mut decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(&bytes[..]);
    std::io::Read::read_to_string(&mut decoded, &mut text).map_err(|error| invalid(&error))?;
    let mut settings: Settings = toml::from_str(&text).map_err(|error| invalid(&mistake::explain(&text, &error)))?;
    let directory = &std::path::absolute(file).map_err(|error| invalid(&error))?.with_file_name("");
    settings.cluster.values_mut().for_each(|side| side.start_paths_from(directory));
    settings.job.values_mut().for_each(|job| job.start_paths_from(directory));
    settings.ingest.values_mut().for_each(|table| table.start_paths_from(directory));
    settings.serve.start_paths_from(directory);
    Ok(settings)
}
