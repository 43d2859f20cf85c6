//! Reads a range of one replica, and checks every chunk.

use std::ops::Range;

use prost::Message;

use super::Fault;
use super::connection::{Connection, LEAST_READ, Operation};
use super::packet::Packet;
use crate::Client;
use crate::checksum::{Piece, Scheme};
use crate::messages::*;

const MOST_READ_AHEAD: u64 = 256 << 10;

pub(crate) struct ReplicaReader {
    connection: Connection,
    node_uuid: String,
    scheme: Option<Scheme>,
    /// Where the next packet begins. The DataNode sends whole chunks, so it may be before what is wanted.
    offset: u64,
    wanted: Range<u64>,
}

impl ReplicaReader {
    pub async fn open(
        client: &Client,
        node: &Node,
        block: &Block,
        token: &Token,
        wanted: Range<u64>,
    ) -> Result<ReplicaReader, Fault> {
        let base = BlockHeader { block: block.clone(), token: token.clone() };
        let header = ClientHeader { base, client: client.0.name.clone() };
        let request = ReadBlock { header, offset: wanted.start, length: wanted.end - wanted.start };
        if let Some(idle) = client.0.pool.take(node) {
            match ReplicaReader::begin(idle, node, &request).await {
                // The DataNode may have closed it while it was idle.
                Err(fault @ Fault::Network(_)) if !fault.is_silence() => {}
                outcome => return outcome,
            }
        }
        ReplicaReader::begin(client.connect(node, token).await?, node, &request).await
    }

    pub(super) async fn begin(
        mut connection: Connection,
        node: &Node,
        request: &ReadBlock,
    ) -> Result<ReplicaReader, Fault> {
        let with_sums = request.length + request.length / 64;
        connection.incoming.read_ahead = with_sums.min(MOST_READ_AHEAD) as usize + LEAST_READ;
        connection.outgoing.send(Operation::Read.request(request)).await?;
        let reply = Fault::unless_success(connection.incoming.message().await?)?;
        let start = reply.read_start.filter(|start| start.offset <= request.offset);
        let start = start.ok_or_else(|| Fault::garbled("it began the read at the wrong place"))?;
        let scheme = Scheme::from_wire(start.scheme.algorithm, start.scheme.chunk);
        if scheme.is_none() {
            let block = &request.header.base.block;
            tracing::warn!("{block} on {node} is stored without checksums, so it is verified only from this host on");
        }
        let wanted = request.offset..request.offset + request.length;
        Ok(ReplicaReader { connection, node_uuid: node.id.uuid.clone(), scheme, offset: start.offset, wanted })
    }

    pub fn is_finished(&self) -> bool {
        self.offset >= self.wanted.end
    }

    pub async fn next(&mut self) -> Result<Piece, Fault> {
        let Packet { header, sums, data } = Packet::read(&mut self.connection.incoming).await?;
        if header.offset as u64 != self.offset || data.is_empty() {
            return Err(Fault::garbled("it sent a packet out of place"));
        }
        let piece = match self.scheme {
            Some(scheme) => Piece::verified(data, sums, scheme)?,
            None if sums.is_empty() => Piece::compute(data, Scheme::DEFAULT),
            None => return Err(Fault::garbled("it sent checksums of an unknown kind")),
        };
        let within = |offset: u64| offset.saturating_sub(self.offset).min(piece.len() as u64) as usize;
        let (start, end) = (within(self.wanted.start), within(self.wanted.end));
        self.offset += piece.len() as u64;
        Ok(piece.split(end)?.0.split(start)?.1)
    }

    /// Ends a finished read, so that its connection can take another. Failing to loses only the connection.
    pub async fn recycle(mut self, client: &Client) {
        let status = ReadStatus { status: Status::ChecksumOk as i32 }.encode_length_delimited_to_vec();
        if Packet::read(&mut self.connection.incoming).await.is_ok_and(|packet| packet.header.last)
            && self.connection.outgoing.send(&status[..]).await.is_ok()
        {
            client.0.pool.put(self.node_uuid, self.connection);
        }
    }
}
