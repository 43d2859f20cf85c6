//! An HDFS client: NameNode calls, and checksummed reads and writes of blocks. [`web`] does the same over HTTP.
//!
//! Bytes enter and leave as [`checksum::Piece`]s, so the checksums read from one cluster can be written to another.

#[macro_use(messages)]
extern crate hadoop;

mod attributes;
pub mod checksum;
mod client;
mod concat;
mod datanode;
mod delegation;
mod digest;
mod encryption;
mod error;
mod health;
mod inotify;
mod lease;
mod locate;
mod messages;
mod namespace;
mod open;
mod read;
mod replicas;
mod report_delay;
mod settings;
mod snapshot;
mod striped;
pub mod web;
mod write;

pub use attributes::Attributes;
pub use client::Client;
pub use concat::concat_harms_snapshots;
#[cfg(feature = "fuzz")]
pub use datanode::fuzz::PACKETS;
pub use digest::BlockDigest;
pub use encryption::key_version;
pub use error::{Error, Result, WriteError};
pub use health::{DataNode, Role};
pub use inotify::Event;
pub use messages::{
    AclEntry, DiffEntry, FileStatus, FileType, LocatedBlocks, QuotaUsage, ServerDefaults, XAttr, Zone, ZoneDefinition,
};
pub use namespace::{Answer, Namespace, Page};
pub use open::OpenFile;
pub use snapshot::SnapshotDiffs;
pub use write::{FileWriter, NewFile};
