//! What an image says of itself, learnt as its bytes go by.

use std::collections::VecDeque;
use std::io::Read;

use bytes::Bytes;
use flate2::read::{GzDecoder, ZlibDecoder};
use md5::{Digest, Md5};
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::edits::Layout;
use crate::{ErrorKind, Result};

/// Since Hadoop 2.4.
const MAGIC: &[u8] = b"HDFSIMG1";
const HEAD: usize = 1 << 10;
/// More than any summary.
const TAIL: usize = 256 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub md5: String,
    pub bytes: u64,
    pub layout: Layout,
    /// The rest is not known of an image that is compressed with anything but deflate or gzip.
    pub namespace: Option<u32>,
    /// The last ids that were given to a block, and to a group of striped ones.
    pub blocks: Vec<i64>,
}

#[derive(Default)]
pub struct Scan {
    md5: Md5,
    bytes: u64,
    head: Vec<u8>,
    tail: VecDeque<Bytes>,
    tail_bytes: usize,
}

#[derive(Message)]
struct Summary {
    #[prost(uint32, required, tag = 2)]
    layout: u32,
    #[prost(string, tag = 3)]
    codec: String,
}

#[derive(Message)]
struct FirstSection {
    #[prost(uint32, optional, tag = 1)]
    namespace: Option<u32>,
    #[prost(uint64, optional, tag = 5)]
    last_block: Option<u64>,
    #[prost(uint64, optional, tag = 8)]
    last_striped_block: Option<u64>,
}

impl Scan {
    pub fn feed(&mut self, bytes: Bytes) {
        self.md5.update(&bytes);
        self.head.extend(bytes.iter().take(HEAD - self.head.len()));
        (self.bytes, self.tail_bytes) = (self.bytes + bytes.len() as u64, self.tail_bytes + bytes.len());
        self.tail.push_back(bytes);
        while let Some(oldest) = self.tail.pop_front_if(|oldest| self.tail_bytes - oldest.len() >= TAIL) {
            self.tail_bytes -= oldest.len();
        }
    }

    /// Fails unless it has the MD5 that is `expected`, if one is, and the form of an image.
    pub fn finish(mut self, expected: Option<&str>) -> Result<Image> {
        let md5 = hex::encode(self.md5.finalize());
        if let Some(expected) = expected.filter(|expected| !expected.eq_ignore_ascii_case(&md5)) {
            return Err(ErrorKind::Damaged.saying(format_args!("its MD5 is {md5}, and should be {expected}")));
        }
        let described = match self.head.strip_prefix(MAGIC) {
            Some(sections) => describe(sections, &self.tail.make_contiguous().concat()),
            None => describe_old(&self.head),
        };
        let (layout, first) = described.ok_or_else(|| ErrorKind::Damaged.saying("it is no whole image"))?;
        let blocks = [first.last_block, first.last_striped_block].into_iter().flatten().map(u64::cast_signed).collect();
        Ok(Image { md5, bytes: self.bytes, layout, namespace: first.namespace, blocks })
    }
}

fn describe(sections: &[u8], tail: &[u8]) -> Option<(Layout, FirstSection)> {
    let (rest, length) = tail.split_last_chunk()?;
    let summary = rest.get(rest.len().checked_sub(u32::from_be_bytes(*length) as usize)?..)?;
    let Summary { layout, codec } = Summary::decode_length_delimited(summary).ok()?;
    let (layout, mut first) = (Layout::of(layout.to_be_bytes())?, Vec::new());
    match codec.rsplit('.').next()? {
        "" => (&sections[..]).read_to_end(&mut first),
        "DefaultCodec" | "DeflateCodec" => ZlibDecoder::new(sections).read_to_end(&mut first),
        "GzipCodec" => GzDecoder::new(sections).read_to_end(&mut first),
        _ => return Some((layout, FirstSection::default())),
    }
    .ok()?;
    Some((layout, FirstSection::decode_length_delimited(&first[..]).ok()?))
}

/// It begins with its layout, its namespace, the number of its files, and in Hadoop 2.2 three stamps and the last block.
fn describe_old(head: &[u8]) -> Option<(Layout, FirstSection)> {
    let (layout, rest) = head.split_first_chunk()?;
    let (layout, namespace) = (Layout::of(*layout)?, Some(u32::from_be_bytes(*rest.first_chunk()?)));
    let last_block = head.get(40..).and_then(<[u8]>::first_chunk).filter(|_| matches!(layout.0, -49..=-46));
    let last_block = last_block.map(|id| u64::from_be_bytes(*id));
    Some((layout, FirstSection { namespace, last_block, last_striped_block: None }))
}
