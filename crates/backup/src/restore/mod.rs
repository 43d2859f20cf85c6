//! Brings a point, or one path of it, back to any place.

mod parts;

use std::sync::Arc;

use copy::{Comparison, ComparisonByPath, Keeping, Mode, Options, Report, SnapshotDiff};
use jiff::Timestamp;
use store::{Detail, Entry, ErrorKind, Name, Path, Place, Result};

use crate::snapshotted::{Snapshotted, keeper};
use crate::{Archive, OUTPUT, Point, State, Watch, history};

/// In a crew's logbook: the name of the point that a restore has begun with.
pub const POINT_BEGUN: &str = "point";

/// What to do about data that is at the destination already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    #[default]
    Refuse,
    /// Add only what is missing.
    Leave,
    /// Take a snapshot, and make it equal.
    Replace,
    /// It is what an earlier try at this very restore has left.
    Resume,
}

#[derive(Clone)]
pub struct Request {
    pub point: Point,
    pub path: Path,
    pub to: Place,
    pub existing: Existing,
    pub dry_run: bool,
    pub allow_decrypt: bool,
    pub bandwidth: copy::Bandwidth,
}

pub struct Restored {
    /// What was read.
    pub from: Place,
    /// The destination as it was before it was replaced, or each directory that was.
    pub saved: Vec<Place>,
    pub report: Report,
}

pub async fn run(archive: &dyn Archive, points: &[Point], request: &Request, watch: &Watch) -> Result<Restored> {
    let restored = restore(archive, points, request, watch);
    if request.dry_run { restored.await } else { crate::archive::reading(archive, &request.point, restored).await }
}

async fn restore(archive: &dyn Archive, points: &[Point], request: &Request, watch: &Watch) -> Result<Restored> {
    let Request { point, path, to, .. } = request;
    let (entry, has_data) = inspect(points, request).await?;
    let split = if has_data { parts::split(point, path, to).await? } else { None };
    let Some(paths) = split else {
        check_is_free(request, has_data)?;
        return restore_one(archive, request, (&entry, has_data), watch).await;
    };
    let mut parts = Vec::new();
    for below in paths {
        let part = Request { path: path.join(&below), to: to.join(&below), ..request.clone() };
        let (entry, has_data) = inspect(points, &part).await?;
        check_is_free(&part, has_data)?;
        parts.push((below, part, entry, has_data));
    }
    let mut all = Restored { from: point.tree.join(path), saved: Vec::new(), report: Report::new(Arc::default()) };
    for (below, part, entry, has_data) in parts {
        match restore_one(archive, &part, (&entry, has_data), watch).await {
            Ok(Restored { saved, report, .. }) => {
                all.saved.extend(saved);
                all.report.absorb(report, &below)?;
            }
            // What has been saved and restored so far is still to be told.
            Err(error) => {
                all.report.error = Some(error);
                break;
            }
        }
        if all.report.error.as_ref().is_some_and(copy::ends_the_run) {
            break;
        }
    }
    Ok(all)
}

/// What the point has, and whether the destination has data.
async fn inspect(points: &[Point], request: &Request) -> Result<(Entry, bool)> {
    let Request { point, path, to, .. } = request;
    let entry = history::require(points, point, path).await?;
    let there = to.stat(Detail::Brief).await?;
    if let Some(there) = there.as_ref().filter(|there| there.kind != entry.kind) {
        let (is, has) = (there.kind.noun(), entry.kind.noun());
        return Err(
            to.error(ErrorKind::Invalid, format!("it is a {is}, and the point has a {has}; name the {has} itself"))
        );
    }
    let has_data = there.is_some() && (!entry.is_directory() || !copy::is_empty(to).await?);
    if has_data && entry.is_directory() {
        check_is_no_parent(request).await?;
    }
    Ok((entry, has_data))
}

fn check_is_free(Request { to, existing, .. }: &Request, has_data: bool) -> Result<()> {
    if has_data && *existing == Existing::Refuse {
        return Err(to.refusal("it has data; add --missing-only to overwrite nothing, or --replace to make it equal"));
    }
    Ok(())
}

async fn restore_one(
    archive: &dyn Archive,
    request: &Request,
    (entry, has_data): (&Entry, bool),
    watch: &Watch,
) -> Result<Restored> {
    let Request { point, path, to, existing, .. } = request;
    let (stored, twin) = (point.tree.join(path), archive.twin_near(point, path, to).await?);
    let (mut options, mut saved) = (options(request, has_data).await?, Vec::new());
    (options.homecoming, options.crew) = (archive.homecoming(point, path, to).await?, watch.crew.clone());

    watch.note(POINT_BEGUN, &point.name).await?;
    if *existing == Existing::Replace && !request.dry_run {
        // What an earlier master has left is not what was there before, and its renames may be half done.
        let (key, mut name) = (format!("saved {to}"), None);
        let recalled = watch.recall(&key);
        if has_data && recalled.as_ref().is_none_or(|name| !name.is_empty()) {
            let (directory, snapshot) = save(to, entry.is_directory(), recalled.clone().map(Name::own)).await?;
            saved.push(directory.at(&snapshot).join(&to.path.below(&directory.live().path).unwrap_or_default()));
            name = Some((directory, snapshot));
        }
        watch.note(&key, &name.as_ref().map(|(_, snapshot)| snapshot.to_string()).unwrap_or_default()).await?;
        let mut own = twin.iter().chain([&stored]).filter_map(Snapshotted::of_snapshot);
        if let Some((directory, snapshot)) = name.filter(|_| recalled.is_none() && entry.is_directory())
            && let Some((_, earlier)) = own.find(|(of, _)| of.is_same_as(&directory))
        {
            options = undo(&directory, &earlier, &snapshot, options).await?;
        }
    }
    let copy =
        |from: &Place| copy::run(from.clone(), to.clone(), options.clone(), watch.progress.clone(), &watch.interrupt);
    let Some(twin) = twin else { return Ok(Restored { report: copy(&stored).await, from: stored, saved }) };
    let report = copy(&twin).await;
    if report.counts.failed.get() == 0 || watch.interrupt.is_cancelled() {
        return Ok(Restored { from: twin, saved, report });
    }
    tracing::warn!("not all of {twin} could be restored; taking the rest from {stored}");
    // The next part of a restore must not find this try's failures in its counts.
    Report::new(Arc::default()).absorb(report, path)?;
    let report = copy::run(stored.clone(), to.clone(), options, Arc::default(), &watch.interrupt).await;
    Ok(Restored { from: stored, saved, report })
}

/// `--to` is easily taken for the directory to restore into.
async fn check_is_no_parent(Request { point, path, to, .. }: &Request) -> Result<()> {
    let tails = path.ancestors().filter_map(|above| path.below(&above)).filter(|_| to.path.name() != path.name());
    for tail in tails {
        let meant = to.join(&tail);
        if meant.stat(Detail::Brief).await?.is_some() && history::find(point, &path.join(&tail)).await?.is_none() {
            return Err(to.refusal(format_args!(
                "it has {tail} in it, and --to is the restored directory itself; write --to {meant}"
            )));
        }
    }
    Ok(())
}

async fn options(request: &Request, has_data: bool) -> Result<Options> {
    let Request { point, path, to, .. } = request;
    let (replaces, mut spared) = (request.existing == Existing::Replace, Vec::new());
    // What the destination has of that which the point lacks is better than nothing, or an old version.
    for (lacking, below) in point.lacks.iter().filter_map(|it| Some((it, it.below(path)?))).filter(|_| has_data) {
        spared.extend(to.join(&below).stat(Detail::Brief).await?.map(|_| lacking.clone()));
    }
    // What `before` wrote was never in the source, and may hold secrets. It comes only if it is named.
    spared.extend(path.is_top().then(|| path.child(&Name::own(OUTPUT))));
    let lacks_unnamed = matches!(point.state, State::Incomplete(count) if count > point.lacks.len() as u64);
    Ok(Options {
        mode: if request.dry_run { Mode::DryRun } else { Mode::Copy },
        keeping: Keeping::AllWithPolicies,
        // Whatever did the harm may have put the times back.
        comparison: if request.existing == Existing::Resume { Comparison::SizeAndTime } else { Comparison::Checksum },
        leaves_existing: has_data && request.existing == Existing::Leave,
        delete: replaces && !lacks_unnamed,
        allow_mass_delete: true,
        skip_trash: true,
        allow_decrypt: request.allow_decrypt,
        filter: point.filter.clone().and_trees(spared).under(path),
        bandwidth: request.bandwidth.clone(),
        ..Options::default()
    })
}

/// No retention ever removes a snapshot of this name.
async fn save(to: &Place, is_directory: bool, taken: Option<Name>) -> Result<(Snapshotted, Name)> {
    if keeper(to).is_err() {
        return Err(
            to.refusal("--replace begins with a snapshot, which this store cannot take; move the data aside yourself")
        );
    }
    let directory = Snapshotted::find_or_allow(&to.parent().filter(|_| !is_directory).unwrap_or(to.clone())).await?;
    if let Some(name) = taken {
        return Ok((directory, name));
    }
    let name = Name::own(format_args!("howdah-before-restore-{}", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ")));
    directory.take(&name).await.map(|()| (directory, name))
}

/// Where the point is a snapshot of the destination itself, its diff tells what to rename back and what to look at.
async fn undo(directory: &Snapshotted, point: &Name, now: &Name, options: Options) -> Result<Options> {
    let Some(differences) = directory.differences(point, Some(now)).await? else { return Ok(options) };
    let mut diff = SnapshotDiff::backwards(differences);
    diff.rename(&directory.live(), &options).await?;
    let (modified, created) = (Comparison::Checksum, Comparison::Checksum);
    let comparison = ComparisonByPath { diff: diff.into(), modified, created, ..ComparisonByPath::default() };
    Ok(Options { comparison_by_path: Some(Arc::new(comparison)), ..options })
}
