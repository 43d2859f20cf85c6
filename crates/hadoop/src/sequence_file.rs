//! Writes Hadoop's SequenceFile, version 6, without compression.

use std::io::{self, Write};

pub use crate::writable::put_bytes as put_text;

pub const TEXT: &str = "org.apache.hadoop.io.Text";
/// A reader can begin at any sync mark, so a file can be split among tasks.
const BYTES_BETWEEN_MARKS: usize = 100 << 10;

pub struct Writer<W> {
    out: W,
    mark: [u8; 16],
    since_mark: usize,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W, key_class: &str, value_class: &str) -> io::Result<Writer<W>> {
        let (mut header, mark) = (b"SEQ\x06".to_vec(), uuid::Uuid::new_v4().into_bytes());
        put_text(&mut header, key_class.as_bytes());
        put_text(&mut header, value_class.as_bytes());
        // Two flags for compression, and a count of metadata.
        header.extend([0; 6]);
        header.extend(mark);
        out.write_all(&header).map(|()| Writer { out, mark, since_mark: 0 })
    }

    /// Both are serialized already.
    pub fn append(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        if self.since_mark >= BYTES_BETWEEN_MARKS {
            self.out.write_all(&[&(-1i32).to_be_bytes()[..], &self.mark].concat())?;
            self.since_mark = 0;
        }
        let length = i32::try_from(key.len() + value.len()).map_err(io::Error::other)?;
        self.since_mark += length as usize;
        [&length.to_be_bytes(), &(key.len() as i32).to_be_bytes(), key, value]
            .iter()
            .try_for_each(|it| self.out.write_all(it))
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }
}
