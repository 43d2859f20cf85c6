//! HBase tables in a repository, and their way to another cluster.
//!
//! A point has a snapshot of each table and each of its files. Its log has the tables' entries from just before those
//! snapshots on: first in the point, and then in its tail.

mod berth;
pub mod diff;
mod doubts;
pub mod drill;
mod ferry;
mod log;
mod marks;
pub mod migrate;
mod replay;
pub mod restore;
mod run;
mod scratch;
mod shelf;
mod site;
mod snapshot;
pub mod spread;
mod verify;

use std::collections::BTreeMap;

use copy::Bandwidth;
use hbase::manifest::{DESCRIPTION, MANIFEST, Manifest};
use hbase_archive::now;
use repository::PointRecord;
use serde::{Deserialize, Serialize};
use store::{Detail, Error, ErrorKind, Name, Place, Result};

pub use self::log::{Log, Reach, follow};
pub(crate) use self::log::{Mark, probe_logs, unlogged};
pub use self::run::{BackedUp, back_up};
pub use self::site::{Site, is_a_url, locate};
pub(crate) use self::verify::verify;
use crate::Commands;
use crate::retention::Retention;
use crate::stored::Settings;

const FORMAT: u32 = 1;
const FILES_AT_ONCE: usize = 8;
/// A table has this attribute until it is whole, and a scratch table for good.
const UNFINISHED: &str = "howdah.restoring";

pub struct Request {
    pub source: Site,
    pub target: Place,
    pub commands: Commands,
    pub pin: bool,
    pub bandwidth: Bandwidth,
    pub retention: Retention,
    pub dry_run: bool,
}

/// What a point's record says of its files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tables {
    format: u32,
    pub url: String,
    pub cluster: String,
    /// Whether the files were in an encryption zone.
    is_encrypted: bool,
    /// By their names.
    pub tables: BTreeMap<String, Saved>,
    /// How many records of its log are in the point itself.
    records: u64,
    /// Where those end.
    mark: Mark,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    pub files: u64,
    pub bytes: u64,
    /// Whether its writes skip the log, by its schema.
    is_unlogged: bool,
    identity: Identity,
}

/// No log shows a table or a family being emptied or replaced, and this changes if one is.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Identity {
    /// When it was last created, enabled or disabled.
    since: i64,
    is_disabled: bool,
    /// The name of the file that has its schema, which each change renumbers.
    descriptor: String,
}

impl Request {
    fn name(&self, settings: &Settings) -> String {
        settings.source_name.clone().unwrap_or_else(|| self.source.location.to_string())
    }

    pub(crate) fn check_target(&self, settings: &Settings, root: &store::Entry) -> Result<()> {
        let reason = "its files are in an encryption zone, so its repository must be encrypted; add --key-file";
        if root.is_encrypted && settings.access.secret.is_none() {
            return Err(self.source.refusal(reason));
        }
        settings.check_target(&self.target)
    }
}

impl Tables {
    pub(crate) fn of(record: &PointRecord) -> Option<Tables> {
        let held = serde_json::from_value::<Tables>(record.detail.clone()).ok();
        held.filter(|it| record.kind == repository::HBASE && it.format == FORMAT)
    }

    /// Retention would take another cluster's points for newer ones of this, and let these go.
    fn of_parent(record: &PointRecord, cluster: &str) -> Result<Tables> {
        let problem = match Tables::of(record) {
            Some(held) if held.cluster == cluster => return Ok(held),
            Some(_) => "its points are of another cluster, or of one that has been set up anew",
            None => "its points are of another kind, or of a later howdah",
        };
        Err(Error::new(ErrorKind::Refused, format!("refused: {problem}; give another --source-name"))
            .at(&record.source))
    }
}

/// The name in a point of one of a snapshot's two files.
fn snapshot_file(table: &str, file: &str) -> Name {
    Name::own(format_args!("snapshot,{},{file}", table.replace([':', '/'], ",")))
}

async fn read_all(file: &Place) -> Result<Vec<u8>> {
    file.read(&file.entry(Detail::Brief).await?).await
}

fn parse_manifest([description, manifest]: &[Vec<u8>; 2], place: &Place) -> Result<Manifest> {
    let cause = "the snapshot's manifest makes no sense, or its regions leave a hole or overlap";
    Manifest::parse(description, manifest).ok_or_else(|| place.error(ErrorKind::Corrupt, cause))
}

async fn manifest_in(tree: &Place, table: &str) -> Result<Manifest> {
    let [description, manifest] = [DESCRIPTION, MANIFEST].map(|file| tree.child(&snapshot_file(table, file)));
    parse_manifest(&[read_all(&description).await?, read_all(&manifest).await?], &manifest)
}

fn timestamp(millis: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(millis).unwrap_or_default()
}

/// For the names of what is howdah's own on a cluster.
fn token(text: impl std::fmt::Display) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.to_string().as_bytes()))
}

fn other(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Other, error)
}
