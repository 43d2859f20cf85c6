//! The delegation tokens that a WebHDFS client asks for: one to show DataNodes, and those for other processes.

use std::sync::Arc;

use super::{Client, get, json};
use crate::Result;

impl Client {
    /// Unless it is shown a token, a secure NameNode makes one for each redirect, and keeps them all for a day.
    pub(super) async fn datanode_token(&self, refused: Option<&Arc<str>>) -> Result<Option<Arc<str>>> {
        let service = &self.0.service;
        if !service.identity.is_secure() || service.given_token().await.is_some() || !self.is_namenode().await? {
            return Ok(None);
        }
        let mut own = self.0.own_token.lock().await;
        if own.is_none() || own.as_ref() == refused {
            let reply: json::TokenReply = self.ask(get("GETDELEGATIONTOKEN", "/")).await?;
            *own = reply.token.map(|token| token.url_string.into());
        }
        Ok(own.clone())
    }

    /// For processes that have no Kerberos ticket. `renewer` is a principal.
    pub async fn delegation_tokens(&self, renewer: &str) -> Result<Vec<hadoop::Token>> {
        if !self.0.service.identity.is_secure() {
            return Ok(Vec::new());
        }
        let reply: json::TokenReply = self.ask(get("GETDELEGATIONTOKEN", "/").with("renewer", renewer)).await?;
        let token = reply.token.and_then(|token| hadoop::Token::from_url_string(&token.url_string));
        Ok(Vec::from_iter(token.map(|token| hadoop::Token { service: self.servers().join(","), ..token })))
    }
}
