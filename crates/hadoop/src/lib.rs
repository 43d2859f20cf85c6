//! What every Hadoop client needs: configuration files, an identity, connections and RPC.
//!
//! Nothing here is global to the process, so two clusters that share nothing can be used side by side.

mod address;
mod backoff;
mod config;
mod dialer;
mod identity;
pub mod rpc;

pub use address::Address;
pub use backoff::Backoff;
pub use config::{Config, ConfigError};
pub use dialer::Dialer;
pub use identity::Identity;
