//! Adds to the tail of a point: once, when the next is taken, or all the time.

use jiff::Timestamp;
use repository::{Repository, Run};
use store::{Error, ErrorKind, Result};

use super::{Collector, Mark, Sink};
use crate::Watch;
use crate::stored::Settings;
use crate::tables::site::Directories;
use crate::tables::{Request, Tables, back_up, timestamp};

/// Another process may be following the same point.
const TRIES: usize = 4;

pub(in crate::tables) async fn catch_up(
    repository: &Repository,
    point: Run,
    held: &Tables,
    request: &Request,
    directories: &Directories,
) -> Result<()> {
    let mut outcome = Ok(());
    for _ in 0..TRIES {
        let mut tail = repository.tail(point).await?;
        let mut collector =
            Collector::resume(request, directories, held, Mark::last(held, &tail, &mut { tail.length }).await?);
        outcome = collector.look(&mut Sink::Tail(&mut tail), true).await;
        if !outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Exists) {
            break;
        }
    }
    outcome
}

/// Until it is interrupted. It closes each gap with a new point. `tell` hears of each time up to which all is stored.
pub async fn follow(
    request: &Request,
    settings: &Settings,
    watch: &Watch,
    tell: &(dyn Fn(Timestamp) + Sync),
) -> Result<()> {
    let mut is_fresh = false;
    loop {
        match copy::unless_interrupted(&watch.interrupt, Box::pin(follow_a_point(request, settings, tell))).await {
            // A snapshot cannot mend logs that are never readable.
            Ok(Some((why, true))) if is_fresh => return Err(Error::new(ErrorKind::Other, why)),
            Ok(Some((why, _))) => {
                tracing::warn!("taking a new point, because {why}");
                let done = Box::pin(back_up(request, settings, watch)).await?;
                done.failure().cloned().map_or(Ok(()), Err)?;
                is_fresh = true;
            }
            Err(error) if error.kind != ErrorKind::Exists => return Err(error),
            _ => is_fresh = false,
        }
    }
}

/// Until there is a newer one, or a gap. It gives a gap's reason, and whether it is in all tables from the start.
async fn follow_a_point(
    request: &Request,
    settings: &Settings,
    tell: &(dyn Fn(Timestamp) + Sync),
) -> Result<Option<(String, bool)>> {
    let none = || request.target.error(ErrorKind::Invalid, "it has no point to follow; run a backup first");
    let repository = Repository::open(&request.target, &settings.access).await?.ok_or_else(none)?;
    let (lane, directories) = (repository.lane_of(&request.name(settings)), request.source.directories().await?);
    let point = repository.newest(lane).await?.ok_or_else(none)?;
    let (held, mut tail) =
        (Tables::of_parent(&point.record?, &directories.cluster)?, repository.tail(point.run).await?);
    let mark = match Mark::last(&held, &tail, &mut { tail.length }).await {
        Err(error) if error.kind == ErrorKind::Corrupt => return Ok(Some((error.to_string(), false))),
        mark => mark?,
    };
    let (mut collector, mut looks) = (Collector::resume(request, &directories, &held, mark), 0);
    loop {
        collector.look(&mut Sink::Tail(&mut tail), looks == 0).await?;
        let gap = collector.mark.gaps.first().map(|gap| (gap.why.clone(), gap.table.is_none() && looks == 0));
        if gap.is_none() && !held.tables.values().any(|saved| saved.is_unlogged) {
            tell(timestamp(collector.stored_reach()));
        }
        tokio::time::sleep(collector.rest()).await;
        if repository.newest(lane).await?.is_none_or(|newest| newest.run != point.run) {
            return Ok(None);
        }
        if gap.is_some() {
            return Ok(gap);
        }
        looks += 1;
    }
}
