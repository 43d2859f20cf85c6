//! What is known of a set of cells, whatever their order.

use std::collections::BTreeMap;

use hbase::{Cell, escape};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Span;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    pub cells: u64,
    /// How many of the cells are delete markers.
    pub markers: u64,
    /// The sum of the cells' hashes.
    pub digest: u64,
    /// For each family that has cells.
    pub oldest: BTreeMap<String, i64>,
    pub newest: i64,
    /// When the first of the cells that have a TTL of their own expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_expiry: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortest_ttl: Option<i64>,
}

/// They are part of the stored format.
#[derive(Clone, Copy)]
pub(crate) struct Hashes {
    /// Of what makes it one cell to HBase: a later write with the same key takes its place.
    pub key: u64,
    pub whole: u64,
}

impl Hashes {
    pub fn of(cell: &Cell) -> Hashes {
        let chain = |seed, parts: &[&[u8]]| parts.iter().fold(seed, |seed, part| xxh3_64_with_seed(part, seed));
        let key = chain(cell.kind as u64, &[&cell.timestamp.to_be_bytes(), cell.row, cell.family, cell.qualifier]);
        Hashes { key, whole: chain(key, &[cell.value, cell.tags]) }
    }
}

fn least(a: Option<i64>, b: Option<i64>) -> Option<i64> {
    a.into_iter().chain(b).min()
}

impl Contents {
    pub(crate) fn add(&mut self, cell: &Cell, hashes: Hashes) {
        self.cells += 1;
        self.markers += u64::from(cell.is_marker());
        self.digest = self.digest.wrapping_add(hashes.whole);
        self.newest = self.newest.max(cell.timestamp);
        if let Some(ttl) = cell.ttl() {
            self.first_expiry = least(self.first_expiry, Some(cell.timestamp.saturating_add(ttl)));
            self.shortest_ttl = least(self.shortest_ttl, Some(ttl));
        }
        match str::from_utf8(cell.family).ok().and_then(|family| self.oldest.get_mut(family)) {
            Some(oldest) => *oldest = cell.timestamp.min(*oldest),
            None => self.note(escape(cell.family), cell.timestamp),
        }
    }

    pub(crate) fn merge(&mut self, other: &Contents) {
        self.cells += other.cells;
        self.markers += other.markers;
        self.digest = self.digest.wrapping_add(other.digest);
        self.newest = self.newest.max(other.newest);
        self.first_expiry = least(self.first_expiry, other.first_expiry);
        self.shortest_ttl = least(self.shortest_ttl, other.shortest_ttl);
        other.oldest.iter().for_each(|(family, oldest)| self.note(family.clone(), *oldest));
    }

    fn note(&mut self, family: String, time: i64) {
        self.oldest.entry(family).and_modify(|oldest| *oldest = time.min(*oldest)).or_insert(time);
    }

    /// The shortest that has all the cells.
    pub fn span(&self) -> Option<Span> {
        Some(*self.oldest.values().min()?..self.newest.saturating_add(1))
    }
}
