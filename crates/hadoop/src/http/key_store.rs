//! A host's own certificate and key, and a web server's TLS settings from `ssl-server.xml`.

use std::sync::Arc;

use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use sha1::{Digest, Sha1};

use super::trust::{JKS_MAGIC, jks_entries, number, trust_store};
use crate::{Config, ConfigError, small_file};

const SHA1_BYTES: usize = 20;

pub(super) type Keyed = (Vec<CertificateDer<'static>>, Vec<u8>);

pub fn server_tls_settings(config: &Config) -> Result<ServerConfig, ConfigError> {
    let name = config.get("dfs.https.server.keystore.resource")?.unwrap_or_else(|| "ssl-server.xml".into());
    let (file, failed) = (config.sibling(&name)?, |problem: String| ConfigError::Tls { problem });
    let setting = |key: &str| file.get(&format!("ssl.server.{key}"));
    let required = |key: &str| setting(key)?.ok_or_else(|| failed(format!("ssl.server.{key} is not set in {name}")));
    let (location, password) = (required("keystore.location")?, required("keystore.password")?);
    let key_password = setting("keystore.keypassword")?.unwrap_or_else(|| password.clone());
    let (chain, key) = key_store(&location, &password, &key_password)
        .map_err(|problem| failed(format!("the key store {location} {problem}")))?;

    #[allow(deprecated, reason = "ring lacks only post-quantum key exchange, as do the JDKs that Hadoop runs on")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut clients = WebPkiClientVerifier::no_client_auth();
    let needs_auth = "dfs.client.https.need-auth";
    if config.flag(needs_auth)?.or(file.flag(needs_auth)?) == Some(true) {
        let (location, mut authorities) = (required("truststore.location")?, RootCertStore::empty());
        let trusted = trust_store(&location, &setting("truststore.password")?.unwrap_or_default());
        authorities
            .add_parsable_certificates(trusted.map_err(|it| failed(format!("the trust store {location} {it}")))?);
        let verifier = WebPkiClientVerifier::builder_with_provider(authorities.into(), provider.clone()).build();
        clients = verifier.map_err(|error| failed(error.to_string()))?;
    }
    ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|it| it.with_client_cert_verifier(clients).with_single_cert(chain, PrivateKeyDer::Pkcs8(key.into())))
        .map_err(|error| failed(format!("the key in {location} cannot be used ({error})")))
}

pub(super) fn key_store(location: &str, password: &str, key_password: &str) -> Result<Keyed, String> {
    let store = small_file::read(location).map_err(|cause| format!("cannot be read ({cause})"))?;
    let keyless = "has no private key";
    if let Some(entries) = store.strip_prefix(JKS_MAGIC) {
        let mut entries = jks_entries(entries).into_iter().flatten();
        let (sealed, chain) = entries.find_map(|it| Some((it.sealed_key?, it.chain))).ok_or(keyless)?;
        return Ok((chain, unseal(sealed, key_password).ok_or("has a key that its password does not open")?));
    }
    let store = KeyStore::from_pkcs12(&store, password, Pkcs12ImportPolicy::Strict)
        .map_err(|cause| format!("cannot be opened as JKS or PKCS12 ({cause})"))?;
    let (_, own) = store.private_key_chain().ok_or(keyless)?;
    Ok((own.certs().iter().map(|it| it.as_der().to_vec().into()).collect(), own.key().as_der().to_vec()))
}

/// JKS hides a key under a chain of SHA-1 digests of the password, between a salt and a check.
fn unseal(mut sealed: &[u8], password: &str) -> Option<Vec<u8>> {
    let mut fields = der_contents(&mut sealed)?;
    let (_algorithm, data) = (der_contents(&mut fields)?, der_contents(&mut fields)?);
    let (salt, rest) = data.split_at_checked(SHA1_BYTES)?;
    let (hidden, check) = rest.split_last_chunk::<SHA1_BYTES>()?;
    let password = Vec::from_iter(password.encode_utf16().flat_map(u16::to_be_bytes));
    let digest = |bytes: &[u8]| Sha1::digest([&password[..], bytes].concat()).to_vec();
    let stream = std::iter::successors(Some(digest(salt)), |last| Some(digest(last))).flatten();
    let key = Vec::from_iter(hidden.iter().zip(stream).map(|(byte, mask)| byte ^ mask));
    (digest(&key) == check).then_some(key)
}

fn der_contents<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (_tag, first) = (number(rest, 1)?, number(rest, 1)?);
    let length = if first < 0x80 { first } else { number(rest, first - 0x80)? };
    rest.split_off(..length)
}
