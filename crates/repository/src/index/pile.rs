//! A set of entries that grows without taking more memory: the newest are in a tree, and the rest in tables.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use store::Result;

use super::table::Table;
use crate::ids::BlobId;

const MOST_FRESH: usize = if cfg!(test) { 5000 } else { 128 << 10 };
const MERGED_AT_ONCE: usize = 4;

#[derive(Default)]
pub(crate) struct Pile<const WIDTH: usize>(Mutex<State<WIDTH>>);

#[derive(Default)]
struct State<const WIDTH: usize> {
    fresh: BTreeSet<[u8; WIDTH]>,
    /// The largest first.
    tables: Vec<Arc<Table<WIDTH>>>,
}

pub(crate) type IdSet = Pile<32>;

impl<const WIDTH: usize> Pile<WIDTH> {
    pub fn insert(&self, entry: [u8; WIDTH]) -> Result<()> {
        let mut state = self.0.lock();
        state.fresh.insert(entry);
        if state.fresh.len() < MOST_FRESH {
            return Ok(());
        }
        state.flush()?;
        while let Some([first, .., last]) = state.tables.last_chunk::<MERGED_AT_ONCE>()
            && first.entries < 2 * last.entries
        {
            state.merge_last(MERGED_AT_ONCE)?;
        }
        Ok(())
    }

    pub fn find(&self, id: &BlobId, found: &mut Vec<[u8; WIDTH]>) -> Result<()> {
        let (state, mut least) = (self.0.lock(), [0; WIDTH]);
        least[..32].copy_from_slice(&id.0);
        found.extend(state.fresh.range(least..).take_while(|entry| entry[..32] == id.0));
        state.tables.iter().try_for_each(|table| table.find(id, found))
    }

    pub fn has(&self, id: &BlobId) -> Result<bool> {
        let mut found = Vec::new();
        self.find(id, &mut found).map(|()| !found.is_empty())
    }

    /// All that it has now.
    pub fn sorted(&self) -> Result<Arc<Table<WIDTH>>> {
        let mut state = self.0.lock();
        state.flush()?;
        let count = state.tables.len();
        if count > 1 {
            state.merge_last(count)?;
        }
        Ok(state.tables.first().cloned().unwrap_or_default())
    }
}

impl<const WIDTH: usize> State<WIDTH> {
    fn flush(&mut self) -> Result<()> {
        if !self.fresh.is_empty() {
            self.tables.push(Arc::new(Table::of_sorted(self.fresh.iter().copied().map(Ok))?));
            self.fresh.clear();
        }
        Ok(())
    }

    fn merge_last(&mut self, count: usize) -> Result<()> {
        let from = self.tables.len() - count;
        let merged = Table::merge(&self.tables[from..], |_| true)?;
        self.tables.splice(from.., [Arc::new(merged)]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_is_found_also_where_many_have_one_id_or_prefix() {
        let (random, pile, mut model) = (&mut fastrand::Rng::with_seed(1), Pile::<34>::default(), BTreeSet::new());
        for _ in 0..70_000 {
            let mut entry = [0; 34];
            let from = [0, 0, 0, 0, 8, 32][random.usize(..6)];
            random.fill(&mut entry[from..]);
            pile.insert(entry).unwrap();
            model.insert(entry);
        }
        let model = Vec::from_iter(model);
        for expected in model.chunk_by(|a, b| a[..32] == b[..32]).step_by(97) {
            let (mut id, mut found) = (BlobId::starting(&expected[0]), Vec::new());
            pile.find(&id, &mut found).unwrap();
            assert!(BTreeSet::from_iter(&found).into_iter().eq(expected));
            id.0[31] ^= 1;
            assert!(!pile.has(&id).unwrap());
        }
        assert!(pile.sorted().unwrap().iter().map(Result::unwrap).eq(model));
    }
}
