//! A NameNode's own records: images, edit logs, and the servers that hand them out.
//!
//! No call that this crate sends carries an epoch, since that would fence the active NameNode.

mod calls;
mod cluster;
pub mod edits;
mod error;
mod fetch;
pub mod image;
mod locate;
mod log;
mod old_rpc;
mod storage;
mod web;

pub use calls::JOURNALNODE;
pub use cluster::{Cluster, Hadoop1, NameNode, Nameservice, Survey};
pub use error::{Error, ErrorKind, Result};
pub use fetch::{Fetch, Incoming};
pub use locate::{SCHEME, is_a_url, name_of, quorum, web_url};
pub use log::{Log, Segment};
pub use storage::{Storage, escaped, image_name, segment_name, segment_range};
pub use web::{Download, Web};
