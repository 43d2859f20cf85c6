//! A client for HBase 2, and the files that its Export writes.
//!
//! A [`Client`] finds the servers through ZooKeeper and makes the master's calls. A [`Table`] finds its regions in
//! `hbase:meta`, and follows them wherever they go while it scans or writes.

#[macro_use(messages)]
extern crate hadoop;

mod access;
mod admin;
mod cell;
mod client;
mod codecs;
mod compare;
mod decoding;
mod dictionary;
mod error;
pub mod export;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod hfile;
pub mod manifest;
mod master;
mod messages;
mod names;
mod regions;
mod rpc;
mod scan;
mod schema;
mod settings;
mod snapshot;
pub mod wal;
mod write;
mod zookeeper;

pub use access::Sight;
pub use cell::{Cell, Cells, Kind, Tag};
pub use client::Client;
pub use compare::{Compared, Comparison, RowDifference};
pub use decoding::Stop;
pub use error::{Error, Result};
pub use hfile::{HFileCheck, HFileReader, Trailer};
pub use names::{Location, TableName, escape, unescape};
pub use regions::{Rows, Table, TableState};
pub use rpc::Service;
pub use scan::{Scan, Scanner};
pub use schema::{Family, Schema};
pub use settings::{SITE_FILE, configure};
pub use write::Batch;
