//! Compresses a whole file as one stream, or one block of it.

use std::io::{self, Write};

use flate2::write::{DeflateEncoder, GzEncoder};

use super::Compression;

const ZSTD_LEVEL: i32 = 3;

pub(super) enum Stream {
    Plain,
    Gzip(Box<GzEncoder<Vec<u8>>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
}

impl Stream {
    pub fn new(compression: Compression) -> io::Result<Stream> {
        Ok(match compression {
            Compression::None => Stream::Plain,
            Compression::Gzip => Stream::Gzip(GzEncoder::new(Vec::new(), flate2::Compression::default()).into()),
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(Vec::new(), ZSTD_LEVEL)?;
                encoder.include_checksum(true)?;
                Stream::Zstd(encoder)
            }
        })
    }

    pub fn write(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Stream::Plain => out.write_all(bytes),
            Stream::Gzip(encoder) => encoder.write_all(bytes).map(|()| out.append(encoder.get_mut())),
            Stream::Zstd(encoder) => encoder.write_all(bytes).map(|()| out.append(encoder.get_mut())),
        }
    }

    pub fn finish(self, out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Stream::Plain => Ok(()),
            Stream::Gzip(encoder) => out.write_all(&encoder.finish()?),
            Stream::Zstd(encoder) => out.write_all(&encoder.finish()?),
        }
    }
}

pub(super) fn packed(compression: Compression, bytes: &[u8]) -> io::Result<Vec<u8>> {
    let (mut stream, mut out) = (Stream::new(compression)?, Vec::new());
    stream.write(bytes, &mut out)?;
    stream.finish(&mut out).map(|()| out)
}

pub(super) fn deflated(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish())
}
