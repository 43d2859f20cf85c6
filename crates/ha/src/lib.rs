//! NameNode high availability: a JournalNode, a failover controller, and what an administrator asks of both.
//!
//! The decisions that guard a file system are in `ha_rules`. This crate gives them disks, sockets and time.

pub mod controller;
mod election;
pub mod failover;
mod fencing;
mod formatting;
pub mod journalnode;
mod metrics;
mod nameservice;
mod probes;
mod remote;
pub mod status;
mod zookeeper;

use std::fmt::Display;
use std::net::TcpListener;

use hadoop::Address;
use store::{Error, ErrorKind, Result};

pub use self::formatting::{Formatted, format};
pub use self::nameservice::Nameservice;

fn invalid(cause: impl Display) -> Error {
    Error::new(ErrorKind::Invalid, cause)
}

fn refused(cause: impl Display) -> Error {
    Error::new(ErrorKind::Refused, cause)
}

fn failed(cause: impl Display) -> Error {
    Error::new(ErrorKind::Other, cause)
}

/// `key` is the setting that chose the address.
fn listen(address: &Address, key: &str) -> Result<TcpListener> {
    let advice = format!("stop the daemon that this one replaces, or correct {key}");
    TcpListener::bind((&*address.host, address.port))
        .map_err(|cause| invalid(format_args!("cannot listen on {address}: {cause}; {advice}")))
}
