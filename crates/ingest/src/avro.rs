//! The little of Avro's binary encoding that Flume's events need. Reading borrows, and never allocates.

pub fn put_long(out: &mut Vec<u8>, number: i64) {
    let mut rest = ((number << 1) ^ (number >> 63)) as u64;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_long(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

pub fn put_map(out: &mut Vec<u8>, pairs: &[(&str, &[u8])]) {
    if !pairs.is_empty() {
        put_long(out, pairs.len() as i64);
    }
    for (key, value) in pairs {
        put_bytes(out, key.as_bytes());
        put_bytes(out, value);
    }
    out.push(0);
}

pub fn take_long(input: &mut &[u8]) -> Option<i64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some((number >> 1) as i64 ^ -((number & 1) as i64));
        }
    }
    None
}

pub fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(take_long(input)?).ok()?;
    input.split_off(..length)
}

/// Has `item` take each item of an array or a map.
pub fn take_items<'a>(input: &mut &'a [u8], mut item: impl FnMut(&mut &'a [u8]) -> Option<()>) -> Option<()> {
    loop {
        let count = take_long(input)?;
        match count {
            0 => return Some(()),
            // The block's length in bytes follows.
            ..0 => _ = take_long(input)?,
            _ => {}
        }
        (0..count.unsigned_abs()).try_for_each(|_| item(input))?;
    }
}

/// Of strings or bytes.
pub fn take_map<'a>(input: &mut &'a [u8], mut pair: impl FnMut(&'a [u8], &'a [u8])) -> Option<()> {
    take_items(input, |input| {
        pair(take_bytes(input)?, take_bytes(input)?);
        Some(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_as_the_specification_has_them() {
        for (number, bytes) in [(0, &[0][..]), (-1, &[1]), (1, &[2]), (-64, &[0x7f]), (64, &[0x80, 1])] {
            let mut out = Vec::new();
            put_long(&mut out, number);
            assert_eq!((&out[..], take_long(&mut &out[..])), (bytes, Some(number)));
        }
    }

    #[test]
    fn a_map_may_come_in_sized_blocks_and_a_false_count_ends_at_once() {
        let mut pairs = Vec::new();
        take_map(&mut &b"\x01\x08\x02a\x02b\x02\x02c\x00\x00"[..], |key, value| pairs.push([key, value])).unwrap();
        assert_eq!(pairs, [[&b"a"[..], b"b"], [b"c", b""]]);
        let mut endless = Vec::new();
        put_long(&mut endless, i64::MAX);
        assert_eq!(take_map(&mut &endless[..], |_, _| {}), None);
    }
}
