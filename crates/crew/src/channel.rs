//! Messages over TLS, between two processes that each prove that they have the job's key.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use crate::{decode, encode};

const NAME: &str = "howdah";
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(30);
/// A task may name each file of a crowded directory.
const LARGEST_MESSAGE: usize = 1 << 30;

/// A certificate that signs itself, and is made for one job. Whoever has it is trusted, and nobody else.
#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    certificate: Vec<u8>,
    secret: Vec<u8>,
}

pub struct Channel(pub(crate) Framed<TlsStream<TcpStream>, LengthDelimitedCodec>);

impl Key {
    pub fn generate() -> io::Result<Key> {
        let made = rcgen::generate_simple_self_signed([NAME.to_owned()]).map_err(io::Error::other)?;
        Ok(Key { certificate: made.cert.der().to_vec(), secret: made.signing_key.serialize_der() })
    }

    pub async fn accept(&self, socket: TcpStream) -> io::Result<Channel> {
        let provider = provider();
        let verifier = WebPkiClientVerifier::builder_with_provider(self.roots()?, provider.clone()).build();
        let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(io::Error::other)?.with_client_cert_verifier(verifier.map_err(io::Error::other)?);
        let settings = builder.with_single_cert(self.chain(), self.private().into()).map_err(io::Error::other)?;
        socket.set_nodelay(true)?;
        Ok(Channel::over(timeout(HANDSHAKE_LIMIT, TlsAcceptor::from(Arc::new(settings)).accept(socket)).await??.into()))
    }

    pub async fn connect(&self, socket: TcpStream) -> io::Result<Channel> {
        let provider = provider();
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(io::Error::other)?.with_root_certificates(self.roots()?);
        let settings = builder.with_client_auth_cert(self.chain(), self.private().into()).map_err(io::Error::other)?;
        let name = ServerName::try_from(NAME).map_err(io::Error::other)?;
        socket.set_nodelay(true)?;
        let handshake = TlsConnector::from(Arc::new(settings)).connect(name, socket);
        Ok(Channel::over(timeout(HANDSHAKE_LIMIT, handshake).await??.into()))
    }

    fn chain(&self) -> Vec<CertificateDer<'static>> {
        vec![self.certificate.clone().into()]
    }

    fn private(&self) -> PrivatePkcs8KeyDer<'static> {
        self.secret.clone().into()
    }

    fn roots(&self) -> io::Result<Arc<RootCertStore>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.clone().into()).map_err(io::Error::other)?;
        Ok(Arc::new(roots))
    }
}

#[expect(deprecated, reason = "ring lacks only post-quantum key exchange")]
fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

impl Channel {
    fn over(stream: TlsStream<TcpStream>) -> Channel {
        Channel(LengthDelimitedCodec::builder().max_frame_length(LARGEST_MESSAGE).new_framed(stream))
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.0.send(Bytes::from(encode(message))).await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let frame = self.0.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
        decode(&frame).map_err(io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    async fn exchange(server: &Key, client: &Key) -> io::Result<String> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let served = async { server.accept(listener.accept().await?.0).await?.receive().await };
        let asked = async {
            let mut channel = client.connect(TcpStream::connect(listener.local_addr()?).await?).await?;
            channel.send(&"hello").await.map(|()| channel)
        };
        tokio::join!(served, asked).0
    }

    #[tokio::test]
    async fn only_who_has_the_secret_of_the_key_is_heard() {
        let (key, other) = (Key::generate().unwrap(), Key::generate().unwrap());
        assert_eq!(exchange(&key, &key).await.unwrap(), "hello");
        assert!(exchange(&key, &other).await.is_err());

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let provider = provider();
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let anonymous =
            TlsConnector::from(Arc::new(builder.with_root_certificates(key.roots().unwrap()).with_no_client_auth()));
        let socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let served = key.accept(listener.accept().await.unwrap().0);
        assert!(tokio::join!(served, anonymous.connect(NAME.try_into().unwrap(), socket)).0.is_err());
    }
}
