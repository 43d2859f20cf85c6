//! Who may read: whoever has the token or, where there is none, this machine.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio_rustls::TlsAcceptor;

pub(super) struct Access {
    pub token: Option<Token>,
    pub tls: Option<TlsAcceptor>,
}

/// These hashes compare in constant time, and hide the token's length too.
#[derive(PartialEq)]
pub(super) struct Token(blake3::Hash);

#[derive(Debug, PartialEq)]
pub(super) enum Refusal {
    WrongToken,
    ForeignHost,
}

impl Access {
    pub fn refusal(&self, headers: &HeaderMap) -> Option<Refusal> {
        match &self.token {
            Some(token) => {
                let offered = headers.get(AUTHORIZATION).and_then(Token::offered);
                (offered.as_ref() != Some(token)).then_some(Refusal::WrongToken)
            }
            // Any web site can point its own name at 127.0.0.1, and the browser then lets it read the answers.
            None => (!headers.get(HOST).is_some_and(names_loopback)).then_some(Refusal::ForeignHost),
        }
    }
}

impl Token {
    pub fn new(text: &[u8]) -> Result<Token, &'static str> {
        if !text.iter().all(|byte| (b' '..=b'~').contains(byte)) {
            return Err("the token is not one line of printable ASCII");
        }
        match text.len() {
            ..16 => Err("the token has fewer than 16 characters"),
            1025.. => Err("the token has more than 1024 characters"),
            _ => Ok(Token(blake3::hash(text))),
        }
    }

    /// As a bearer's, or as the password of any user.
    fn offered(authorization: &HeaderValue) -> Option<Token> {
        let (scheme, credentials) = authorization.to_str().ok()?.split_once(' ')?;
        let text = match scheme.to_ascii_lowercase().as_str() {
            "bearer" => credentials.into(),
            "basic" => BASE64_STANDARD.decode(credentials.trim()).ok()?.splitn(2, |&it| it == b':').nth(1)?.to_vec(),
            _ => return None,
        };
        Token::new(text.trim_ascii()).ok()
    }
}

pub(super) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

fn names_loopback(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let host = authority.host();
        host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
    })
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderName;

    use super::*;

    fn refusal(token: Option<&str>, name: HeaderName, value: &str) -> Option<Refusal> {
        let access = Access { token: token.map(|text| Token::new(text.as_bytes()).unwrap()), tls: None };
        access.refusal(&HeaderMap::from_iter([(name, value.parse().unwrap())]))
    }

    #[test]
    fn without_a_token_the_host_must_be_loopback() {
        for host in ["localhost", "LocalHost:1", "127.0.0.1:9877", "127.0.1.1", "[::1]:9877"] {
            assert_eq!(refusal(None, HOST, host), None, "{host}");
        }
        for host in ["", "dr.example", "localhost.example:9877", "127.0.0.1.example", "0.0.0.0:9877", "[::]"] {
            assert_eq!(refusal(None, HOST, host), Some(Refusal::ForeignHost), "{host}");
        }
    }

    #[test]
    fn a_token_is_a_bearers_or_any_users_password() {
        let token = "0123456789:abcdef";
        let basic = |pair: String| format!("Basic {}", BASE64_STANDARD.encode(pair));
        let (bare, pasted) = (basic(format!(":{token}")), basic(format!("ann:{token} ")));
        for right in [format!("Bearer {token}"), format!("bearer  {token}"), bare, pasted] {
            assert_eq!(refusal(Some(token), AUTHORIZATION, &right), None, "{right}");
        }
        let (longer, shorter) = (format!("Bearer {token}0"), format!("Bearer {}", &token[..16]));
        for wrong in [longer, shorter, "Bearer ".into(), token.into(), basic("ann:".into()), "Basic !".into()] {
            assert_eq!(refusal(Some(token), AUTHORIZATION, &wrong), Some(Refusal::WrongToken), "{wrong}");
        }
        assert_eq!(refusal(Some(token), HOST, "localhost"), Some(Refusal::WrongToken));
    }
}
