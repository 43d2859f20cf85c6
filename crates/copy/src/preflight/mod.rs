//! What a run finds out, and refuses, before it changes anything.

mod chain;
mod mounts;
mod overlap;
pub(crate) mod space;

use std::time::Duration;

use store::{Described, Detail, ErrorKind, Kind, Path, Place, Result};
use tokio::try_join;

use self::chain::Chain;
use crate::access::Ancestors;
use crate::encryption::{self, Zoning};
use crate::job::Job;
use crate::plan::Occupant;
use crate::{guard, lock};

/// A file of this name makes its directory a repository.
pub const REPOSITORY_MARKER: &str = "howdah-repository";

/// The tops of the two trees.
pub(crate) struct Tops {
    pub source: Described,
    pub ancestors: Ancestors,
    pub target: Occupant<Described>,
    pub zoning: Zoning,
    /// The missing directories above the target, from the highest down.
    pub missing: Vec<Place>,
    /// One tree is in the other.
    pub overlaps: bool,
    /// To the farther of the two stores.
    pub round_trip: Duration,
}

pub(crate) async fn inspect(job: &Job) -> Result<Tops> {
    mounts::check_target(job)?;
    encryption::check_views(job)?;
    let (source_chain, target_chain) =
        try_join!(Chain::fetch(&job.source.top, job.has_own_top()), Chain::fetch(&job.target, true))?;
    let Some(source) = source_chain.own.clone() else {
        let kind = if job.options.delete { ErrorKind::Refused } else { ErrorKind::Invalid };
        return Err(job.source.top.error(kind, "no such file or directory; check the path"));
    };
    check_kinds(job, source.entry.kind, &target_chain)?;
    let (mut above_source, mut overlaps) = mounts::inspect_source(job, &target_chain).await?;
    above_source.extend(source_chain.described());
    if !job.options.is_diff() && job.source.gathered.is_none() {
        overlaps |= overlap::check(job, (&Default::default(), &job.source.top), &source_chain, &target_chain).await?;
    }
    if job.options.keeping.asked().is_some() || job.options.homecoming.is_some() {
        // Who may read the copy is then the caller's choice.
        above_source.clear();
    }
    if guard::applies(job) && source.entry.is_directory() && target_chain.own.is_some() {
        let (source_is_empty, target_is_empty) = try_join!(is_empty(&job.source.top), is_empty(&job.target))?;
        if source_is_empty && !target_is_empty {
            return Err(guard::refusal(job, "the source is empty, so this would delete everything here"));
        }
    }
    if job.options.delete && target_chain.own.as_ref().is_some_and(|it| it.entry.is_directory()) {
        spare_a_repository(job).await?;
    }
    Ok(Tops {
        zoning: plan_zoning(job, &source, &target_chain).await?,
        ancestors: Ancestors {
            above_source,
            above_target: target_chain.described(),
            top: job.options.homecoming.clone().and_then(|it| it.top),
        },
        source,
        overlaps,
        missing: target_chain.missing().rev().collect(),
        round_trip: source_chain.round_trip.max(target_chain.round_trip),
        target: target_chain.own.map_or(Occupant::Nothing, Occupant::SameKind),
    })
}

/// Only another repository is ever mirrored onto one.
async fn spare_a_repository(job: &Job) -> Result<()> {
    let has_marker = async |top: &Place| top.child(&store::Name::own(REPOSITORY_MARKER)).stat(Detail::Brief).await;
    if has_marker(&job.target).await?.is_some() && has_marker(&job.source.top).await?.is_none() {
        return Err(job.target.refusal("it is a repository, and this would delete its restore points; name another"));
    }
    Ok(())
}

async fn plan_zoning(job: &Job, source: &Described, target: &Chain) -> Result<Zoning> {
    let existing = target.own.as_ref().map(|own| &own.entry).filter(|own| own.is_directory());
    let around = match target.existing().next().filter(|_| existing.is_none()) {
        Some((place, above)) => Zoning::of(place, &above.entry).await?,
        None => Zoning::default(),
    };
    around.plan(job, &Path::default(), &source.entry, existing).await
}

fn check_kinds(job: &Job, source: Kind, target: &Chain) -> Result<()> {
    let invalid = |place: &Place, cause: String| Err(place.error(ErrorKind::Invalid, cause));
    if matches!(source, Kind::Symlink | Kind::Special | Kind::Misnamed) {
        return invalid(&job.source.top, format!("it is a {}; name a file or a directory", source.noun()));
    }
    if source == Kind::File && job.options.selection.is_some() {
        return invalid(&job.source.top, "it is a file, and a list of files needs a directory".into());
    }
    if let Some((place, _)) = target.existing().find(|(_, above)| !above.entry.is_directory()) {
        return invalid(place, "it is not a directory, so the target cannot be under it".into());
    }
    match target.own.as_ref().map(|own| own.entry.kind) {
        None if job.options.is_diff() => invalid(&job.target, "no such file or directory; check the path".into()),
        Some(Kind::Directory) if source == Kind::File => {
            let example = job.source.top.path.name().map_or_else(|| job.target.clone(), |name| job.target.child(&name));
            invalid(
                &job.target,
                format!("it is a directory, and {} is a file; name a file, such as {example}", job.source),
            )
        }
        Some(kind) if kind != source => invalid(
            &job.target,
            format!("it is a {}, and {} is a {}; name another path", kind.noun(), job.source, source.noun()),
        ),
        _ => Ok(()),
    }
}

/// Locks do not count.
pub async fn is_empty(directory: &Place) -> Result<bool> {
    let mut listing = directory.list(Detail::Brief);
    while listing.peek().await?.is_some_and(|(name, _)| lock::is_run_directory(name)) {
        listing.next().await?;
    }
    Ok(listing.peek().await?.is_none())
}
