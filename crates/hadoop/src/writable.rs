//! Byte strings as Hadoop's `Writable`s store them: a variable-length count, then the bytes.

use std::io::{self, Read};

/// A count up to this is its own single byte. Any other is led by a byte that says how many follow.
const LARGEST_SHORT: usize = 127;
const NO_BYTES_FOLLOW: u8 = 0x90;

pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_count(out, bytes.len());
    out.extend_from_slice(bytes);
}

pub fn put_count(out: &mut Vec<u8>, count: usize) {
    let bytes = (count as u64).to_be_bytes();
    let width = bytes.iter().skip_while(|&&byte| byte == 0).count().max(1);
    if count > LARGEST_SHORT {
        out.push(NO_BYTES_FOLLOW - width as u8);
    }
    out.extend_from_slice(&bytes[bytes.len() - width..]);
}

pub fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let count = read_count(input).ok()?;
    input.split_off(..count)
}

/// One of up to 64 bits, with a sign.
pub fn skip_number(input: &mut &[u8]) -> Option<()> {
    let more = match input.split_off_first()?.cast_signed() {
        lead @ ..-120 => lead.abs_diff(-120),
        lead @ ..-112 => lead.abs_diff(-112),
        _ => 0,
    };
    input.split_off(..more.into()).map(drop)
}

pub(crate) fn read_count(input: &mut impl Read) -> io::Result<usize> {
    let (mut lead, mut count) = ([0], [0; 4]);
    input.read_exact(&mut lead)?;
    match NO_BYTES_FOLLOW.wrapping_sub(lead[0]) {
        _ if usize::from(lead[0]) <= LARGEST_SHORT => Ok(lead[0].into()),
        width @ 1..=4 => {
            input.read_exact(&mut count[4 - usize::from(width)..]).map(|()| u32::from_be_bytes(count) as usize)
        }
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "a count is negative or too large")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_written_as_java_writes_them_and_read_back() {
        for (count, lead) in [(0, &[0][..]), (127, &[127]), (128, &[0x8f, 128]), (300, &[0x8e, 1, 44])] {
            let mut out = Vec::new();
            put_bytes(&mut out, &vec![5; count]);
            assert_eq!(&out[..out.len() - count], lead);
            assert_eq!(take_bytes(&mut &out[..]), Some(&vec![5; count][..]));
            assert_eq!(take_bytes(&mut &out[..out.len() - 1]), None);
        }
    }
}
