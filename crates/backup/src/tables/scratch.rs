//! The scratch tables of drills and migrations: having the servers read one, and dropping it.

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use hbase::{Scan, Schema};
use store::{Error, Result};

use super::{FILES_AT_ONCE, Site, UNFINISHED};

/// Of the cells in each region's first `replies`.
pub(super) async fn count(site: &Site, schema: &Schema, replies: usize) -> Result<u64> {
    let table = &site.table();
    let regions = stream::iter(site.ask(table.ranges()).await?).map(|rows| async move {
        let (mut scanner, mut count) = (table.scan(rows, Scan::visible(schema)), 0);
        for _ in 0..replies {
            let Some(cells) = site.ask(scanner.next()).await? else { break };
            site.check_values(&cells)?;
            count += cells.iter().count() as u64;
        }
        Ok::<_, Error>(count)
    });
    Ok(regions.buffer_unordered(FILES_AT_ONCE).try_collect::<Vec<_>>().boxed().await?.into_iter().sum())
}

/// Also what a killed run has left.
pub(super) async fn clear(scratch: &Site) -> Result<()> {
    match scratch.schema().await? {
        Some(schema) if schema.attributes.contains_key(UNFINISHED) => scratch.drop_table().await,
        Some(_) => Err(scratch.refusal("it is not a scratch table of howdah's; rename it")),
        None => Ok(()),
    }
}
