//! A store file's cells.

use std::borrow::Cow;

use hadoop::sequence_file::Codec;

use super::encodings::{Extras, decode};
use super::{Block, HEADER, HFileCheck, TRAILER_MAGIC};
use crate::decoding::{Stop, delimited};
use crate::{Cells, codecs};

const VERSION: [u8; 3] = [0, 0, 3];
/// By HBase's numbers for them.
const CODECS: [&str; 7] = ["Lzo", "GzipCodec", "", "SnappyCodec", "Lz4Codec", "BZip2Codec", "ZStandardCodec"];
const OTHER_CODEC: Stop = Stop::Unsupported("it has a compression codec of HBase's own, or LZO");

messages! {
    Summary {
        1 info_offset: u64 = (uint64),
        7 cells: u64 = (uint64),
        12 codec: u32 = (uint32),
        13 encryption_key: Option<Vec<u8>> = (bytes, optional),
    }

    Info {
        1 pairs: Vec<Pair> = (message, repeated),
    }

    Pair {
        1 name: Vec<u8> = (bytes),
        2 value: Vec<u8> = (bytes),
    }
}

pub struct Trailer {
    summary: Summary,
    codec: Option<Codec>,
}

pub struct HFileReader {
    trailer: Trailer,
    extras: Extras,
    check: HFileCheck,
    count: u64,
    last_key: Vec<u8>,
}

impl Trailer {
    pub const SIZE: u64 = 4096;

    /// From a file's last [`Trailer::SIZE`] bytes.
    pub fn parse(last: &[u8]) -> Result<Trailer, Stop> {
        if !last.ends_with(&VERSION) {
            return Err(Stop::Unsupported("it is not of version 3"));
        }
        let summary: Summary = delimited(&mut last.strip_prefix(TRAILER_MAGIC).ok_or(Stop::Malformed)?)?;
        if summary.encryption_key.is_some() {
            return Err(Stop::Unsupported("it is encrypted"));
        }
        let class = Some(*CODECS.get(summary.codec as usize).ok_or(OTHER_CODEC)?).filter(|it| !it.is_empty());
        Ok(Trailer { codec: class.map(codecs::of_class).transpose().map_err(|_| OTHER_CODEC)?, summary })
    }

    /// Of the block that says what each cell is stored with.
    pub fn info_offset(&self) -> u64 {
        self.summary.info_offset
    }

    /// Its checksums are right, so what cannot be decompressed was written by another codec of the same name.
    fn expand<'a>(&self, block: Block<'a>) -> Result<Cow<'a, [u8]>, Stop> {
        let stored = block.contents().ok_or(Stop::Malformed)?;
        self.codec.map_or(Ok(stored.into()), |codec| codec(stored).map(Cow::from).map_err(|_| OTHER_CODEC))
    }
}

impl HFileReader {
    /// `info` is the file from [`Trailer::info_offset`] on.
    pub fn new(trailer: Trailer, info: &[u8], length: u64) -> Result<HFileReader, Stop> {
        let block = info.get(..HEADER).and_then(|header| info.get(..Block(header).size())).map(Block);
        let info = trailer.expand(block.filter(|it| it.is_sound()).ok_or(Stop::Malformed)?)?;
        let Info { pairs } = delimited(&mut info.strip_prefix(b"PBUF").ok_or(Stop::Malformed)?)?;
        let value = |name: &str| pairs.iter().find(|it| it.name == name.as_bytes()).map(|it| &it.value[..]);
        let extras = Extras {
            has_tags: value("hfile.MAX_TAGS_LEN").is_some(),
            compresses_tags: value("hfile.TAGS_COMPRESSED").is_some_and(|it| it != [0]),
            has_sequences: value("KEY_VALUE_VERSION") == Some(&[0, 0, 0, 1]),
        };
        Ok(HFileReader { trailer, extras, check: HFileCheck::new(length), count: 0, last_key: Vec::new() })
    }

    /// Takes the file's next bytes, from its beginning on, and gives the cells of each block that they complete.
    /// A block is decompressed only when its turn comes, since each may grow to the largest size.
    pub fn feed(&mut self, bytes: &[u8]) -> impl Iterator<Item = Result<Cells, Stop>> + use<'_> {
        self.check.hold(bytes);
        std::iter::from_fn(|| self.next_cells().transpose())
    }

    /// Of cells with one key it gives the first, as a scan does.
    fn next_cells(&mut self) -> Result<Option<Cells>, Stop> {
        let HFileReader { trailer, extras, check, count, last_key } = self;
        while let Some(block) = check.next_block() {
            let is_encoded = match &block.0[..8] {
                b"DATABLK*" => false,
                b"DATABLKE" => true,
                _ => continue,
            };
            let (mut cells, mut kept) = (Vec::new(), 0);
            decode(&trailer.expand(block)?, is_encoded, *extras, |key, value, tags| {
                *count += 1;
                if key != last_key {
                    key.clone_into(last_key);
                    crate::cell::put_parts(&[key], value, tags, &mut cells);
                    kept += 1;
                }
            })?;
            let (cells, _) = Cells::checked(cells.into(), kept).ok_or(Stop::Malformed)?;
            let is_valid = cells.iter().all(|cell| cell.is_valid());
            return match is_valid {
                true => Ok(Some(cells)),
                false => Err(Stop::Unsupported("it has a cell that no client could write")),
            };
        }
        Ok(None)
    }

    /// Fails unless it has given all that the file has.
    pub fn finish(self) -> Result<(), Stop> {
        let is_whole = self.check.damage().is_none() && self.count == self.trailer.summary.cells;
        if is_whole { Ok(()) } else { Err(Stop::Malformed) }
    }
}
