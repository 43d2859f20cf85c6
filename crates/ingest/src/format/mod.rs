//! The forms of a file of events. The same events always give the same bytes, so each destination makes its own.

mod compress;

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use hadoop::sequence_file::{Mark, record_head};
use hadoop::writable;

use self::compress::{Stream, deflated, packed};
use crate::avro;
use crate::event::Event;

const BLOCK: usize = 128 << 10;
const AVRO_SCHEMA: &str = concat!(
    r#"{"type":"record","name":"Event","fields":["#,
    r#"{"name":"headers","type":{"type":"map","values":"string"}},{"name":"body","type":"bytes"}]}"#
);
const KEY_CLASS: &str = "org.apache.hadoop.io.LongWritable";
const VALUE_CLASS: &str = "org.apache.hadoop.io.BytesWritable";

/// The numbers are in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text = 0,
    Json = 1,
    Avro = 2,
    Sequence = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None = 0,
    Gzip = 1,
    Zstd = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style(pub Format, pub Compression);

pub(crate) struct Encoder {
    style: Style,
    mark: [u8; 16],
    /// Lines are compressed as one stream, and the other formats block by block.
    stream: Stream,
    block: Vec<u8>,
    count: usize,
    /// Of a SequenceFile in blocks, whose values are the block: the keys' lengths, the keys and the values' lengths.
    columns: [Vec<u8>; 3],
    /// What is ready. The caller takes it away.
    pub out: Vec<u8>,
}

impl Style {
    pub(crate) fn to_bytes(self) -> [u8; 2] {
        [self.0 as u8, self.1 as u8]
    }

    pub(crate) fn from_bytes([format, compression]: [u8; 2]) -> Option<Style> {
        let format = *[Format::Text, Format::Json, Format::Avro, Format::Sequence].get(usize::from(format))?;
        Some(Style(format, *[Compression::None, Compression::Gzip, Compression::Zstd].get(usize::from(compression))?))
    }

    /// Readers tell a compressed stream by its extension, so that follows any suffix.
    pub(crate) fn ending(self, suffix: Option<&str>) -> String {
        let usual = ["", ".jsonl", ".avro", ".seq"][self.0 as usize];
        let packing = if self.is_in_lines() { ["", ".gz", ".zst"][self.1 as usize] } else { "" };
        let suffix = suffix.unwrap_or(usual);
        format!("{}{packing}", suffix.strip_suffix(packing).unwrap_or(suffix))
    }

    /// What an event counts for toward a file's size.
    pub(crate) fn size_of(self, event: &Event) -> u64 {
        (match self.0 {
            Format::Text => event.body.len() + 1,
            Format::Sequence => event.body.len() + 20,
            Format::Json => event.encoded.len() + 24,
            Format::Avro => event.encoded.len(),
        }) as u64
    }

    fn is_in_lines(self) -> bool {
        matches!(self.0, Format::Text | Format::Json)
    }
}

impl Encoder {
    pub fn new(style: Style, path: &[u8]) -> io::Result<Encoder> {
        // A path has a random part, so this does for a random mark.
        let quarter = |number: u8| crc_fast::crc32_iscsi(&[&[number], path].concat()).to_be_bytes();
        let mut mark = [0; 16];
        mark.copy_from_slice([0, 1, 2, 3].map(quarter).as_flattened());
        let stream = Stream::new(if style.is_in_lines() { style.1 } else { Compression::None })?;
        Ok(Encoder {
            out: header(style, mark),
            style,
            mark,
            stream,
            block: Vec::new(),
            count: 0,
            columns: Default::default(),
        })
    }

    pub fn add(&mut self, event: &Event, arrived: i64) -> io::Result<()> {
        let (block, body) = (&mut self.block, event.body);
        match self.style {
            Style(Format::Text, _) => {
                block.extend_from_slice(body);
                block.push(b'\n');
            }
            Style(Format::Json, _) => put_json(block, event)?,
            Style(Format::Avro, _) => block.extend_from_slice(event.encoded),
            Style(Format::Sequence, compression) => {
                let key = event.time(arrived).to_be_bytes();
                if compression == Compression::None {
                    block.extend(record_head(key.len(), 4 + body.len())?);
                    block.extend(key);
                } else {
                    writable::put_count(&mut self.columns[0], key.len());
                    self.columns[1].extend(key);
                    writable::put_count(&mut self.columns[2], 4 + body.len());
                }
                block.extend((body.len() as u32).to_be_bytes());
                block.extend_from_slice(body);
            }
        }
        self.count += 1;
        if self.block.len() >= BLOCK { self.end_block() } else { Ok(()) }
    }

    /// Returns all that has not been taken.
    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        if self.count > 0 {
            self.end_block()?;
        }
        self.stream.finish(&mut self.out).map(|()| self.out)
    }

    fn end_block(&mut self) -> io::Result<()> {
        let Encoder { style, mark, stream, block, count, columns, out } = self;
        match *style {
            Style(Format::Text | Format::Json, _) => stream.write(block, out)?,
            Style(Format::Avro, compression) => {
                avro::put_long(out, *count as i64);
                avro::put_bytes(
                    out,
                    &if compression == Compression::Gzip { deflated(block) } else { packed(compression, block) }?,
                );
                out.extend(*mark);
            }
            Style(Format::Sequence, Compression::None) => {
                Mark::from(*mark).put(out);
                out.extend_from_slice(block);
            }
            Style(Format::Sequence, compression) => {
                Mark::from(*mark).put(out);
                writable::put_count(out, *count);
                for column in columns.iter_mut().chain([&mut *block]) {
                    writable::put_bytes(out, &packed(compression, column)?);
                    column.clear();
                }
            }
        }
        block.clear();
        *count = 0;
        Ok(())
    }
}

fn header(Style(format, compression): Style, mark: [u8; 16]) -> Vec<u8> {
    match (format, compression) {
        (Format::Text | Format::Json, _) => Vec::new(),
        (Format::Avro, _) => {
            let (mut header, codec) = (b"Obj\x01".to_vec(), ["null", "deflate", "zstandard"][compression as usize]);
            avro::put_map(&mut header, &[("avro.schema", AVRO_SCHEMA.as_bytes()), ("avro.codec", codec.as_bytes())]);
            [&header[..], &mark].concat()
        }
        (Format::Sequence, Compression::None) => Mark::from(mark).header(KEY_CLASS, VALUE_CLASS),
        (Format::Sequence, _) => {
            let codec = if compression == Compression::Gzip { "GzipCodec" } else { "ZStandardCodec" };
            Mark::from(mark).header_of_blocks(KEY_CLASS, VALUE_CLASS, &format!("org.apache.hadoop.io.compress.{codec}"))
        }
    }
}

fn put_json(out: &mut Vec<u8>, event: &Event) -> io::Result<()> {
    let (mut outcome, mut separator) = (Ok(()), &b""[..]);
    out.extend(br#"{"headers":{"#);
    event.for_each_header(|name, value| {
        for (before, text) in [(std::mem::replace(&mut separator, b","), name), (&b":"[..], value)] {
            out.extend(before);
            if let Err(error) = serde_json::to_writer(&mut *out, &String::from_utf8_lossy(text)) {
                outcome = Err(error);
            }
        }
    });
    outcome?;
    match str::from_utf8(event.body) {
        Ok(text) => {
            out.extend(br#"},"body":"#);
            serde_json::to_writer(&mut *out, text)?;
        }
        Err(_) => write!(out, r#"}},"body_base64":"{}""#, BASE64_STANDARD.encode(event.body))?,
    }
    out.write_all(b"}\n")
}
