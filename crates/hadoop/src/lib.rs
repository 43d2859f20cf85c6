//! What every Hadoop client or server needs: configuration files, an identity, connections, RPC and their security.
//!
//! Nothing here is global to the process, so two clusters that share nothing can be used side by side.

pub mod access;
mod address;
mod aes_ctr;
mod backoff;
mod config;
mod dialer;
#[cfg(feature = "fuzz")]
pub mod fuzz;
pub mod http;
mod identity;
mod kerberos;
pub mod kms;
mod messages;
pub mod rpc;
mod sasl;
pub mod sequence_file;
pub mod small_file;
mod token;
pub mod transfer_sasl;
pub mod writable;
pub mod zookeeper;

pub use address::Address;
pub use aes_ctr::AesCtr;
pub use backoff::Backoff;
pub use config::{Config, ConfigError, parse_size};
pub use dialer::{Dialer, RelayCredential};
pub use identity::{Identity, LoginOptions, Proof};
pub use kerberos::{KerberosError, KerberosOptions, principal_on};
pub use sasl::{Exchange, ExchangeError, KerberosService, LARGEST_MESSAGE, Layer, SaslError};
pub use token::{Edition, Token};
