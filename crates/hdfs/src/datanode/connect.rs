//! Opens a connection to a DataNode's data transfer port, with whichever protection the cluster uses.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hadoop::transfer_sasl::{self, DataEncryptionKey, Policy};
use hadoop::{Config, ConfigError, Identity, SaslError};
use tokio::sync::Mutex;

use super::Fault;
use super::connection::{Connection, in_time};
use crate::messages::{Empty, Node, Status, Token, TransferKeyReply};
use crate::{Client, Error, Result};

pub(crate) struct TransferSecurity {
    policy: Policy,
    /// Locked while it is fetched, so that connections which open together ask once.
    key: Mutex<Option<Arc<DataEncryptionKey>>>,
}

impl TransferSecurity {
    pub fn new(identity: &Identity, config: &Config) -> Result<TransferSecurity, ConfigError> {
        Ok(TransferSecurity { policy: Policy::new(identity, config)?, key: Mutex::default() })
    }
}

impl Client {
    pub(super) async fn connect(&self, node: &Node, token: &Token) -> Result<Connection, Fault> {
        let key = self.transfer_key(None).await?;
        let connected = match self.connect_with(node, token, key.as_deref()).await {
            Err(transfer_sasl::Error::ExpiredKey(_)) => {
                self.connect_with(node, token, self.transfer_key(key).await?.as_deref()).await
            }
            connected => connected,
        };
        connected.map_err(|error| fault_of(node, error))
    }

    async fn connect_with(
        &self,
        node: &Node,
        token: &Token,
        key: Option<&DataEncryptionKey>,
    ) -> Result<Connection, transfer_sasl::Error> {
        let (shared, timeout) = (&self.0, self.0.settings.socket_timeout);
        let port = u16::try_from(node.id.transfer_port).map_err(io::Error::other)?;
        let socket = shared.dialer.connect(self.host_of(node), port).await?;
        let handshake = async { Ok(shared.transfer_security.policy.open(socket, port, token, key).await) };
        let (reader, writer) = in_time(timeout, handshake).await??;
        Ok(Connection::new(reader, writer, timeout))
    }

    /// The cluster's key for data transfer, if it has one. It is fetched anew once expired, or `refused` by a DataNode.
    async fn transfer_key(&self, refused: Option<Arc<DataEncryptionKey>>) -> Result<Option<Arc<DataEncryptionKey>>> {
        if !self.server_defaults().await?.encrypts_transfer {
            return Ok(None);
        }
        let mut held = self.0.transfer_security.key.lock().await;
        let has_expired = |key: &DataEncryptionKey| UNIX_EPOCH + Duration::from_millis(key.expires) < SystemTime::now();
        if held.as_deref().is_none_or(has_expired) || *held == refused {
            let TransferKeyReply { key } = self.call("getDataEncryptionKey", Empty {}).await?;
            *held = Some(Arc::new(key.ok_or(Error::Unexpected("encrypts data transfer, but gave no key for it"))?));
        }
        Ok(held.clone())
    }

    pub(crate) fn host_of<'a>(&self, node: &'a Node) -> &'a str {
        if self.0.settings.use_datanode_hostname { &node.id.host } else { &node.id.ip }
    }
}

fn fault_of(node: &Node, error: transfer_sasl::Error) -> Fault {
    use transfer_sasl::Error::*;
    match error {
        Io(error) => Fault::Network(error),
        // A reader then locates the block again, which brings a new token.
        ExpiredToken(message) => Fault::Refused { status: Status::BadToken as i32, message },
        ExpiredKey(_) | Refused(_) => Fault::Refused { status: Status::Error as i32, message: error.to_string() },
        Sasl(SaslError::Broken(_)) => Fault::garbled(error),
        Sasl(SaslError::ProtectionMismatch { .. }) | NotSasl => {
            Fault::Final(Error::Protection { node: node.to_string(), cause: error })
        }
    }
}
