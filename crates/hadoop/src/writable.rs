//! Byte strings as Hadoop's `Writable`s store them: a variable-length count, then the bytes.

/// A count up to this is its own single byte. Any other is led by a byte that says how many follow.
const LARGEST_SHORT: usize = 127;
const NO_BYTES_FOLLOW: u8 = 0x90;

pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    let count = (bytes.len() as u64).to_be_bytes();
    let width = count.iter().skip_while(|&&byte| byte == 0).count().max(1);
    if bytes.len() > LARGEST_SHORT {
        out.push(NO_BYTES_FOLLOW - width as u8);
    }
    out.extend_from_slice(&count[count.len() - width..]);
    out.extend_from_slice(bytes);
}

pub(crate) fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let count = match *input.split_off_first()? {
        short if usize::from(short) <= LARGEST_SHORT => short.into(),
        lead => {
            let width = NO_BYTES_FOLLOW.checked_sub(lead).filter(|width| (1..=4).contains(width))?;
            input.split_off(..usize::from(width))?.iter().fold(0, |count, &byte| count << 8 | usize::from(byte))
        }
    };
    input.split_off(..count)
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
