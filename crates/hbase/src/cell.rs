//! Cells, and the blocks of them that calls carry.

use std::cmp::Reverse;

use bytes::Bytes;

/// Those that sort first have the higher numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Put = 4,
    DeleteVersion = 8,
    DeleteFamilyVersion = 10,
    DeleteColumn = 12,
    DeleteFamily = 14,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// The value is the name of the file that has the real one.
    MobReference = 5,
    MobTable = 6,
    TimeToLive = 8,
}

impl Tag {
    pub const OF_MOB: [Tag; 2] = [Tag::MobReference, Tag::MobTable];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a> {
    pub row: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub timestamp: i64,
    pub kind: Kind,
    pub value: &'a [u8],
    pub tags: &'a [u8],
}

/// Whole cells, end to end, as `KeyValueCodecWithTags` writes them.
#[derive(Clone, Default)]
pub struct Cells(pub(crate) Bytes);

impl Kind {
    pub(crate) fn of_code(code: i32) -> Option<Kind> {
        use Kind::*;
        [Put, DeleteVersion, DeleteFamilyVersion, DeleteColumn, DeleteFamily].into_iter().find(|it| *it as i32 == code)
    }
}

fn number<const N: usize>(input: &mut &[u8]) -> Option<usize> {
    Some(input.split_off(..N)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

/// Bytes that follow a count of `N` bytes.
fn counted<'a, const N: usize>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let count = number::<N>(input)?;
    input.split_off(..count)
}

/// A cell whose key is in these parts.
pub(crate) fn put_parts(key: &[&[u8]], value: &[u8], tags: &[u8], block: &mut Vec<u8>) {
    let key_length = key.iter().map(|part| part.len()).sum();
    let length = 8 + key_length + value.len() + if tags.is_empty() { 0 } else { 2 + tags.len() };
    block.reserve(4 + length);
    for length in [length, key_length, value.len()] {
        block.extend((length as u32).to_be_bytes());
    }
    key.iter().chain([&value]).for_each(|part| block.extend_from_slice(part));
    if !tags.is_empty() {
        block.extend((tags.len() as u16).to_be_bytes());
        block.extend_from_slice(tags);
    }
}

impl<'a> Cell<'a> {
    fn take(block: &mut &'a [u8]) -> Option<Cell<'a>> {
        let mut rest = counted::<4>(block)?;
        let (key_length, value_length) = (number::<4>(&mut rest)?, number::<4>(&mut rest)?);
        let (mut key, value) = (rest.split_off(..key_length)?, rest.split_off(..value_length)?);
        let tags = if rest.is_empty() { rest } else { counted::<2>(&mut rest)? };
        let (row, family) = (counted::<2>(&mut key)?, counted::<1>(&mut key)?);
        let (qualifier, [timestamp @ .., kind]) = key.split_last_chunk::<9>()?;
        let (timestamp, kind) = (i64::from_be_bytes(*timestamp), Kind::of_code((*kind).into())?);
        Some(Cell { row, family, qualifier, timestamp, kind, value, tags })
    }

    /// Whether HBase could hold it.
    pub(crate) fn is_valid(&self) -> bool {
        self.fits() && !self.row.is_empty() && !self.family.is_empty() && (0..i64::MAX).contains(&self.timestamp)
    }

    /// Whether each of its lengths fits the field that a block has for it.
    pub(crate) fn fits(&self) -> bool {
        self.row.len() <= i16::MAX as usize
            && self.family.len() <= i8::MAX as usize
            && self.tags.len() <= u16::MAX.into()
    }

    pub(crate) fn put(&self, block: &mut Vec<u8>) {
        let Cell { row, family, qualifier, timestamp, kind, value, tags } = *self;
        let (row_length, family_length) = ((row.len() as u16).to_be_bytes(), [family.len() as u8]);
        let key = [&row_length, row, &family_length, family, qualifier, &timestamp.to_be_bytes(), &[kind as u8]];
        put_parts(&key, value, tags, block);
    }

    pub fn is_marker(&self) -> bool {
        self.kind != Kind::Put
    }

    /// What orders the cells of one row.
    pub(crate) fn place_in_row(&self) -> impl Ord + 'a {
        (self.family, self.qualifier, Reverse((self.timestamp, self.kind)))
    }

    /// Each begins with its kind.
    fn each_tag(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let mut rest = self.tags;
        std::iter::from_fn(move || counted::<2>(&mut rest))
    }

    pub fn tag(&self, wanted: Tag) -> Option<&'a [u8]> {
        self.each_tag().find_map(|tag| tag.strip_prefix(&[wanted as u8]))
    }

    pub fn tags_without(&self, unwanted: &[Tag]) -> Vec<u8> {
        let kept = self.each_tag().filter(|tag| !unwanted.iter().any(|it| tag.first() == Some(&(*it as u8))));
        kept.flat_map(|tag| (tag.len() as u16).to_be_bytes().into_iter().chain(tag.iter().copied())).collect()
    }

    /// Its own, in milliseconds.
    pub fn ttl(&self) -> Option<i64> {
        Some(i64::from_be_bytes(self.tag(Tag::TimeToLive)?.try_into().ok()?))
    }
}

impl Cells {
    /// Nothing unless the block is `count` whole cells. Also gives the last of them.
    pub(crate) fn checked(block: Bytes, count: u64) -> Option<(Cells, Cells)> {
        let (mut rest, mut last) = (&block[..], block.len());
        for _ in 0..count {
            last = block.len() - rest.len();
            Cell::take(&mut rest)?;
        }
        rest.is_empty().then(|| (Cells(block.clone()), Cells(block.slice(last..))))
    }

    pub fn iter(&self) -> impl Iterator<Item = Cell<'_>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || Cell::take(&mut rest))
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn skip_while(self, is_skipped: impl Fn(&Cell) -> bool) -> Cells {
        let (mut rest, mut left) = (&self.0[..], self.size());
        while Cell::take(&mut rest).is_some_and(|cell| is_skipped(&cell)) {
            left = rest.len();
        }
        Cells(self.0.slice(self.size() - left..))
    }
}

impl<'a> FromIterator<Cell<'a>> for Cells {
    fn from_iter<I: IntoIterator<Item = Cell<'a>>>(cells: I) -> Cells {
        let mut block = Vec::new();
        cells.into_iter().for_each(|cell| cell.put(&mut block));
        Cells(block.into())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub const CELL: Cell = Cell {
        row: b"r\0",
        family: b"f",
        qualifier: b"",
        timestamp: 300,
        kind: Kind::Put,
        value: b"v",
        tags: b"\0\x02\x05x\0\x09\x08\0\0\0\0\0\0\0\x07",
    };

    #[test]
    fn a_block_is_taken_only_whole() {
        let written = [CELL, Cell { kind: Kind::DeleteFamily, value: b"", tags: b"", ..CELL }];
        let Cells(block) = written.into_iter().collect();
        let (all, last) = Cells::checked(block.clone(), 2).unwrap();
        assert!(all.iter().eq(written) && last.iter().eq([written[1]]));
        assert!((0..block.len()).all(|length| Cells::checked(block.slice(..length), 2).is_none()));
        assert!(Cells::checked(block, 1).is_none());
    }

    #[test]
    fn tags_are_found_and_left_out_by_their_kind() {
        assert_eq!((CELL.ttl(), CELL.tag(Tag::MobTable)), (Some(7), None));
        assert_eq!(CELL.tags_without(&[Tag::MobReference]), &CELL.tags[4..]);
    }
}
