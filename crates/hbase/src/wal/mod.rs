//! A region server's write-ahead log, which may still be growing.

mod event;

use bytes::Bytes;
use prost::Message;

pub use self::event::{BulkLoad, Event};
use crate::decoding::{LARGEST_PART, Stop, delimited, number, take, varint};
use crate::dictionary::Dictionary;
use crate::{Cell, Cells, Kind};

pub const ENDING: &[u8] = b"\0\0\0\0LAWP";

messages! {
    Header {
        1 is_compressed: bool = (bool),
        2 encryption_key: Option<Vec<u8>> = (bytes, optional),
        3 compresses_tags: bool = (bool),
        5 codec: Option<String> = (string, optional),
        6 compresses_values: bool = (bool),
    }

    Key {
        1 region: Vec<u8> = (bytes, required),
        2 table: Vec<u8> = (bytes, required),
        3 sequence: u64 = (uint64, required),
        4 time: i64 = (int64, required),
        6 scopes: Vec<Scope> = (message, repeated),
        7 cells: u32 = (uint32),
        12 attributes: Vec<Attribute> = (message, repeated),
        100 part: u64 = (uint64),
    }

    Scope {
        1 family: Vec<u8> = (bytes),
    }

    Attribute {
        2 value: Vec<u8> = (bytes),
    }
}

#[derive(Clone)]
pub struct Entry {
    pub table: String,
    pub region: String,
    /// It grows within a region, and on through those that it is split or merged into.
    pub sequence: u64,
    /// HBase writes none. From one on, it orders the cells of a bulk load, which are too many for one entry.
    pub part: u64,
    /// By the server's clock, in milliseconds.
    pub time: i64,
    pub cells: Cells,
}

#[derive(Clone, Copy)]
enum Words {
    Region,
    Table,
    Family,
    Qualifier,
    Row,
    Tag,
}

#[derive(Default)]
pub struct Decoder {
    /// By [`Words`].
    dictionaries: Option<Box<[Dictionary; 6]>>,
    compresses_tags: bool,
}

impl Entry {
    /// As a log without compression has it.
    pub fn put(&self, log: &mut Vec<u8>) {
        let (region, table, cells) = (self.region.clone().into(), self.table.clone().into(), self.cells.iter().count());
        let (&Entry { sequence, part, time, .. }, cells) = (self, cells as u32);
        let key = Key { region, table, sequence, part, time, cells, ..Key::default() };
        log.extend(key.encode_length_delimited_to_vec());
        log.extend_from_slice(&self.cells.0);
    }
}

impl Decoder {
    /// Takes the header from the beginning of a log.
    pub fn new(input: &mut &[u8]) -> Result<Decoder, Stop> {
        if take(input, 4)? != b"PWAL" {
            return Err(Stop::Malformed);
        }
        let header: Header = delimited(input)?;
        if header.encryption_key.is_some() {
            Err(Stop::Unsupported("it is encrypted"))
        } else if header.is_compressed && header.compresses_values {
            Err(Stop::Unsupported("its values are compressed"))
        } else if header.codec.is_some_and(|it| !it.ends_with(".WALCellCodec") && !it.ends_with(".SecureWALCellCodec"))
        {
            Err(Stop::Unsupported("it has a codec of its own"))
        } else {
            let (many, few) = (i16::MAX as usize, i8::MAX as usize);
            let dictionaries =
                header.is_compressed.then(|| [many, many, few, few, many, many].map(Dictionary::new).into());
            Ok(Decoder { dictionaries, compresses_tags: header.compresses_tags })
        }
    }

    /// If so, it can only be read from its beginning.
    pub fn is_compressed(&self) -> bool {
        self.dictionaries.is_some()
    }

    /// It takes nothing, and learns nothing, unless there is a whole entry.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Entry, Stop> {
        if ENDING.starts_with(input) {
            return Err(if input.len() == ENDING.len() { Stop::Ended } else { Stop::NeedsMore });
        }
        let mut rest = *input;
        let entry = self.entry(&mut rest);
        self.dictionaries.iter_mut().flat_map(|all| all.iter_mut()).for_each(|it| it.settle(entry.is_ok()));
        entry.inspect(|_| *input = rest)
    }

    fn entry(&mut self, input: &mut &[u8]) -> Result<Entry, Stop> {
        let key: Key = delimited(input)?;
        let (region, table) = (self.in_key(Words::Region, key.region)?, self.in_key(Words::Table, key.table)?);
        key.scopes.into_iter().try_for_each(|it| self.in_key(Words::Family, it.family).map(drop))?;
        key.attributes.into_iter().try_for_each(|it| self.in_key(Words::Table, it.value).map(drop))?;
        let text =
            |bytes: Bytes| String::from_utf8(bytes.into()).ok().filter(|it| !it.is_empty()).ok_or(Stop::Malformed);
        let (region, table, mut block) = (text(region)?, text(table)?, Vec::new());
        if self.is_compressed() {
            (0..key.cells).try_for_each(|_| self.expand_cell(input, &mut block))?;
        } else {
            let all = *input;
            for _ in 0..key.cells {
                let size = number(input, 4)? as usize;
                if all.len() - input.len() + size > LARGEST_PART {
                    return Err(Stop::Malformed);
                }
                take(input, size)?;
            }
            block = all[..all.len() - input.len()].into();
        }
        let (cells, _) = Cells::checked(block.into(), key.cells.into()).ok_or(Stop::Malformed)?;
        Ok(Entry { table, region, sequence: key.sequence, part: key.part, time: key.time, cells })
    }

    fn in_key(&mut self, words: Words, field: Vec<u8>) -> Result<Bytes, Stop> {
        match self.is_compressed() {
            true => self.word(words, &mut &field[..]).map_err(|_| Stop::Malformed),
            false => Ok(field.into()),
        }
    }

    fn dictionary(&mut self, words: Words) -> Result<&mut Dictionary, Stop> {
        Ok(&mut self.dictionaries.as_mut().ok_or(Stop::Malformed)?[words as usize])
    }

    fn word(&mut self, words: Words, input: &mut &[u8]) -> Result<Bytes, Stop> {
        self.dictionary(words)?.word(input)
    }

    fn expand_cell(&mut self, input: &mut &[u8], block: &mut Vec<u8>) -> Result<(), Stop> {
        let (key_length, value_length, tags_length) = (varint(input)?, varint(input)?, varint(input)?);
        let (row, family) = (&self.word(Words::Row, input)?, &self.word(Words::Family, input)?);
        let (qualifier, timestamp) = (&self.word(Words::Qualifier, input)?, number(input, 8)? as i64);
        let kind = Kind::of_code(number(input, 1)? as i32).ok_or(Stop::Malformed)?;
        let value = take(input, value_length)?;
        let tags = match self.compresses_tags {
            true => self.dictionary(Words::Tag)?.tags(input, tags_length)?,
            false => take(input, tags_length)?.into(),
        };
        let cell = Cell { row, family, qualifier, timestamp, kind, value, tags: &tags };
        if key_length != 12 + row.len() + family.len() + qualifier.len() || !cell.fits() {
            return Err(Stop::Malformed);
        }
        cell.put(block);
        // Two bytes can repeat a word, however long that is.
        if block.len() > LARGEST_PART {
            Err(Stop::Unsupported("an entry has over 1 GiB once expanded"))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use prost::encoding::encode_varint;

    use super::*;

    /// Its first cell has this family and qualifier in full, and the others by their numbers.
    fn compressed_entry(family: &[u8], qualifier: &[u8], cells: u32) -> Result<Entry, Stop> {
        let new = |word: &[u8]| {
            let mut field = vec![0xff];
            encode_varint(word.len() as u64, &mut field);
            [&field, word].concat()
        };
        let mut log =
            [b"PWAL", &Header { is_compressed: true, ..Header::default() }.encode_length_delimited_to_vec()[..]]
                .concat();
        log.extend(
            Key { region: new(b"r"), table: new(b"t"), cells, ..Key::default() }.encode_length_delimited_to_vec(),
        );
        for number in 0..cells {
            encode_varint((13 + family.len() + qualifier.len()) as u64, &mut log);
            let words = if number == 0 { [b"r", family, qualifier].map(new).concat() } else { vec![0; 6] };
            log.extend([&[0, 0], &words[..], &[0; 8], &[Kind::Put as u8]].concat());
        }
        let input = &mut &log[..];
        Decoder::new(input)?.next(input)
    }

    #[test]
    fn a_family_too_long_for_a_cell_is_not_taken_for_part_of_the_qualifier() {
        assert_eq!(compressed_entry(&[7; 127], b"q", 1).unwrap().cells.iter().next().unwrap().family, [7; 127]);
        assert_eq!(compressed_entry(&[7; 257], b"q", 1).err(), Some(Stop::Malformed));
    }

    #[test]
    fn a_plain_entry_is_not_waited_for_beyond_the_limit() {
        let with_a_second_cell_of = |size: usize| {
            let key = Key { region: b"r".into(), table: b"t".into(), cells: 2, ..Key::default() };
            let [first, second] = [LARGEST_PART / 2, size].map(|size| (size as u32).to_be_bytes().to_vec());
            let log = [key.encode_length_delimited_to_vec(), first, vec![0; LARGEST_PART / 2], second].concat();
            Decoder::default().next(&mut &log[..]).err()
        };
        assert_eq!(with_a_second_cell_of(100), Some(Stop::NeedsMore));
        assert_eq!(with_a_second_cell_of(LARGEST_PART / 2), Some(Stop::Malformed));
    }

    #[test]
    fn an_entry_that_repeats_a_long_word_is_refused_at_the_limit() {
        let qualifier = vec![7; LARGEST_PART / 10];
        assert_eq!(compressed_entry(b"f", &qualifier, 9).unwrap().cells.iter().count(), 9);
        assert!(matches!(compressed_entry(b"f", &qualifier, 11), Err(Stop::Unsupported(_))));
    }
}
