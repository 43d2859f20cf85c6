//! The listeners' sockets, and what their connections share.

pub(crate) mod avro;
mod deflate;
pub(crate) mod http;
mod intake;
pub(crate) mod syslog;
pub(crate) mod syslog_message;

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use store::{Error, ErrorKind, Result};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;

pub use self::intake::Intake;
use crate::Listeners;

/// Asked of the kernel, which gives at most `net.core.rmem_max`.
const DATAGRAM_BUFFER: usize = 8 << 20;

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

type Stream = Box<dyn Duplex>;

#[derive(Clone, Copy)]
enum Protocol {
    Avro,
    Http,
    Syslog,
}

#[derive(Default)]
pub struct Sockets {
    streams: Vec<(Protocol, TcpListener, SocketAddr)>,
    datagrams: Option<UdpSocket>,
}

impl Protocol {
    fn word(self) -> &'static str {
        ["avro", "http", "syslog"][self as usize]
    }
}

impl Sockets {
    pub async fn bind(Listeners { avro, http, syslog, tls, .. }: &Listeners) -> Result<Sockets> {
        let mut sockets = Sockets::default();
        for (protocol, address) in [(Protocol::Avro, avro), (Protocol::Http, http), (Protocol::Syslog, syslog)] {
            let Some(address) = *address else { continue };
            sockets.add(protocol, address, tls.is_none()).await.map_err(|error| {
                let cause = format!("{error}; choose another address or port");
                Error::new(ErrorKind::Invalid, cause).at(format_args!("{} {address}", protocol.word()))
            })?;
        }
        Ok(sockets)
    }

    async fn add(&mut self, protocol: Protocol, address: SocketAddr, is_plain: bool) -> io::Result<()> {
        let listener = TcpListener::bind(address).await?;
        let bound = listener.local_addr()?;
        if is_plain && matches!(protocol, Protocol::Syslog) {
            let socket = UdpSocket::bind(bound).await?;
            socket2::SockRef::from(&socket).set_recv_buffer_size(DATAGRAM_BUFFER)?;
            self.datagrams = Some(socket);
        }
        self.streams.push((protocol, listener, bound));
        Ok(())
    }

    pub fn addresses(&self) -> BTreeMap<String, SocketAddr> {
        self.streams.iter().map(|(protocol, _, address)| (protocol.word().into(), *address)).collect()
    }

    /// Each task ends after the intake's stop, once its senders have their answers.
    pub fn serve(self, intake: &Arc<Intake>, tasks: &mut JoinSet<()>) {
        for (protocol, listener, _) in self.streams {
            tasks.spawn(accept(protocol, listener, intake.clone()));
        }
        if let Some(socket) = self.datagrams {
            tasks.spawn(syslog::receive_datagrams(socket, intake.clone()));
        }
    }
}

/// Connections beyond the limit wait in the kernel's queue. To hang up would lose what a syslog sender has written.
async fn accept(protocol: Protocol, listener: TcpListener, intake: Arc<Intake>) {
    let (mut open, most, word) = (JoinSet::new(), intake.limits.connections, protocol.word());
    loop {
        tokio::select! {
            () = intake.stop.cancelled() => break,
            Some(_) = open.join_next() => {}
            accepted = listener.accept(), if open.len() < most => match accepted {
                Ok((socket, sender)) => {
                    open.spawn(converse(protocol, socket, sender, intake.clone()));
                    if open.len() == most {
                        intake.board.warn(format_args!("{word} has {most} connections, so new ones wait; raise max-connections"));
                    }
                }
                Err(error) => {
                    // Most likely no descriptor is free, until some connection ends.
                    intake.board.warn(format_args!("{word} cannot accept a connection: {error}"));
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            },
        }
    }
    drop(listener);
    while open.join_next().await.is_some() {}
}

async fn converse(protocol: Protocol, socket: TcpStream, sender: SocketAddr, intake: Arc<Intake>) {
    let _ = socket.set_nodelay(true);
    let outcome = match protocol {
        Protocol::Avro => avro::converse(Box::new(socket), sender, &intake).await,
        Protocol::Http => http::converse(Box::new(socket), sender, &intake).await,
        Protocol::Syslog => syslog::converse(Box::new(socket), &intake).await,
    };
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => intake.refuse(protocol.word(), sender, error),
        Err(error) => tracing::debug!("{} from {sender}: {error}", protocol.word()),
        Ok(()) => {}
    }
}
