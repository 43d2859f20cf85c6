//! Opens a connection, with Kerberos if the configuration asks for it.

use hadoop::{Address, ExchangeError, Layer};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::connection::Connection;
use super::{Pool, Service, framed, lost, read_bytes, read_frame};
use crate::messages::{ConnectionHeader, User};
use crate::{Error, Result};

/// The magic word, the version, and the way of logging in.
const SIMPLE: &[u8] = b"HBas\0\x50";
const KERBEROS: &[u8] = b"HBas\0\x51";
/// With any other, the server drops tags and does not say so.
const CODEC: &str = "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags";
const LARGEST_CHALLENGE: usize = 1 << 20;
/// In the place of a challenge's length.
const IS_NOT_SECURE: i32 = -88;

pub(super) async fn connect(pool: &Pool, address: &Address, service: Service) -> Result<Connection> {
    let identity = &pool.identity;
    let mut socket = pool.dialer.connect(&address.host, address.port).await.map_err(|it| lost(address, it))?;
    let (preamble, layer, user) = match identity.is_secure() {
        true => {
            let user = identity.proxy_user().map(|name| User { effective: name.into(), real: None });
            (&[][..], log_in(pool, address, service, &mut socket).await?, user)
        }
        false => {
            let real = identity.proxy_user().map(|_| identity.claimed_user().into());
            (SIMPLE, None, Some(User { effective: identity.user().into(), real }))
        }
    };
    let header = ConnectionHeader { user, service: format!("{service:?}Service"), codec: CODEC.into() };
    Ok(Connection::new(address.clone(), socket, layer, [preamble, &framed(&[&header.encode_to_vec()])].concat()))
}

async fn log_in(pool: &Pool, address: &Address, service: Service, socket: &mut TcpStream) -> Result<Option<Layer>> {
    let refused = |problem: &dyn ToString| Error::Login { address: address.clone(), problem: problem.to_string() };
    let kind = if service == Service::Master { &pool.settings.master } else { &pool.settings.region_server };
    let (mut exchange, ticket) = kind.begin(&pool.identity, &address.host).await.map_err(|error| match error {
        ExchangeError::Kerberos(error) if error.is_passing() => Error::Unavailable(error.to_string()),
        error => refused(&error),
    })?;
    let mut message = [KERBEROS, &framed(&[&ticket])].concat();
    loop {
        socket.write_all(&message).await.map_err(|it| lost(address, it))?;
        if exchange.is_complete() {
            return exchange.into_layer().map_err(|it| refused(&it));
        }
        let challenge = challenge(socket).await.map_err(|it| lost(address, it))?.map_err(|it| refused(&it))?;
        message = framed(&[&exchange.respond(&challenge).map_err(|it| refused(&it))?]);
    }
}

/// Or why the server sends none.
async fn challenge(socket: &mut TcpStream) -> std::io::Result<Result<bytes::Bytes, String>> {
    if socket.read_i32().await? != 0 {
        let (_class, message) =
            (read_frame(socket, LARGEST_CHALLENGE).await?, read_frame(socket, LARGEST_CHALLENGE).await?);
        let advice = "check hbase.master.kerberos.principal and hbase.regionserver.kerberos.principal";
        return Ok(Err(format!("{}; {advice}", message.escape_ascii())));
    }
    Ok(match socket.read_i32().await? {
        IS_NOT_SECURE => Err("it does not authenticate, though the configuration asks for Kerberos; \
                              set HBASE_CONF_DIR to this cluster's own configuration"
            .into()),
        length => Ok(read_bytes(socket, length as u32 as usize, LARGEST_CHALLENGE).await?),
    })
}
