//! Trees that span the mounts of a mount table. Each mount has its own place in a cluster, and its own ancestors there.

use store::{Described, Detail, ErrorKind, Path, Result};

use super::chain::Chain;
use super::overlap;
use crate::job::Job;

/// Nothing can be renamed from one mount to another, and the directories between mounts hold no lock.
pub(super) fn check_target(job: &Job) -> Result<()> {
    let mounts = job.target.store.mounts(&job.target.path);
    let Some(mounts) = mounts.filter(|_| !job.options.is_diff()) else { return Ok(()) };
    let example = mounts.last().map(|(point, _)| format!(", such as {}", job.target.join(point)));
    let cause = format!(
        "it spans mounts, so it cannot be a target; make one copy for each mount{}",
        example.unwrap_or_default()
    );
    Err(job.target.error(ErrorKind::Invalid, cause))
}

/// Refuses a target that overlaps a mount of the source. Returns the directories above all of its mounts, and whether
/// there is an overlap that is allowed.
pub(super) async fn inspect_source(job: &Job, target: &Chain) -> Result<(Vec<Described>, bool)> {
    let (mut above, mut overlaps, top) = (Vec::new(), false, &job.source.top);
    let origins = job.source.origins().into_iter().map(|origin| (Path::default(), origin));
    for (point, place) in top.store.mounts(&top.path).into_iter().flatten().chain(origins) {
        // A mount that is missing or closed to this user fails when it is listed, and the rest go on.
        let is_unreadable = match place.stat(Detail::Brief).await {
            Err(error) => error.kind == ErrorKind::Denied,
            Ok(entry) => entry.is_none(),
        };
        if is_unreadable || !point.is_top() && job.options.filter.excludes_directory(&point) {
            continue;
        }
        let chain = Chain::fetch(&place, false).await?;
        if !job.options.is_diff() {
            overlaps |= overlap::check(job, (&point, &place), &chain, target).await?;
        }
        above.extend(chain.described());
    }
    Ok((above, overlaps))
}
