//! A listener's side of TLS, from PEM files.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig};
use store::Result;
use tokio_rustls::TlsAcceptor;

use super::secret_file::{invalid, read_text};

fn read_certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    // The parser's own errors may quote a line, and so a part of the key.
    let chain = CertificateDer::pem_slice_iter(&read_text(file)?).collect::<Result<Vec<_>, _>>().ok();
    let none = || invalid(file, "it has no certificate that can be read; make it PEM, with the server's own first");
    chain.filter(|chain| !chain.is_empty()).ok_or_else(none)
}

fn client_verifier(file: &Path, provider: &Arc<CryptoProvider>) -> Result<Arc<dyn ClientCertVerifier>> {
    let mut authorities = RootCertStore::empty();
    let unusable = |error: &dyn Display| invalid(file, format_args!("{error}; put the senders' authorities in it"));
    read_certificates(file)?.into_iter().try_for_each(|it| authorities.add(it)).map_err(|error| unusable(&error))?;
    WebPkiClientVerifier::builder_with_provider(authorities.into(), provider.clone())
        .build()
        .map_err(|it| unusable(&it))
}

/// With `clients`, a client needs a certificate from one of the authorities in that file.
pub fn acceptor(certificate: &Path, key: &Path, clients: Option<&Path>) -> Result<TlsAcceptor> {
    let chain = read_certificates(certificate)?;
    let secret = PrivateKeyDer::from_pem_slice(&read_text(key)?)
        .map_err(|_| invalid(key, "it has no private key that can be read; make it PEM, without a passphrase"))?;
    #[allow(deprecated, reason = "ring lacks only post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier =
        clients.map_or(Ok(WebPkiClientVerifier::no_client_auth()), |file| client_verifier(file, &provider))?;
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_client_cert_verifier(verifier).with_single_cert(chain, secret))
        .map_err(|error| {
            let advice = "name the key of the first certificate in it";
            invalid(key, format_args!("it cannot be used with {} ({error}); {advice}", certificate.display()))
        })?;
    Ok(Arc::new(config).into())
}
