//! The five ways in which a block can hold its cells. Three of them give each key as it differs from the one before.

use crate::decoding::{LARGEST_PART, Stop, number, take, varint};
use crate::dictionary::Dictionary;

const PREFIX: u64 = 2;
const DIFF: u64 = 3;
const FAST_DIFF: u64 = 4;
const ROW_INDEX: u64 = 7;
/// A timestamp and a kind.
const KEY_ENDING: usize = 9;

/// What follows each value.
#[derive(Clone, Copy)]
pub(super) struct Extras {
    pub has_tags: bool,
    pub compresses_tags: bool,
    pub has_sequences: bool,
}

/// The cell that has been read last.
#[derive(Default)]
struct Cursor<'a> {
    key: Vec<u8>,
    value: &'a [u8],
    /// With the byte that gives its length. A block has it only once.
    family: Option<Vec<u8>>,
}

type Step<'a> = fn(&mut Cursor<'a>, &mut &'a [u8]) -> Result<(), Stop>;

/// `see` gets each cell's key, value and tags.
pub(super) fn decode(
    mut block: &[u8],
    is_encoded: bool,
    extras: Extras,
    mut see: impl FnMut(&[u8], &[u8], &[u8]),
) -> Result<(), Stop> {
    let (input, mut cursor) = (&mut block, Cursor::default());
    let encoding = is_encoded.then(|| number(input, 2)).transpose()?;
    let is_by_differences = encoding.is_some_and(|it| it != ROW_INDEX);
    if is_by_differences {
        let _length_when_decoded = take(input, 4)?;
    }
    let step: Step = match encoding {
        None => Cursor::plain,
        Some(ROW_INDEX) => {
            let length = input.last_chunk().map(|length| u32::from_be_bytes(*length)).ok_or(Stop::Malformed)?;
            *input = take(input, length as usize)?;
            Cursor::plain
        }
        Some(PREFIX) => Cursor::prefix,
        Some(FAST_DIFF) => Cursor::fast_diff,
        Some(DIFF) => {
            cursor.family = Some(family_at(input)?.into());
            Cursor::diff
        }
        Some(_) => return Err(Stop::Unsupported("its blocks have an unknown encoding")),
    };
    let mut dictionary = (is_by_differences && extras.compresses_tags).then(|| Dictionary::new(i8::MAX as usize));
    let mut expanded = 0;
    while !input.is_empty() {
        step(&mut cursor, input)?;
        let length = match (extras.has_tags, is_by_differences) {
            (false, _) => 0,
            (true, false) => number(input, 2)? as usize,
            (true, true) => varint(input)?,
        };
        // A few bytes can repeat the last key and value, however long those are.
        expanded = length.saturating_add(expanded + cursor.key.len() + cursor.value.len());
        if expanded > LARGEST_PART {
            return Err(Stop::Unsupported("a block has over 1 GiB once it is decoded"));
        }
        match &mut dictionary {
            Some(dictionary) => see(&cursor.key, cursor.value, &dictionary.tags(input, length)?),
            None => see(&cursor.key, cursor.value, take(input, length)?),
        }
        if extras.has_sequences {
            hadoop::writable::skip_number(input).ok_or(Stop::Malformed)?;
        }
    }
    Ok(())
}

fn family_at<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], Stop> {
    let length = usize::from(*input.first().ok_or(Stop::Malformed)?);
    take(input, 1 + length)
}

impl<'a> Cursor<'a> {
    fn plain(&mut self, input: &mut &'a [u8]) -> Result<(), Stop> {
        let (key_length, value_length) = (number(input, 4)? as usize, number(input, 4)? as usize);
        take(input, key_length)?.clone_into(&mut self.key);
        take(input, value_length).map(|value| self.value = value)
    }

    fn prefix(&mut self, input: &mut &'a [u8]) -> Result<(), Stop> {
        let (new, value_length, common) = (varint(input)?, varint(input)?, varint(input)?);
        self.key.truncate(common);
        self.key.extend_from_slice(take(input, new)?);
        take(input, value_length).map(|value| self.value = value)
    }

    fn diff(&mut self, input: &mut &'a [u8]) -> Result<(), Stop> {
        let flags = number(input, 1)?;
        let is_set = |bit: u32| flags & 1 << bit != 0;
        let ([last_time @ .., last_kind], value_length) = self.head(input, is_set(0), is_set(1))?;
        let digits = take(input, 1 + (flags >> 4 & 7) as usize)?;
        let size = digits.iter().rfold(0, |number: i64, &byte| number << 8 | i64::from(byte));
        let signed = if is_set(7) { size.wrapping_neg() } else { size };
        let time = if is_set(3) { i64::from_be_bytes(last_time).wrapping_sub(signed) } else { signed };
        self.key.extend(time.to_be_bytes());
        self.key.push(if is_set(2) { last_kind } else { number(input, 1)? as u8 });
        take(input, value_length).map(|value| self.value = value)
    }

    fn fast_diff(&mut self, input: &mut &'a [u8]) -> Result<(), Stop> {
        let flags = number(input, 1)?;
        let is_set = |bit: u32| flags & 1 << bit != 0;
        let ([last_time @ .., last_kind], value_length) = self.head(input, is_set(3), is_set(4))?;
        let common = (flags & 7) as usize;
        self.key.extend(last_time[..common].iter().chain(take(input, 8 - common)?));
        self.key.push(if is_set(5) { last_kind } else { number(input, 1)? as u8 });
        if is_set(6) { Ok(()) } else { take(input, value_length).map(|value| self.value = value) }
    }

    /// Reads the lengths, and the key up to its timestamp. Returns how the last key ended, and the value's length.
    fn head(
        &mut self,
        input: &mut &'a [u8],
        keeps_key_length: bool,
        keeps_value_length: bool,
    ) -> Result<([u8; KEY_ENDING], usize), Stop> {
        let ending = self.key.last_chunk().copied().unwrap_or_default();
        let key_length = if keeps_key_length { self.key.len() } else { varint(input)? };
        let value_length = if keeps_value_length { self.value.len() } else { varint(input)? };
        self.key.truncate(varint(input)?);
        self.fill(input, 2)?;
        let row_end = 2 + number(&mut &self.key[..], 2)? as usize;
        if self.key.len() <= row_end {
            self.fill(input, row_end)?;
            let family = self.family.take().map_or_else(|| family_at(input).map(Vec::from), Ok)?;
            self.key.extend_from_slice(self.family.insert(family));
        }
        self.fill(input, key_length.saturating_sub(KEY_ENDING)).map(|()| (ending, value_length))
    }

    /// Until the key has at least this length.
    fn fill(&mut self, input: &mut &[u8], length: usize) -> Result<(), Stop> {
        take(input, length.saturating_sub(self.key.len())).map(|more| self.key.extend_from_slice(more))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_refused_or_read_without_a_panic() {
        let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let noise = Vec::from_iter((0..random.usize(..60)).map(|_| random.u8(..) >> random.u8(..8)));
            let block = [&[0, random.u8(2..8)], &noise[..]].concat();
            let [has_tags, compresses_tags, has_sequences, is_encoded] = [(); 4].map(|()| random.bool());
            let extras = Extras { has_tags, compresses_tags, has_sequences };
            refused += u32::from(decode(&block, is_encoded, extras, |_, _, _| {}).is_err());
        }
        assert!(refused > 19_000, "{refused}");
    }

    #[test]
    fn a_block_that_repeats_a_long_key_is_refused_at_the_limit() {
        let extras = Extras { has_tags: false, compresses_tags: false, has_sequences: false };
        // A key of 16 KiB, and then keys that have all of it in common with it.
        let first = [&[0, PREFIX as u8, 0, 0, 0, 0, 0x80, 0x80, 1, 0, 0][..], &[7; 16 << 10]].concat();
        let (block, mut seen) = ([first, [0, 0, 0x80, 0x80, 1].repeat(1000)].concat(), 0);
        assert!(matches!(decode(&block, true, extras, |key, _, _| seen += key.len()), Err(Stop::Unsupported(_))));
        assert_eq!(seen, LARGEST_PART);
    }
}
