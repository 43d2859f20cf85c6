//! Checksums of a file's first bytes, from the DataNodes' stored CRCs wherever they can give them.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::checksum::{Algorithm, Scheme, WholeCrc};
use crate::datanode::{Method, digest};
use crate::messages::{Block, BlockHeader};
use crate::replicas::Replicas;
use crate::striped::group_crc;
use crate::{OpenFile, Result};

const BLOCKS_AT_ONCE: usize = 4;

/// The MD5 of a block's CRCs. Two say something about each other only if their schemes are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockDigest {
    pub scheme: Scheme,
    pub md5: Vec<u8>,
}

impl OpenFile {
    /// How the first `length` bytes are cut into blocks.
    pub fn block_lengths(&self, length: u64) -> Vec<u64> {
        let within = self.blocks.iter().take_while(|located| located.offset < length);
        within.map(|located| located.block.length.min(length - located.offset)).collect()
    }

    /// One for each of [`OpenFile::block_lengths`], or nothing if some block has none.
    pub async fn block_digests(self: &Arc<Self>, length: u64) -> Result<Option<Vec<BlockDigest>>> {
        let digests = stream::iter(self.block_lengths(length).into_iter().enumerate())
            .map(|(index, length)| self.stored_digest(index, length, Method::Md5OfCrcs));
        let digests: Vec<_> = digests.buffered(BLOCKS_AT_ONCE).try_collect().await?;
        Ok(digests.into_iter().map(|stored| stored.map(|(scheme, md5)| BlockDigest { scheme, md5 })).collect())
    }

    /// The CRC32C of the first `length` bytes, or nothing for a block that has to be read to learn it.
    /// Each comes with its block's range of the file.
    pub async fn stored_crcs(self: &Arc<Self>, length: u64) -> Result<Vec<(std::ops::Range<u64>, Option<WholeCrc>)>> {
        let crc = |(index, length): (usize, u64)| async move {
            let stored = self.stored_digest(index, length, Method::WholeCrc).await?;
            let stored = stored.filter(|(scheme, _)| scheme.algorithm == Algorithm::Crc32c);
            let crc = stored.and_then(|(_, crc)| Some(u32::from_be_bytes(crc.try_into().ok()?)));
            let offset = self.blocks[index].offset;
            Ok((offset..offset + length, crc.map(|crc| WholeCrc { crc, length })))
        };
        stream::iter(self.block_lengths(length).into_iter().enumerate())
            .map(crc)
            .buffered(BLOCKS_AT_ONCE)
            .try_collect()
            .await
    }

    async fn stored_digest(
        self: &Arc<Self>,
        index: usize,
        length: u64,
        method: Method,
    ) -> Result<Option<(Scheme, Vec<u8>)>> {
        // The CRCs of a block that is being written run ahead of its visible bytes, or behind them.
        if index + 1 == self.blocks.len() && !self.last_is_complete {
            return Ok(None);
        }
        // Those of an encrypted file are not the CRCs of what it reads as.
        if self.encryption.is_some() {
            return Ok(None);
        }
        match (&self.striping, method) {
            (None, _) => {}
            (Some(_), Method::Md5OfCrcs) => return Ok(None),
            (Some(striping), Method::WholeCrc) => {
                return Ok(group_crc(&self.client, striping, &self.blocks[index], length).await);
            }
        }
        let mut replicas = Replicas::new(self.clone(), self.blocks[index].clone());
        loop {
            let node = replicas.choose().await?;
            let located = &replicas.located;
            let header = BlockHeader { block: Block { length, ..located.block.clone() }, token: located.token.clone() };
            match digest(&self.client, &node, header, method).await {
                Ok(digest) => return Ok(digest),
                Err(fault) => replicas.failed(node, fault).await?,
            }
        }
    }
}
