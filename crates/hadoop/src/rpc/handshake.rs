//! Opens a connection, up to the point where it takes calls.

use bytes::Bytes;
use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::fault::Fault;
use super::frame::append_frame;
use super::messages::{CONTEXT_CALL_ID, ConnectionContext, RequestHeader, UserInformation};
use super::settings::Settings;
use super::{Error, Service};
use crate::{Address, Dialer, Identity};

/// The magic word, the version, the service class, and "no SASL".
const PREAMBLE: &[u8] = b"hrpc\x09\x00\x00";

/// What all of a client's connections have in common.
pub(super) struct Caller {
    pub service: Service,
    /// With a call id, the key of the server's retry cache.
    pub client_id: Bytes,
    pub identity: Identity,
    pub secure: bool,
    pub dialer: Dialer,
    pub settings: Settings,
}

pub(super) async fn open(caller: &Caller, address: &Address) -> Result<TcpStream, Fault> {
    if caller.secure {
        let problem = "its configuration asks for Kerberos, which this version cannot use".to_owned();
        return Err(Fault::Final(Error::Login { address: address.clone(), problem }));
    }
    let unavailable = |error: std::io::Error| Fault::Unavailable(error.to_string());
    let mut socket = caller.dialer.connect(&address.host, address.port).await.map_err(unavailable)?;

    let context = ConnectionContext {
        user: Some(UserInformation { effective_user: Some(caller.identity.user().to_owned()) }),
        protocol: caller.service.protocol.to_owned(),
    };
    let mut greeting = PREAMBLE.to_vec();
    let header = RequestHeader::new(caller.client_id.clone(), CONTEXT_CALL_ID, -1);
    append_frame(&mut greeting, &header, &context.encode_length_delimited_to_vec());
    socket.write_all(&greeting).await.map_err(unavailable)?;
    Ok(socket)
}
