//! Reads a mirror's files against the checksums that were recorded with them.

use std::collections::HashSet;

use copy::{Amount, Bandwidth};
use futures_util::{StreamExt, TryStreamExt, stream};
use store::{Entry, Error, ErrorKind, Path, Result};

use super::Mirror;
use crate::checksums::{Checksums, Version};
use crate::verify::{Damage, Files, Request, Verified, sample};
use crate::{Point, State, Watch, history, tree};

const FILES_AT_ONCE: usize = 32;
/// Beyond this, the cause is more likely the cluster than the files.
const MOST_DAMAGED: usize = 10_000;

/// `all` are the points in which harm is looked for. A version of a file is read once, however many have it.
pub(super) async fn run(mirror: &Mirror, all: &[Point], request: &Request, watch: &Watch) -> Result<Verified> {
    history::require_in_any(all, &request.points, &request.path).await?;
    let (mut verified, mut seen) = (Verified::default(), HashSet::new());
    for point in request.points.iter().rev() {
        if history::find(point, &request.path).await?.is_none() && request.points.len() > 1 {
            continue;
        }
        history::require(all, point, &request.path).await?;
        let (mut files, checksums) =
            (tree::files(&point.tree, &request.path, &point.filter), Mirror::recorded(point).await?);
        if let Some(count) = request.sample {
            files = stream::iter(sample(files, count).await?.0).map(Ok).boxed();
        }
        let is_new = |entry: &Entry| request.points.len() == 1 || seen.insert(Version::of(entry));
        let failures = read(point, &checksums, files, is_new, &mut verified, (&request.bandwidth, watch)).await?;
        verified.damage.extend(trace(mirror, all, point, failures, &request.bandwidth).await?);
    }
    let newest = all.iter().rfind(|point| point.is_of_the_source()).map(|point| &point.name);
    let harmed = verified.damage.iter().flat_map(|damage| &damage.harms).filter(|(point, _)| Some(point) == newest);
    let paths: Vec<_> = harmed.map(|(_, path)| path.clone()).collect();
    if !paths.is_empty()
        && let Err(error) = mirror.note_damage(&paths).await
    {
        tracing::warn!("the next backup could not be told to copy the damaged files again: {error}");
    }
    Ok(verified)
}

async fn read(
    point: &Point,
    checksums: &Checksums,
    mut files: Files,
    mut is_new: impl FnMut(&Entry) -> bool,
    verified: &mut Verified,
    (bandwidth, watch): (&Bandwidth, &Watch),
) -> Result<Vec<(Path, Entry, Error)>> {
    let (mut reads, mut failures, mut is_listed) = (stream::FuturesUnordered::new(), Vec::new(), false);
    loop {
        tokio::select! {
            file = files.try_next(), if !is_listed && reads.len() < FILES_AT_ONCE => match file? {
                None => is_listed = true,
                Some((path, entry)) if is_new(&entry) => {
                    watch.progress.plan(entry.size);
                    reads.push(async move { (check(point, checksums, &path, &entry, bandwidth).await, path, entry) });
                }
                Some(_) => {}
            },
            Some((outcome, path, entry)) = reads.next() => {
                watch.progress.advance(entry.size);
                verified.read = verified.read.plus(Amount::of(&entry));
                match outcome {
                    Ok(is_recorded) => verified.unrecorded += u64::from(!is_recorded),
                    Err(error) if is_damage(&error) && failures.len() < MOST_DAMAGED => failures.push((path, entry, error)),
                    Err(error) => return Err(error),
                }
            }
            else => return Ok(failures),
        }
    }
}

async fn check(
    point: &Point,
    checksums: &Checksums,
    path: &Path,
    entry: &Entry,
    bandwidth: &Bandwidth,
) -> Result<bool> {
    let place = point.tree.join(path);
    match checksums.check(Version::of(entry), &place, entry, bandwidth).await? {
        false if point.state == State::Complete => {
            Err(place.error(ErrorKind::Corrupt, "it is not in the point's checksums"))
        }
        is_recorded => Ok(is_recorded),
    }
}

fn is_damage(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Corrupt | ErrorKind::Unavailable | ErrorKind::NoKey)
}

/// Finds each failed file in the other points. Another length of it may be whole, so that is read.
async fn trace(
    mirror: &Mirror,
    all: &[Point],
    point: &Point,
    failures: Vec<(Path, Entry, Error)>,
    bandwidth: &Bandwidth,
) -> Result<Vec<Damage>> {
    let paths: Vec<_> = failures.iter().map(|(path, ..)| path.clone()).collect();
    let mut damage: Vec<_> =
        failures.iter().map(|(.., error)| Damage { error: error.clone(), harms: Vec::new() }).collect();
    for other in all.iter().filter(|_| !failures.is_empty()) {
        let mut checksums = None;
        for (index, path) in mirror.follow(&paths, point, other).await?.into_iter().enumerate() {
            let failed = &failures[index].1;
            let Some(entry) = history::find(other, &path).await?.filter(|it| it.is_same_inode(failed)) else {
                continue;
            };
            if entry.size != failed.size {
                let checksums = match &checksums {
                    Some(loaded) => loaded,
                    None => checksums.insert(Mirror::recorded(other).await?),
                };
                if check(other, checksums, &path, &entry, bandwidth).await.is_ok() {
                    continue;
                }
            }
            damage[index].harms.push((other.name.clone(), path));
        }
    }
    Ok(damage)
}

#[cfg(test)]
mod tests;
