//! One client of a relay: its login, its request, and then its bytes.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use fast_socks5::server::states::{Authenticated, CommandRead};
use fast_socks5::server::{
    AuthMethodSuccessState, NoAuthentication, PasswordAuthentication, Socks5ServerProtocol, SocksServerError,
    StandardAuthentication, StandardAuthenticationStarted,
};
use fast_socks5::util::target_addr::TargetAddr;
use fast_socks5::{ReplyError, Socks5Command};
use hadoop::RelayCredential;
use socket2::{SockRef, TcpKeepalive};
use subtle::ConstantTimeEq;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use super::networks::Networks;
use super::pump::pump;

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// Less than the 20 s that a client waits, so that it hears why.
const DIAL_LIMIT: Duration = Duration::from_secs(15);
/// Frees the place of a peer that has vanished, and keeps a firewall from forgetting a quiet one.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(10));

type Socks<State> = Socks5ServerProtocol<TcpStream, State>;
type Refusal = (ReplyError, String);

pub struct Rules {
    pub networks: Networks,
    pub credential: Option<RelayCredential>,
}

pub async fn serve(socket: TcpStream, client: SocketAddr, rules: &Rules) {
    let request = async { log_in(socket, rules.credential.as_ref()).await?.read_command().await };
    let (socks, command, target) = match timeout(HANDSHAKE_LIMIT, request).await {
        Ok(Ok(request)) => request,
        // A health check connects and hangs up.
        Ok(Err(error @ SocksServerError::Io { .. })) => return tracing::debug!("{client}: {error}"),
        Ok(Err(SocksServerError::AuthenticationRejected)) => return tracing::warn!("{client}: wrong credential"),
        Ok(Err(SocksServerError::AuthMethodUnacceptable(_))) => return tracing::warn!("{client}: no credential"),
        Ok(Err(error)) => return tracing::warn!("{client}: {error}"),
        Err(_) => return tracing::warn!("{client}: no request within {HANDSHAKE_LIMIT:?}"),
    };
    let route = format!("{client} to {}", target.to_string().escape_debug());
    let dialed = match command {
        Socks5Command::TCPConnect => (timeout(DIAL_LIMIT, dial(target, &rules.networks)).await)
            .unwrap_or_else(|_| Err((ReplyError::TtlExpired, format!("no answer within {DIAL_LIMIT:?}")))),
        _ => Err((ReplyError::CommandNotSupported, "only outgoing TCP is relayed".into())),
    };
    match dialed {
        Ok(server) => forward(socks, server, &route).await,
        Err((reply, cause)) => {
            tracing::warn!("{route}: {cause}");
            let _ = socks.reply_error(&reply).await;
        }
    }
}

async fn log_in(
    socket: TcpStream,
    expected: Option<&RelayCredential>,
) -> Result<Socks<Authenticated>, SocksServerError> {
    // Where none is needed, a client that offers nothing but a credential is let in with any.
    let methods = [
        StandardAuthentication::NoAuthentication(NoAuthentication),
        StandardAuthentication::PasswordAuthentication(PasswordAuthentication),
    ];
    let (user, password, login) = match Socks::start(socket).negotiate_auth(&methods[expected.iter().len()..]).await? {
        StandardAuthenticationStarted::NoAuthentication(login) => return Ok(login.finish_auth()),
        StandardAuthenticationStarted::PasswordAuthentication(login) => login.read_username_password().await?,
    };
    let same = |given: &str, own: &str| given.as_bytes().ct_eq(own.as_bytes());
    if expected.is_none_or(|own| (same(&user, &own.user) & same(&password, &own.password)).into()) {
        return Ok(login.accept().await?.finish_auth());
    }
    login.reject().await?;
    Err(SocksServerError::AuthenticationRejected)
}

/// A name is resolved once, so the address that is checked is the one that is dialed.
async fn dial(target: TargetAddr, networks: &Networks) -> Result<TcpStream, Refusal> {
    let addresses: Vec<SocketAddr> = match target {
        TargetAddr::Ip(address) => vec![address],
        // HTTP clients send an IPv6 address as a name, in its brackets.
        TargetAddr::Domain(host, port) => (lookup_host((host.trim_matches(['[', ']']), port)).await)
            .map_err(|error| (ReplyError::HostUnreachable, error.to_string()))?
            .collect(),
    };
    let mut refusal = (ReplyError::ConnectionNotAllowed, format!("refused, since no --allow covers {addresses:?}"));
    for address in addresses {
        let Some(ip) = networks.admit(address.ip()) else { continue };
        match TcpStream::connect((ip, address.port())).await {
            Ok(server) => return Ok(server),
            Err(error) => refusal = (reply_for(&error), error.to_string()),
        }
    }
    Err(refusal)
}

fn reply_for(error: &io::Error) -> ReplyError {
    match error.kind() {
        ErrorKind::ConnectionRefused => ReplyError::ConnectionRefused,
        ErrorKind::HostUnreachable => ReplyError::HostUnreachable,
        ErrorKind::NetworkUnreachable => ReplyError::NetworkUnreachable,
        ErrorKind::TimedOut => ReplyError::TtlExpired,
        _ => ReplyError::GeneralFailure,
    }
}

async fn forward(socks: Socks<CommandRead>, server: TcpStream, route: &str) {
    let Ok(client) = socks.reply_success(([0; 4], 0).into()).await else { return };
    let (mut sent, mut received) = (0, 0);
    let pumped = async {
        for socket in [&client, &server] {
            socket.set_nodelay(true)?;
            SockRef::from(socket).set_tcp_keepalive(&KEEPALIVE)?;
        }
        tokio::try_join!(pump(&client, &server, &mut sent), pump(&server, &client, &mut received))
    };
    if let Err(error) = pumped.await {
        // A broken stream must not look like one that has ended.
        let _ = (client.set_zero_linger(), server.set_zero_linger());
        tracing::debug!("{route}: {error}");
    }
    tracing::info!("{route}: {sent} bytes sent, {received} received");
}
