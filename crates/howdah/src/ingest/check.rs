//! The ingests' part of `howdah check`.

use std::path::Path;
use std::time::Duration;

use backup::needs::{Finding, Need, Section};
use futures_util::future::join_all;
use ingest::Destination;
use nix::unistd::{AccessFlags, access};
use store::{Error, ErrorKind};

use super::served::Planned;

const PATIENCE: Duration = Duration::from_secs(20);

pub async fn examine(Planned { name, settings, .. }: Planned) -> Section {
    let spool = settings.spool.iter().map(|spool| &*spool.directory);
    let mut findings = Vec::from_iter([&*settings.data].into_iter().chain(spool).map(try_directory));
    if settings.is_in_memory {
        findings
            .push(Need::Configuration.note("events are acknowledged before they are on disk", "leave `memory` out"));
    }
    findings.extend(join_all(settings.destinations.iter().map(try_destination)).await);
    Section { name, findings }
}

fn try_directory(directory: &Path) -> Finding {
    let nearest = directory.ancestors().find(|it| it.exists()).unwrap_or(directory);
    match access(nearest, AccessFlags::R_OK | AccessFlags::W_OK | AccessFlags::X_OK) {
        Ok(()) => Need::Write.fine(format!("{} can be written to", directory.display())),
        Err(error) => Need::Write.failed(format!("{}: {error}", nearest.display()), "give it to the service's user"),
    }
}

async fn try_destination(destination: &Destination) -> Finding {
    let silent = || Error::new(ErrorKind::Unreachable, format!("no answer within {PATIENCE:?}"));
    match tokio::time::timeout(PATIENCE, ingest::probe(destination)).await.unwrap_or_else(|_| Err(silent())) {
        Ok(()) => Need::Write.fine(format!("{} takes files", destination.url)),
        Err(error) => Need::Write.error(error.at(&destination.url)),
    }
}
