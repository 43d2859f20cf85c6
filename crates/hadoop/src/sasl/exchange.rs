//! Kerberos for a protocol that carries SASL's messages in its own way, as HBase's does.

use super::{Gssapi, Layer, Mechanism, Protections, SaslError};
use crate::kerberos::target_on;
use crate::{Config, ConfigError, Identity, KerberosError};

/// What the configuration says of the servers of one kind.
pub struct KerberosService {
    principal: String,
    protections: Protections,
}

/// One connection's login.
pub struct Exchange(Gssapi);

#[derive(Debug, thiserror::Error)]
pub enum ExchangeError {
    #[error("its principal is set to {0:?}; write it as SERVICE/_HOST@REALM")]
    Principal(String),

    #[error("it asks for Kerberos, and the configuration does not")]
    NoLogin,

    #[error(transparent)]
    Kerberos(#[from] KerberosError),
}

impl KerberosService {
    /// `_HOST` in the principal stands for the server that is dialed.
    pub fn new(principal: String, protection_key: &'static str, config: &Config) -> Result<Self, ConfigError> {
        Ok(KerberosService { principal, protections: Protections::new(protection_key, config)? })
    }

    /// The bytes are the first message for the server.
    pub async fn begin(&self, identity: &Identity, host: &str) -> Result<(Exchange, Vec<u8>), ExchangeError> {
        let login = identity.kerberos().ok_or(ExchangeError::NoLogin)?;
        let target = target_on(&self.principal, host).await;
        let target = target.ok_or_else(|| ExchangeError::Principal(self.principal.clone()))?;
        let (context, ticket) = login.initiate(target).await?;
        Ok((Exchange(Gssapi::new(context, self.protections.clone())), ticket))
    }
}

impl Exchange {
    pub fn respond(&mut self, challenge: &[u8]) -> Result<Vec<u8>, SaslError> {
        self.0.respond(challenge)
    }

    /// Whether the last response ended it.
    pub fn is_complete(&self) -> bool {
        self.0.protection().is_some()
    }

    /// Nothing if messages go as they are.
    pub fn into_layer(self) -> Result<Option<Layer>, SaslError> {
        Layer::after(Box::new(self.0))
    }
}
