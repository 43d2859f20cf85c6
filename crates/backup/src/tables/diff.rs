//! Compares the cells that an application would see in two tables.

use std::future::ready;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, stream};
pub use hbase::{Compared, RowDifference};
use hbase::{Comparison, Rows, Scan};
use store::Result;

use super::{Site, other};

const RANGES_AT_ONCE: usize = 8;

/// In the order of the rows. No range spans two regions of either table.
pub async fn run(sides: [Site; 2]) -> Result<BoxStream<'static, Result<Compared>>> {
    let (mut starts, mut tables) = (Vec::new(), Vec::new());
    for site in &sides {
        let (schema, table) = (site.live().readable_schema(true).await?, site.table());
        starts.extend(site.ask(table.ranges()).await?.into_iter().map(|rows| rows.start));
        tables.push((table, Scan::visible(&schema)));
    }
    starts.sort();
    starts.dedup();
    let ends = Vec::from_iter(starts.iter().skip(1).cloned().chain([Vec::new()]));
    let compare = move |(start, end)| {
        let (rows, sides) = (Rows { start, end }, sides.clone());
        let scanners = [0, 1].map(|side| tables[side].0.scan(rows.clone(), tables[side].1.clone()));
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
        let task = tokio::spawn(async move {
            let mut comparison = Comparison::of(scanners);
            while let Some(next) = comparison.next().await.transpose() {
                let next = next.map_err(|(side, error)| sides[side].live().failed(error));
                if next.is_err() | sender.send(next).await.is_err() {
                    break;
                }
            }
        });
        // A task that has panicked must not pass for one that has found nothing.
        let ending = stream::once(task).filter_map(|ended| ready(ended.err().map(|panic| Err(other(panic)))));
        ready(stream::poll_fn(move |context| receiver.poll_recv(context)).chain(ending))
    };
    Ok(stream::iter(starts.into_iter().zip(ends)).map(compare).buffered(RANGES_AT_ONCE).flatten().boxed())
}
