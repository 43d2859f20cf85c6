//! Whether a table and an archive belong together.

use hbase::escape;
use store::{ErrorKind, Result};

use super::Request;
use crate::index::FORMAT;
use crate::{Archive, Index, Length, now};

/// The index that a new archive of the table would have.
pub async fn describe(Request { source, length, zone, takes_what_is_visible, .. }: &Request) -> Result<Index> {
    let mut schema = source.readable_schema(*takes_what_is_visible).await?;
    // It is of use only with this cluster's master key, and a new table makes its own.
    schema.families.values_mut().for_each(|family| _ = family.attributes.remove("ENCRYPTION_KEY"));
    let both = tokio::try_join!(source.table.client.cluster_id(), source.table.ranges());
    let (cluster_id, ranges) = both.map_err(|it| source.failed(it))?;
    Ok(Index {
        format: FORMAT,
        table: source.table.name.clone(),
        source: source.location.to_string(),
        cluster_id,
        zone: zone.clone().unwrap_or("UTC".into()),
        chunk: length.unwrap_or(Length::HOUR),
        schema,
        splits: ranges.iter().skip(1).map(|rows| escape(&rows.start)).collect(),
        is_searched: false,
        expired_before: None,
        pruned_before: None,
        doomed: Vec::new(),
        chunks: Vec::new(),
    })
}

pub(super) async fn open(request: &Request, fresh: Index) -> Result<Archive> {
    let top = &request.top;
    let mut archive = match Archive::find(top).await? {
        Some(archive) if !archive.index.chunks.is_empty() => archive,
        Some(empty) => {
            let zone = request.zone.clone().unwrap_or(empty.index.zone.clone());
            let chunk = request.length.unwrap_or(empty.index.chunk);
            return empty.with(Index { zone, chunk, ..fresh });
        }
        None if request.adopts && request.zone.is_none() => {
            let cause = "--adopt needs the zone of the old names; add --zone, such as --zone UTC";
            return Err(top.error(ErrorKind::Invalid, cause));
        }
        None => return Archive::new(top.clone(), fresh),
    };
    let Index { table, source, cluster_id, zone, chunk, schema, splits, expired_before, .. } = &mut archive.index;
    if *table != fresh.table || *cluster_id != fresh.cluster_id && !request.adopts {
        let advice = "name another destination, or add --adopt if the table has moved to this cluster";
        return Err(top.refusal(format_args!("it is the archive of {source}, in the cluster {cluster_id}; {advice}")));
    }
    let has_another_zone = request.zone.as_ref().is_some_and(|it| !it.eq_ignore_ascii_case(zone));
    if has_another_zone || request.length.is_some_and(|it| it != *chunk) {
        let advice = "leave out --chunk and --zone, or name another destination";
        return Err(top.error(ErrorKind::Invalid, format_args!("its chunks are fixed at {chunk} in {zone}; {advice}")));
    }
    // Nobody knows when the TTL was raised, so the old one counts until now.
    let is_raised = |(ttl, _): &(i64, &str)| fresh.schema.shortest_ttl().is_none_or(|(longer, _)| longer > *ttl);
    let expired = schema.shortest_ttl().filter(is_raised).map(|(ttl, family)| (now() - ttl, family.to_owned()));
    *expired_before = expired.max(expired_before.take());
    (*source, *cluster_id, *schema, *splits) = (fresh.source, fresh.cluster_id, fresh.schema, fresh.splits);
    Ok(archive)
}
