//! Which authorities may vouch for a web server: those of Hadoop's trust store, or else the system's.

use std::sync::Arc;

use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12ImportPolicy};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use super::key_store::{Keyed, key_store};
use crate::{Config, ConfigError, small_file};

pub(super) const JKS_MAGIC: &[u8] = b"\xfe\xed\xfe\xed\0\0\0\x02";
const PRIVATE_KEY_ENTRY: usize = 1;
const DER_SEQUENCE: u8 = 0x30;
pub(super) const ADVICE: &str = "put its authority's certificate in the JKS, PKCS12 or PEM file that \
                      ssl.client.truststore.location names in ssl-client.xml, or in SSL_CERT_FILE";

/// Also what to do about a certificate that these settings refuse.
pub(super) fn tls_settings(config: &Config) -> Result<(ClientConfig, String), ConfigError> {
    settings(config, false)
}

/// For services outside the cluster, which a trust store that was made for the cluster may not know.
pub fn public_tls_settings(config: &Config) -> Result<ClientConfig, ConfigError> {
    Ok(settings(config, true)?.0)
}

/// A store that cannot be used is no error until a certificate needs it: many a configuration names one that is absent.
fn settings(config: &Config, always_trusts_the_system: bool) -> Result<(ClientConfig, String), ConfigError> {
    let file = config.sibling(&config.get("hadoop.ssl.client.conf")?.unwrap_or_else(|| "ssl-client.xml".into()))?;
    let setting = |key| config.get(key)?.map_or_else(|| file.get(key), |value| Ok(Some(value)));
    let (mut authorities, mut advice) = (RootCertStore::empty(), ADVICE.to_owned());
    if let Some(location) = setting("ssl.client.truststore.location")? {
        match trust_store(&location, &setting("ssl.client.truststore.password")?.unwrap_or_default()) {
            Ok(certificates) => _ = authorities.add_parsable_certificates(certificates),
            Err(problem) => advice = format!("the trust store {location} {problem}"),
        }
    }
    if authorities.is_empty() || always_trusts_the_system {
        authorities.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    #[allow(deprecated, reason = "ring lacks only post-quantum key exchange, as do the JDKs that Hadoop runs on")]
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .map_err(|error| ConfigError::Tls { problem: error.to_string() })?;
    let builder = builder.with_root_certificates(authorities);
    let shows_its_own = !always_trusts_the_system && config.flag("hadoop.ssl.require.client.cert")? == Some(true);
    if let Some(location) = setting("ssl.client.keystore.location")?.filter(|_| shows_its_own) {
        let password = setting("ssl.client.keystore.password")?.unwrap_or_default();
        let own =
            key_store(&location, &password, &setting("ssl.client.keystore.keypassword")?.unwrap_or(password.clone()));
        let shown = |(chain, key): Keyed| {
            builder.clone().with_client_auth_cert(chain, PrivateKeyDer::Pkcs8(key.into())).map_err(|it| it.to_string())
        };
        match own.and_then(shown) {
            Ok(settings) => return Ok((settings, advice)),
            Err(problem) => tracing::warn!("no client certificate is shown, since the key store {location} {problem}"),
        }
    }
    Ok((builder.with_no_client_auth(), advice))
}

/// Like Java, this goes by the contents and not by `ssl.client.truststore.type`.
pub(super) fn trust_store(location: &str, password: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let store =
        small_file::read(location).map_err(|cause| format!("cannot be read ({cause}); correct its location"))?;
    let mut certificates = match store.strip_prefix(JKS_MAGIC) {
        Some(entries) => jks_certificates(entries).unwrap_or_default(),
        None => CertificateDer::pem_slice_iter(&store).flatten().collect(),
    };
    if certificates.is_empty() && store.first() == Some(&DER_SEQUENCE) {
        certificates = pkcs12_certificates(&store, password)
            .map_err(|cause| format!("cannot be opened as PKCS12 ({cause}); check ssl.client.truststore.password"))?;
    }
    let empty = "has no certificate that can be read; make it a JKS, PKCS12 or PEM file";
    if certificates.is_empty() { Err(empty.into()) } else { Ok(certificates) }
}

fn pkcs12_certificates(store: &[u8], password: &str) -> p12_keystore::Result<Vec<CertificateDer<'static>>> {
    let store = KeyStore::from_pkcs12(store, password, Pkcs12ImportPolicy::Strict)?;
    let trusted = store.entries().filter_map(|(_, entry)| match entry {
        KeyStoreEntry::Certificate(certificate) => Some(certificate),
        KeyStoreEntry::PrivateKeyChain(chain) => chain.certs().first(),
        KeyStoreEntry::Secret(_) => None,
    });
    Ok(trusted.map(|certificate| certificate.as_der().to_vec().into()).collect())
}

/// A JKS file keeps its certificates in the clear, so its password is not needed.
fn jks_certificates(entries: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    // Of a key's chain, Java trusts the key's own certificate.
    Some(jks_entries(entries)?.into_iter().filter_map(|entry| entry.chain.into_iter().next()).collect())
}

pub(super) struct JksEntry<'a> {
    pub sealed_key: Option<&'a [u8]>,
    pub chain: Vec<CertificateDer<'static>>,
}

pub(super) fn jks_entries(mut rest: &[u8]) -> Option<Vec<JksEntry<'_>>> {
    let rest = &mut rest;
    let mut entries = Vec::new();
    for _ in 0..number(rest, 4)? {
        let (kind, _alias, _date) = (number(rest, 4)?, counted(rest, 2)?, rest.split_off(..8)?);
        let (sealed_key, chain_length) =
            if kind == PRIVATE_KEY_ENTRY { (Some(counted(rest, 4)?), number(rest, 4)?) } else { (None, 1) };
        let certificate = |_| counted(rest, 2).and_then(|_format| Some(counted(rest, 4)?.to_vec().into()));
        entries.push(JksEntry { sealed_key, chain: (0..chain_length).map(certificate).collect::<Option<_>>()? });
    }
    Some(entries)
}

pub(super) fn number(rest: &mut &[u8], width: usize) -> Option<usize> {
    Some(rest.split_off(..width)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

fn counted<'a>(rest: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let count = number(rest, width)?;
    rest.split_off(..count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn certificates_are_read_from_both_kinds_of_entry_and_a_cut_store_gives_none() {
        let entry = |kind: u8, body: &[u8]| [&[0, 0, 0, kind], &b"\0\x01a"[..], &[0; 8], body].concat();
        let key = entry(1, b"\0\0\0\x01K\0\0\0\x02\0\x05X.509\0\0\0\x01A\0\x05X.509\0\0\0\x01B");
        let store = [&[0, 0, 0, 2][..], &key, &entry(2, b"\0\x05X.509\0\0\0\x01C")].concat();
        assert_eq!(jks_certificates(&store).unwrap(), [b"A", b"C"].map(|bytes| CertificateDer::from(&bytes[..])));
        assert!((0..store.len()).all(|length| jks_certificates(&store[..length]).is_none()));
    }
}
