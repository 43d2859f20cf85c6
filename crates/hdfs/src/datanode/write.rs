//! Writes one block through a pipeline of DataNodes, and waits until each has it on disk.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::connection::{Connection, Incoming, Operation, Outgoing};
use super::packet::Batch;
use super::{Fault, Feed};
use crate::checksum::{Piece, Scheme};
use crate::messages::*;
use crate::{Client, Error, Result};

/// Eight times Java's size. A DataNode's cost is largely for each packet.
const PACKET_DATA: usize = 512 << 10;
/// The longest pause between packets, so that a slow input does not look like a dead client.
const PACKET_INTERVAL: Duration = Duration::from_secs(1);
/// Each DataNode waits this much longer than the next, so that the one nearest to a hung node names it.
const TIMEOUT_PER_NODE: Duration = Duration::from_secs(5);
const HEARTBEAT: i64 = -1;
const STAGE_APPEND: i32 = 0;
const STAGE_CREATE: i32 = 6;

#[derive(Clone, Copy)]
pub(crate) enum Opening {
    /// The DataNodes set aside room for `expected` bytes.
    New { expected: u64 },
    /// Continues the block, under a new generation stamp.
    Append { generation: u64 },
}

pub(crate) struct Pipeline<'a> {
    client: &'a Client,
    located: &'a LocatedBlock,
    connection: Connection,
    /// A new block's request goes out with its first packet, which saves a round trip.
    unsent_request: Option<Batch>,
}

/// A fault, and the index of the DataNode to blame.
struct Break(usize, Fault);

impl<F: Into<Fault>> From<F> for Break {
    fn from(fault: F) -> Break {
        Break(0, fault.into())
    }
}

impl<'a> Pipeline<'a> {
    pub async fn open(
        client: &'a Client,
        located: &'a LocatedBlock,
        opening: Opening,
        scheme: Scheme,
    ) -> Result<Pipeline<'a>> {
        let first = located.nodes.first().ok_or(Error::Unexpected("gave a block no DataNodes"))?;
        let attempt = async {
            let mut connection = client.connect(first, &located.token).await?;
            let timeout = client.0.settings.socket_timeout + TIMEOUT_PER_NODE * located.nodes.len() as u32;
            (connection.incoming.timeout, connection.outgoing.timeout) = (timeout, timeout);
            let mut batch = Batch::default();
            batch.push(Operation::Write.request(&request(client, located, opening, scheme)));
            if let Opening::New { .. } = opening {
                return Ok(Pipeline { client, located, connection, unsent_request: Some(batch) });
            }
            connection.outgoing.send(batch).await?;
            await_setup(client, &mut connection.incoming, &located.nodes).await?;
            Ok(Pipeline { client, located, connection, unsent_request: None })
        };
        attempt.await.map_err(|broken| blame(client, located, broken))
    }

    /// Writes until the block is `block_size` long or the feed is spent. Returns the block's length.
    pub async fn fill<E>(self, feed: &mut Feed<'_, E>, block_size: u64) -> Result<u64> {
        let Pipeline { client, located, connection: Connection { mut incoming, mut outgoing }, unsent_request } = self;
        let last_sequence = AtomicI64::new(i64::MAX);
        let setup_is_pending = unsent_request.is_some();
        let acknowledged = async {
            if setup_is_pending {
                await_setup(client, &mut incoming, &located.nodes).await?;
            }
            await_acks(&mut incoming, located.nodes.len(), &last_sequence).await
        };
        let sent = async {
            let span = located.block.length..block_size;
            match send_packets(&mut outgoing, unsent_request.unwrap_or_default(), feed, span, &last_sequence).await {
                // The acknowledgements tell which DataNode broke the pipeline.
                Err(fault @ Fault::Network(_)) => {
                    tokio::time::sleep(TIMEOUT_PER_NODE).await;
                    Err(fault.into())
                }
                sent => Ok(sent?),
            }
        };
        let (length, ()) = tokio::try_join!(sent, acknowledged).map_err(|broken| blame(client, located, broken))?;
        located.nodes.iter().for_each(|node| client.0.suspects.pardon(node));
        Ok(length)
    }
}

fn request(client: &Client, located: &LocatedBlock, opening: Opening, scheme: Scheme) -> WriteBlock {
    let held = located.block.length;
    let (stage, length, new_generation) = match opening {
        Opening::New { expected } => (STAGE_CREATE, expected, 0),
        Opening::Append { generation } => (STAGE_APPEND, held, generation),
    };
    let base = BlockHeader { block: Block { length, ..located.block.clone() }, token: located.token.clone() };
    WriteBlock {
        header: ClientHeader { base, client: client.0.name.clone() },
        downstream: located.nodes[1..].to_vec(),
        stage,
        pipeline_size: located.nodes.len() as u32,
        least_received: held,
        most_received: held,
        new_generation,
        scheme: scheme.to_wire(),
        storage_type: located.storage_types.first().copied(),
        downstream_storage_types: located.storage_types.iter().skip(1).copied().collect(),
        storage_id: located.storage_ids.first().cloned(),
        downstream_storage_ids: located.storage_ids.iter().skip(1).cloned().collect(),
    }
}

async fn send_packets<E>(
    outgoing: &mut Outgoing,
    mut batch: Batch,
    feed: &mut Feed<'_, E>,
    mut span: std::ops::Range<u64>,
    last_sequence: &AtomicI64,
) -> Result<u64, Fault> {
    let chunk = feed.scheme.chunk as u64;
    let mut sequence = 0;
    loop {
        let packet_end = match span.start % chunk {
            0 => span.start + (PACKET_DATA as u64).next_multiple_of(chunk),
            _ => span.start.next_multiple_of(chunk),
        };
        let room = (packet_end.min(span.end) - span.start) as usize;
        let pieces = feed.take(room, PACKET_INTERVAL).await.map_err(Error::Damaged)?;
        if !pieces.is_empty() {
            batch.push_packet(PacketHeader { offset: span.start as i64, sequence, ..Default::default() }, &pieces);
            span.start += pieces.iter().map(Piece::len).sum::<usize>() as u64;
            sequence += 1;
        }
        if span.is_empty() || feed.is_spent() {
            // A DataNode drops data in the last packet, so that one is empty.
            let last = PacketHeader { offset: span.start as i64, sequence, last: true, sync: true, data_length: 0 };
            batch.push_packet(last, &[]);
            last_sequence.store(sequence, Relaxed);
            outgoing.send(batch).await?;
            return Ok(span.start);
        }
        if pieces.is_empty() {
            batch.push_packet(PacketHeader { sequence: HEARTBEAT, ..Default::default() }, &[]);
        }
        outgoing.send(&mut batch).await?;
    }
}

async fn await_setup(client: &Client, incoming: &mut Incoming, nodes: &[Node]) -> Result<(), Break> {
    let reply: BlockReplyHeader = incoming.message().await?;
    let is_named = |node: &Node| {
        [&node.id.ip, client.host_of(node)]
            .map(|host| format!("{host}:{}", node.id.transfer_port))
            .contains(&reply.first_bad_link)
    };
    let culprit = nodes.iter().position(is_named).unwrap_or(0);
    Fault::unless_success(reply).map(drop).map_err(|fault| Break(culprit, fault))
}

async fn await_acks(incoming: &mut Incoming, nodes: usize, last_sequence: &AtomicI64) -> Result<(), Break> {
    let mut expected = 0;
    while expected <= last_sequence.load(Relaxed) {
        let ack: Ack = incoming.message().await?;
        if let Some(culprit) = ack.statuses.iter().position(|status| *status != Status::Success as i32) {
            return Err(Break(culprit, Fault::Refused { status: ack.statuses[culprit], message: String::new() }));
        }
        if ack.sequence == HEARTBEAT {
            continue;
        }
        if ack.sequence != expected || ack.statuses.len() != nodes {
            return Err(Fault::garbled("it acknowledged the wrong packet").into());
        }
        expected += 1;
    }
    Ok(())
}

fn blame(client: &Client, located: &LocatedBlock, Break(culprit, fault): Break) -> Error {
    if let Fault::Final(error) = fault {
        return error;
    }
    let node = located.nodes.get(culprit).unwrap_or(&located.nodes[0]);
    client.0.suspects.add(node, &fault);
    Error::DataNodes(format!("writing {} failed at DataNode {node} ({fault})", located.block))
}
