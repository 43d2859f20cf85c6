//! The server's side of SPNEGO. Hadoop's client shows its ticket once, and then the cookie that it got for it.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, SET_COOKIE, WWW_AUTHENTICATE};

use super::{NEGOTIATE, SESSION_COOKIE, secret};
use crate::kerberos;

const COOKIE_LIFE: Duration = Duration::from_mins(10);

pub struct Spnego {
    keytabs: Vec<PathBuf>,
    /// Signs cookies, so they end with the process.
    key: [u8; 32],
}

pub struct Admitted {
    pub principal: String,
    /// For the reply.
    pub headers: HeaderMap,
}

impl Spnego {
    pub fn new(keytabs: Vec<PathBuf>) -> Spnego {
        let random = [(); 3].map(|()| uuid::Uuid::new_v4().into_bytes());
        Spnego { keytabs, key: blake3::hash(random.as_flattened()).into() }
    }

    /// Nothing asks for a 401 with `WWW-Authenticate: Negotiate`. This reads files.
    pub fn admit(&self, request: &HeaderMap) -> Result<Option<Admitted>, String> {
        let values = |name| request.get_all(name).iter().filter_map(|value| value.to_str().ok());
        let Some(ticket) = values(AUTHORIZATION).find_map(|value| value.strip_prefix(NEGOTIATE)) else {
            let principal = values(COOKIE).flat_map(|all| all.split([';', ','])).find_map(|it| self.owner_of(it));
            return Ok(principal.map(|principal| Admitted { principal, headers: HeaderMap::new() }));
        };
        let ticket = BASE64_STANDARD.decode(ticket.trim()).map_err(|_| "the ticket is not in base64")?;
        let no_keytab = Err("no keytab is configured".to_owned());
        let tried =
            |outcome: Result<_, String>, keytab: &PathBuf| outcome.or_else(|_| kerberos::accept(keytab, &ticket));
        let kerberos::Accepted { principal, proof, .. } = self.keytabs.iter().fold(no_keytab, tried)?;
        // Java's client looks for these four fields, and for the type.
        let (name, expiry) = (utf8_percent_encode(&principal, NON_ALPHANUMERIC), millis_in(COOKIE_LIFE));
        let claim = format!("u={name}&p={name}&t=kerberos&e={expiry}");
        let mut headers = HeaderMap::new();
        let cookie = format!("{SESSION_COOKIE}\"{claim}&s={}\"; Path=/; HttpOnly", self.sign(&claim));
        headers.insert(SET_COOKIE, secret(cookie));
        if !proof.is_empty() {
            headers.insert(WWW_AUTHENTICATE, secret(format!("{NEGOTIATE}{}", BASE64_STANDARD.encode(proof))));
        }
        Ok(Some(Admitted { principal, headers }))
    }

    fn owner_of(&self, cookie: &str) -> Option<String> {
        let (claim, signature) = cookie.trim().strip_prefix(SESSION_COOKIE)?.trim_matches('"').rsplit_once("&s=")?;
        let field = |name| claim.split('&').find_map(|field| field.strip_prefix(name));
        // Hashes are compared in constant time.
        let is_ours = blake3::Hash::from_hex(signature).ok()? == self.sign(claim);
        let is_fresh = field("e=")?.parse::<u128>().ok()? > millis_in(Duration::ZERO);
        Some(percent_decode_str(field("p=")?).decode_utf8().ok()?.into_owned()).filter(|_| is_ours && is_fresh)
    }

    fn sign(&self, claim: &str) -> blake3::Hash {
        blake3::keyed_hash(&self.key, claim.as_bytes())
    }
}

fn millis_in(later: Duration) -> u128 {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + later).as_millis()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fresh_cookie_with_our_signature_names_anyone() {
        let [ours, theirs] = [(); 2].map(|()| Spnego::new(Vec::new()));
        let cookie = |signer: &Spnego, expiry: u128| {
            let claim = format!("u=a&p=nn%2Fa%40R&t=kerberos&e={expiry}");
            format!(" hadoop.auth=\"{claim}&s={}\"", signer.sign(&claim))
        };
        let later = millis_in(COOKIE_LIFE);
        assert_eq!(ours.owner_of(&cookie(&ours, later)).as_deref(), Some("nn/a@R"));
        for refused in [cookie(&theirs, later), cookie(&ours, 1), cookie(&ours, later).replace("nn%", "jn%")] {
            assert_eq!(ours.owner_of(&refused), None, "{refused}");
        }
    }
}
