//! What an ingest is asked to do.

use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use store::{Place, Result};
use tokio_rustls::TlsAcceptor;

use crate::{Pattern, Style};

#[derive(Clone)]
pub struct Settings {
    pub data: PathBuf,
    pub listeners: Listeners,
    pub spool: Option<Spool>,
    pub destinations: Vec<Destination>,
    /// The URLs of former destinations whose backlogs are to be dropped.
    pub detach: Vec<String>,
    pub layout: Layout,
    /// The most bytes that the log may take.
    pub disk_limit: u64,
    /// Acknowledge an event before it is on disk.
    pub is_in_memory: bool,
}

#[derive(Clone)]
pub struct Listeners {
    pub avro: Option<SocketAddr>,
    pub http: Option<SocketAddr>,
    pub syslog: Option<SocketAddr>,
    /// For all three. With it, syslog is not taken over UDP.
    pub tls: Option<TlsAcceptor>,
    pub limits: Limits,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub event: usize,
    pub batch: usize,
    /// For each listener.
    pub connections: usize,
    pub idle: Duration,
}

#[derive(Clone)]
pub struct Spool {
    pub directory: PathBuf,
    /// How long a file must have been unchanged.
    pub settle: Duration,
    /// Take a file even where the kernel will not tell whether it is open for writing.
    pub trusts_writers: bool,
    /// Files get the modes of any new file at a destination, whoever may read them here.
    pub shares_files: bool,
}

#[derive(Clone)]
pub struct Destination {
    /// Of its top. The data directory knows it by this.
    pub url: String,
    pub umask: u16,
    /// Logs in, which may block.
    pub connect: Arc<dyn Fn() -> Result<Place> + Send + Sync>,
}

/// Which files are made under each destination's top.
#[derive(Clone)]
pub struct Layout {
    pub directory: Pattern,
    pub prefix: Pattern,
    /// It takes the place of the format's own.
    pub suffix: Option<String>,
    pub style: Style,
    pub roll: Roll,
    /// The most files that are open at once, and the most values that headers give paths in an hour.
    pub most_paths: usize,
}

/// A file is closed by whichever comes first.
#[derive(Clone, Copy, Default)]
pub struct Roll {
    pub interval: Option<Duration>,
    /// Before compression.
    pub size: Option<NonZeroU64>,
    pub count: Option<NonZeroU64>,
}

impl Settings {
    /// Finds the mistakes that the local disk shows, and changes nothing.
    pub fn check(&self) -> Result<()> {
        self.spool.as_ref().map_or(Ok(()), |spool| spool.check(&self.data))
    }
}

impl Destination {
    pub(crate) fn file_mode(&self) -> u16 {
        0o666 & !self.umask
    }

    pub(crate) fn directory_mode(&self) -> u16 {
        0o777 & !self.umask | 0o700
    }
}
