//! A table `[job.NAME]`. The comments on its keys are their reference.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{CommandLine, Keep, Source};
use crate::on_yarn::On;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Job {
    /// What it backs up: a directory, a list of directories on one cluster, `namenode://` or `hbase://`
    pub source: Option<Source>,
    /// A mirror on HDFS, a repository, or with `archive` the directory of archives
    pub target: String,
    /// A line for `sh`, or a program and its arguments, to run just before the snapshots. What it writes to `$HOWDAH_OUTPUT` is in the point
    pub before: Option<CommandLine>,
    /// The same, to run after the snapshots
    pub after: Option<CommandLine>,
    /// For each of those two [default: 1h]
    #[serde(alias = "command-timeout")]
    pub command_timeout: Option<String>,
    /// That of the file, where the commands run.
    #[serde(skip)]
    pub directory: PathBuf,
    /// Globs to leave out. One without a slash matches a name at any depth
    #[serde(default)]
    pub exclude: Vec<String>,
    /// Which points stay [default: all]
    #[serde(default)]
    pub keep: Keep,
    /// Which of the source's snapshots stay [default: as `keep`]
    #[serde(default, alias = "source-keep")]
    pub source_keep: Keep,
    /// How often to compare the whole trees: a time, always or never [default: 7d]
    #[serde(alias = "compare-every")]
    pub compare_every: Option<String>,
    /// What each of its runs may transfer in a second, `verify` and `drill` too. A restore does not take it
    pub bandwidth: Option<String>,
    /// How old its newest complete point may be
    pub rpo: Option<String>,
    /// Make a target on HDFS a repository, and not a mirror
    #[serde(default)]
    pub repository: bool,
    /// A file with the repository's key or passphrase
    #[serde(alias = "key-file")]
    pub key_file: Option<PathBuf>,
    /// What the repository knows the source as [default: its URL]
    #[serde(alias = "source-name")]
    pub source_name: Option<String>,
    /// Lock each point for this long, with S3 Object Lock [default: the bucket's]
    #[serde(alias = "lock-for")]
    pub lock_for: Option<String>,
    /// Let files from an encryption zone be stored where they are not encrypted
    #[serde(default, alias = "allow-decrypt")]
    pub allow_decrypt: bool,
    /// The time zone of its schedules and its retention [default: that of `[serve]`]
    pub zone: Option<String>,
    /// With this table, even an empty one, it archives an HBase table in chunks of time
    pub archive: Option<crate::hbase::export::Settings>,

    /// Where its backups and exports run: yarn, source-yarn, target-yarn or here [default: here]
    #[schemars(with = "Option<String>")]
    pub on: Option<On>,
    /// How many containers do the work [default: 8]
    pub workers: Option<NonZeroUsize>,
    /// The YARN queue [default: the ResourceManager's choice]
    pub queue: Option<String>,
    /// Let each worker read at most this much a second
    #[serde(alias = "worker-bandwidth")]
    pub worker_bandwidth: Option<String>,

    /// When a backup is due: a cron expression, @daily and the like, or such as "every 15min"
    pub schedule: Option<String>,
    /// A path to wait for, which may have the fields of `strftime`
    pub ready: Option<String>,
    /// Wait for the path of this much earlier
    #[serde(alias = "ready-offset")]
    pub ready_offset: Option<String>,
    /// Alert if the path is this late [default: 3h]
    #[serde(alias = "ready-timeout")]
    pub ready_timeout: Option<String>,
    /// Run whenever this other job has made a complete point
    #[serde(alias = "after-job")]
    pub after_job: Option<String>,
    /// Keep seconds behind the source between points
    #[serde(default)]
    pub continuous: bool,
    /// The first wait after a failure [default: 30s]
    #[serde(alias = "retry-after")]
    pub retry_after: Option<String>,
    /// When to apply `keep` [default: after each backup]
    #[serde(alias = "prune-schedule")]
    pub prune_schedule: Option<String>,
    /// When to drill the newest complete point
    #[serde(alias = "drill-schedule")]
    pub drill_schedule: Option<String>,
    /// Drill only this many files, taken at random
    #[serde(alias = "drill-sample")]
    pub drill_sample: Option<NonZeroUsize>,
    /// Where a drill makes its scratch directory, or for HBase a table to make the scratch table beside
    #[serde(alias = "drill-to")]
    pub drill_to: Option<String>,
    /// Let a drill put files from an encryption zone where they are not encrypted
    #[serde(default, alias = "drill-allow-decrypt")]
    pub drill_allow_decrypt: bool,
}

impl Job {
    /// Its source, if that is a NameNode's metadata.
    pub fn namenode(&self) -> Option<&str> {
        self.source.as_ref()?.namenode()
    }

    /// Its source, if that is a table or a namespace that it backs up, and does not archive.
    pub fn tables(&self) -> Option<&str> {
        self.source.as_ref()?.tables().filter(|_| self.archive.is_none())
    }

    pub(super) fn start_paths_from(&mut self, directory: &Path) {
        self.directory = directory.into();
        self.key_file.iter_mut().for_each(|path| *path = directory.join(&*path));
        let urls =
            self.source.iter_mut().flat_map(Source::urls_mut).chain([&mut self.target]).chain(&mut self.drill_to);
        for path in urls.filter(|url| !url.is_empty() && !url.contains(':') && !url.starts_with('/')) {
            *path = PathBuf::from_iter(directory.join(&*path).components()).display().to_string();
        }
    }
}
