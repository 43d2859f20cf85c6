//! What is missing, due, stale, incomplete, in peril or old. Nothing here reads a clock or a store.

use crate::{Chunk, Contents, Grid, Index, Lack, Span};

/// Two hosts' clocks differ by less.
pub(crate) const MOST_SKEW: i64 = 15 * 60_000;
/// A week of hours.
const RECENT_CHUNKS: usize = 168;

/// When the oldest cells that are not archived will expire, and from when that is worth an alert.
#[derive(Debug, PartialEq)]
pub struct Peril {
    pub oldest: i64,
    pub alert: i64,
    pub expiry: i64,
}

/// The parts of `span` that no chunk covers.
pub fn gaps(chunks: &[Chunk], span: &Span) -> Vec<Span> {
    let covered = chunks.iter().filter(|chunk| chunk.overlaps(span)).map(|chunk| chunk.span.clone());
    let between = covered.chain(std::iter::once(span.end..span.end));
    let between = between.scan(span.start, |from, next| Some(std::mem::replace(from, next.end)..next.start));
    between.filter(|gap| !gap.is_empty()).collect()
}

/// The chunks that would fill the gaps. One is shorter than usual where an adopted chunk has a part of it.
pub(crate) fn due(grid: &Grid, chunks: &[Chunk], span: &Span) -> impl Iterator<Item = Span> + Send {
    gaps(chunks, span).into_iter().flat_map(move |gap| {
        let from = move |start: i64| Some(start..grid.after(start).min(gap.end)).filter(|it| !it.is_empty());
        std::iter::successors(from(gap.start), move |last| from(last.end))
    })
}

/// Whether cells may still come that it should have. Writes are in flight as it closes, and clocks differ.
pub(crate) fn is_unsettled(chunk: &Chunk, recheck: i64) -> bool {
    chunk.read < chunk.span.end.saturating_add(recheck.max(MOST_SKEW))
}

/// The chunks to read again: the last of them, for `recheck`, and any that has not been read that long after its end.
///
/// A chunk that a run takes is therefore read again by the next, however far apart they are. One that is marked as never
/// read is stale whatever the span.
pub(crate) fn stale(chunks: &[Chunk], span: &Span, recheck: i64, now: i64) -> Vec<Span> {
    let closed = || chunks.iter().filter(|chunk| chunk.span.end <= now && !chunk.span.is_empty());
    let last = closed().rfind(|chunk| chunk.overlaps(span)).map_or(0, |chunk| chunk.span.end).saturating_sub(recheck);
    let is_stale = |it: &&Chunk| it.read == 0 || it.overlaps(span) && (it.span.end > last || is_unsettled(it, recheck));
    closed().filter(is_stale).map(|chunk| chunk.span.clone()).collect()
}

/// How long the table keeps cells, as far as is known.
pub(crate) struct Lifetime {
    shortest: Option<(i64, Lack)>,
    expired_before: Option<(i64, String)>,
    chunk: i64,
}

impl Lifetime {
    /// Cells' own TTLs are known only from those in the last chunks that have any cells.
    pub fn of(index: &Index) -> Lifetime {
        let shortest = index.schema.shortest_ttl().map(|(ttl, family)| (ttl, Lack::Expired { family: family.into() }));
        let mut lifetime =
            Lifetime { shortest, expired_before: index.expired_before.clone(), chunk: index.chunk.millis() };
        let recent = index.chunks.iter().rev().filter(|chunk| chunk.cells() > 0).take(RECENT_CHUNKS);
        recent.flat_map(|chunk| &chunk.files).for_each(|file| lifetime.learn(&file.contents));
        lifetime
    }

    /// Cells that live no longer than a chunk can never all be in one, so they are not meant to be.
    pub fn learn(&mut self, contents: &Contents) {
        let is_shorter = |ttl: &i64| *ttl > self.chunk && self.shortest.as_ref().is_none_or(|(known, _)| ttl < known);
        if let Some(ttl) = contents.shortest_ttl.filter(is_shorter) {
            self.shortest = Some((ttl, Lack::CellsExpired));
        }
    }

    /// Whether cells of a chunk may have expired by a time. A raw scan may still show some, but cannot say that none is
    /// missing.
    pub fn lack(&self, span: &Span, by: i64) -> Option<Lack> {
        let earlier = self.expired_before.clone().filter(|(time, _)| span.start < *time);
        let now = self.shortest.clone().filter(|(ttl, _)| span.start < by.saturating_sub(*ttl));
        now.map(|(_, lack)| lack).or(earlier.map(|(_, family)| Lack::Expired { family }))
    }
}

/// The alert comes half way from when the cells could first be archived to when they expire.
pub fn peril(index: &Index, from: Option<i64>) -> Option<Peril> {
    let (span, (ttl, _)) = (index.span()?, Lifetime::of(index).shortest?);
    let span = span.start.max(from.unwrap_or(i64::MIN)).min(span.end)..span.end;
    let early = index.chunks.iter().find(|chunk| chunk.lack == Some(Lack::Early)).map(|chunk| chunk.span.start);
    let oldest = gaps(&index.chunks, &span).first().map_or(span.end, |gap| gap.start).min(early.unwrap_or(i64::MAX));
    let after = |length: i64| oldest.saturating_add(length);
    Some(Peril { oldest, alert: after(ttl.min(ttl / 2 + index.chunk.millis() / 2)), expiry: after(ttl) })
}

/// How many of the first chunks are over `within` older than the newest complete one that has cells.
///
/// So neither a table that has fallen silent nor a clock that jumps lets anything go.
pub(crate) fn old(chunks: &[Chunk], within: i64, now: i64) -> usize {
    let newest = chunks.iter().rfind(|chunk| chunk.cells() > 0 && chunk.lack.is_none() && chunk.span.end <= now);
    let limit = newest.map_or(i64::MIN, |chunk| chunk.span.end.saturating_sub(within).min(chunk.span.start));
    chunks.partition_point(|chunk| chunk.span.end <= limit)
}

#[cfg(test)]
mod tests {
    use hbase::{Family, Schema};

    use super::*;
    use crate::grid::tests::{any_grid, grid};
    use crate::{File, Length};

    const HOUR: i64 = 3_600_000;

    fn index(ttl_in_hours: i64) -> Index {
        let mut family = Family::default();
        family.set("TTL", ttl_in_hours * 3600);
        let schema =
            Schema { families: [("f".into(), family), ("g".into(), Family::default())].into(), ..Schema::default() };
        let (source, cluster_id, zone, splits, is_searched, expired_before, pruned_before, doomed, chunks) =
            Default::default();
        let (table, chunk) = ("t".to_owned().try_into().unwrap(), Length::HOUR);
        Index {
            format: 1,
            table,
            source,
            cluster_id,
            zone,
            chunk,
            schema,
            splits,
            is_searched,
            expired_before,
            pruned_before,
            doomed,
            chunks,
        }
    }

    fn chunk(span: Span, read: i64, cells: u64) -> Chunk {
        let contents = Contents { cells, ..Contents::default() };
        let file = File { path: String::new(), bytes: 0, sha256: String::new(), contents };
        Chunk { span, read, files: vec![file], ..Chunk::default() }
    }

    #[test]
    fn what_is_due_fills_every_gap_once_whatever_was_adopted() {
        for seed in 0..300 {
            let (random, mut index) = (&mut fastrand::Rng::with_seed(seed), index(1));
            let grid = any_grid(random);
            let (start, length) = (grid.floor(random.i64(0..2_000_000_000_000)), grid.length.millis());
            let (span, adopted) = (start..grid.floor(start + 40 * length), random.u64(0..12));
            for _ in 0..adopted {
                let start = start + random.i64(-8..170) * (length / 4);
                index.insert(chunk(start..start + random.i64(0..12) * (length / 4), 0, 1));
            }
            let (before, due) = (index.chunks.len(), Vec::from_iter(due(&grid, &index.chunks, &span)));
            for window in &due {
                assert!(grid.floor(window.start) == grid.floor(window.end - 1), "seed {seed}");
                index.insert(chunk(window.clone(), 0, 0));
            }
            assert_eq!(index.chunks.len(), before + due.len(), "seed {seed}");
            assert!(index.is_in_order() && gaps(&index.chunks, &span).is_empty(), "seed {seed}");
            assert_eq!(index.chunks.iter().map(Chunk::cells).sum::<u64>(), adopted, "seed {seed}");
        }
    }

    #[test]
    fn however_runs_fall_a_cell_that_is_late_by_less_than_the_recheck_is_read() {
        let grid = grid("UTC0", "1h");
        for seed in 0..200 {
            let (random, mut index, mut now) = (&mut fastrand::Rng::with_seed(seed), index(72), 0);
            let recheck = random.i64(0..48 * HOUR);
            for _ in 0..30 {
                now += random.choice([HOUR / 3, HOUR, 24 * HOUR, 100 * HOUR]).unwrap();
                let span = 0..grid.floor(now);
                for span in stale(&index.chunks, &span, recheck, now) {
                    index.chunk_mut(&span).unwrap().read = now;
                }
                for span in Vec::from_iter(due(&grid, &index.chunks, &span)) {
                    assert_eq!(
                        Lifetime::of(&index).lack(&span, now).is_some(),
                        now - span.start > 72 * HOUR,
                        "seed {seed}"
                    );
                    index.insert(chunk(span, now, 1));
                }
                assert!(index.chunks.iter().all(|it| it.read >= now.min(it.span.end + recheck)), "seed {seed}");
                assert!(stale(&index.chunks, &span, recheck, now).len() as i64 <= recheck / HOUR + 1, "seed {seed}");
            }
        }
    }

    #[test]
    fn the_alert_is_for_the_first_gap_and_comes_before_its_cells_expire() {
        let mut index = index(21);
        assert_eq!(peril(&index, None), None);
        [0, 1, 5].into_iter().for_each(|hour| index.insert(chunk(hour * HOUR..(hour + 1) * HOUR, 0, 1)));
        assert_eq!(peril(&index, None), Some(Peril { oldest: 2 * HOUR, alert: 13 * HOUR, expiry: 23 * HOUR }));
        assert_eq!(peril(&index, Some(5 * HOUR)).unwrap().oldest, 6 * HOUR);
    }

    #[test]
    fn cells_own_ttls_count_if_they_outlast_a_chunk() {
        let mut index = index(100);
        index.insert(chunk(0..HOUR, 0, 1));
        for (ttl, lack, expiry) in [(HOUR, None, 101 * HOUR), (5 * HOUR, Some(Lack::CellsExpired), 6 * HOUR)] {
            index.chunks[0].files[0].contents.shortest_ttl = Some(ttl);
            assert_eq!(Lifetime::of(&index).lack(&(HOUR..2 * HOUR), 7 * HOUR), lack);
            assert_eq!(peril(&index, None).unwrap().expiry, expiry);
        }
    }

    #[test]
    fn age_counts_from_the_newest_chunk_that_is_worth_having() {
        let mut chunks =
            Vec::from_iter((0..10).map(|hour| chunk(hour * HOUR..(hour + 1) * HOUR, 0, u64::from(hour < 7))));
        assert_eq!([1, 3 * HOUR, 3 * HOUR + 1, i64::MAX].map(|within| old(&chunks, within, i64::MAX)), [6, 4, 3, 0]);
        chunks[6].lack = Some(Lack::Early);
        assert_eq!(
            [old(&chunks, HOUR, i64::MAX), old(&chunks, HOUR, 3 * HOUR), old(&chunks[7..], 1, i64::MAX)],
            [5, 2, 0]
        );
    }
}
