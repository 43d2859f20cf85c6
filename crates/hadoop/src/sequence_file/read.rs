//! Reads the values of a SequenceFile from its start. The format has no checksum and no trailer.

use std::io::{self, BufRead, Read};

use super::{MAGIC, MARK_FOLLOWS, VERSION};
use crate::writable::read_count;

/// Of a record or a block, as it is stored.
const LARGEST_RECORD: usize = 1 << 30;
/// Java's own limit.
const LONGEST_CLASS: usize = u16::MAX as usize;

/// Decompresses one whole value, or one buffer of a block.
pub type Codec = fn(&[u8]) -> io::Result<Vec<u8>>;

pub struct Reader<R> {
    input: R,
    pub value_class: String,
    codec: Option<Codec>,
    is_in_blocks: bool,
    mark: [u8; 16],
}

fn invalid(problem: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}

fn array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

/// Memory follows the bytes that are there, not those that a damaged length promises.
fn bytes(input: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    if length > LARGEST_RECORD {
        return Err(invalid("a record is said to have over 1 GiB"));
    }
    let mut bytes = Vec::with_capacity(length.min(16 << 20));
    input.take(length as u64).read_to_end(&mut bytes)?;
    if bytes.len() < length { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(bytes) }
}

fn counted(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let length = read_count(input)?;
    bytes(input, length)
}

fn class(input: &mut impl Read) -> io::Result<String> {
    match read_count(input)? {
        length @ ..=LONGEST_CLASS => Ok(String::from_utf8_lossy(&bytes(input, length)?).into()),
        _ => Err(invalid("its header names a class of over 64 KiB")),
    }
}

impl<R: BufRead> Reader<R> {
    /// `codec_of` is given the name of a codec's class.
    pub fn new(mut input: R, codec_of: impl FnOnce(&str) -> io::Result<Codec>) -> io::Result<Reader<R>> {
        if array::<4>(&mut input)?.split_last() != Some((&VERSION, MAGIC)) {
            return Err(invalid("it is no SequenceFile of version 6"));
        }
        let (_key_class, value_class) = (class(&mut input)?, class(&mut input)?);
        let [is_compressed, is_in_blocks] = array(&mut input)?.map(|flag| flag != 0);
        let codec = if is_compressed { Some(codec_of(&class(&mut input)?)?) } else { None };
        for _ in 0..2 * u64::from(u32::from_be_bytes(array(&mut input)?)) {
            counted(&mut input)?;
        }
        Ok(Reader { mark: array(&mut input)?, input, value_class, codec, is_in_blocks })
    }

    pub fn for_each_value(mut self, mut take: impl FnMut(Vec<u8>) -> io::Result<()>) -> io::Result<()> {
        while !self.input.fill_buf()?.is_empty() {
            match (i32::from_be_bytes(array(&mut self.input)?), self.is_in_blocks) {
                (MARK_FOLLOWS, _) if array(&mut self.input)? != self.mark => {
                    return Err(invalid("a sync mark is wrong"));
                }
                (MARK_FOLLOWS, true) if !self.input.fill_buf()?.is_empty() => self.read_block(&mut take)?,
                (MARK_FOLLOWS, _) => {}
                (length @ 0.., false) => take(self.read_record(length as usize)?)?,
                _ => return Err(invalid("a record has no valid length")),
            }
        }
        Ok(())
    }

    fn read_record(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let key_length = u32::from_be_bytes(array(&mut self.input)?) as usize;
        let value_length = length.checked_sub(key_length).ok_or_else(|| invalid("a key is longer than its record"))?;
        bytes(&mut self.input, key_length)?;
        let value = bytes(&mut self.input, value_length)?;
        if let Some(codec) = self.codec { codec(&value) } else { Ok(value) }
    }

    /// A block has four buffers: the keys' lengths, the keys, the values' lengths and the values.
    fn read_block(&mut self, take: &mut impl FnMut(Vec<u8>) -> io::Result<()>) -> io::Result<()> {
        let codec = self.codec.ok_or_else(|| invalid("it is in blocks, and names no codec"))?;
        let records = read_count(&mut self.input)?;
        let mut buffer = || codec(&counted(&mut self.input)?);
        (0..2).try_for_each(|_| buffer().map(drop))?;
        let (lengths, values) = (buffer()?, buffer()?);
        let (mut lengths, mut values) = (&lengths[..], &values[..]);
        for _ in 0..records {
            take(bytes(&mut values, read_count(&mut lengths)?)?)?;
        }
        if values.is_empty() { Ok(()) } else { Err(invalid("a block has more values than it says")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sequence_file::{TEXT, Writer};

    fn values(file: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        let mut values = Vec::new();
        let reader = Reader::new(file, |_| Err(invalid("no codec")))?;
        reader.for_each_value(|value| {
            values.push(value);
            Ok(())
        })?;
        Ok(values)
    }

    #[test]
    fn what_was_written_is_read_and_a_cut_record_is_an_error() {
        let (written, mut file) = ([vec![1; 200_000], vec![], vec![2; 3]], Vec::new());
        let mut writer = Writer::new(&mut file, TEXT, TEXT).unwrap();
        written.iter().for_each(|value| writer.append(b"key", value).unwrap());
        assert_eq!(values(&file).unwrap(), written);
        assert!((1..14).all(|cut| values(&file[..file.len() - cut]).is_err()));
    }

    #[test]
    fn a_length_beyond_the_limits_is_refused_before_its_bytes_are_read() {
        let endless = |start: &[u8]| {
            let reader = Reader::new(io::BufReader::new(start.chain(io::repeat(0))), |_| Err(invalid("no codec")));
            reader.and_then(|it| it.for_each_value(|_| Err(invalid("a value")))).unwrap_err().to_string()
        };
        assert!(endless(b"SEQ\x06\x8d\x01\0\0").contains("class of over 64 KiB"));
        let header = crate::sequence_file::Mark::random().header(TEXT, TEXT);
        assert!(endless(&[&header[..], &i32::MAX.to_be_bytes()].concat()).contains("over 1 GiB"));
    }
}
