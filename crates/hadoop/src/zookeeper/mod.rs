//! ZooKeeper's wire protocol, for HBase's client and for the election of a NameNode.
//!
//! Its libraries open their own sockets, and so cannot go through a relay. Those that speak Kerberos link its C library at
//! build time, and howdah must start without that.

#[cfg(feature = "fuzz")]
pub mod fuzz;
mod link;
mod record;

pub use self::link::{Grant, Link, Reply};
pub use self::record::{Record, Stat, first_failure, take_bytes};

pub const CREATE: i32 = 1;
pub const DELETE: i32 = 2;
pub const EXISTS: i32 = 3;
pub const GET_DATA: i32 = 4;
pub const SET_DATA: i32 = 5;
pub const SET_ACL: i32 = 7;
pub const PING: i32 = 11;
pub const CHECK: i32 = 13;
pub const MULTI: i32 = 14;
pub const AUTH: i32 = 100;
pub const SASL: i32 = 102;
pub const CLOSE: i32 = -11;

/// The code of a reply.
pub const NO_NODE: i32 = -101;
