//! Which cells some files hold, by their hashes. It tells late cells from those that are archived.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use store::{Error, Result};

use crate::contents::Hashes;
use crate::run::other;

const SLOT: usize = 16;
const MOST_IN_MEMORY: u64 = 32 << 20;

/// A table with open addressing. No key is zero, which marks a free slot.
pub(crate) struct Known {
    slots: Slots,
    capacity: u64,
    keys: u64,
}

enum Slots {
    InMemory(Vec<u128>),
    OnDisk(File),
}

fn spill_failed(error: io::Error) -> Error {
    other(format_args!("{error}; free some space there, or set TMPDIR")).at(std::env::temp_dir().display())
}

impl Known {
    pub fn with_room_for(cells: u64) -> Result<Known> {
        let capacity = cells.saturating_add(cells / 2 + 16);
        let slots = match capacity.saturating_mul(SLOT as u64) {
            ..=MOST_IN_MEMORY => Slots::InMemory(vec![0; capacity as usize]),
            size => {
                Slots::OnDisk(tempfile::tempfile().and_then(|it| it.set_len(size).map(|()| it)).map_err(spill_failed)?)
            }
        };
        Ok(Known { slots, capacity, keys: 0 })
    }

    pub fn keys(&self) -> u64 {
        self.keys
    }

    /// It takes the place of a cell with the same key.
    pub fn insert(&mut self, hashes: Hashes) -> Result<()> {
        let (at, found) = self.find(hashes)?;
        if found == 0 && self.keys + 1 == self.capacity {
            return Err(other("there are more cells than the index says"));
        }
        self.keys += u64::from(found == 0);
        match &mut self.slots {
            Slots::InMemory(slots) => slots[at as usize] = slot_of(hashes),
            Slots::OnDisk(file) => {
                file.write_all_at(&slot_of(hashes).to_ne_bytes(), at * SLOT as u64).map_err(spill_failed)?
            }
        }
        Ok(())
    }

    pub fn has(&self, hashes: Hashes) -> Result<bool> {
        Ok(self.find(hashes)?.1 == slot_of(hashes))
    }

    /// The key's slot or else a free one, and what is in it.
    fn find(&self, hashes: Hashes) -> Result<(u64, u128)> {
        let mut at = hashes.key % self.capacity;
        loop {
            let mut bytes = [0; SLOT];
            let slot = match &self.slots {
                Slots::InMemory(slots) => slots[at as usize],
                Slots::OnDisk(file) => {
                    file.read_exact_at(&mut bytes, at * SLOT as u64).map_err(spill_failed)?;
                    u128::from_ne_bytes(bytes)
                }
            };
            if slot == 0 || slot >> 64 == slot_of(hashes) >> 64 {
                return Ok((at, slot));
            }
            at = (at + 1) % self.capacity;
        }
    }
}

fn slot_of(hashes: Hashes) -> u128 {
    u128::from(hashes.key.max(1)) << 64 | u128::from(hashes.whole)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn in_memory_and_on_disk_it_has_the_last_value_of_each_key() {
        for room in [1000, 5_000_000] {
            let (mut known, mut model) = (Known::with_room_for(room).unwrap(), HashMap::new());
            let (random, capacity) = (&mut fastrand::Rng::with_seed(room), known.capacity);
            for _ in 0..5000 {
                // Many share a slot, and some go round the end.
                let hashes = Hashes { key: random.u64(1..30) * capacity - random.u64(0..30), whole: random.u64(0..3) };
                assert_eq!(known.has(hashes).unwrap(), model.insert(hashes.key, hashes.whole) == Some(hashes.whole));
                known.insert(hashes).unwrap();
            }
            assert_eq!(known.keys(), model.len() as u64);
        }
    }
}
