//! Proves a point by restoring it, or a sample of it, to a scratch directory.

use std::sync::Arc;
use std::time::{Duration, Instant};

use copy::{Amount, Bandwidth, Failure, Keeping, Mode, Options, Progress, Selection, Tenure};
use futures_util::stream::{self, FuturesUnordered};
use futures_util::{StreamExt, TryStreamExt};
use store::{Detail, Entry, ErrorKind, Name, Path, Place, Result};

use crate::checksums::{self, Checksums, Version};
use crate::{Archive, Point, Watch, tree, verify};

const FILES_AT_ONCE: usize = 32;

pub struct Request {
    pub point: Point,
    /// The scratch directory is made in this one.
    pub scratch: Place,
    pub sample: Option<usize>,
    pub allow_decrypt: bool,
    pub bandwidth: Bandwidth,
}

pub struct Drilled {
    pub restored: Amount,
    pub whole: Amount,
    pub elapsed: Duration,
    /// What a restore of the whole point would take at the same pace.
    pub estimate: Duration,
    pub failures: Vec<Failure>,
}

pub async fn run(archive: &dyn Archive, request: &Request, watch: &Watch) -> Result<Drilled> {
    in_scratch(&request.scratch, &request.point, watch, |tree| async move {
        crate::archive::reading(archive, &request.point, rehearse(archive, request, &tree, watch)).await
    })
    .await
}

/// Gives the work a name that is free, in a private directory, and removes that afterwards.
pub(crate) async fn in_scratch<T, F: Future<Output = Result<T>>>(
    directory: &Place,
    point: &Point,
    watch: &Watch,
    work: impl FnOnce(Place) -> F,
) -> Result<T> {
    // Under a lock of its own name, the next drill clears what a killed one has left.
    let scratch = directory.child(&Name::own(format_args!("howdah-drill-{}", point.family())));
    let made = scratch.make_with_parents(0o700, 0o755).await?;
    let tenure = Tenure::take(&scratch, &watch.interrupt).await?;
    let tree = scratch.child(&Name::own("tree"));
    let drilled = match tree.remove(true).await {
        Ok(()) => work(tree.clone()).await,
        Err(error) => Err(error),
    };
    let cleared = async {
        tree.remove(true).await?;
        tenure.release().await?;
        scratch.remove(false).await
    };
    let cleared = cleared.await;
    for parent in made.iter().skip(1) {
        // It stays if someone has begun to use it.
        let _ = parent.remove(false).await;
    }

    drilled.and_then(|drilled| cleared.map(|()| drilled))
}

async fn rehearse(
    archive: &dyn Archive,
    Request { point, sample, allow_decrypt, bandwidth, .. }: &Request,
    to: &Place,
    watch: &Watch,
) -> Result<Drilled> {
    let all = || tree::files(&point.tree, &Path::default(), &point.filter);
    let (chosen, whole) = verify::sample(all(), sample.unwrap_or(0)).await?;
    let selection = sample.map(|_| Arc::new(Selection::of_changes(chosen.iter().map(|(path, _)| path), [])));
    let options = Options {
        keeping: Keeping::AllWithPolicies,
        filter: point.filter.clone(),
        selection,
        allow_decrypt: *allow_decrypt,
        bandwidth: bandwidth.clone(),

        ..Options::default()
    };
    let began = Instant::now();
    let report =
        copy::run(point.tree.clone(), to.clone(), options.clone(), watch.progress.clone(), &watch.interrupt).await;
    let (elapsed, mut failures) = (began.elapsed(), report.take_failures().collect::<Result<Vec<_>>>()?);
    if let Some(error) = report.error {
        return Err(error);
    }
    if failures.is_empty() {
        let files = if sample.is_some() { stream::iter(chosen).map(Ok).boxed() } else { all() };
        let checksums = archive.checksums(point).await?;
        let compared = compare_bytes(checksums.as_ref(), files, (&point.tree, to), bandwidth);
        failures = copy::unless_interrupted(&watch.interrupt, compared).await?;
        // What this user or this store cannot keep has been reported, and is no fault of the point.
        report
            .not_kept
            .iter()
            .for_each(|(attribute, lost)| tracing::warn!("{attribute} not kept for {} paths", lost.count));
        failures.extend(
            compare_trees(
                point,
                to,
                Options { mode: Mode::Diff { attributes: report.not_kept.is_empty() }, ..options },
                watch,
            )
            .await?,
        );
    }
    let restored = Amount { files: report.counts.copied.get(), bytes: report.counts.bytes.get() };
    let share = Progress::cost(whole) as f64 / Progress::cost(restored).max(1) as f64;
    Ok(Drilled { restored, whole, elapsed, estimate: elapsed.mul_f64(share.clamp(1.0, 1e9)), failures })
}

async fn compare_bytes(
    checksums: Option<&Checksums>,
    mut files: stream::BoxStream<'static, Result<(Path, Entry)>>,
    (from, to): (&Place, &Place),
    bandwidth: &Bandwidth,
) -> Result<Vec<Failure>> {
    let (mut reads, mut failures) = (FuturesUnordered::new(), Vec::new());
    while let Some((path, stored)) = files.try_next().await? {
        reads.push(async move {
            let place = to.join(&path);
            let checked = async {
                let copy = place.entry(Detail::Brief).await?;
                match checksums {
                    Some(checksums) => checksums.check(Version::of(&stored), &place, &copy, bandwidth).await.map(drop),
                    None => {
                        checksums::check_against(&*from.join(&path).open(&stored).await?, &place, &copy, bandwidth)
                            .await
                    }
                }
            };
            checked.await.err().map(|error| Failure { path, error })
        });
        if reads.len() == FILES_AT_ONCE {
            failures.extend(reads.next().await.flatten());
        }
    }
    failures.extend(reads.collect::<Vec<_>>().await.into_iter().flatten());
    Ok(failures)
}

async fn compare_trees(point: &Point, to: &Place, options: Options, watch: &Watch) -> Result<Vec<Failure>> {
    let report = copy::run(point.tree.clone(), to.clone(), options, Arc::default(), &watch.interrupt).await;
    let differs = |change: copy::Change| {
        let error =
            to.join(&change.path).error(ErrorKind::Other, format!("it differs from the point ({:?})", change.action));
        Failure { path: change.path, error }
    };
    let failures = report.take_changes().map(|change| change.map(differs)).chain(report.take_failures()).collect();
    report.error.map_or(failures, Err)
}
