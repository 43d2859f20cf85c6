//! The fields of HDFS's protobuf messages that this client uses.

mod blocks;
mod calls;
mod edits;
mod health;
mod inodes;
mod snapshots;
mod transfer;

pub use blocks::*;
pub use calls::*;
pub use edits::*;
pub use health::*;
pub use inodes::*;
pub use snapshots::*;
pub use transfer::*;
