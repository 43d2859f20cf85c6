//! Asks a DataNode for a digest of a replica's stored CRCs.

use super::Fault;
use super::connection::{Connection, Operation};
use crate::Client;
use crate::checksum::Scheme;
use crate::messages::*;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Method {
    Md5OfCrcs = 1,
    WholeCrc = 2,
}

/// Covers the first `block.length` bytes. Nothing if the replica has no CRCs, or the DataNode lacks the method.
pub(crate) async fn digest(
    client: &Client,
    node: &Node,
    header: BlockHeader,
    method: Method,
) -> Result<Option<(Scheme, Vec<u8>)>, Fault> {
    let mut connection = client.connect(node, &header.token).await?;
    let request = DigestBlock { header, options: DigestOptions { method: method as i32 } };
    connection.outgoing.send(Operation::Digest.request(&request)).await?;
    receive(connection, method).await
}

/// The CRC of a block group's bytes, in the order in which the file has them.
pub(crate) async fn group_digest(
    client: &Client,
    node: &Node,
    request: &DigestGroup,
) -> Result<Option<(Scheme, Vec<u8>)>, Fault> {
    let mut connection = client.connect(node, &request.header.token).await?;
    connection.outgoing.send(Operation::GroupDigest.request(request)).await?;
    receive(connection, Method::WholeCrc).await
}

async fn receive(mut connection: Connection, method: Method) -> Result<Option<(Scheme, Vec<u8>)>, Fault> {
    let reply = Fault::unless_success(connection.incoming.message().await?)?;
    let reply = reply.digest.ok_or_else(|| Fault::garbled("it sent no checksum"))?;
    // Before Hadoop 3.1.1 the options are ignored, and not echoed.
    let used = reply.options.map_or(Method::Md5OfCrcs as i32, |options| options.method);
    let scheme = reply.algorithm.and_then(|algorithm| Scheme::from_wire(algorithm, reply.chunk));
    Ok(scheme.filter(|_| used == method as i32).map(|scheme| (scheme, reply.digest)))
}
