//! Hadoop's protobuf RPC, version 9: many calls in flight on one connection, with retries and failover.

mod client;
mod connection;
mod error;
mod fault;
mod frame;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod handshake;
mod login;
mod messages;
pub mod serve;
mod server;
mod servers;
mod settings;
mod wrapping;

pub use client::Client;
pub use error::Error;
pub use settings::{first_contact_backoff, outage_backoff};

/// One of the protocols that a Hadoop server speaks.
#[derive(Clone, Copy, Debug)]
pub struct Service {
    /// Such as `org.apache.hadoop.hdfs.protocol.ClientProtocol`.
    pub protocol: &'static str,
    pub version: u64,
    /// The key that holds the server's Kerberos principal, such as `dfs.namenode.kerberos.principal`.
    pub principal_key: &'static str,
}
