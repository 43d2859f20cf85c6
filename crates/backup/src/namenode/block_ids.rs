//! The block ids that a restored NameNode goes on from. They must be above all that the cluster has ever given out.

use jiff::Timestamp;
use metadata::edits::Layout;

/// For the blocks that the NameNode gave out after the last backup, where this host's clock is behind.
const MARGIN: i64 = 1 << 32;
/// No NameNode gives out so many in a second. So a second restore goes on above the first, with no backup between them.
const BLOCKS_IN_A_SECOND: i64 = 1 << 20;
const BLOCKS_IN_A_GROUP: i64 = 16;

/// The highest ids that are known: of a block, and of a group of striped ones, which are negative.
#[derive(Clone, Copy, Default)]
pub(super) struct LastBlocks([Option<i64>; 2]);

impl LastBlocks {
    pub fn see(&mut self, block: i64) {
        let last = &mut self.0[usize::from(block < 0)];
        *last = (*last).max(Some(block));
    }

    pub fn raised(self, layout: Layout, now: Timestamp) -> Vec<i64> {
        let by_the_clock = now.as_second().max(0) * BLOCKS_IN_A_SECOND;
        let above = |known: Option<i64>, floor: i64| {
            known.filter(|known| *known >= floor).map_or(floor, |it| it.saturating_add(MARGIN))
        };
        let (plain, striped) =
            (above(self.0[0], by_the_clock), above(self.0[1], i64::MIN + by_the_clock * BLOCKS_IN_A_GROUP));
        let all =
            [(plain, layout.has_sequential_blocks()), (striped & -BLOCKS_IN_A_GROUP, layout.has_striped_blocks())];
        all.into_iter().filter_map(|(block, applies)| applies.then_some(block)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raised_ids_are_above_all_that_are_known_and_above_those_of_an_earlier_restore() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let first = LastBlocks::default().raised(Layout(-67), at(1_800_000_000));
        let mut used = LastBlocks::default();
        first.iter().for_each(|block| used.see(block + 16_000));
        for later in [LastBlocks::default().raised(Layout(-67), at(1_800_000_001)), used.raised(Layout(-67), at(0))] {
            assert!(later[0] > first[0] + 16_000 && later[1] > first[1] + 16_000, "{later:?}");
            assert!(later[1] < 0 && later[1] % 16 == 0);
        }
        let [second, third] = [60, 120].map(|seconds| used.raised(Layout(-67), at(1_800_000_000 + seconds)));
        assert!(third[0] > second[0] + 16_000 && third[1] > second[1] + 16_000);
        assert_eq!([-40, -63].map(|layout| used.raised(Layout(layout), at(0)).len()), [0, 1]);
    }
}
