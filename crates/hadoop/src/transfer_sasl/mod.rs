//! The SASL handshake that precedes data transfer with a DataNode, and the protected streams that follow it.

mod handshake;
mod reader;
mod writer;

use std::{fmt, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::sasl::{Digest, Protections};
use crate::{Config, ConfigError, Identity, SaslError, Token};

/// The names under which every DataNode answers.
const SERVICE: &str = "hdfs";
const HOST: &str = "0";
/// Only root can listen below this port, which Hadoop takes as proof of who a DataNode is.
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

pub type ReadHalf = Box<dyn AsyncRead + Send + Sync + Unpin>;
/// It may keep back the end of what was written until it is flushed.
pub type WriteHalf = Box<dyn AsyncWrite + Send + Sync + Unpin>;

/// What `getDataEncryptionKey` returns, on a cluster whose server defaults say `encryptDataTransfer`.
#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub struct DataEncryptionKey {
    /// Signed in Java, and so in the handshake.
    #[prost(uint32, tag = 1)]
    pub id: u32,
    #[prost(string, tag = 2)]
    pub block_pool: String,
    #[prost(bytes = "bytes", tag = 3)]
    pub nonce: Bytes,
    #[prost(bytes = "bytes", tag = 4)]
    pub key: Bytes,
    /// Milliseconds since the epoch.
    #[prost(uint64, tag = 5)]
    pub expires: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Ask the NameNode for a new key and connect again.
    #[error("the DataNode does not know the data encryption key, which has probably expired ({0})")]
    ExpiredKey(String),

    /// Ask the NameNode for the block's locations again, which brings a new token.
    #[error("the DataNode refused the block token, which has probably expired ({0})")]
    ExpiredToken(String),

    #[error("the DataNode refused the SASL handshake ({0}); see its log")]
    Refused(String),

    #[error(
        "the DataNode did not take part in the SASL handshake; check dfs.data.transfer.protection against the \
         cluster's own configuration"
    )]
    NotSasl,

    #[error(transparent)]
    Sasl(#[from] SaslError),

    #[error(transparent)]
    Io(#[from] io::Error),
}

/// When and how one cluster's DataNode connections are protected.
#[derive(Clone, Debug)]
pub struct Policy {
    /// `None` where the configuration rules out a handshake by block token.
    protections: Option<Protections>,
}

impl Policy {
    pub fn new(identity: &Identity, config: &Config) -> Result<Policy, ConfigError> {
        const KEY: &str = "dfs.data.transfer.protection";
        // A secure DataNode on an unprivileged port starts only with SASL or with this key.
        let exempt = config.get(KEY)?.is_none() && config.flag("ignore.secure.ports.for.testing")? == Some(true);
        let protections = Protections::new(KEY, config)?;
        Ok(Policy { protections: (identity.is_secure() && !exempt).then_some(protections) })
    }

    /// Makes whichever handshake the DataNode on `port` expects, if any. The caller sets the time limit.
    ///
    /// `key` must be given if the cluster encrypts data transfer. `token` is that of the block to be read or written.
    pub async fn open(
        &self,
        socket: TcpStream,
        port: u16,
        token: &Token,
        key: Option<&DataEncryptionKey>,
    ) -> Result<(ReadHalf, WriteHalf), Error> {
        let (reader, writer) = socket.into_split();
        let digest = match (key, &self.protections) {
            (Some(key), _) => {
                let user = format!("{} {} {}", key.id as i32, key.block_pool, BASE64_STANDARD.encode(&key.nonce));
                Digest::new(SERVICE, HOST, user, &key.key, Protections::privacy("dfs.encrypt.data.transfer"))
            }
            (None, Some(protections)) if port >= FIRST_UNPRIVILEGED_PORT && !token.is_empty() => {
                Digest::with_token(SERVICE, HOST, token, protections.clone())
            }
            _ => return Ok((Box::new(reader), Box::new(writer))),
        };
        handshake::shake(digest, reader, writer).await
    }
}

impl fmt::Debug for DataEncryptionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataEncryptionKey").field("id", &self.id).finish_non_exhaustive()
    }
}
