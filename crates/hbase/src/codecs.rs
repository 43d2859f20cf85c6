//! Hadoop's compression codecs, for reading.

use std::io::{self, Read};

use bytes::Buf;
use hadoop::sequence_file::Codec;

use crate::decoding::LARGEST_PART;
use crate::export::invalid;

pub(crate) fn of_class(class: &str) -> io::Result<Codec> {
    Ok(match class.rsplit('.').next().unwrap_or(class) {
        "DefaultCodec" | "DeflateCodec" => |input| whole(flate2::bufread::ZlibDecoder::new(input)),
        "GzipCodec" => |input| whole(flate2::bufread::MultiGzDecoder::new(input)),
        "BZip2Codec" => |input| whole(bzip2::bufread::MultiBzDecoder::new(input)),
        "ZStandardCodec" => |input| whole(zstd::Decoder::with_buffer(input)?),
        "SnappyCodec" => |input| in_blocks(input, |piece, out| Ok(snap::raw::Decoder::new().decompress(piece, out)?)),
        "Lz4Codec" => |input| in_blocks(input, |piece, out| lz4_flex::decompress_into(piece, out).map_err(invalid)),
        _ => return Err(io::Error::new(io::ErrorKind::Unsupported, format!("its codec {class:?} is not supported"))),
    })
}

fn too_large() -> io::Error {
    invalid("a record has over 1 GiB once it is decompressed")
}

fn whole(decoder: impl Read) -> io::Result<Vec<u8>> {
    let mut out = Vec::new();
    if decoder.take(LARGEST_PART as u64 + 1).read_to_end(&mut out)? > LARGEST_PART { Err(too_large()) } else { Ok(out) }
}

/// A block is the number of bytes that it stands for, and then pieces that each follow their own length.
fn in_blocks(mut input: &[u8], decompress: fn(&[u8], &mut [u8]) -> io::Result<usize>) -> io::Result<Vec<u8>> {
    let mut out = Vec::new();
    while !input.is_empty() {
        let (mut filled, length) = (out.len(), input.try_get_u32()? as usize);
        // Neither codec shrinks anything to less than this.
        if filled + length > LARGEST_PART || length / 256 > input.len() {
            return Err(too_large());
        }
        out.resize(filled + length, 0);
        while filled < out.len() {
            let length = input.try_get_u32()? as usize;
            filled += decompress(input.split_off(..length).ok_or(io::ErrorKind::UnexpectedEof)?, &mut out[filled..])?;
        }
    }
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Java writes these only with libraries that Maven's jars lack.
    #[test]
    fn gzip_lz4_and_zstandard_are_read() {
        let (text, count) = (b"abc".repeat(500), |number: usize| (number as u32).to_be_bytes());
        let piece = lz4_flex::compress(&text);
        let block = [&count(2 * text.len())[..], &count(piece.len()), &piece, &count(piece.len()), &piece].concat();
        assert_eq!(of_class("a.Lz4Codec").unwrap()(&block).unwrap(), text.repeat(2));
        assert!(of_class("a.Lz4Codec").unwrap()(&block[..block.len() - 1]).is_err());
        let gzip = whole(flate2::bufread::GzEncoder::new(&text[..], Default::default())).unwrap();
        assert_eq!(of_class("a.GzipCodec").unwrap()(&gzip).unwrap(), text);
        assert_eq!(of_class("a.ZStandardCodec").unwrap()(&zstd::encode_all(&text[..], 1).unwrap()).unwrap(), text);
    }

    #[test]
    fn nothing_is_expanded_beyond_the_limit() {
        for (length, is_read) in [(LARGEST_PART, true), (LARGEST_PART + 1, false)] {
            let (text, count) = (vec![0; length], |number: usize| (number as u32).to_be_bytes());
            let piece = lz4_flex::compress(&text);
            let block = [&count(length)[..], &count(piece.len()), &piece].concat();
            for (codec, packed) in [("Lz4Codec", block), ("ZStandardCodec", zstd::encode_all(&text[..], 1).unwrap())] {
                assert_eq!(of_class(codec).unwrap()(&packed).is_ok(), is_read, "{codec}");
            }
        }
    }
}
