//! HBase's RPC. A connection has one call under way at a time, and waits in a pool between them.

mod connection;
mod login;

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use bytes::{BufMut, Bytes};
use hadoop::{Address, Dialer, Identity};
use parking_lot::Mutex;
use prost::Message;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use self::connection::Connection;
use crate::settings::Settings;
use crate::{Error, Result};

/// Servers close a connection that has been idle for some minutes, and firewalls forget it.
const LONGEST_IDLE: Duration = Duration::from_secs(30);
/// Beyond this, memory is taken as the bytes come, not as they are promised.
const USUAL_REPLY: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    /// A region server's reads and writes.
    Client,
    /// A region server's logs and files.
    Admin,
    Master,
}

type Idle = HashMap<(Address, Service), Vec<(Connection, Instant)>>;

pub(crate) struct Pool {
    pub settings: Settings,
    pub dialer: Dialer,
    identity: Identity,
    idle: Mutex<Idle>,
}

impl Pool {
    pub fn new(settings: Settings, dialer: Dialer, identity: Identity) -> Pool {
        Pool { settings, dialer, identity, idle: Mutex::default() }
    }

    /// One try. `cells` and the second part of the reply are cell blocks.
    pub async fn call<T: Message + Default>(
        &self,
        (address, service): (&Address, Service),
        method: &str,
        request: &impl Message,
        cells: &[u8],
    ) -> Result<(T, Bytes)> {
        let (key, limit) = ((address.clone(), service), self.settings.rpc_timeout);
        let idle = self.idle.lock().get_mut(&key).and_then(|idle| {
            idle.retain(|(_, since)| since.elapsed() < LONGEST_IDLE);
            idle.pop()
        });
        let exchange = async {
            let mut connection = match idle {
                Some((connection, _)) => connection,
                None => Box::pin(login::connect(self, address, service)).await?,
            };
            let reply = connection.call(method, request, cells, limit).await?;
            self.idle.lock().entry(key).or_default().push((connection, Instant::now()));
            reply
        };
        let silent = || Error::Unavailable(format!("{address} has not answered within {limit:?}"));
        tokio::time::timeout(limit, exchange).await.unwrap_or_else(|_| Err(silent()))
    }
}

fn lost(address: &Address, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::InvalidData => Error::protocol(address, cause),
        _ => Error::Unavailable(format!("cannot reach {address} ({cause})")),
    }
}

/// The parts, after their length.
fn framed(parts: &[&[u8]]) -> Vec<u8> {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    [&[&(length as u32).to_be_bytes()[..]], parts].concat().concat()
}

async fn read_frame(socket: &mut TcpStream, largest: usize) -> io::Result<Bytes> {
    let length = socket.read_u32().await?;
    read_bytes(socket, length as usize, largest).await
}

fn at_most(largest: usize, length: usize) -> io::Result<usize> {
    let too_long = || io::Error::new(io::ErrorKind::InvalidData, format!("a reply is said to have {length} bytes"));
    (length <= largest).then_some(length).ok_or_else(too_long)
}

async fn read_bytes(socket: &mut TcpStream, length: usize, largest: usize) -> io::Result<Bytes> {
    let mut bytes = Vec::with_capacity(at_most(largest, length)?.min(USUAL_REPLY)).limit(length);
    while bytes.has_remaining_mut() {
        if socket.read_buf(&mut bytes).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(bytes.into_inner().into())
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_frame_is_read_whole_up_to_the_limit_and_refused_at_its_length_beyond_it() {
        let (listener, body) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), vec![7; USUAL_REPLY + 1]);
        let mut socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (mut server, _) = listener.accept().await.unwrap();
        let sent = [framed(&[&body]), (body.len() as u32 + 1).to_be_bytes().into()].concat();
        let (_, frame) = tokio::try_join!(server.write_all(&sent), read_frame(&mut socket, body.len())).unwrap();
        assert!(frame == body);
        assert_eq!(read_frame(&mut socket, body.len()).await.unwrap_err().kind(), io::ErrorKind::InvalidData);
    }
}
