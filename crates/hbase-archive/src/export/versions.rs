//! Keeps the newest versions of each column in each chunk. The server could only count them over a whole pass.

use std::num::NonZeroU32;

use hbase::{Cell, Cells, Kind};

/// It has to see a region's cells in order.
pub(super) struct Versions {
    most: NonZeroU32,
    /// The last cell, without its value, and its chunk.
    last: (Cells, Option<usize>),
    count: u32,
    /// The versions that markers have deleted in this family, newest first, and the last in this column.
    deleted_in_family: Vec<i64>,
    deleted_in_column: Option<i64>,
}

impl Versions {
    pub fn new(most: NonZeroU32) -> Versions {
        Versions { most, last: Default::default(), count: 0, deleted_in_family: Vec::new(), deleted_in_column: None }
    }

    /// All markers stay. So does a version that one of them deletes, which must not take a visible one's place.
    pub fn sift(&mut self, cells: &Cells, chunk_of: impl Fn(i64) -> Option<usize>) -> Cells {
        let (before, chunk) = std::mem::take(&mut self.last);
        let mut last = (before.iter().next(), chunk);
        let kept = Cells::from_iter(cells.iter().filter(|cell| {
            let chunk = chunk_of(cell.timestamp);
            let (before, chunk_before) = std::mem::replace(&mut last, (Some(*cell), chunk));
            let before = before.filter(|it| (it.row, it.family) == (cell.row, cell.family));
            if before.is_none() {
                self.deleted_in_family.clear();
            }
            if before.is_none_or(|it| it.qualifier != cell.qualifier) || chunk != chunk_before {
                (self.count, self.deleted_in_column) = (0, None);
            }
            self.keeps(cell)
        }));
        self.last = (last.0.into_iter().map(|cell| Cell { value: &[], ..cell }).collect(), last.1);
        kept
    }

    fn keeps(&mut self, cell: &Cell) -> bool {
        match cell.kind {
            Kind::DeleteFamilyVersion => self.deleted_in_family.push(cell.timestamp),
            Kind::DeleteVersion => self.deleted_in_column = Some(cell.timestamp),
            Kind::Put if self.count == self.most.get() => return false,
            Kind::Put => {
                let in_family = self.deleted_in_family.binary_search_by(|it| cell.timestamp.cmp(it)).is_ok();
                self.count += u32::from(!in_family && self.deleted_in_column != Some(cell.timestamp));
            }
            Kind::DeleteColumn | Kind::DeleteFamily => {}
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell((qualifier, timestamp, kind, _): (&[u8], i64, Kind, bool)) -> Cell<'_> {
        Cell { row: b"r", family: b"f", qualifier, timestamp, kind, value: b"", tags: b"" }
    }

    #[test]
    fn each_chunk_keeps_its_newest_visible_version_wherever_the_blocks_are_cut() {
        let row = [
            (&b""[..], 18, Kind::DeleteFamilyVersion, true),
            (b"a", 19, Kind::DeleteVersion, true),
            (b"a", 19, Kind::Put, true),
            (b"a", 18, Kind::Put, true),
            (b"a", 17, Kind::Put, true),
            (b"a", 16, Kind::Put, false),
            (b"a", 15, Kind::DeleteColumn, true),
            (b"a", 9, Kind::Put, true),
            (b"a", 8, Kind::Put, false),
            (b"b", 8, Kind::Put, true),
        ];
        for size in 1..=row.len() {
            let mut versions = Versions::new(NonZeroU32::MIN);
            let blocks = row.chunks(size).map(|block| block.iter().copied().map(cell).collect());
            let kept = Vec::from_iter(blocks.map(|block| versions.sift(&block, |time| Some(time as usize / 10))));
            assert!(kept.iter().flat_map(Cells::iter).eq(row.into_iter().filter(|it| it.3).map(cell)), "{size}");
        }
    }
}
