//! What a JournalNode tells anyone of itself: `/metrics`, and the part of Java's `/jmx` that is about its journals.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ha_rules::journal::Position;
use serde_json::{Value, json};

use super::Node;
use super::hosted::{Counts, Hosted};
use crate::metrics::Page;

fn lag(at: &Position) -> u64 {
    at.committed.unwrap_or(0).saturating_sub(at.highest)
}

fn is_damaged(hosted: &Hosted) -> bool {
    hosted.with(|it| Ok(it.is_damaged())).unwrap_or(false)
}

impl Node {
    fn positions(&self) -> Vec<(Arc<Hosted>, Position)> {
        self.hosted().into_iter().filter_map(|it| Some((it.clone(), it.with(|it| it.position()).ok()?))).collect()
    }

    pub(super) fn metrics_page(&self) -> String {
        let (all, mut page) = (self.positions(), Page::new("howdah_journal"));
        let labels = |hosted: &Hosted| [("journal", hosted.name.clone())];
        let mut gauge = |name, help, value: fn(&Position) -> u64| {
            page.gauge(name, help, all.iter().map(|(hosted, at)| (labels(hosted), value(at))));
        };
        gauge("promised_epoch", "Writers of lower epochs are refused", |at| at.promised);
        gauge("writer_epoch", "The epoch of the last writer to start a segment", |at| at.writer);
        gauge("highest_txid", "The last edit on this disk", |at| at.highest);
        gauge("lag_edits", "Edits that are committed, and beyond the last one on this disk", lag);
        let damage = all.iter().map(|(hosted, _)| (labels(hosted), is_damaged(hosted).into()));
        page.gauge("damaged", "1 if its last segment is damaged, and counts in no recovery", damage);
        let mut counter = |name, help, unit: f64, count: fn(&Counts) -> &AtomicU64| {
            page.counter(
                name,
                help,
                all.iter().map(|(it, _)| (labels(it), count(&it.counts).load(Relaxed) as f64 * unit)),
            );
        };
        counter("batches", "Batches written and synced", 1.0, |it| &it.batches);
        counter("edits", "Edits written", 1.0, |it| &it.edits);
        counter("bytes", "Bytes of edits written", 1.0, |it| &it.bytes);
        counter("write_seconds", "Time spent writing and syncing batches", 1e-9, |it| &it.writing_nanos);
        counter("refusals", "Calls refused, as from an old writer or after missed edits", 1.0, |it| &it.refusals);
        counter("segments_fetched", "Holes filled from other JournalNodes", 1.0, |it| &it.segments_fetched);
        page.text()
    }

    /// `query` is a bean's whole name, or has a `*` and matches all.
    pub(super) fn beans(&self, query: Option<&str>) -> Value {
        let beans = self.positions().into_iter().map(|(hosted, at)| {
            json!({
                "name": format!("Hadoop:service=JournalNode,name=Journal-{}", hosted.name),
                "LastPromisedEpoch": at.promised,
                "LastWriterEpoch": at.writer,
                "HighestWrittenTxId": at.highest,
                "CurrentLagTxns": lag(&at),
                "BatchesWritten": hosted.counts.batches.load(Relaxed),
                "Damaged": is_damaged(&hosted),
            })
        });
        json!({ "beans": Vec::from_iter(beans.filter(|it| query.is_none_or(|name| name.contains('*') || it["name"] == name))) })
    }
}
