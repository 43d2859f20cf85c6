//! Opens a connection, up to the point where it takes calls.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Service;
use super::fault::Fault;
use super::frame::append_frame;
use super::login::{self, Proof, Security};
use super::messages::{CONTEXT_CALL_ID, ConnectionContext, RequestHeader, UserInformation};
use super::settings::Settings;
use super::wrapping;
use crate::sasl::Layer;
use crate::{Address, Dialer, Identity};

/// The magic word, the version, the service class, and "no SASL".
const SIMPLE_PREAMBLE: &[u8] = b"hrpc\x09\x00\x00";

/// What all of a client's connections have in common.
pub(super) struct Caller {
    pub service: Service,
    /// With a call id, the key of the server's retry cache.
    pub client_id: Bytes,
    pub next_call_id: AtomicU32,
    pub identity: Identity,
    pub security: Security,
    pub dialer: Dialer,
    pub settings: Settings,
}

impl Caller {
    pub(super) fn next_header(&self) -> RequestHeader {
        // Negative ids are reserved for the connection's own messages.
        let call_id = self.next_call_id.fetch_add(1, Relaxed) as i32 & i32::MAX;
        RequestHeader::new(self.client_id.clone(), call_id, 0)
    }
}

pub(super) async fn open(caller: &Caller, address: &Address) -> Result<(TcpStream, Option<Layer>), Fault> {
    let unavailable = |error: std::io::Error| Fault::Unavailable(error.to_string());
    let mut socket = caller.dialer.connect(&address.host, address.port).await.map_err(unavailable)?;

    let (mut greeting, proof) = if caller.security.needs_sasl() {
        let limit = caller.settings.silence_limit;
        let late = |_| Fault::Unavailable(format!("logging in took more than {limit:?}"));
        (Vec::new(), timeout(limit, login::log_in(caller, address, &mut socket)).await.map_err(late)??)
    } else {
        (SIMPLE_PREAMBLE.to_vec(), Proof::Name)
    };

    let context = ConnectionContext {
        user: Some(user_information(&caller.identity, &proof)),
        protocol: caller.service.protocol.to_owned(),
    };
    let header = RequestHeader::new(caller.client_id.clone(), CONTEXT_CALL_ID, -1);
    append_frame(&mut greeting, &header, &context.encode_length_delimited_to_vec());
    let layer = proof.into_layer();
    if let Some(layer) = &layer {
        greeting = wrapping::wrap(layer, &greeting)?;
    }
    socket.write_all(&greeting).await.map_err(unavailable)?;
    Ok((socket, layer))
}

/// Only what logging in has not already told the server.
fn user_information(identity: &Identity, proof: &Proof) -> UserInformation {
    let proxy_user = identity.proxy_user().map(str::to_owned);
    match proof {
        Proof::Name => UserInformation {
            effective_user: Some(identity.user().to_owned()),
            real_user: proxy_user.map(|_| identity.claimed_user().to_owned()),
        },
        Proof::Kerberos(_) => UserInformation { effective_user: proxy_user, real_user: None },
        Proof::Token(_) => UserInformation::default(),
    }
}
