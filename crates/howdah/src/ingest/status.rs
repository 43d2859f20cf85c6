//! The ingests' part of `howdah status`.

use bytesize::ByteSize;
use ingest::{DestinationStatus, Status};
use server::one_line;

use crate::words::length;

const HEADINGS: [&str; 7] = ["INGEST", "DESTINATION", "EVENTS", "FILES", "BACKLOG", "AGE", ""];

pub fn rows(ingests: &[Status]) -> Vec<[String; 7]> {
    let mut rows = vec![HEADINGS.map(String::from)];
    for ingest in ingests {
        let mut shared = remarks(ingest);
        let none = [DestinationStatus { url: "-".into(), ..DestinationStatus::default() }];
        for it in if ingest.destinations.is_empty() { &none[..] } else { &ingest.destinations } {
            let own = [
                it.error.as_ref().map(|error| format!("FAILING: {error}")),
                it.damage.as_ref().map(|damage| format!("DAMAGE: {}", damage.text)),
            ];
            let remarks = Vec::from_iter(shared.drain(..).chain(own.into_iter().flatten())).join("; ");
            let (size, age) =
                (ByteSize(it.bytes).to_string(), it.oldest.map_or("-".into(), |_| length(it.age_seconds)));
            rows.push([
                ingest.name.clone(),
                it.url.clone(),
                it.events.to_string(),
                it.files.to_string(),
                size,
                age,
                one_line(&remarks),
            ]);
        }
    }
    rows
}

fn remarks(ingest: &Status) -> Vec<String> {
    let remarks = [
        (!ingest.is_running).then(|| "NOT RUNNING".into()),
        ingest.error.clone(),
        ingest.pushback.as_ref().map(|why| format!("SENDERS ARE HELD BACK: {why}")),
        ingest.spool_error.as_ref().map(|why| format!("a file stays in the spool: {why}")),
        (ingest.diverted > 0).then(|| format!("{} events went to overflow paths", ingest.diverted)),
        ingest.is_in_memory.then(|| "acknowledges events before they are on disk".into()),
    ];
    remarks.into_iter().flatten().collect()
}
