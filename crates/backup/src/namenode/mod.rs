//! A NameNode's metadata in a repository.
//!
//! A point is a directory with the newest image, and the edits back to the image of the oldest point that is kept. The
//! points of one unbroken history are a timeline.

mod block_ids;
pub mod drill;
mod files;
mod follow;
mod hadoop1;
mod history;
mod intake;
mod later;
mod meter;
mod moment;
mod name_directory;
mod position;
pub mod restore;
mod run;
mod search;
mod steps;
mod tail;
mod take;
mod trial;
mod verify;

use copy::Bandwidth;
use futures_util::stream::BoxStream;
use hadoop::{Config, Identity};
use metadata::edits::Batch;
use metadata::image::Image;
use metadata::{Cluster, Storage};
use repository::PointRecord;
use serde::{Deserialize, Serialize};
use store::{Credentials, Error, ErrorKind, Name, Place, Result};

pub use self::follow::follow;
pub use self::history::History;
pub use self::moment::{Moment, Wish};
use self::position::Position;
pub use self::run::{BackedUp, back_up};
pub use self::search::{Found, Relation};
pub(crate) use self::verify::verify;
use crate::Commands;
use crate::retention::Retention;
use crate::stored::Settings;
pub use metadata::is_a_url;

const FORMAT: u32 = 1;

type Batches = BoxStream<'static, Result<Batch>>;

/// The NameNodes that a `namenode://` URL stands for.
pub struct Source {
    pub name: String,
    config: Config,
    identity: Identity,
}

pub struct Request {
    pub source: Source,
    pub target: Place,
    pub commands: Commands,
    pub pin: bool,
    pub bandwidth: Bandwidth,
    pub retention: Retention,
    pub dry_run: bool,
}

/// What a point's record says of its files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Held {
    format: u32,
    /// The number of the first point with this history.
    pub timeline: u32,
    pub storage: Storage,
    /// Of Hadoop. Hadoop 1 is not asked for it.
    pub release: String,
    pub is_ha: bool,
    pub has_journalnodes: bool,
    /// The last transaction that is in the image.
    pub checkpoint: u64,
    pub image: Image,
    /// The first of its edits. They may begin before the image.
    pub first: u64,
    position: Position,
    /// Why it lacks the newest edits.
    pub lacks: Option<String>,
}

/// What a repository knows the source as. Its cluster may be gone, and its configuration too.
pub fn source_name(url: &str, credentials: &dyn Credentials) -> String {
    let as_typed =
        || format!("{}:{}", metadata::SCHEME, url.split_once(':').unwrap_or_default().1.trim_end_matches('/'));
    metadata::name_of(url, &credentials.config().unwrap_or_default()).unwrap_or_else(|_| as_typed())
}

impl Source {
    pub fn new(url: &str, credentials: &dyn Credentials) -> Result<Source> {
        store::refuse_secret(url)?;
        let config = credentials.config()?;
        let name = metadata::name_of(url, &config).map_err(|error| translate(error).at(url))?;
        Ok(Source { name, identity: credentials.identity(&config)?, config })
    }

    pub(crate) async fn find(&self) -> Result<Cluster> {
        Cluster::find(&self.name, &self.config, &self.identity).await.map_err(translate)
    }
}

impl Request {
    fn name<'a>(&'a self, settings: &'a Settings) -> &'a str {
        settings.source_name.as_ref().unwrap_or(&self.source.name)
    }

    pub(crate) fn check_target(&self, settings: &Settings) -> Result<()> {
        settings.check_target(&self.target)?;
        let reason = "a secure cluster's image holds the keys of its delegation tokens, so in an object store its \
                      repository must be encrypted; add --key-file";
        let is_exposed = self.source.identity.is_secure() && self.target.store.objects().is_some();
        if is_exposed && settings.access.secret.is_none() { Err(self.target.refusal(reason)) } else { Ok(()) }
    }

    pub(crate) fn check_is_elsewhere(&self, cluster: &Cluster) -> Result<()> {
        let Cluster::Later(cluster) = cluster else { return Ok(()) };
        let reason =
            "it could not be read without the very metadata that it is to hold; name a target outside this cluster";
        // Two clusters can have one nameservice's name, so only addresses count.
        let servers = self.target.store.cluster().map(|its| its.namenodes()).unwrap_or_default();
        let is_within = servers.iter().any(|server| cluster.hdfs_urls().contains(&format!("hdfs://{server}")));
        if is_within { Err(self.target.refusal(reason)) } else { Ok(()) }
    }
}

impl Held {
    pub(crate) fn of(record: &PointRecord) -> Option<Held> {
        let held = serde_json::from_value::<Held>(record.detail.clone()).ok();
        held.filter(|it| record.kind == repository::NAMENODE && it.format == FORMAT && it.first > 0)
    }

    /// The last of its edits, or its image's if it has none.
    pub fn last(&self) -> u64 {
        self.position.last
    }

    /// Otherwise its edits are only numbered from each image on.
    pub fn has_txids(&self) -> bool {
        !self.storage.layout.is_of_hadoop1()
    }

    fn image_name(&self) -> Name {
        Name::own(metadata::image_name(self.checkpoint))
    }

    /// Retention would take another file system's points for newer ones of this, and let these go.
    pub(crate) fn check_is_of(&self, now: &Storage) -> Result<()> {
        let cause = format!(
            "refused: the NameNode has {now}, and the points are of {}: it has been formatted, or is another one. \
             Restore it from them, or if that was meant back it up under a new --source-name",
            self.storage
        );
        if now.is_of_the_same_file_system(&self.storage) { Ok(()) } else { Err(Error::new(ErrorKind::Refused, cause)) }
    }
}

pub(crate) fn translate(error: metadata::Error) -> Error {
    use metadata::ErrorKind::*;
    let kind = match error.kind {
        Invalid => ErrorKind::Invalid,
        Unreachable => ErrorKind::Unreachable,
        Denied => ErrorKind::Denied,
        Changed => ErrorKind::Changed,
        Damaged => ErrorKind::Corrupt,
        Other => ErrorKind::Other,
    };
    Error::new(kind, error)
}
