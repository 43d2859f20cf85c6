//! `howdah.toml`, which gives names to jobs and settings to clusters.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use store::{Error, ErrorKind, Place, Result};

use crate::job_source::{CommandLine, Source};
use crate::keep::Keep;
use crate::side::Side;

const USUAL_FILES: [&str; 2] = ["howdah.toml", "/etc/howdah/howdah.toml"];
const LARGEST_FILE: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct JobsFile {
    /// The file that defines jobs and clusters [default for a JOB: ./howdah.toml, then /etc/howdah/howdah.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    cluster: BTreeMap<String, Side>,
    job: BTreeMap<String, Job>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub source: Option<Source>,
    pub target: String,
    pub before: Option<CommandLine>,
    pub after: Option<CommandLine>,
    #[serde(alias = "command-timeout")]
    pub command_timeout: Option<String>,
    /// That of the file, where the commands run.
    #[serde(skip)]
    pub directory: PathBuf,
    #[serde(default)]
    pub exclude: Vec<String>,
    #[serde(default)]
    pub keep: Keep,
    #[serde(default, alias = "source-keep")]
    pub source_keep: Keep,
    #[serde(alias = "compare-every")]
    pub compare_every: Option<String>,
    pub bandwidth: Option<String>,
    pub rpo: Option<String>,
    #[serde(default)]
    pub repository: bool,
    #[serde(alias = "key-file")]
    pub key_file: Option<PathBuf>,
    #[serde(alias = "source-name")]
    pub source_name: Option<String>,
    #[serde(alias = "lock-for")]
    pub lock_for: Option<String>,
    #[serde(rename = "schedule")]
    pub _schedule: Option<String>,
}

/// A job, or a target that stands for one.
pub struct Named {
    pub name: String,
    pub job: Job,
    clusters: BTreeMap<String, Side>,
}

impl JobsFile {
    /// A word with no slash or colon in it is a job's name.
    pub fn find(&self, word: &str) -> Result<Named> {
        if word.contains(['/', ':']) {
            return self.with(Job { target: word.into(), ..Job::default() });
        }
        let invalid = |cause: String| Error::new(ErrorKind::Invalid, cause);
        let usual = USUAL_FILES.iter().map(PathBuf::from).find(|file| file.exists());
        let none =
            || invalid(format!("there is no howdah.toml to define the job {word:?}; add --config, or write a URL"));
        let file = self.config.clone().or(usual).ok_or_else(none)?;
        let mut settings = read(&file)?;
        let names = Vec::from_iter(settings.job.keys().map(String::as_str)).join(", ");
        let job = settings
            .job
            .remove(word)
            .ok_or_else(|| invalid(format!("it has no job {word:?}, only [{names}]")).at(file.display()))?;
        Ok(Named { name: word.into(), job, clusters: settings.cluster })
    }

    pub fn with(&self, job: Job) -> Result<Named> {
        Ok(Named {
            name: String::new(),
            job,
            clusters: self.config.as_deref().map(read).transpose()?.unwrap_or_default().cluster,
        })
    }
}

impl Named {
    pub fn access(&self, side: &Side) -> Result<repository::Access> {
        let mut side = side.clone();
        side.key_file = side.key_file.or(self.job.key_file.clone());
        side.access()
    }

    /// The options of `side` come before the settings of the cluster that the URL names.
    pub fn resolve(&self, url: &str, side: &Side) -> Result<Place> {
        let authority = url.split_once("://").and_then(|(_, rest)| rest.split('/').next()).unwrap_or_default();
        let named = |name: &str| self.clusters.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let cluster = named(authority).or_else(|| named(authority.rsplit_once(':')?.0));
        cluster.map_or(side.clone(), |(_, cluster)| side.clone().or(cluster)).resolve(OsStr::new(url))
    }
}

fn read(file: &Path) -> Result<Settings> {
    let invalid = |cause: &dyn std::fmt::Display| Error::new(ErrorKind::Invalid, cause).at(file.display());
    if file.metadata().map_err(|error| invalid(&error))?.len() > LARGEST_FILE {
        return Err(invalid(&"it is over 16 MiB; check that it is the right file"));
    }
    let mut text = String::new();
    let opened = std::fs::File::open(file).map_err(|error| invalid(&error))?;
    let mut decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(opened);
    std::io::Read::read_to_string(&mut decoded, &mut text).map_err(|error| invalid(&error))?;
    let mut settings: Settings = toml::from_str(&text).map_err(|error| invalid(&error))?;
    let directory = file.parent().unwrap_or(Path::new(""));
    settings.cluster.values_mut().for_each(|side| side.start_paths_from(directory));
    settings.job.values_mut().flat_map(|job| &mut job.key_file).for_each(|path| *path = directory.join(&*path));
    settings.job.values_mut().for_each(|job| job.directory = Path::new(".").join(directory));
    Ok(settings)
}
