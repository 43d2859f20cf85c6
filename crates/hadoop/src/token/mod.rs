//! Tokens: secrets that a server hands out, and later takes in place of a Kerberos ticket.

mod wallet;

use std::fmt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;

use hadoop_native::security::user::{self, Credentials, SerializedFormat};

use crate::writable::{put_bytes, take_bytes};
use crate::{Address, Config, ConfigError, Dialer};
pub use wallet::Edition;
pub(crate) use wallet::Wallet;

/// A delegation token or a block token. A cluster without block tokens sends and expects the default, empty one.
#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
#[prost(skip_debug)]
pub struct Token {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub identifier: Bytes,
    #[prost(bytes = "bytes", required, tag = 2)]
    pub password: Bytes,
    #[prost(string, required, tag = 3)]
    pub kind: String,
    #[prost(string, required, tag = 4)]
    pub service: String,
}

impl Token {
    pub fn is_empty(&self) -> bool {
        self.identifier.is_empty()
    }

    /// The form that Hadoop's web servers take. It contains the password.
    pub(crate) fn to_url_string(&self) -> String {
        let mut writable = Vec::new();
        for field in [&self.identifier, &self.password, self.kind.as_bytes(), self.service.as_bytes()] {
            put_bytes(&mut writable, field);
        }
        BASE64_URL_SAFE_NO_PAD.encode(writable)
    }

    pub fn from_url_string(text: &str) -> Option<Token> {
        let writable = BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()?;
        let rest = &mut &writable[..];
        let (identifier, password) = (take_bytes(rest)?.to_vec().into(), take_bytes(rest)?.to_vec().into());
        let mut text = || String::from_utf8(take_bytes(rest)?.into()).ok();
        Some(Token { identifier, password, kind: text()?, service: text()? })
    }

    /// The service under which Java looks for a server's token.
    pub async fn service_at(server: &Address, dialer: &Dialer, config: &Config) -> Result<String, ConfigError> {
        let by_ip = config.flag("hadoop.security.token.service.use_ip")?.unwrap_or(true);
        let resolved = dialer.resolve(&server.host, server.port).await.unwrap_or_default();
        let ip = resolved.into_iter().min_by_key(|it| it.is_ipv6()).filter(|_| by_ip);
        Ok(ip.map_or_else(|| server.to_string(), |ip| ip.to_string()))
    }

    /// Reads a token file in either of Hadoop's formats.
    pub fn read_all(file: &[u8]) -> std::io::Result<Vec<Token>> {
        let own = |token: &user::Token| Token {
            identifier: Bytes::copy_from_slice(token.identifier()),
            password: Bytes::copy_from_slice(token.password()),
            kind: token.kind().to_owned(),
            service: token.service().to_owned(),
        };
        Ok(Credentials::from_bytes(file)?.tokens().iter().map(own).collect())
    }

    /// A token file that every release of Hadoop reads. Of two tokens for one service, it has the later.
    pub fn write_all(tokens: &[Token]) -> Vec<u8> {
        let mut credentials = Credentials::new();
        for Token { identifier, password, kind, service } in tokens {
            credentials.add_token(service, user::Token::new(identifier.to_vec(), password.to_vec(), kind, service));
        }
        credentials.to_bytes(SerializedFormat::Writable)
    }

    /// Whom a delegation token stands for. Its identifier starts with a version of 0, then this name.
    fn owner(&self) -> Option<&str> {
        str::from_utf8(take_bytes(&mut self.identifier.strip_prefix(&[0])?)?).ok()
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("kind", &self.kind).field("service", &self.service).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    #[test]
    fn an_empty_token_still_sends_its_four_required_fields() {
        assert_eq!(Token::default().encode_to_vec(), [0x0a, 0, 0x12, 0, 0x1a, 0, 0x22, 0]);
    }

    #[test]
    fn debug_output_holds_no_secret() {
        let token =
            Token { identifier: "who".into(), password: "secret".into(), kind: "K".into(), service: "S".into() };
        assert_eq!(format!("{token:?}"), r#"Token { kind: "K", service: "S", .. }"#);
    }
}
