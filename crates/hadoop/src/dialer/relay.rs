//! The SOCKS5 proxy, if any, that a side's connections go through.

use std::io;
use std::path::PathBuf;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::TcpStream;
use tokio_socks::Error;
use tokio_socks::tcp::Socks5Stream;

use super::{Dialer, RelayCredential};
use crate::{Address, Config, ConfigError};

pub(super) const IS_DOWN: &str = "is down or out of reach";
const HADOOP_SERVER: &str = "hadoop.socks.server";
const SOCKS_FACTORY: &str = "org.apache.hadoop.net.SocksSocketFactory";

/// Not `Debug`, because `http` would show the password.
pub(super) struct Relay {
    pub address: Address,
    credential: Option<RelayCredential>,
    pub http: reqwest::Proxy,
}

impl Relay {
    pub(super) fn of(config: &Config) -> Result<Option<Relay>, ConfigError> {
        let parse = |text: &str| Address::parse(text, Dialer::RELAY_PORT).ok();
        let address = match config.read(Dialer::RELAY_KEY, "HOST:PORT", parse)? {
            None if uses_socks_factory(config)? => config.read(HADOOP_SERVER, "HOST:PORT", parse)?,
            own => own,
        };
        let Some(address) = address else { return Ok(None) };
        let file = config.get(Dialer::RELAY_CREDENTIAL_KEY)?.map(PathBuf::from);
        let credential = RelayCredential::load(file.as_deref())?;
        let login = credential.as_ref().map_or_else(String::new, |RelayCredential { user, password }| {
            let [user, password] = [user, password].map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC));
            format!("{user}:{password}@")
        });
        // The `h` leaves host names to the proxy.
        let http = reqwest::Proxy::all(format!("socks5h://{login}{address}"))
            .map_err(|_| ConfigError::Address { text: address.to_string(), problem: "no URL can hold it" })?;
        Ok(Some(Relay { address, credential, http }))
    }

    /// Has the relay at the other end of `socket` connect it to a server.
    pub(super) async fn extend(&self, socket: TcpStream, host: &str, port: u16) -> io::Result<TcpStream> {
        let extended = match &self.credential {
            Some(RelayCredential { user, password }) => {
                Socks5Stream::connect_with_password_and_socket(socket, (host, port), user, password).await
            }
            None => Socks5Stream::connect_with_socket(socket, (host, port)).await,
        };
        extended.map(Socks5Stream::into_inner).map_err(|error| {
            let (kind, problem) = explain(error);
            io::Error::new(kind, format!("the relay {} {problem}", self.address))
        })
    }
}

/// What the relay did, in words that follow its name.
fn explain(error: Error) -> (io::ErrorKind, String) {
    use io::ErrorKind::*;
    let give_credential = format!("give it in {} or with --via-credential", RelayCredential::VARIABLE);
    match error {
        Error::NoAcceptableAuthMethods | Error::AuthorizationRequired => {
            (PermissionDenied, format!("asks for a credential: {give_credential}"))
        }
        Error::PasswordAuthFailure(_) => {
            (PermissionDenied, format!("does not take this credential: get the relay's own, and {give_credential}"))
        }
        Error::ConnectionNotAllowedByRuleset => {
            (PermissionDenied, "may not forward there: add that network to the relay's --allow".into())
        }
        Error::ConnectionRefused => (ConnectionRefused, "is up, but the server refused its connection".into()),
        Error::HostUnreachable => (HostUnreachable, "is up, but cannot resolve or reach that host".into()),
        Error::NetworkUnreachable => (NetworkUnreachable, "is up, but has no route to that host".into()),
        Error::TtlExpired => (TimedOut, "is up, but got no answer from that host".into()),
        Error::GeneralSocksServerFailure => (Other, "is up, but could not connect: see its log".into()),
        // `ssh -D` has no other way to say that it could not connect.
        Error::Io(_) => (Other, "hung up: it is full, or could not connect, or is no SOCKS5 proxy".into()),
        other => (InvalidData, format!("does not speak SOCKS5: {other}")),
    }
}

/// The same for the HTTP client, which has its own SOCKS client and gives only its words.
pub(super) fn explain_http(cause: &str) -> Option<String> {
    let error = match cause.split_once("SOCKS error: ")?.1 {
        "failed to create underlying connection" => return Some(format!("the relay {IS_DOWN}")),
        "server does not support user/pass authentication" => {
            return Some(format!(
                "the relay asks for a credential, or takes none: check {}",
                RelayCredential::VARIABLE
            ));
        }
        "credentials not accepted" => Error::PasswordAuthFailure(1),
        "connection not allowed" => Error::ConnectionNotAllowedByRuleset,
        "connection refused" => Error::ConnectionRefused,
        "host unreachable" => Error::HostUnreachable,
        "network unreachable" => Error::NetworkUnreachable,
        "ttl expired" => Error::TtlExpired,
        "general server failure" => Error::GeneralSocksServerFailure,
        "io error during SOCKS handshake" => Error::Io(io::ErrorKind::UnexpectedEof.into()),
        _ => return None,
    };
    Some(format!("the relay {}", explain(error).1))
}

/// Hadoop heeds its SOCKS server only if the socket factory that HDFS's client picks is the one that reads it.
fn uses_socks_factory(config: &Config) -> Result<bool, ConfigError> {
    let factory = |name| config.get(&format!("hadoop.rpc.socket.factory.class.{name}"));
    let factory = factory("ClientProtocol")?.or(factory("default")?);
    if factory.is_none() && config.get(HADOOP_SERVER)?.is_some() {
        tracing::warn!(
            "{HADOOP_SERVER} has no effect, here as in Hadoop, until hadoop.rpc.socket.factory.class.default is \
             {SOCKS_FACTORY}; set that, or use --via"
        );
    }
    Ok(factory.as_deref() == Some(SOCKS_FACTORY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hadoops_server_applies_where_hadoop_would_use_it() {
        const STANDARD: &str = "org.apache.hadoop.net.StandardSocketFactory";
        for (default, for_hdfs, own, expected) in [
            ("", "", "", None),
            (SOCKS_FACTORY, "", "", Some("theirs:1")),
            (STANDARD, SOCKS_FACTORY, "", Some("theirs:1")),
            (SOCKS_FACTORY, STANDARD, "", None),
            (SOCKS_FACTORY, "", "ours", Some("ours:1080")),
            (STANDARD, "", "[::1]:2", Some("[::1]:2")),
        ] {
            let mut config = Config::default();
            config.set(HADOOP_SERVER, "theirs:1");
            config.set("hadoop.rpc.socket.factory.class.default", default);
            config.set("hadoop.rpc.socket.factory.class.ClientProtocol", for_hdfs);
            config.set(Dialer::RELAY_KEY, own);
            assert_eq!(Relay::of(&config).unwrap().map(|relay| relay.address.to_string()).as_deref(), expected);
        }
    }
}
