//! Reads one of the nodes in which HBase says where its servers are. Anyone may read those, on a secure cluster too.
//!
//! ZooKeeper's client libraries open their own sockets, and so cannot go through a relay.

use std::io;
use std::time::Duration;

use bytes::{Buf, Bytes};
use hadoop::{Address, Dialer};
use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use crate::rpc::{framed, read_frame};
use crate::{Error, Result};

const PATIENCE_WITH_ONE: Duration = Duration::from_secs(10);
const LARGEST_REPLY: usize = 1 << 20;
const GET_DATA: i32 = 4;
const CLOSE_SESSION: i32 = -11;
const NO_NODE: i32 = -101;

pub(crate) async fn read<T: Message + Default>(quorum: &[Address], dialer: &Dialer, path: &str) -> Result<T> {
    let mut causes = Vec::new();
    for server in quorum {
        let reply = timeout(PATIENCE_WITH_ONE, get_data(server, dialer, path)).await;
        match reply.unwrap_or_else(|_| Err(io::Error::other("no answer"))) {
            Ok(Ok(data)) => {
                return decode(data).ok_or_else(|| Error::protocol(server, format!("{path} makes no sense")));
            }
            Ok(Err(NO_NODE)) => {
                let hint = "a parent other than /hbase goes before the table, as in hbase://HOST/hbase-secure/TABLE";
                return Err(Error::Unavailable(format!("ZooKeeper at {server} has no {path} ({hint})")));
            }
            Ok(Err(code)) => causes.push(format!("{server} (it refuses to show {path}, with code {code})")),
            Err(cause) => causes.push(format!("{server} ({cause})")),
        }
    }
    Err(Error::Unavailable(format!("cannot reach ZooKeeper at {}", causes.join(" or "))))
}

/// The data, or ZooKeeper's error code.
async fn get_data(server: &Address, dialer: &Dialer, path: &str) -> io::Result<Result<Bytes, i32>> {
    let mut socket = dialer.connect(&server.host, server.port).await?;
    // A version, the last change seen, how long the session may be silent, and no earlier session's id or password.
    let millis = (PATIENCE_WITH_ONE.as_millis() as i32).to_be_bytes();
    socket.write_all(&framed(&[&[0; 12], &millis, &[0; 8], &framed(&[&[0; 16]])])).await?;
    read_frame(&mut socket, LARGEST_REPLY).await?;
    let call = |id: i32, operation: i32, body: &[u8]| framed(&[&id.to_be_bytes(), &operation.to_be_bytes(), body]);
    let without_a_watch = [&framed(&[path.as_bytes()])[..], &[0]].concat();
    socket.write_all(&call(1, GET_DATA, &without_a_watch)).await?;
    let mut reply = read_frame(&mut socket, LARGEST_REPLY).await?;
    if socket.write_all(&call(2, CLOSE_SESSION, &[])).await.is_ok() {
        let _ = read_frame(&mut socket, LARGEST_REPLY).await;
    }
    let (_id, _change, code) = (reply.try_get_i32()?, reply.try_get_i64()?, reply.try_get_i32()?);
    if code != 0 {
        return Ok(Err(code));
    }
    let length = reply.try_get_u32()? as usize;
    Ok(Ok(reply.split_to(length.min(reply.len()))))
}

/// The name of the process that wrote a value may come before it.
fn decode<T: Message + Default>(data: Bytes) -> Option<T> {
    let mut value = &data[..];
    if let Some(mut rest) = value.strip_prefix(&[0xff]) {
        let length = rest.try_get_u32().ok()?;
        value = rest.get(length as usize..)?;
    }
    crate::messages::with_magic(value)
}
