//! The server's side. A connection has a thread, which answers its calls in order: a call that waits for a disk then
//! costs no hand-over between threads.

mod admission;
#[cfg(feature = "fuzz")]
pub(super) mod fuzz;
mod lobby;
mod wire;

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use socket2::{SockRef, TcpKeepalive};

pub use self::admission::Gate;
use self::lobby::{Lobby, Place};
use self::wire::{Ending, Wire};
use super::Service;
use super::messages::{MethodHeader, PING_CALL_ID};

const MOST_CONNECTIONS: usize = 512;
/// For each step of a login, and for a client to take a reply.
const PATIENCE: Duration = Duration::from_secs(60);

/// A protocol that is served.
#[derive(Clone, Copy)]
pub struct Offer {
    pub service: Service,
    /// In `hadoop-policy.xml`.
    pub acl_key: &'static str,
    /// The key that holds the only principal that may call.
    pub client_principal_key: Option<&'static str>,
}

pub trait Handler: Send + Sync + 'static {
    /// `user` is the caller's short name.
    fn call(&self, protocol: &str, method: &str, user: &str, request: Request) -> Result<Reply, Exception>;

    /// What an HTTP request for `/metrics` on this port gets.
    fn metrics(&self) -> Option<String> {
        None
    }
}

pub struct Request(Bytes);

pub struct Reply(Vec<u8>);

/// Java's clients act on the class.
#[derive(Debug)]
pub struct Exception {
    pub class: &'static str,
    pub message: String,
}

impl Request {
    pub fn read<T: Message + Default>(self) -> Result<T, Exception> {
        T::decode_length_delimited(self.0).map_err(|error| Exception::io(format_args!("a malformed call: {error}")))
    }
}

impl Reply {
    pub fn of(message: impl Message) -> Reply {
        Reply(message.encode_length_delimited_to_vec())
    }
}

impl Exception {
    pub fn new(class: &'static str, message: impl ToString) -> Exception {
        Exception { class, message: message.to_string() }
    }

    pub fn io(message: impl ToString) -> Exception {
        Exception::new("java.io.IOException", message)
    }

    pub fn denied(message: impl ToString) -> Exception {
        Exception::new("org.apache.hadoop.security.AccessControlException", message)
    }

    pub fn unknown_method(method: &str) -> Exception {
        Exception::new("org.apache.hadoop.ipc.RpcNoSuchMethodException", format_args!("Unknown method {method}"))
    }
}

/// Serves until the process ends.
pub fn start(listener: TcpListener, gate: Gate, handler: Arc<dyn Handler>) -> io::Result<()> {
    let (gate, lobby) = (Arc::new(gate), Arc::<Lobby>::default());
    let accept_one = move || {
        let (socket, client) = listener.accept()?;
        if Arc::strong_count(&gate) > MOST_CONNECTIONS {
            tracing::warn!("{MOST_CONNECTIONS} connections are open, so {client} is turned away");
            return Ok(());
        }
        let (gate, handler, wire) = (gate.clone(), handler.clone(), Wire::new(socket.try_clone()?));
        let place = lobby.enter(client, socket);
        thread::Builder::new().name("rpc".into()).spawn(move || converse(wire, place, &gate, &*handler)).map(drop)
    };
    let accepting = move || {
        loop {
            if let Err(error) = accept_one() {
                tracing::warn!("cannot take a connection: {error}");
                thread::sleep(Duration::from_millis(100));
            }
        }
    };
    thread::Builder::new().name("rpc-listener".into()).spawn(accepting).map(drop)
}

fn converse(mut wire: Wire<TcpStream>, place: Place, gate: &Gate, handler: &dyn Handler) {
    let client = place.client;
    match attend(&mut wire, place, gate, handler) {
        Ok(()) => {}
        Err(Ending::Io(error)) => tracing::debug!("the connection from {client} ended: {error}"),
        Err(Ending::Refused(detail, exception)) => {
            tracing::warn!("{client} is refused: {}", exception.message);
            wire.refuse(detail, exception);
        }
    }
}

fn attend(wire: &mut Wire<TcpStream>, place: Place, gate: &Gate, handler: &dyn Handler) -> Result<(), Ending> {
    let socket = wire.socket();
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))?;
    // An idle connection is never closed from here: that could cross a call, which a NameNode would not repeat.
    SockRef::from(socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(PATIENCE))?;
    let preamble = wire.preamble()?;
    if preamble.starts_with(b"GET ") {
        return Ok(wire.answer_http(preamble, || handler.metrics())?);
    }
    let (protocol, user) = gate.admit(wire, preamble, place.client.ip().to_canonical())?;
    drop(place);
    wire.socket().set_read_timeout(None)?;
    answer_calls(wire, protocol, &user, handler)
}

fn answer_calls(
    wire: &mut Wire<impl Read + Write>,
    protocol: &str,
    user: &str,
    handler: &dyn Handler,
) -> Result<(), Ending> {
    loop {
        let (call_id, mut body) = wire.next()?;
        if call_id == PING_CALL_ID {
            continue;
        }
        let header = MethodHeader::decode_length_delimited(&mut body).map_err(Ending::malformed)?;
        let method = str::from_utf8(&header.method).map_err(Ending::malformed)?;
        // The caller was let in for one protocol.
        let outcome = match header.protocol == protocol.as_bytes() {
            true => handler.call(protocol, method, user, Request(body)),
            false => Err(Exception::new("org.apache.hadoop.ipc.RpcNoSuchProtocolException", "Unknown protocol")),
        };
        wire.answer(call_id, outcome.map(|reply| reply.0))?;
    }
}
