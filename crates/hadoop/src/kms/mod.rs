//! A client of Hadoop's key management server, which decrypts the keys of files in encryption zones.

mod error;
mod provider;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request, Response, StatusCode, Url};
use serde_json::{Value, json};

use crate::{Address, AesCtr, Backoff, Config, ConfigError, Dialer, Identity, Token, http};
pub use error::Error;
use provider::Provider;

const LONGEST_REPLY: usize = 1 << 20;
const SECOND: Duration = Duration::from_secs(1);
/// How long to wait for a KMS that answered before: enough for a restart.
const OUTAGE: Duration = Duration::from_secs(60);

/// A file's key, encrypted with its zone's: the `FileEncryptionInfo` that a NameNode sends with the file's status.
#[derive(Clone, PartialEq, Eq, prost::Message)]
#[prost(skip_debug)]
pub struct EncryptedKey {
    #[prost(int32, tag = 1)]
    pub suite: i32,
    #[prost(bytes = "bytes", tag = 3)]
    pub material: Bytes,
    #[prost(bytes = "bytes", tag = 4)]
    pub iv: Bytes,
    #[prost(string, tag = 5)]
    pub key_name: String,
    /// Such as `finance@3`.
    #[prost(string, tag = 6)]
    pub key_version: String,
}

/// A decrypted key.
#[derive(PartialEq, Eq)]
pub struct DataKey(Vec<u8>);

/// Clones share their connections.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    provider: Provider,
    http: http::Client,
    identity: Identity,
    dialer: Dialer,
    preferred: AtomicUsize,
    /// Whether an outage is worth waiting out: some server has answered, and no wait has been in vain since.
    is_expected_back: AtomicBool,
}

impl Client {
    /// `from_namenode` is the `keyProviderUri` of the server defaults. `is_home` says that `config` is this cluster's
    /// own. Connects on the first call.
    pub fn new(
        from_namenode: Option<&str>,
        is_home: bool,
        identity: &Identity,
        dialer: &Dialer,
        config: &Config,
    ) -> Result<Client, ConfigError> {
        let provider = Provider::find(from_namenode, is_home, config)?;
        let timeout = config.duration("hadoop.security.kms.client.timeout", SECOND)?.filter(|limit| !limit.is_zero());
        Ok(Client(Arc::new(Shared {
            http: http::Client::new(identity, config, timeout.unwrap_or(60 * SECOND))?,
            identity: identity.clone(),
            dialer: dialer.clone(),
            preferred: AtomicUsize::new(fastrand::usize(..provider.servers.len())),
            is_expected_back: AtomicBool::new(false),
            provider,
        })))
    }

    /// The provider's URI.
    pub fn uri(&self) -> &str {
        &self.0.provider.uri
    }

    /// The cipher of the file that `key` belongs to.
    pub async fn file_cipher(&self, key: &EncryptedKey) -> Result<AesCtr, Error> {
        let DataKey(material) = self.decrypt(key).await?;
        AesCtr::new(&material, &key.iv)
            .filter(|_| key.suite == AesCtr::SUITE)
            .ok_or_else(|| Error::Unsupported { key_version: key.key_version.clone() })
    }

    /// A KMS whose key of this name and version is another one gives a wrong answer, not an error.
    pub async fn decrypt(&self, key: &EncryptedKey) -> Result<DataKey, Error> {
        let shared = &*self.0;
        let patience = if shared.is_expected_back.load(Relaxed) { OUTAGE } else { Duration::ZERO };
        let mut backoff = Backoff::new(SECOND / 10, 2 * SECOND, patience);
        loop {
            match self.ask_each_server(key).await {
                Err(Error::Unreachable { .. }) if backoff.wait().await => {}
                outcome => {
                    shared.is_expected_back.store(!matches!(outcome, Err(Error::Unreachable { .. })), Relaxed);
                    return outcome;
                }
            }
        }
    }

    /// `renewer` is a principal. Servers that share their secrets take each other's tokens.
    pub async fn delegation_token(&self, renewer: &str) -> Result<Token, Error> {
        let mut outcome = Err(Error::Unreachable { provider: self.uri().into(), causes: "it has no server".into() });
        for server in &self.0.provider.servers {
            if outcome.is_err() {
                outcome = self.ask_for_a_token(server, renewer).await;
            }
        }
        outcome
    }

    async fn ask_for_a_token(&self, server: &Url, renewer: &str) -> Result<Token, Error> {
        let mut url = server.clone();
        url.set_path(&format!("{}/v1/", server.path().trim_end_matches('/')));
        url.query_pairs_mut().append_pair("op", "GETDELEGATIONTOKEN").append_pair("renewer", renewer);
        let exchange = async {
            let response = self.0.http.send(Request::new(Method::GET, url), None).await?;
            read_reply(response).await
        };
        let (status, body) = exchange.await.map_err(|error| Error::of_transport(self.uri(), error))?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = reply["Token"]["urlString"].as_str().and_then(Token::from_url_string);
        let refusal = || Error::Login { provider: self.uri().into(), problem: format!("it gave no token ({status})") };
        Ok(Token { service: self.uri().into(), ..token.ok_or_else(refusal)? })
    }

    async fn ask_each_server(&self, key: &EncryptedKey) -> Result<DataKey, Error> {
        let Shared { provider, preferred, .. } = &*self.0;
        let first = preferred.load(Relaxed);
        let (mut all_causes, mut failure) = (Vec::new(), None);
        for index in (first..provider.servers.len()).chain(0..first) {
            let server = &provider.servers[index];
            match self.ask(server, key).await {
                Err(Error::Unreachable { causes, .. }) => all_causes.push(format!("{}: {causes}", server.authority())),
                Err(error @ Error::Failed { .. }) => failure = Some(error),
                answer => {
                    preferred.store(index, Relaxed);
                    return answer;
                }
            }
        }
        Err(failure
            .unwrap_or_else(|| Error::Unreachable { provider: provider.uri.clone(), causes: all_causes.join("; ") }))
    }

    async fn ask(&self, server: &Url, key: &EncryptedKey) -> Result<DataKey, Error> {
        let exchange = async {
            let response =
                self.0.http.send(decryption_request(server, key), self.token_for(server).await.as_ref()).await?;
            read_reply(response).await
        };
        let (status, body) = exchange.await.map_err(|error| Error::of_transport(self.uri(), error))?;
        let material = status.is_success().then(|| material_in(&body)).flatten();
        material.map(DataKey).ok_or_else(|| Error::of_reply(self.uri(), &key.key_version, status, &body))
    }

    /// Hadoop 3 names a KMS token after the provider, and Hadoop 2 after the server's address.
    async fn token_for(&self, server: &Url) -> Option<Token> {
        let Shared { provider, identity, dialer, .. } = &*self.0;
        let own_uri = format!("kms://{}@{}{}", server.scheme(), server.authority(), server.path());
        if let Some(token) = [&provider.uri, &own_uri].iter().find_map(|uri| identity.tokens().for_service(uri)) {
            return Some(token);
        }
        let address = Address::parse(server.authority(), server.port_or_known_default()?).ok()?;
        identity.tokens().for_address(&address, dialer).await
    }
}

/// One that is too long is cut short, and so gives no key or token.
async fn read_reply(mut response: Response) -> Result<(StatusCode, Vec<u8>), http::Error> {
    let mut body = Vec::new();
    while body.len() < LONGEST_REPLY
        && let Some(bytes) = response.chunk().await?
    {
        body.extend_from_slice(&bytes);
    }
    Ok((response.status(), body))
}

fn decryption_request(server: &Url, key: &EncryptedKey) -> Request {
    let mut url = server.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(["v1", "keyversion", &key.key_version, "_eek"]);
    }
    url.set_query(Some("eek_op=decrypt"));
    let [iv, material] = [&key.iv, &key.material].map(|bytes| BASE64_STANDARD.encode(bytes));
    let mut request = Request::new(Method::POST, url);
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    *request.body_mut() = Some(json!({ "name": key.key_name, "iv": iv, "material": material }).to_string().into());
    request
}

/// Hadoop's KMS answers in URL-safe base64, and its client also takes the standard kind.
fn material_in(body: &[u8]) -> Option<Vec<u8>> {
    let reply: Value = serde_json::from_slice(body).ok()?;
    let text = reply["material"].as_str()?.trim();
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).or_else(|_| BASE64_STANDARD.decode(text)).ok()
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.uri()).finish()
    }
}

impl fmt::Debug for EncryptedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EncryptedKey").field("key_version", &self.key_version).finish_non_exhaustive()
    }
}

impl fmt::Debug for DataKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataKey").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_reply_without_an_end_is_cut_short() {
        use std::io::{self, Read};

        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        std::thread::spawn(move || {
            let (mut socket, _) = listener.accept()?;
            socket.read_exact(&mut [0])?;
            io::copy(&mut b"HTTP/1.0 200 OK\r\n\r\n".chain(io::repeat(b' ')), &mut socket)
        });
        let http = http::Client::new(&Identity::simple("me"), &Config::default(), Duration::from_secs(60)).unwrap();
        let (_, body) = read_reply(http.execute(Request::new(Method::GET, url)).await.unwrap()).await.unwrap();
        assert!((LONGEST_REPLY..2 * LONGEST_REPLY).contains(&body.len()));
    }
}
