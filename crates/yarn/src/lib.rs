//! Runs a program on YARN as its own ApplicationMaster, and keeps its workers in containers. It does not know what they do.

#[macro_use(messages)]
extern crate hadoop;

mod attempt;
mod client;
mod containers;
mod ids;
mod launch;
mod managers;
mod messages;
mod staging;

pub use attempt::Attempt;
pub use client::{Client, Submission};
pub use launch::Launch;
pub use managers::{configure, is_configured, renewer};
pub use messages::{ApplicationId, FinalStatus, Report, State};
pub use staging::Staging;

use store::{Error, ErrorKind};

fn failed(error: hadoop::rpc::Error) -> Error {
    let kind = match &error {
        hadoop::rpc::Error::Remote { .. } if error.is("AccessControlException") => ErrorKind::Denied,
        hadoop::rpc::Error::Remote { .. } => ErrorKind::Invalid,
        _ => ErrorKind::Unreachable,
    };
    Error::new(kind, error).at("YARN")
}
