//! Opens TCP connections for one side of a copy, directly or through a SOCKS5 relay.

mod credential;
mod relay;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

pub use credential::RelayCredential;
use relay::{IS_DOWN, Relay};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use crate::{Address, Config, ConfigError};

#[derive(Clone)]
pub struct Dialer {
    timeout: Duration,
    relay: Option<Arc<Relay>>,
}

impl Dialer {
    /// The property that names a relay as `HOST:PORT`. It overrides `hadoop.socks.server`.
    pub const RELAY_KEY: &str = "howdah.via";
    /// The property that names the file with the relay's credential.
    pub const RELAY_CREDENTIAL_KEY: &str = "howdah.via.credential.file";
    pub const RELAY_PORT: u16 = 1080;

    pub fn new(config: &Config) -> Result<Dialer, ConfigError> {
        let timeout = config.timeout("ipc.client.connect.timeout", Duration::from_secs(20))?;
        Ok(Dialer { timeout, relay: Relay::of(config)?.map(Arc::new) })
    }

    /// The error leaves naming the host to the caller, but names a relay that is at fault.
    pub async fn connect(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let Some(relay) = &self.relay else { return self.connect_directly(host, port).await };
        let address = &relay.address;
        let socket = self
            .connect_directly(&address.host, address.port)
            .await
            .map_err(|error| io::Error::new(error.kind(), format!("the relay {address} {IS_DOWN}: {error}")))?;
        self.in_time(&format!("no answer through the relay {address}"), relay.extend(socket, host, port)).await
    }

    /// Sends an HTTP client through the relay, if there is one, and no other proxy. A later `no_proxy` undoes this.
    pub fn route(&self, builder: reqwest::ClientBuilder) -> reqwest::ClientBuilder {
        match &self.relay {
            Some(relay) => builder.no_proxy().proxy(relay.http.clone()),
            None => builder,
        }
    }

    /// Rewords the cause of a routed HTTP client's failure, if it is about the relay.
    pub fn explain(cause: String) -> String {
        relay::explain_http(&cause).unwrap_or(cause)
    }

    pub fn relay(&self) -> Option<&Address> {
        self.relay.as_ref().map(|relay| &relay.address)
    }

    /// The addresses that a server is known to have. Behind a relay a name has none, since only the relay resolves it.
    pub(crate) async fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        match self.relay {
            Some(_) => Ok(Vec::from_iter(host.parse().ok().map(|ip: IpAddr| SocketAddr::new(ip.to_canonical(), port)))),
            None => self.look_up(host, port).await,
        }
    }

    /// Whether `other` may be the server that was `dialed`, on a socket whose other end is `peer`.
    pub(crate) async fn may_be_same(&self, other: &Address, dialed: &Address, peer: Option<SocketAddr>) -> bool {
        let resolved = async |server: &Address| self.resolve(&server.host, server.port).await.unwrap_or_default();
        let others = resolved(other).await;
        if self.relay.is_none() {
            return other == dialed || peer.is_none_or(|peer| others.contains(&peer));
        }
        let own = resolved(dialed).await;
        other.port == dialed.port && (own.is_empty() || others.is_empty() || own == others)
    }

    /// Tries each of the host's addresses in turn.
    async fn connect_directly(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let mut failure = io::Error::new(io::ErrorKind::NotFound, "the host name has no address");
        for address in self.look_up(host, port).await? {
            match self.in_time("no answer", TcpStream::connect(address)).await {
                Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// An IP literal is answered on the spot; only a name goes to the blocking pool.
    async fn look_up(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        Ok(self.in_time("the host name was not resolved", lookup_host((host, port))).await?.collect())
    }

    async fn in_time<T>(&self, otherwise: &str, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let late = |_| io::Error::new(io::ErrorKind::TimedOut, format!("{otherwise} within {:?}", self.timeout));
        timeout(self.timeout, step).await.map_err(late)?
    }
}

impl fmt::Debug for Dialer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dialer").field("relay", &self.relay()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn behind_a_relay_only_ports_and_ip_addresses_tell_servers_apart() {
        let mut config = Config::default();
        config.set(Dialer::RELAY_KEY, "127.0.0.1:1");
        let dialer = Dialer::new(&config).unwrap();
        for (other, dialed, expected) in [
            ("a:1", "b:1", true),
            ("a:1", "10.0.0.1:1", true),
            ("10.0.0.1:1", "[::ffff:10.0.0.1]:1", true),
            ("a:1", "a:2", false),
            ("10.0.0.1:1", "10.0.0.2:1", false),
        ] {
            let [other, dialed] = [other, dialed].map(|text| Address::parse(text, 0).unwrap());
            assert_eq!(dialer.may_be_same(&other, &dialed, None).await, expected, "{other} {dialed}");
        }
    }
}
