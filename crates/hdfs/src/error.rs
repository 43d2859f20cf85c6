//! Why an operation failed. The caller knows the path, and adds it.

use hadoop::{ConfigError, kms, rpc, transfer_sasl};

use crate::checksum::Mismatch;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] ConfigError),

    #[error(transparent)]
    Rpc(#[from] rpc::Error),

    #[error(transparent)]
    Kms(#[from] kms::Error),

    /// The configuration and the cluster disagree on how data travels.
    #[error("cannot log in to DataNode {node}: {cause}")]
    Protection { node: String, cause: transfer_sasl::Error },

    /// Another try may work, through other DataNodes or later.
    #[error("{0}; check the DataNodes with `hdfs dfsadmin -report`")]
    DataNodes(String),

    #[error("the DataNodes' disks are full: they have {free} bytes free, and a block needs {block_size}")]
    DisksFull { free: u64, block_size: u64 },

    #[error("block {block} has no good replica ({causes}); see `hdfs fsck`, and restore the file from a copy")]
    Lost { block: String, causes: String },

    #[error("the file changed while it was in use")]
    Changed,

    #[error(
        "the bytes that came over HTTP are not those that the cluster holds: they were damaged on the way, or the \
         file changed; run again, and check the network and any proxy"
    )]
    Garbled,

    #[error("{0} in this host's memory; test the memory")]
    Damaged(#[from] Mismatch),

    #[error("{0} is not supported")]
    Unsupported(&'static str),

    #[error("the erasure coding policy {0} is not supported; use one with the codec rs, rs-legacy or xor")]
    UnknownPolicy(String),

    #[error("the NameNode {0}; see its log")]
    Unexpected(&'static str),
}

impl Error {
    /// Whether the server threw exactly this class, named without its package.
    pub fn is(&self, class: &str) -> bool {
        matches!(self, Error::Rpc(error) if error.is(class))
    }

    /// Whether the server's message has these words. Many of its refusals are plain `IOException`s.
    pub fn says(&self, words: &str) -> bool {
        matches!(self, Error::Rpc(rpc::Error::Remote { message, .. }) if message.contains(words))
    }
}

/// A write fails either because its input did, or because of the cluster.
#[derive(Debug)]
pub enum WriteError<E> {
    Input(E),
    Cluster(Error),
}

impl<E, C: Into<Error>> From<C> for WriteError<E> {
    fn from(error: C) -> Self {
        WriteError::Cluster(error.into())
    }
}
