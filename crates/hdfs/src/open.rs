//! Opens a file for reading: which blocks it has, and how long it really is.

use std::sync::Arc;

use hadoop::AesCtr;
use prost::Message;
use tokio::sync::OnceCell;

use crate::datanode::visible_length;
use crate::encryption::Keystream;
use crate::messages::{EncryptedKey, LocateReply, LocateRequest, LocatedBlock, LocatedBlocks};
use crate::striped::Striping;
use crate::{Client, Error, Result};

/// One version of a file. What is appended later is not part of it.
pub struct OpenFile {
    pub(crate) client: Client,
    pub(crate) path: String,
    /// In order and without gaps. Each has the length that belongs to this version.
    pub(crate) blocks: Vec<LocatedBlock>,
    pub(crate) last_is_complete: bool,
    under_construction: bool,
    pub(crate) encryption: Option<EncryptedKey>,
    /// If it is there, `blocks` are block groups.
    pub(crate) striping: Option<Arc<Striping>>,
    cipher: OnceCell<AesCtr>,
}

impl Client {
    /// `listed` is the file's locations from a listing, which saves a call. The NameNode has then not checked that
    /// this user may read the file.
    pub async fn open(&self, path: &str, listed: Option<&[u8]>) -> Result<Arc<OpenFile>> {
        // Listed blocks carry no tokens, and an open file has grown since.
        let listed = listed.filter(|_| !self.0.identity.is_secure()).and_then(|it| LocatedBlocks::decode(it).ok());
        let located = match listed.filter(|located| !located.under_construction) {
            Some(located) => located,
            None => self.locate(path, 0, i64::MAX as u64).await?,
        };
        let striping = Striping::of(located.erasure_policy.as_ref())?;
        let LocatedBlocks { length, mut blocks, under_construction, last, last_is_complete, encryption, .. } = located;
        // In a snapshot, a block can have grown past the end of the file.
        blocks.retain(|located| located.offset < length);
        let mut covered = 0;
        for located in &mut blocks {
            located.block.length = located.block.length.min(length - located.offset);
            covered += if located.offset == covered { located.block.length } else { 0 };
        }
        if covered != length {
            return Err(Error::Unexpected("gave blocks that do not add up to the file"));
        }
        let growing = last.filter(|last| !last_is_complete && last.offset == length);
        let last_is_complete = last_is_complete || growing.is_none() && !under_construction;
        // A writer cannot flush a striped file, so its unfinished group holds nothing that a reader may count on.
        let last_is_complete = last_is_complete || striping.is_some();
        if let Some(mut last) = growing.filter(|_| striping.is_none()) {
            last.block.length = visible_length(self, &last).await?;
            blocks.push(last);
        }
        blocks.retain(|located| located.block.length > 0);
        Ok(Arc::new(OpenFile {
            client: self.clone(),
            path: path.into(),
            blocks,
            last_is_complete,
            under_construction,
            encryption,
            striping,
            cipher: OnceCell::new(),
        }))
    }

    async fn locate(&self, path: &str, offset: u64, length: u64) -> Result<LocatedBlocks> {
        let reply: LocateReply =
            self.call("getBlockLocations", LocateRequest { path: path.into(), offset, length }).await?;
        reply.blocks.ok_or(Error::Changed)
    }
}

impl OpenFile {
    pub fn length(&self) -> u64 {
        self.blocks.last().map_or(0, |last| last.offset + last.block.length)
    }

    /// Whether a writer held the file when it was opened.
    pub fn is_under_construction(&self) -> bool {
        self.under_construction
    }

    /// A hash of its blocks, once it is closed. Writing to a block gives it a new generation, and no id comes twice.
    pub fn stamp(&self) -> Option<u64> {
        let numbers = self.blocks.iter().flat_map(|it| [it.block.id, it.block.generation, it.block.length]);
        let bytes = Vec::from_iter(numbers.flat_map(u64::to_be_bytes));
        (!self.under_construction).then(|| crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Nvme, &bytes))
    }

    /// The names and addresses of the DataNodes that have the block at this offset. A striped file is near nobody.
    pub fn hosts(&self, offset: u64) -> Vec<String> {
        let block = self.blocks.get(self.blocks.partition_point(|it| it.offset + it.block.length <= offset));
        let nodes = block.filter(|_| self.striping.is_none()).into_iter().flat_map(|block| &block.nodes);
        nodes.flat_map(|node| [node.id.host.to_lowercase(), node.id.ip.clone()]).collect()
    }

    /// What a read holds in memory because the file is striped.
    pub fn stripe_memory(&self) -> u64 {
        self.striping.as_ref().map_or(0, |striping| striping.stripe_memory())
    }

    /// What decrypts the file from `offset` on, if it is encrypted. The KMS is asked when the file is first read.
    pub(crate) async fn keystream(&self, offset: u64) -> Result<Option<Keystream>> {
        let Some(key) = &self.encryption else { return Ok(None) };
        let cipher = self.cipher.get_or_try_init(|| Box::pin(self.client.cipher(key))).await?;
        Ok(Some(Keystream::new(cipher.clone(), offset)))
    }

    /// Asks again where a block is, which also renews its token.
    pub(crate) async fn relocate(&self, stale: &LocatedBlock) -> Result<LocatedBlock> {
        let located = self.client.locate(&self.path, stale.offset, 1).await?;
        let mut candidates = located.blocks.into_iter().chain(located.last).flat_map(|it| match &self.striping {
            Some(striping) => striping.geometry.internal_blocks(&it),
            None => vec![it],
        });
        let fresh = candidates.find(|fresh| fresh.block.id == stale.block.id && fresh.offset == stale.offset);
        let mut fresh = fresh.ok_or(Error::Changed)?;
        if !located.under_construction && fresh.block.length < stale.block.length {
            return Err(Error::Changed);
        }
        fresh.block.length = stale.block.length;
        Ok(fresh)
    }
}
