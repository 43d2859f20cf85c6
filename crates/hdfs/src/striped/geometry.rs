//! Where each byte of a block group lies.

use std::ops::Range;

use crate::messages::{Block, LocatedBlock};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub data: usize,
    pub parity: usize,
    pub cell: u64,
}

impl Geometry {
    pub fn width(self) -> usize {
        self.data + self.parity
    }

    /// The bytes of the file in one stripe.
    pub fn stripe(self) -> u64 {
        self.cell * self.data as u64
    }

    /// The bytes of the file in a full group: as many whole stripes as its blocks hold.
    pub fn capacity(self, block_size: u64) -> u64 {
        (block_size / self.cell).max(1) * self.stripe()
    }

    /// How long block `index` is in a group of `length` bytes. Parity is as long as the first data block.
    pub fn block_length(self, index: usize, length: u64) -> u64 {
        let before = if index < self.data { index as u64 * self.cell } else { 0 };
        length / self.stripe() * self.cell + (length % self.stripe()).saturating_sub(before).min(self.cell)
    }

    /// The part of data block `index` that holds bytes of this range of the group.
    pub fn share(self, index: usize, range: &Range<u64>) -> Range<u64> {
        self.block_length(index, range.start)..self.block_length(index, range.end)
    }

    /// In the order of their indexes, each with the group's offset. One may be on no DataNode, or on several.
    pub fn internal_blocks(self, group: &LocatedBlock) -> Vec<LocatedBlock> {
        let internal = |index: usize| {
            let listed = group.indexes.iter().flatten().enumerate();
            let places: Vec<_> = listed.filter(|(_, held)| usize::from(**held) == index).map(|(at, _)| at).collect();
            let (id, length) = (group.block.id | index as u64, self.block_length(index, group.block.length));
            LocatedBlock {
                block: Block { id, length, ..group.block.clone() },
                offset: group.offset,
                nodes: pick(&group.nodes, &places),
                token: pick(&group.tokens, &places).pop().unwrap_or_default(),
                storage_types: pick(&group.storage_types, &places),
                storage_ids: pick(&group.storage_ids, &places),
                ..LocatedBlock::default()
            }
        };
        (0..self.width()).map(internal).collect()
    }
}

fn pick<T: Clone>(all: &[T], places: &[usize]) -> Vec<T> {
    places.iter().filter_map(|at| all.get(*at).cloned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_of_a_range_hold_its_bytes_and_no_others() {
        for seed in 0..500 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let geometry = Geometry { data: random.usize(1..7), parity: random.usize(1..4), cell: random.u64(1..9) };
            let length = random.u64(..200);
            let mut blocks = vec![Vec::new(); geometry.data];
            (0..length).for_each(|at| blocks[(at / geometry.cell) as usize % geometry.data].push(at));
            let start = random.u64(..=length);
            let range = start..random.u64(start..=length);
            for (index, block) in blocks.iter().enumerate() {
                assert_eq!(geometry.block_length(index, length), block.len() as u64, "seed {seed}");
                let share = geometry.share(index, &range);
                let within = block.iter().filter(|at| range.contains(at));
                assert!(within.eq(&block[share.start as usize..share.end as usize]), "seed {seed}");
            }
            assert_eq!(geometry.block_length(geometry.width() - 1, length), blocks[0].len() as u64, "seed {seed}");
            let block_size = random.u64(geometry.cell..100);
            let longest = geometry.block_length(0, geometry.capacity(block_size));
            assert!(longest <= block_size && longest + geometry.cell > block_size, "seed {seed}");
        }
    }
}
