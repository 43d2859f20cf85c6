//! Refuses a target that is its source, is in it or holds it, by whatever names the two were given.

use store::{Detail, Entry, ErrorKind, Path, Place, Result, Setting};

use super::chain::Chain;
use crate::job::Job;
use crate::{Mode, lock};

/// `part` is the source or one of its mounts, and `point` is where in the source that is.
/// Returns whether there is an overlap that the run allows.
pub(super) async fn check(job: &Job, (point, part): (&Path, &Place), source: &Chain, target: &Chain) -> Result<bool> {
    if part.store.is_frozen(&part.path) {
        return Ok(false);
    }
    let refuse = |relation: &str, advice: &str| {
        // What is gathered from the target itself has another name in it, and would be deleted under this one.
        let is_deleted =
            job.options.delete && (relation == "holds" || relation == "is" && job.source.gathered.is_some());
        match job.options.allow_overlap {
            true if !is_deleted => Ok(true),
            true => Err(job
                .target
                .refusal(format!("deleting in it would destroy the source, {part}; copy, then delete by hand"))),
            false => Err(job.target.refusal(format!("it {relation} the source, {}; {advice}", job.source))),
        }
    };
    let (sources, targets) = (links(part, source), links(&job.target, target));
    let Some(&(_, source_top)) = sources.first() else { return Ok(false) };
    for &(place, _) in targets.iter().filter(|it| may_be_one(**it, (part, source_top))) {
        let inside = point.join(&job.target.path.below(&place.path).unwrap_or_default());
        if !job.options.filter.excludes_directory(&inside) && are_one(job, part, place, &targets).await? {
            return match inside.is_top() {
                true => refuse("is", "name another target"),
                false => refuse("is inside", &format!("name another target, or add --exclude './{inside}'")),
            };
        }
    }
    let Some(target_top) = target.own.as_ref() else { return Ok(false) };
    for &(place, _) in sources.iter().skip(1).filter(|it| may_be_one(**it, (&job.target, &target_top.entry))) {
        if are_one(job, place, &job.target, &targets).await? {
            return refuse("holds", "name another target");
        }
    }
    Ok(false)
}

/// What exists of a chain, from its own place up.
fn links<'a>(place: &'a Place, chain: &'a Chain) -> Vec<(&'a Place, &'a Entry)> {
    let own = chain.own.iter().map(|own| (place, own));
    own.chain(chain.existing()).map(|(place, described)| (place, &described.entry)).collect()
}

/// hftp and old gateways tell no inodes, but name a cluster's files as its other protocols do.
fn may_be_one((a, a_entry): (&Place, &Entry), (b, b_entry): (&Place, &Entry)) -> bool {
    let lacks_inode = |place: &Place, entry: &Entry| entry.id == 0 && place.store.objects().is_none();
    a_entry.is_same_inode(b_entry) || a.path == b.path && (lacks_inode(a, a_entry) || lacks_inode(b, b_entry))
}

/// Two clusters number their inodes alike, so equal ids prove nothing. A name made on one side and seen on the other does.
async fn are_one(job: &Job, in_source: &Place, in_target: &Place, targets: &[(&Place, &Entry)]) -> Result<bool> {
    if in_source.store.address(&in_source.path) == in_target.store.address(&in_target.path) {
        return Ok(true);
    }
    let Some(&(directory, before)) = targets.iter().find(|(_, entry)| entry.is_directory()) else { return Ok(false) };
    let as_the_source_names_it = match directory.path.below(&in_target.path) {
        Some(below) => in_source.join(&below),
        None => in_source.at(in_source.path.parent().unwrap_or_default()),
    };
    let twin = as_the_source_names_it.stat(Detail::Brief).await?;
    let Some(twin) = twin.filter(|twin| may_be_one((&as_the_source_names_it, twin), (directory, before))) else {
        return Ok(false);
    };
    let seems_one = twin.modified == before.modified && in_source.path == in_target.path;
    if job.options.mode != Mode::Copy {
        // A rehearsal may not write, and can do no harm.
        if seems_one {
            tracing::warn!("{in_source} and {in_target} look like one directory; if they are, a real run is refused");
        }
        return Ok(false);
    }
    let probe = lock::private_run_directory(directory);
    match probe.make_directory(0o700).await {
        Err(error) if error.kind == ErrorKind::Denied => return Ok(seems_one),
        made => made?,
    };
    let seen =
        as_the_source_names_it.join(&probe.path.below(&directory.path).unwrap_or_default()).stat(Detail::Brief).await;
    probe.remove(false).await?;
    // It may be the source's own directory, which is to look untouched.
    let _ = directory.set(Setting::Times { modified: before.modified, accessed: None }).await;
    Ok(seen?.is_some())
}
