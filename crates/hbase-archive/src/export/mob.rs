//! Cells whose values the server has fetched from MOB files.

use hbase::{Cell, Cells, Schema, Tag, escape};
use store::{Error, ErrorKind, Result};

/// Takes out the tags that say where a value was, which compactions add, and on 2.1 even to markers.
///
/// A MOB file is deleted by its date, so a raw scan shows expired cells that have lost their values. Those are left out.
pub(super) fn resolved(cells: &Cells, schema: &Schema, now: i64) -> Result<Cells> {
    let mut kept = Vec::new();
    for cell in cells.iter() {
        let ttl = || schema.families.get(&escape(cell.family))?.ttl();
        if cell.is_marker() || !cell.value.is_empty() || cell.tag(Tag::MobReference).is_none() {
            kept.push((cell, cell.tags_without(&Tag::OF_MOB)));
        } else if ttl().is_none_or(|ttl| cell.timestamp >= now - ttl) {
            let cause = format!("the server has not found a MOB value of the row {}; see its log", escape(cell.row));
            return Err(Error::new(ErrorKind::Corrupt, cause));
        }
    }
    Ok(kept.iter().map(|(cell, tags)| Cell { tags, ..*cell }).collect())
}

#[cfg(test)]
mod tests {
    use hbase::{Family, Kind};

    use super::*;

    #[test]
    fn a_reference_without_its_value_is_an_error_unless_it_has_expired() {
        let mut family = Family::default();
        family.set("TTL", 1);
        let schema = Schema { families: [("m".into(), family)].into(), ..Schema::default() };
        let lost = Cell {
            row: b"r",
            family: b"m",
            qualifier: b"",
            timestamp: 0,
            kind: Kind::Put,
            value: b"",
            tags: b"\0\x01\x05",
        };
        let marker = Cell { kind: Kind::DeleteColumn, ..lost };
        let cells = Cells::from_iter([marker, lost]);
        assert!(resolved(&cells, &schema, 1000).is_err());
        assert!(resolved(&cells, &schema, 1001).unwrap().iter().eq([Cell { tags: b"", ..marker }]));
    }
}
