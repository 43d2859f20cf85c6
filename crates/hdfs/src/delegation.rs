//! Delegation tokens, for processes that are to act as this user and have no Kerberos ticket.

use hadoop::Token;

use crate::messages::Named;
use crate::{Client, Result};

messages! {
    TokenReply {
        1 token: Option<Token> = (message, optional),
    }
}

impl Client {
    /// The NameNode's and, if there is one, the key server's. `renewer` is a principal.
    pub async fn delegation_tokens(&self, renewer: &str) -> Result<Vec<Token>> {
        if !self.0.identity.is_secure() {
            return Ok(Vec::new());
        }
        let TokenReply { token } = self.call("getDelegationToken", Named { name: renewer.into() }).await?;
        let Some(token) = token else { return Ok(Vec::new()) };
        let mut tokens = vec![Token { service: self.token_service().await?, ..token }];
        // Most jobs meet no encryption zone, and must not depend on the key server.
        if let Ok(kms) = self.kms().await {
            let unserved =
                |error: &_| tracing::warn!("files in encryption zones will fail, for want of a token: {error}");
            tokens.extend(kms.delegation_token(renewer).await.inspect_err(unserved));
        }
        Ok(tokens)
    }

    async fn token_service(&self) -> Result<String> {
        let (shared, name) = (&self.0, self.0.authority.split(':').next().unwrap_or_default());
        match shared.namenode.addresses().next() {
            Some(only) if shared.config.list(&format!("dfs.ha.namenodes.{name}"))?.is_empty() => {
                Ok(Token::service_at(only, &shared.dialer, &shared.config).await?)
            }
            _ => Ok(format!("ha-hdfs:{name}")),
        }
    }
}
