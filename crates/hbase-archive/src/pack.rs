//! Writes a chunk's tar.gz as its cells come, in any order and from any thread.
//!
//! Blocks of records are deflated apart, so they can be joined in any order into one gzip stream. A tar header needs
//! its file's length, so blocks are held, compressed, until they make up a SequenceFile. That is one part of the upload.

use bytes::Bytes;
use flate2::bufread::GzDecoder;
use flate2::{Compress, Compression, Crc, FlushCompress};
use hadoop::sequence_file::Mark;
use hbase::TableName;
use parking_lot::Mutex;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use store::{Outflow, Result, least_part};
use tar::{EntryType, Header};

use crate::run::other;
use crate::{Length, Span};

const LEVEL: u32 = 3;
const TAR_BLOCK: u64 = 512;
/// The magic number, deflate, a flag for the comment, no time, no hints, Unix.
const GZIP_HEAD: [u8; 10] = [0x1f, 0x8b, 8, 0x10, 0, 0, 0, 0, 0, 3];
const LAST_DEFLATE_BLOCK: [u8; 2] = [3, 0];

/// The gzip comment. It lets a run know a chunk that another published and was killed before it could index.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub howdah: u32,
    pub table: TableName,
    pub cluster_id: String,
    pub zone: String,
    pub chunk: Length,
    #[serde(flatten)]
    pub span: Span,
    /// Zero for the chunk's first file.
    pub late: u32,
    pub read: i64,
}

impl Signature {
    /// It is within a file's first bytes, up to this many.
    pub const WITHIN: u64 = 1024;

    pub fn of(head: &[u8]) -> Option<Signature> {
        serde_json::from_slice(GzDecoder::new(head).header()?.comment()?).ok()
    }
}

pub(crate) struct Block {
    deflated: Bytes,
    crc: Crc,
    length: u64,
}

impl Block {
    pub fn of(plain: &[u8]) -> Result<Block> {
        let (mut deflated, mut crc) = (Vec::with_capacity(plain.len() + plain.len() / 7 + 1024), Crc::new());
        let mut deflater = Compress::new(Compression::new(LEVEL), false);
        deflater.compress_vec(plain, &mut deflated, FlushCompress::Sync).map_err(other)?;
        if deflater.total_in() != plain.len() as u64 || deflated.len() == deflated.capacity() {
            return Err(other("a block has grown too much in compression"));
        }
        crc.update(plain);
        Ok(Block { deflated: Bytes::copy_from_slice(&deflated), crc, length: plain.len() as u64 })
    }
}

pub(crate) struct Pack {
    directory: String,
    signature: Signature,
    mark: Mark,
    /// Of a SequenceFile once it is compressed.
    file_size: usize,
    held: Mutex<Held>,
    out: tokio::sync::Mutex<Out>,
}

#[derive(Default)]
struct Held {
    blocks: Vec<Block>,
    size: usize,
    files_before: u32,
}

struct Out {
    outflow: Box<dyn Outflow>,
    files: u32,
    crc: Crc,
    sha256: Context,
    size: u64,
}

impl Pack {
    pub fn new(
        outflow: Box<dyn Outflow>,
        directory: String,
        signature: Signature,
        mark: Mark,
        file_size: usize,
    ) -> Pack {
        let out = Out { outflow, files: 0, crc: Crc::new(), sha256: Context::new(&SHA256), size: 0 };
        Pack { directory, signature, mark, file_size, held: Mutex::default(), out: out.into() }
    }

    /// The bytes that wait for more.
    pub fn held(&self) -> usize {
        self.held.lock().size
    }

    /// The block is of whole records.
    pub async fn add(&self, block: Block) -> Result<()> {
        let blocks = {
            let mut held = self.held.lock();
            held.size += block.deflated.len();
            held.blocks.push(block);
            if held.size < self.file_size.max(least_part(held.files_before)) {
                return Ok(());
            }
            (held.size, held.files_before) = (0, held.files_before + 1);
            std::mem::take(&mut held.blocks)
        };
        self.send(blocks, false).await
    }

    /// Publishes the file. Returns its length and its SHA-256.
    pub async fn finish(&self, last: Option<Block>) -> Result<(u64, String)> {
        let blocks = std::mem::take(&mut self.held.lock().blocks);
        self.send(blocks.into_iter().chain(last).collect(), true).await?;
        let out = self.out.lock().await;
        Ok((out.size, hex::encode(out.sha256.clone().finish())))
    }

    async fn send(&self, records: Vec<Block>, is_last: bool) -> Result<()> {
        let out = &mut *self.out.lock().await;
        let (mut part, mut before, mut after) = (Vec::new(), Vec::new(), 0);
        if out.files == 0 {
            part.push([&GZIP_HEAD[..], &serde_json::to_vec(&self.signature).map_err(other)?, &[0]].concat().into());
            before.extend(self.tar_header("", None)?);
        }
        // Import takes no directory without a file.
        if out.files == 0 || !records.is_empty() {
            let header = hbase::export::header(self.mark);
            let length = header.len() as u64 + records.iter().map(|block| block.length).sum::<u64>();
            let kind = if self.signature.late > 0 { format!("late-{}", self.signature.late) } else { "part-m".into() };
            before.extend(self.tar_header(&format!("{kind}-{:05}", out.files), Some(length))?);
            before.extend(header);
            after = length.next_multiple_of(TAR_BLOCK) - length;
        }
        let after = vec![0; (after + if is_last { 2 * TAR_BLOCK } else { 0 }) as usize];
        for block in [Block::of(&before)?].into_iter().chain(records).chain([Block::of(&after)?]) {
            out.crc.combine(&block.crc);
            part.push(block.deflated);
        }
        if is_last {
            part.push(
                [&LAST_DEFLATE_BLOCK[..], &out.crc.sum().to_le_bytes(), &out.crc.amount().to_le_bytes()]
                    .concat()
                    .into(),
            );
        }
        for bytes in &part {
            out.sha256.update(bytes);
            out.size += bytes.len() as u64;
        }
        out.files += 1;
        out.outflow.write(part, is_last).await
    }

    /// Without a length, of the directory.
    fn tar_header(&self, name: &str, length: Option<u64>) -> Result<[u8; TAR_BLOCK as usize]> {
        let mut header = Header::new_ustar();
        header.set_path(format!("{}/{name}", self.directory)).map_err(other)?;
        header.set_entry_type(if length.is_some() { EntryType::Regular } else { EntryType::Directory });
        header.set_mode(if length.is_some() { 0o644 } else { 0o755 });
        header.set_size(length.unwrap_or(0));
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(self.signature.read.max(0) as u64 / 1000);
        header.set_cksum();
        Ok(*header.as_bytes())
    }
}
