//! Hadoop's SequenceFile, version 6. It is read with or without compression, and a writer that wants any does its own.

mod read;

use std::io::{self, Write};

pub use self::read::{Codec, Reader};
pub use crate::writable::put_bytes as put_text;

pub const TEXT: &str = "org.apache.hadoop.io.Text";
const MAGIC: &[u8] = b"SEQ";
const VERSION: u8 = 6;
/// In the place of a record's length, it announces a mark.
const MARK_FOLLOWS: i32 = -1;
/// A reader can begin at any sync mark, so a file can be split among tasks.
const BYTES_BETWEEN_MARKS: usize = 100 << 10;

/// What a file's header and its sync marks have in common. Records can be put together apart from any one file.
#[derive(Clone, Copy)]
pub struct Mark([u8; 16]);

impl From<[u8; 16]> for Mark {
    fn from(bytes: [u8; 16]) -> Mark {
        Mark(bytes)
    }
}

impl Mark {
    pub fn random() -> Mark {
        Mark(uuid::Uuid::new_v4().into_bytes())
    }

    pub fn header(self, key_class: &str, value_class: &str) -> Vec<u8> {
        self.header_with(key_class, value_class, None)
    }

    /// For a file that is compressed block by block.
    pub fn header_of_blocks(self, key_class: &str, value_class: &str, codec_class: &str) -> Vec<u8> {
        self.header_with(key_class, value_class, Some(codec_class))
    }

    fn header_with(self, key_class: &str, value_class: &str, codec_class: Option<&str>) -> Vec<u8> {
        let mut header = [MAGIC, &[VERSION]].concat();
        put_text(&mut header, key_class.as_bytes());
        put_text(&mut header, value_class.as_bytes());
        // Whether it is compressed, and whether in blocks.
        header.extend([u8::from(codec_class.is_some()); 2]);
        codec_class.inspect(|class| put_text(&mut header, class.as_bytes()));
        // A count of metadata.
        header.extend([0; 4]);
        header.extend(self.0);
        header
    }

    /// A record must follow it.
    pub fn put(self, out: &mut Vec<u8>) {
        out.extend(MARK_FOLLOWS.to_be_bytes());
        out.extend(self.0);
    }
}

/// What comes before a record's key and value.
pub fn record_head(key_length: usize, value_length: usize) -> io::Result<[u8; 8]> {
    let length = i32::try_from(key_length + value_length).map_err(io::Error::other)?;
    Ok(((length as u64) << 32 | key_length as u64).to_be_bytes())
}

pub struct Writer<W> {
    out: W,
    mark: Mark,
    since_mark: usize,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W, key_class: &str, value_class: &str) -> io::Result<Writer<W>> {
        let mark = Mark::random();
        out.write_all(&mark.header(key_class, value_class)).map(|()| Writer { out, mark, since_mark: 0 })
    }

    /// Both are serialized already.
    pub fn append(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let mut mark = Vec::new();
        if self.since_mark >= BYTES_BETWEEN_MARKS {
            self.mark.put(&mut mark);
            self.since_mark = 0;
        }
        self.since_mark += key.len() + value.len();
        [&mark[..], &record_head(key.len(), value.len())?, key, value].iter().try_for_each(|it| self.out.write_all(it))
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }
}
