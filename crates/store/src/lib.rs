//! One interface to the places that hold trees of files, and one module for each kind of place.

mod depot;
mod entry;
mod error;
mod hdfs;
mod hftp;
mod interface;
mod lines;
mod listing;
mod local;
mod objects;
mod path;
mod place;
mod raw;
mod saved;
mod secrets;
mod snapshots;
mod url;
mod viewfs;
mod web;

pub use ::hdfs::BlockDigest;
pub use ::hdfs::checksum::{Piece, Scheme, WholeCrc};
pub use depot::{Depot, LONGEST_OBJECT, Listed, ObjectLock};
pub use entry::{AclClass, AclEntry, Described, Entry, Extended, Kind, Layout, ON_DISK, REPLICATED, Time};
pub use error::{Error, ErrorKind, Result};
pub use interface::{Abilities, Blueprint, Detail, File, Limit, Pages, Pieces, Resource, Setting, Store, Upload};
pub use lines::read_lines;
pub use listing::Listing;
pub use objects::{NewObject, Objects};
pub use path::{Name, Path};
pub use place::Place;
pub use raw::{RAW_XATTRS, RawView, Zone};
pub use saved::{Clock, SavedListing};
pub use secrets::{refuse_secret, without_secrets};
pub use snapshots::{Difference, SnapshotKeeper, Snapshots};
pub use url::{Credentials, resolve};
