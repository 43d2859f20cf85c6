//! What a job needs that archives an HBase table.

use std::time::Duration;

use hbase_archive::Index;
use hbase_archive::export::{self, Request};
use jiff::SignedDuration;
use store::Result;

use super::examined::Examined;
use super::patience::in_time;
use super::side::Side;
use super::site::Sites;
use super::writing::{self, Demands};
use super::{Finding, Need};
use crate::stored::Settings;

pub struct ArchiveJob {
    pub request: Request,
    /// The longest between two of its runs.
    pub wait: Option<Duration>,
}

pub(super) async fn examine(ArchiveJob { request, wait }: &ArchiveJob, sites: &Sites) -> Examined {
    let target = Side::top(&request.top, sites);
    let mut findings = Vec::new();
    let read = in_time(&request.source.location, read(request, &mut findings)).await;
    findings.extend(read.as_ref().err().map(|error| Need::Read.error(error.clone())));
    findings.extend(target.site.and_then(|site| site.failure()));
    if target.site.is_none_or(|site| site.is_up) && target.moves_bytes() {
        if let Ok(fresh) = read {
            match in_time(&request.top, export::rehearse(request, fresh)).await {
                Ok(index) => findings.extend([of_the_archive(request, &index), of_the_ttl(&index, *wait)]),
                Err(error) => findings.push(Need::Archive.error(error)),
            }
        }
        let demands = Demands { settings: &Settings::default(), retention: None };
        findings.extend(writing::check(demands, &target, &[], false).await.findings);
    }
    Examined { findings, ..Examined::default() }
}

async fn read(request: &Request, findings: &mut Vec<Finding>) -> Result<Index> {
    let index = export::describe(request).await?;
    request.source.has_cells(&index.schema, 0..i64::MAX).await?;
    findings.push(Need::Read.fine(format!("{} can be scanned; its regions: {}", index.source, index.splits.len() + 1)));
    Ok(index)
}

fn of_the_archive(request: &Request, Index { chunks, chunk, zone, .. }: &Index) -> Finding {
    let verb = if chunks.is_empty() { "will have" } else { "has" };
    Need::Archive.fine(format!("{} {verb} chunks of {chunk} in {zone}", request.top))
}

/// A cell waits for its chunk to close, and then for a run.
fn of_the_ttl(index: &Index, wait: Option<Duration>) -> Finding {
    let Some((ttl, family)) = index.schema.shortest_ttl() else { return Need::Ttl.fine("no family has a TTL") };
    let wait = SignedDuration::try_from(wait.unwrap_or_default()).unwrap_or_default();
    let [ttl, chunk] = [ttl, index.chunk.millis()].map(SignedDuration::from_millis);
    let text =
        format!("the cells of the family {family} live for {ttl:#}, and may wait {:#} to be archived", chunk + wait);
    let fix = "run the job more often, or make its chunks shorter";
    match chunk + wait {
        longest if longest >= ttl => Need::Ttl.failed(text, fix),
        _ if chunk + wait * 2 >= ttl => Need::Ttl.note(text + ", so one missed run would lose some", fix),
        _ => Need::Ttl.fine(text),
    }
}
