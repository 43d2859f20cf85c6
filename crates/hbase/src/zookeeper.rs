//! Reads one of the nodes in which HBase says where its servers are. Anyone may read those, on a secure cluster too.

use std::io;
use std::time::Duration;

use bytes::{Buf, Bytes};
use hadoop::zookeeper::{CLOSE, GET_DATA, Grant, Link, NO_NODE, Record, take_bytes};
use hadoop::{Address, Dialer};
use prost::Message;
use tokio::time::timeout;

use crate::{Error, Result};

const PATIENCE_WITH_ONE: Duration = Duration::from_secs(10);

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
    let mut link = Link::new(dialer.connect(&server.host, server.port).await?);
    link.greet(&Grant::new(PATIENCE_WITH_ONE), 0).await?.ok_or_else(|| io::Error::other("it grants no session"))?;
    let sets_a_watch = false;
    let mut reply = link.call(1, GET_DATA, &Record::default().bytes(path).flag(sets_a_watch)).await?;
    let _ = link.call(2, CLOSE, &Record::default()).await;
    Ok(if reply.code == 0 { Ok(take_bytes(&mut reply.body)?) } else { Err(reply.code) })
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
