//! Hadoop 1's records have no length, id or checksum, so only their fields tell where one ends.

use super::frames::Frame;
use super::meaning::Fields;

#[derive(Clone, Copy)]
enum Field {
    Fixed(usize),
    /// After a length of two bytes.
    Utf8,
    /// After a length of a variable size.
    Text,
    Varint,
    /// These two come after a count of four bytes.
    Strings,
    Blocks,
}

use Field::*;

const BLOCK: usize = 24;

fn fields_of(opcode: u8) -> Option<&'static [Field]> {
    Some(match opcode {
        0 => &[Strings, Blocks, Text, Text, Fixed(2), Utf8, Utf8],
        1 | 2 | 13 | 16 => &[Strings],
        3 => &[Strings, Text, Text, Fixed(2)],
        4 => &[Utf8, Utf8],
        7 => &[Utf8, Fixed(2)],
        8 => &[Utf8, Utf8, Utf8],
        9 => &[Strings, Blocks, Text, Text, Fixed(2)],
        10 => &[Fixed(8)],
        14 => &[Utf8, Fixed(16)],
        // A delegation token is issued or renewed; one is cancelled; there is a new key.
        18 | 19 => &[Fixed(1), Text, Text, Text, Varint, Varint, Varint, Varint, Utf8],
        20 => &[Fixed(1), Text, Text, Text, Varint, Varint, Varint, Varint],
        21 => &[Varint, Varint, Text],
        _ => return None,
    })
}

pub(super) fn frame(bytes: &[u8]) -> Frame {
    let Some((opcode, body)) = bytes.split_first() else { return Frame::Partial };
    let Some(all) = fields_of(*opcode) else { return Frame::Damaged };
    let mut fields = Fields(body);
    match all.iter().try_for_each(|field| fields.pass(*field)) {
        Some(()) => Frame::Whole(bytes.len() - fields.0.len()),
        None => Frame::Partial,
    }
}

impl Fields<'_> {
    fn pass(&mut self, field: Field) -> Option<()> {
        let length = match field {
            Fixed(length) => length,
            Utf8 => return self.string().map(drop),
            Text => return hadoop::writable::take_bytes(&mut self.0).map(drop),
            // Its first byte is the number, or tells its sign and how many follow.
            Varint => return hadoop::writable::skip_number(&mut self.0),
            Strings => return (0..self.count()?).try_for_each(|_| self.pass(Utf8)),
            Blocks => self.count()?.saturating_mul(BLOCK),
        };
        self.0.split_off(..length).map(drop)
    }

    pub(super) fn count(&mut self) -> Option<usize> {
        self.fixed().map(|count| u32::from_be_bytes(count) as usize)
    }
}
