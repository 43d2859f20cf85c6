//! Exchanges with one DataNode, or one pipeline, about one block.

mod connect;
mod connection;
mod digest;
mod feed;
#[cfg(feature = "fuzz")]
pub(crate) mod fuzz;
mod packet;
mod pool;
mod read;
mod suspects;
mod visible;
mod write;

use std::io;

pub(crate) use connect::TransferSecurity;
pub(crate) use digest::{Method, digest, group_digest};
pub(crate) use feed::Feed;
pub(crate) use pool::Pool;
pub(crate) use read::ReplicaReader;
pub(crate) use suspects::Suspects;
pub(crate) use visible::visible_length;
pub(crate) use write::{Opening, Pipeline};

use crate::checksum::Mismatch;
use crate::messages::{BlockReplyHeader, Status};

/// Why one exchange failed. Another DataNode may do better.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Network(#[from] io::Error),

    #[error("it answered {}", describe_refusal(*.status, .message))]
    Refused { status: i32, message: String },

    #[error(transparent)]
    Corrupt(#[from] Mismatch),

    /// No DataNode will do better.
    #[error(transparent)]
    Final(#[from] crate::Error),
}

impl Fault {
    pub fn is_silence(&self) -> bool {
        matches!(self, Fault::Network(error) if error.kind() == io::ErrorKind::TimedOut)
    }

    fn garbled(what: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Fault {
        Fault::Network(io::Error::new(io::ErrorKind::InvalidData, what))
    }

    fn unless_success(reply: BlockReplyHeader) -> Result<BlockReplyHeader, Fault> {
        if reply.status == Status::Success as i32 {
            return Ok(reply);
        }
        Err(Fault::Refused { status: reply.status, message: reply.message })
    }
}

fn describe_refusal(status: i32, message: &str) -> String {
    let status = match Status::try_from(status) {
        Ok(Status::BadChecksum) => "that bytes arrived damaged",
        Ok(Status::BadToken) => "that the block token is not valid",
        Ok(Status::Restarting) => "that it is restarting",
        _ => "with an error",
    };
    if message.is_empty() { status.to_owned() } else { format!("{status}: {message}") }
}
