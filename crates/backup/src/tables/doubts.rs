//! The rows whose visible cells depend on when a flush or a compaction ran, which no replay can repeat.
//!
//! A replay gives what HBase would show had none run since the snapshot. That can differ in two ways. A put under an
//! earlier delete marker is seen once a compaction has dropped the marker. And deleting one version uncovers a surplus one
//! only until a flush or compaction has dropped that.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use hbase::{Cell, Cells, Kind, Rows, Scan, Schema, unescape};
use store::{Error, Result};

use super::Site;

const ROWS_AT_ONCE: usize = 16;

pub(super) struct Doubts {
    /// Each with the time of its last compaction, which no later marker was in.
    may_lose_markers: HashMap<Vec<u8>, i64>,
    /// With the number of versions that each shows.
    may_lose_versions: HashMap<Vec<u8>, usize>,
    /// By the hash of what each covers, with its timestamp.
    markers: HashMap<u64, i64>,
    /// The hashes of the rows in which the snapshot has a version deleted.
    thinned: HashSet<u64>,
    to_count: BTreeSet<Vec<u8>>,
    doubted: BTreeSet<Vec<u8>>,
}

fn hash(what: impl std::hash::Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&xxhash_rust::xxh3::Xxh3DefaultBuilder, what)
}

/// What a marker of this kind at this cell would cover.
fn cover(cell: &Cell, kind: Kind) -> u64 {
    let qualifier = matches!(kind, Kind::DeleteColumn | Kind::DeleteVersion).then_some(cell.qualifier);
    hash((cell.row, cell.family, qualifier, is_of_one_version(kind).then_some(cell.timestamp)))
}

fn is_of_one_version(kind: Kind) -> bool {
    matches!(kind, Kind::DeleteVersion | Kind::DeleteFamilyVersion)
}

impl Doubts {
    pub fn new(schema: &Schema, flushed: &HashSet<Vec<u8>>, compacted: &HashMap<Vec<u8>, i64>) -> Doubts {
        let families = schema.families.iter().filter(|(_, it)| !it.is_on("NEW_VERSION_BEHAVIOR"));
        let families = Vec::from_iter(families.map(|(name, it)| (unescape(name), it.versions().max(1) as usize)));
        Doubts {
            may_lose_markers: families.iter().filter_map(|(it, _)| Some((it.clone(), *compacted.get(it)?))).collect(),
            may_lose_versions: families
                .into_iter()
                .filter(|(it, _)| compacted.contains_key(it) || flushed.contains(it))
                .collect(),
            markers: HashMap::new(),
            thinned: HashSet::new(),
            to_count: BTreeSet::new(),
            doubted: BTreeSet::new(),
        }
    }

    /// Those of the snapshot that could cover a put from `oldest` on. Older files are not read.
    pub async fn learn_markers(&mut self, site: &Site, schema: &Schema, oldest: i64) -> Result<()> {
        if self.may_lose_versions.is_empty() || oldest == i64::MAX {
            return Ok(());
        }
        let mut scanner = site.table().scan(Rows::default(), Scan::raw(schema, oldest..i64::MAX));
        while let Some(cells) = site.ask(scanner.next()).await? {
            for cell in cells.iter().filter(Cell::is_marker) {
                self.thinned.extend(is_of_one_version(cell.kind).then(|| hash(cell.row)));
                self.note_marker(cell, 0);
            }
        }
        Ok(())
    }

    fn note_marker(&mut self, cell: Cell, written: i64) {
        if self.may_lose_markers.get(cell.family).is_some_and(|compacted| written <= *compacted) {
            let newest = self.markers.entry(cover(&cell, cell.kind)).or_default();
            *newest = cell.timestamp.max(*newest);
        }
    }

    /// Each cell of the log, in order.
    pub fn see(&mut self, cell: Cell, written: i64) {
        let kinds = [Kind::DeleteVersion, Kind::DeleteFamilyVersion, Kind::DeleteColumn, Kind::DeleteFamily];
        let is_covered = |kind| self.markers.get(&cover(&cell, kind)).is_some_and(|newest| *newest >= cell.timestamp);
        if cell.is_marker() {
            self.note_marker(cell, written);
        } else if !self.markers.is_empty() && kinds.into_iter().any(is_covered) {
            self.doubted.insert(cell.row.into());
        }
        if self.may_lose_versions.contains_key(cell.family)
            && (is_of_one_version(cell.kind) || self.thinned.contains(&hash(cell.row)))
        {
            self.to_count.insert(cell.row.into());
        }
    }

    /// After the replay, while the table still keeps all versions.
    pub async fn rows(mut self, site: &Site, schema: &Schema) -> Result<Vec<Vec<u8>>> {
        let (table, rows, doubts) = (&site.table(), std::mem::take(&mut self.to_count), &self);
        let counted = stream::iter(rows).map(|row| async move {
            let rows = Rows { end: [&row[..], &[0]].concat(), start: row.clone() };
            let (mut scanner, mut blocks) = (table.scan(rows, Scan::raw(schema, 0..i64::MAX)), Vec::new());
            while let Some(cells) = site.ask(scanner.next()).await? {
                blocks.push(cells);
            }
            Ok::<_, Error>(doubts.has_uncovered(&blocks).then_some(row))
        });
        let uncovered = counted.buffer_unordered(ROWS_AT_ONCE).try_collect::<Vec<_>>().boxed().await?;
        self.doubted.extend(uncovered.into_iter().flatten());
        Ok(self.doubted.into_iter().collect())
    }

    /// Whether some put of the row is within its column's versions only because newer ones are deleted.
    fn has_uncovered(&self, row: &[Cells]) -> bool {
        let cells = Vec::from_iter(row.iter().flat_map(Cells::iter));
        let of_families = Vec::from_iter(cells.iter().filter(|it| it.kind == Kind::DeleteFamilyVersion));
        cells.chunk_by(|a, b| (a.family, a.qualifier) == (b.family, b.qualifier)).any(|column| {
            let Some(&versions) = self.may_lose_versions.get(column[0].family) else { return false };
            let of_the_family = of_families.iter().copied().filter(|it| it.family == column[0].family);
            let deleted = column.iter().filter(|it| it.kind == Kind::DeleteVersion).chain(of_the_family);
            let deleted = BTreeSet::from_iter(deleted.map(|it| it.timestamp));
            let puts = column.iter().filter(|it| !it.is_marker()).map(|it| it.timestamp);
            let kept = BTreeSet::from_iter(puts.filter(|time| !deleted.contains(time)));
            kept.iter()
                .rev()
                .take(versions)
                .enumerate()
                .any(|(newer, time)| newer + deleted.range(time..).count() >= versions)
        })
    }
}
