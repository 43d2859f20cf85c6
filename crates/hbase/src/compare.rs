//! The rows in which two tables differ, as an application sees them.

use std::cmp::Ordering;

use crate::{Cell, Cells, Result, Scanner};

const MANY_DIFFERENCES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowDifference {
    OnlyInFirst,
    OnlyInSecond,
    Cells,
}

/// A stretch of rows.
#[derive(Default)]
pub struct Compared {
    pub same_rows: u64,
    /// Of both sides.
    pub bytes: u64,
    pub differences: Vec<(Vec<u8>, RowDifference)>,
}

pub struct Comparison {
    scanners: [Scanner; 2],
    /// A side without one has ended.
    blocks: [Option<Cells>; 2],
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    compared: Compared,
    /// The row that has been reached, which sides have it, and whether a cell of it has differed.
    row: (Vec<u8>, [bool; 2], bool),
}

impl Comparison {
    /// The scans are of the same rows.
    pub fn of(scanners: [Scanner; 2]) -> Comparison {
        Comparison { scanners, blocks: [Some(Cells::default()), Some(Cells::default())], tally: Tally::default() }
    }

    /// Up to the end, or until it has found many differences. An error comes with the number of its side.
    pub async fn next(&mut self) -> Result<Option<Compared>, (usize, crate::Error)> {
        let Comparison { scanners: [first, second], blocks, tally } = self;
        let fill = async |side: usize, scanner: &mut Scanner, block: Option<Cells>| match block {
            Some(cells) if cells.size() == 0 => scanner.next().await.map_err(|error| (side, error)),
            block => Ok(block),
        };
        if blocks.iter().all(Option::is_none) {
            return Ok(None);
        }
        while tally.compared.differences.len() < MANY_DIFFERENCES {
            let [a, b] = std::mem::take(blocks);
            *blocks = tokio::try_join!(fill(0, first, a), fill(1, second, b))?.into();
            if blocks.iter().all(Option::is_none) {
                tally.end_row();
                break;
            }
            let used = tally.merge(blocks);
            for (cells, used) in blocks.iter_mut().zip(used).filter_map(|(it, used)| Some((it.as_mut()?, used))) {
                let (before, left) = (cells.size(), std::cell::Cell::new(used));
                *cells = std::mem::take(cells).skip_while(|_| left.replace(left.get().saturating_sub(1)) > 0);
                tally.compared.bytes += (before - cells.size()) as u64;
            }
        }
        Ok(Some(std::mem::take(&mut tally.compared)))
    }
}

impl Tally {
    /// Until a side needs more. Returns how many cells of each it has used.
    fn merge(&mut self, blocks: &[Option<Cells>; 2]) -> [usize; 2] {
        let (mut sides, mut used) = (blocks.each_ref().map(|it| it.iter().flat_map(Cells::iter).peekable()), [0; 2]);
        loop {
            let (cell, has, differs) = match sides.each_mut().map(|side| side.peek().copied()) {
                [Some(a), Some(b)] => match a.row.cmp(b.row).then_with(|| a.place_in_row().cmp(&b.place_in_row())) {
                    Ordering::Equal => (a, [true, true], a.value != b.value),
                    Ordering::Less => (a, [true, false], true),
                    Ordering::Greater => (b, [false, true], true),
                },
                [Some(a), None] if blocks[1].is_none() => (a, [true, false], true),
                [None, Some(b)] if blocks[0].is_none() => (b, [false, true], true),
                _ => return used,
            };
            self.note(cell, has, differs);
            for side in (0..2).filter(|side| has[*side]) {
                sides[side].next();
                used[side] += 1;
            }
        }
    }

    fn note(&mut self, cell: Cell, has: [bool; 2], differs: bool) {
        if self.row.0 != cell.row {
            self.end_row();
            self.row.0.extend_from_slice(cell.row);
        }
        self.row.1 = [self.row.1[0] | has[0], self.row.1[1] | has[1]];
        self.row.2 |= differs;
    }

    fn end_row(&mut self) {
        match std::mem::take(&mut self.row) {
            (_, [false, false], _) => {}
            (_, _, false) => self.compared.same_rows += 1,
            (row, [true, false], _) => self.compared.differences.push((row, RowDifference::OnlyInFirst)),
            (row, [false, true], _) => self.compared.differences.push((row, RowDifference::OnlyInSecond)),
            (row, ..) => self.compared.differences.push((row, RowDifference::Cells)),
        }
    }
}
