//! `howdah relay`: a SOCKS5 proxy for a host that has a leg in each of two networks.

mod networks;
mod pump;
mod session;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hadoop::RelayCredential;
use ipnet::IpNet;
use store::{Error, ErrorKind, Result};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;

use self::networks::Networks;
use self::session::Rules;
use crate::exit::{Exit, system, unwritten};
use crate::interrupt;

/// A run opens hundreds of connections at once.
const BACKLOG: u32 = 4096;

#[derive(clap::Args)]
pub struct Arguments {
    /// Forward to this network, such as 10.1.0.0/16, or to this one address. Repeat it, or use commas
    #[arg(long, required = true, value_name = "NETWORK", value_delimiter = ',', value_parser = networks::parse)]
    allow: Vec<IpNet>,

    /// Where to listen. Beyond loopback it needs a credential
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:1080")]
    listen: SocketAddr,

    /// A file with the USER:PASSWORD that clients must give [default: the value of HOWDAH_RELAY_CREDENTIAL]
    #[arg(long, value_name = "FILE")]
    credential: Option<PathBuf>,

    /// Hang up on new clients while this many are connected
    #[arg(long, value_name = "NUMBER", default_value = "4096")]
    max_connections: NonZeroU16,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let Arguments { allow, listen: address, credential, max_connections } = arguments;
    let invalid = |cause: String| Error::new(ErrorKind::Invalid, cause).at(format_args!("--listen {address}"));
    let credential = RelayCredential::load(credential.as_deref())?;
    if credential.is_none() && !address.ip().to_canonical().is_loopback() {
        return Err(invalid(format!(
            "other hosts could use this relay, so it needs a credential; put USER:PASSWORD in {}, or in a file \
             named by --credential",
            RelayCredential::VARIABLE
        )));
    }
    let listener = listen(address).map_err(|error| invalid(format!("{error}; choose another address or port")))?;
    let stop = interrupt::listen()?;
    let address = listener.local_addr().map_err(system)?;
    let ready = if as_json {
        serde_json::json!({ "listening": address }).to_string()
    } else {
        format!("listening on {address}")
    };
    writeln!(io::stdout(), "{ready}").map_err(unwritten)?;
    let rules = Arc::new(Rules { networks: Networks(allow), credential });
    let serving = tokio::spawn(async move { stop.run_until_cancelled(serve(listener, rules, max_connections)).await });
    serving.await.map_err(|panic| Error::new(ErrorKind::Other, panic))?;
    Ok(Exit::Done)
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn serve(listener: TcpListener, rules: Arc<Rules>, most: NonZeroU16) {
    let (places, mut is_full) = (Arc::new(Semaphore::new(most.get().into())), false);
    loop {
        let (socket, client) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                // Most likely no file descriptor is free, until some connection ends.
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(200)).await;
                continue;
            }
        };
        let place = places.clone().try_acquire_owned().ok();
        if !std::mem::replace(&mut is_full, place.is_none()) && is_full {
            tracing::warn!("hanging up on new clients, since {most} are connected; raise --max-connections");
        }
        let Some(place) = place else { continue };
        let rules = rules.clone();
        tokio::spawn(async move {
            session::serve(socket, client, &rules).await;
            drop(place);
        });
    }
}
