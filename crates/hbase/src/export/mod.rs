//! The SequenceFiles that HBase's Export writes and its Import reads. A record is a row's key, and some of its cells.

use std::io::{self, BufRead};

use bytes::Bytes;
use hadoop::sequence_file::{Mark, Reader, record_head};
use prost::Message;
use prost::encoding::{decode_varint, encode_varint, encoded_len_varint};

use crate::messages::StoredCell;
use crate::{Cell, Kind};

pub(crate) const KEY_CLASS: &str = "org.apache.hadoop.hbase.io.ImmutableBytesWritable";
pub(crate) const VALUE_CLASS: &str = "org.apache.hadoop.hbase.client.Result";
const NUMBER: u8 = 0;
const BYTES: u8 = 2;

pub fn header(mark: Mark) -> Vec<u8> {
    mark.header(KEY_CLASS, VALUE_CLASS)
}

/// The cells are of one row. They are written field by field, which spares a copy of each.
pub fn put_record(out: &mut Vec<u8>, cells: &[Cell]) -> io::Result<()> {
    let Some(Cell { row, .. }) = cells.first() else { return Ok(()) };
    let length: usize = cells.iter().map(|cell| field_length(cell_length(cell))).sum();
    out.extend(record_head(4 + row.len(), encoded_len_varint(length as u64) + length)?);
    out.extend((row.len() as u32).to_be_bytes());
    out.extend_from_slice(row);
    encode_varint(length as u64, out);
    for cell in cells {
        put_number(out, 1, BYTES, cell_length(cell) as u64);
        put_bytes(out, 1, cell.row);
        put_bytes(out, 2, cell.family);
        put_bytes(out, 3, cell.qualifier);
        put_number(out, 4, NUMBER, cell.timestamp as u64);
        put_number(out, 5, NUMBER, cell.kind as u64);
        put_bytes(out, 6, cell.value);
        if !cell.tags.is_empty() {
            put_bytes(out, 7, cell.tags);
        }
    }
    Ok(())
}

fn field_length(length: usize) -> usize {
    1 + encoded_len_varint(length as u64) + length
}

fn cell_length(cell: &Cell) -> usize {
    let bytes: usize =
        [cell.row, cell.family, cell.qualifier, cell.value].iter().map(|it| field_length(it.len())).sum();
    let tags = if cell.tags.is_empty() { 0 } else { field_length(cell.tags.len()) };
    bytes + tags + 1 + encoded_len_varint(cell.timestamp as u64) + 2
}

fn put_number(out: &mut Vec<u8>, field: u8, wire_type: u8, number: u64) {
    out.push(field << 3 | wire_type);
    encode_varint(number, out);
}

fn put_bytes(out: &mut Vec<u8>, field: u8, bytes: &[u8]) {
    put_number(out, field, BYTES, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

pub(crate) fn invalid(problem: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.to_string())
}

/// Gives each cell of one file to `take`.
pub fn read(file: impl BufRead, mut take: impl FnMut(Cell) -> io::Result<()>) -> io::Result<()> {
    let reader = Reader::new(file, crate::codecs::of_class)?;
    if reader.value_class != VALUE_CLASS {
        return Err(invalid(format!("its values are of {:?}, not rows of HBase", reader.value_class)));
    }
    let no_row = |_| invalid("a record is no row of HBase 0.96 or later");
    reader.for_each_value(|value| {
        let mut row = Bytes::from(value);
        if decode_varint(&mut row).map_err(no_row)? != row.len() as u64 {
            return Err(invalid("a record is not as long as it says"));
        }
        // One cell at a time, since many empty ones would take far more memory than their bytes do.
        while !row.is_empty() {
            match decode_varint(&mut row).map_err(no_row)? {
                field if field == u64::from(1 << 3 | BYTES) => {
                    take(cell_of(&StoredCell::decode_length_delimited(&mut row).map_err(no_row)?)?)?
                }
                field if field & 7 == u64::from(NUMBER) => _ = decode_varint(&mut row).map_err(no_row)?,
                _ => return Err(invalid("a record has a field that no row has")),
            }
        }
        Ok(())
    })
}

fn cell_of(StoredCell { row, family, qualifier, timestamp, kind, value, tags }: &StoredCell) -> io::Result<Cell<'_>> {
    let cell =
        Kind::of_code(*kind).map(|kind| Cell { row, family, qualifier, timestamp: *timestamp, kind, value, tags });
    cell.filter(Cell::is_valid).ok_or_else(|| invalid("a cell is malformed"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cells;
    use crate::cell::tests::CELL;

    #[test]
    fn cells_come_back_as_they_were_and_no_damage_panics() {
        let cells = [CELL, Cell { value: &[7; 200], tags: b"", timestamp: 1 << 60, ..CELL }];
        let (mut file, mut found) = (header(Mark::random()), Vec::new());
        put_record(&mut file, &cells).unwrap();
        let keep = |cell: Cell| {
            found.push(Cells::from_iter([cell]));
            Ok(())
        };
        read(&file[..], keep).unwrap();
        assert!(found.iter().flat_map(Cells::iter).eq(cells));
        let damaged = (0..file.len()).filter(|at| {
            let mut file = file.clone();
            file[*at] ^= 0x84;
            read(&file[..], |_| Ok(())).is_err()
        });
        assert!(damaged.count() > 50);
    }
}
