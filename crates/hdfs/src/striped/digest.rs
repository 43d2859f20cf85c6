//! The CRC of a block group, which one of its DataNodes composes from the CRCs that they all have stored.

use super::Striping;
use crate::Client;
use crate::checksum::Scheme;
use crate::datanode::{Method, group_digest};
use crate::messages::{BlockHeader, DigestGroup, DigestOptions, LocatedBlock, Nodes};

/// Covers the first `length` bytes. Nothing if they have to be read, which also finds out what is wrong.
pub(crate) async fn group_crc(
    client: &Client,
    striping: &Striping,
    group: &LocatedBlock,
    length: u64,
) -> Option<(Scheme, Vec<u8>)> {
    let is_at_hand = |block: &LocatedBlock| {
        block.block.length == 0 || block.nodes.iter().any(|node| !client.0.suspects.contains(node))
    };
    // A DataNode would read the whole group to make up for a missing block, and might not answer in time.
    let blocks = striping.geometry.internal_blocks(group);
    if !blocks[..striping.geometry.data].iter().all(is_at_hand) {
        return None;
    }
    let request = DigestGroup {
        header: BlockHeader { block: group.block.clone(), token: group.token.clone() },
        nodes: Nodes { nodes: group.nodes.clone() },
        tokens: group.tokens.clone(),
        policy: striping.policy.clone(),
        indexes: group.indexes.iter().flatten().map(|index| u32::from(*index)).collect(),
        length,
        options: DigestOptions { method: Method::WholeCrc as i32 },
    };
    let node = group.nodes.iter().find(|node| !client.0.suspects.contains(node))?;
    group_digest(client, node, &request).await.unwrap_or_else(|fault| {
        tracing::debug!(group = %group.block, %node, %fault, "no stored checksum");
        if fault.is_silence() {
            client.0.suspects.add(node, &fault);
        }
        None
    })
}
