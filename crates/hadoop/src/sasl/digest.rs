//! DIGEST-MD5 (RFC 2831), by which the holder of a token or a key logs in.
//!
//! The cryptography is `hadoop-native`'s. This adds what that leaves out: choosing the protection by the
//! configuration, and refusing messages that are replayed or out of order.

use base64::prelude::{BASE64_STANDARD, Engine};
use hadoop_native::security::DigestSaslSession;
use hadoop_native::security::sasl::SaslSession;

use super::{Mechanism, Protection, Protections, SaslError, broken};

pub(crate) struct Digest {
    session: DigestSaslSession,
    accepted: Protections,
    chosen: Option<Protection>,
    is_complete: bool,
    received: u32,
}

impl Digest {
    pub(crate) fn new(service: &str, host: &str, user: String, password: &[u8], accepted: Protections) -> Digest {
        let session = DigestSaslSession::new(service.into(), host.into(), user, BASE64_STANDARD.encode(password));
        Digest { session, accepted, chosen: None, is_complete: false, received: 0 }
    }

    pub(crate) fn with_token(service: &str, host: &str, token: &crate::Token, accepted: Protections) -> Digest {
        Digest::new(service, host, BASE64_STANDARD.encode(&token.identifier), &token.password, accepted)
    }

    pub(crate) fn is_private(&self) -> bool {
        self.chosen == Some(Protection::Privacy)
    }

    /// The session takes the strongest protection on offer and reads the last of repeated directives, so it is shown
    /// the challenge with our choice added. What it agreed to is checked at the end.
    fn respond_first(&mut self, challenge: &[u8]) -> Result<Vec<u8>, SaslError> {
        let challenge = str::from_utf8(challenge).map_err(broken)?;
        let offered = challenge.split_once("qop=\"").and_then(|(_, rest)| rest.split('"').next()).unwrap_or("auth");
        let chosen = self.accepted.choose(|level| offered.split(',').any(|name| name.trim() == qop(level)))?;
        let narrowed = format!("{challenge},qop=\"{}\"", qop(chosen));
        let (response, _) = self.session.step(Some(narrowed.as_bytes())).map_err(broken)?;
        self.chosen = Some(chosen);
        Ok(response)
    }
}

fn qop(protection: Protection) -> &'static str {
    ["auth", "auth-int", "auth-conf"][protection as usize]
}

impl Mechanism for Digest {
    fn respond(&mut self, challenge: &[u8]) -> Result<Vec<u8>, SaslError> {
        if self.chosen.is_none() {
            return self.respond_first(challenge);
        }
        let (response, is_complete) = self.session.step(Some(challenge)).map_err(broken)?;
        let in_effect = match (self.session.has_security_layer(), self.session.supports_encryption()) {
            (false, _) => Protection::Authentication,
            (true, false) => Protection::Integrity,
            (true, true) => Protection::Privacy,
        };
        if self.chosen != Some(in_effect) {
            return Err(broken("a malformed challenge"));
        }
        self.is_complete = is_complete;
        Ok(response)
    }

    fn protection(&self) -> Option<Protection> {
        self.chosen.filter(|_| self.is_complete)
    }

    fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>, SaslError> {
        self.session.encode(message).map_err(broken)
    }

    /// A message ends with its sequence number, which its signature covers.
    fn unwrap(&mut self, wrapped: &[u8]) -> Result<Vec<u8>, SaslError> {
        if !wrapped.ends_with(&self.received.to_be_bytes()) {
            return Err(broken("a message is out of sequence"));
        }
        self.received = self.received.wrapping_add(1);
        self.session.decode(wrapped).map_err(broken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    const CHALLENGE: &[u8] =
        br#"realm="default",nonce="abc",qop="auth,auth-int,auth-conf",charset=utf-8,cipher="3des",algorithm=md5-sess"#;

    fn digest(configured: &str) -> Digest {
        let mut config = Config::default();
        config.set("level", configured);
        Digest::new("hdfs", "0", "ann".into(), b"secret", Protections::new("level", &config).unwrap())
    }

    #[test]
    fn the_configuration_chooses_the_protection() {
        for (configured, qop) in [("authentication", "auth"), ("integrity", "auth-int"), ("privacy", "auth-conf")] {
            let response = String::from_utf8(digest(configured).respond(CHALLENGE).unwrap()).unwrap();
            assert!(response.contains(&format!(",qop={qop},")), "{response}");
        }
    }

    #[test]
    fn a_server_that_does_not_know_the_password_is_refused() {
        let mut digest = digest("authentication");
        digest.respond(CHALLENGE).unwrap();
        assert_eq!(digest.protection(), None);
        assert!(digest.respond(b"rspauth=00000000000000000000000000000000").is_err());
        assert_eq!(digest.protection(), None);
    }
}
