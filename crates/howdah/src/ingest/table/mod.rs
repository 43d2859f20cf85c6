//! An ingest's options, which are also the keys of its table.

mod settings;

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(clap::Args, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Table {
    /// The directory for the log and the queues. It must outlast restarts
    #[arg(long, value_name = "DIR")]
    pub data: PathBuf,

    /// A destination, whose path may have Flume's escapes, such as hdfs://prod/logs/%Y/%m/%d. Repeat it
    #[arg(long, value_name = "URL")]
    #[serde(default)]
    to: Vec<String>,

    /// Drop the backlog of a former destination that is gone for good. With no --to, do only that
    #[arg(long, value_name = "URL")]
    #[serde(default)]
    detach: Vec<String>,

    /// Hold senders back when the log takes this much [default: 16GiB]
    #[arg(long, value_name = "SIZE")]
    #[serde(alias = "disk-limit")]
    disk_limit: Option<Value>,

    /// Acknowledge events before they are on disk. A crash of the host can then lose the last second's
    #[arg(long)]
    #[serde(default)]
    memory: bool,

    /// Take Flume's Avro RPC here. A port alone is on loopback
    #[arg(long, value_name = "HOST:PORT", help_heading = "Sources")]
    avro: Option<Value>,

    /// Take Flume's HTTP JSON here
    #[arg(long, value_name = "HOST:PORT", help_heading = "Sources")]
    http: Option<Value>,

    /// Take syslog here, over TCP and UDP
    #[arg(long, value_name = "HOST:PORT", help_heading = "Sources")]
    syslog: Option<Value>,

    /// Take the files that appear in this directory, and remove them from it
    #[arg(long, value_name = "DIR", help_heading = "Sources")]
    spool: Option<PathBuf>,

    /// How long a spooled file must have been unchanged [default: 2s]
    #[arg(long, value_name = "TIME", help_heading = "Sources")]
    settle: Option<Value>,

    /// Take a spooled file even if the system will not tell whether it is open for writing
    #[arg(long, help_heading = "Sources")]
    #[serde(default, alias = "trust-writers")]
    trust_writers: bool,

    /// Give spooled files the modes of any new file at a destination, even those that are private in the spool
    #[arg(long, help_heading = "Sources")]
    #[serde(default, alias = "share-files")]
    share_files: bool,

    /// Close a file this long after its first event; 0 is never [default: 30s]
    #[arg(long, value_name = "TIME", help_heading = "Files of events")]
    #[serde(alias = "roll-interval")]
    roll_interval: Option<Value>,

    /// Close a file at this size, before compression; 0 is never [default: 128MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Files of events")]
    #[serde(alias = "roll-size")]
    roll_size: Option<Value>,

    /// Close a file at this many events; 0 is never [default: 0]
    #[arg(long, value_name = "NUMBER", help_heading = "Files of events")]
    #[serde(alias = "roll-count")]
    roll_count: Option<u64>,

    /// text, json, avro or sequence [default: text]
    #[arg(long, value_name = "FORMAT", help_heading = "Files of events")]
    format: Option<Value>,

    /// none, gzip or zstd [default: none]
    #[arg(long, value_name = "CODEC", help_heading = "Files of events")]
    compression: Option<Value>,

    /// What names begin with. It may have escapes [default: events]
    #[arg(long, value_name = "TEXT", help_heading = "Files of events")]
    prefix: Option<String>,

    /// What names end with, before any .gz or .zst [default: none, .jsonl, .avro or .seq]
    #[arg(long, value_name = "TEXT", help_heading = "Files of events")]
    suffix: Option<String>,

    /// Round the time in paths down to a multiple of this, such as 10min
    #[arg(long, value_name = "TIME", help_heading = "Files of events")]
    round: Option<Value>,

    /// The time zone of paths, and of syslog times that name none [default: this host's]
    #[arg(long, value_name = "ZONE", help_heading = "Files of events")]
    pub zone: Option<String>,

    /// The most files open at once, and the most values that headers give paths in an hour [default: 1000]
    #[arg(long, value_name = "NUMBER", help_heading = "Limits")]
    #[serde(alias = "max-paths")]
    max_paths: Option<NonZeroU16>,

    /// The largest event [default: 1MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    #[serde(alias = "max-event")]
    max_event: Option<Value>,

    /// The largest batch [default: 16MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    #[serde(alias = "max-batch")]
    max_batch: Option<Value>,

    /// The most connections of each listener [default: 1000]
    #[arg(long, value_name = "NUMBER", help_heading = "Limits")]
    #[serde(alias = "max-connections")]
    max_connections: Option<NonZeroU16>,

    /// Close a connection that has been silent this long [default: 1h]
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    #[serde(alias = "idle-timeout")]
    idle_timeout: Option<Value>,

    /// Listen with TLS only, with this chain of certificates, as PEM
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    #[serde(alias = "tls-certificate")]
    tls_certificate: Option<PathBuf>,

    /// Its key, as PEM
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    #[serde(alias = "tls-key")]
    tls_key: Option<PathBuf>,

    /// Take only senders with a certificate from one of the authorities in this file
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    #[serde(alias = "tls-client-ca")]
    tls_client_ca: Option<PathBuf>,

    /// That of the file, from which local destinations start.
    #[arg(skip)]
    #[serde(skip)]
    directory: PathBuf,
}

/// In a file, a port, a size or a zero may come without quotes.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write it as text in quotes")]
enum Value {
    Text(String),
    Number(u64),
}

impl FromStr for Value {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Value, Self::Err> {
        Ok(Value::Text(text.into()))
    }
}

impl Table {
    pub fn start_paths_from(&mut self, directory: &Path) {
        let paths = [&mut self.spool, &mut self.tls_certificate, &mut self.tls_key, &mut self.tls_client_ca];
        paths.into_iter().flatten().chain([&mut self.data]).for_each(|path| *path = directory.join(&*path));
        self.directory = directory.into();
    }

    /// What two ingests cannot share.
    pub fn directories(&self) -> impl Iterator<Item = &PathBuf> {
        self.spool.iter().chain([&self.data])
    }

    pub(super) fn only_detaches(&self) -> bool {
        self.to.is_empty() && !self.detach.is_empty()
    }
}
