//! A run from start to end: preflight, a pass that copies, passes that confirm, and then the deletes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use store::{ErrorKind, Limit, Place, Result};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::execute::Executor;
use crate::job::{Job, interruption};
use crate::plan::{Amount, Plan};
use crate::preflight::{self, Tops, space};
use crate::walk::Walk;
use crate::{Mode, Options, Progress, Report, Source, guard, rehearse, spread};

/// How long what is under way may take to tidy up after a stop, and then the release of the lock.
const GRACE: Duration = Duration::from_secs(10);
/// How far the walk may get ahead before the first write, so that a lack of space is seen before it.
const HEAD_START: Duration = Duration::from_millis(250);
/// The first, and three that confirm its deletes.
const MOST_PASSES: u64 = 4;

/// Makes `target` hold what `source` holds, or tells how they differ. Cancelling `interrupt` stops it cleanly.
pub async fn run(
    source: impl Into<Source>,
    target: Place,
    options: Options,
    progress: Arc<Progress>,
    interrupt: &CancellationToken,
) -> Report {
    let job = Arc::new(Job::new(source.into(), target, options, progress, interrupt.child_token()));
    let outcome = async {
        let tops = within_grace(&job, preflight::inspect(&job)).await?;
        job.check_running()?;
        if job.options.mode == Mode::Copy { copy(&job, tops).await } else { rehearse(&job, &tops).await }
    };
    if let Err(error) = outcome.await {
        job.abort(error);
    }
    job.report()
}

async fn within_grace<T>(job: &Job, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        outcome = work => outcome,
        () = job.stop.cancelled().then(|()| sleep(GRACE)) => Err(interruption()),
    }
}

async fn rehearse(job: &Arc<Job>, tops: &Tops) -> Result<()> {
    let walk = Walk::new(job, None);
    let plan = &walk.plan;
    rehearse::top(job, tops);
    tokio::join!(walk.run(tops), rehearse::ops(job, tops, &plan.copies)).1?;
    rehearse::ops(job, tops, &plan.deletes).await?;
    guard::check(job, plan.extra.get(), whole_target(job, plan))?;
    if job.options.mode == Mode::DryRun && space::is_worth_asking(plan) {
        space::check(job, plan, &space::limits(job, plan, &nearest_directory(job, tops)).await?)?;
    }
    Ok(())
}

async fn copy(job: &Arc<Job>, mut tops: Tops) -> Result<()> {
    spread::brief(job, tops.round_trip);
    let walk = Walk::new(job, None);
    if tops.overlaps {
        // Or it would come upon its own copies.
        walk.run(&tops).await;
        job.check_running()?;
    }
    let executor = within_grace(job, Executor::take(job, &mut tops)).await?;
    tops.missing.clear();
    if let Err(error) = within_grace(job, passes(job, &mut tops, &executor, walk)).await {
        job.abort(error);
    }
    within_grace(job, executor.end(&tops)).await
}

async fn passes(job: &Arc<Job>, tops: &mut Tops, executor: &Arc<Executor>, mut walk: Arc<Walk>) -> Result<()> {
    let (options, progress) = (&job.options, &job.progress);
    let news = || {
        let changes = if options.until_stable.is_some() { progress.appended.get() + progress.updated.get() } else { 0 };
        changes + progress.copied.get() + progress.directories.get() + progress.vanished.get()
    };
    first_pass(job, tops, executor, &walk).await?;
    // Later passes may find gone what this one copied. What they copy themselves must not make their deletes look few.
    let whole = whole_target(job, &walk.plan).plus(walk.plan.added.get());
    let most_passes = options.until_stable.map_or(MOST_PASSES, u64::from);
    let is_final = job.source.is_frozen() || tops.overlaps;
    let (mut aside, mut has_vanished) = (job.moved_aside.count.get(), progress.vanished.get() > 0);
    let is_quiet = !has_vanished && walk.sightings.is_empty() && (options.until_stable.is_none() || news() == 0);
    let mut is_settled = tops.overlaps || aside == 0 && (is_final || is_quiet);
    // What vanished may have been renamed. So may what only the target has, behind the walk's back.
    for pass in 2..=most_passes {
        let has_deletes = aside > 0 || !walk.sightings.is_empty();
        let is_due = has_deletes || options.until_stable.is_some() || std::mem::take(&mut has_vanished);
        if is_settled || !is_due || !job.is_clean() || progress.deferred.get() > 0 {
            break;
        }
        let (news_before, aside_before) = (news(), job.moved_aside.count.get());
        executor.refresh(tops).await?;
        walk = Walk::new(job, Some(walk.sightings.clone()));
        tokio::join!(walk.run(tops), executor.apply(&walk.plan.copies));
        aside = job.moved_aside.count.get() - aside_before;
        is_settled = news() == news_before && (walk.unconfirmed.get() == 0 || pass == most_passes);
    }
    job.check_running()?;
    let has_deletes = !walk.sightings.is_empty() || aside > 0;
    if options.until_stable.is_some() && !is_settled && job.is_clean() {
        let deletes = if has_deletes { ", so nothing was deleted" } else { "" };
        let cause =
            format!("it was still changing after {most_passes} passes{deletes}; run again at rest, or from a snapshot");
        return Err(job.source.top.error(ErrorKind::Changed, cause));
    }
    if has_deletes { delete(job, executor, &walk.plan, whole, is_settled).await } else { Ok(()) }
}

async fn delete(job: &Job, executor: &Arc<Executor>, plan: &Plan, whole: Amount, is_settled: bool) -> Result<()> {
    if !(job.is_clean() || job.options.delete_despite_failures && is_settled) {
        job.progress.held_deletes.store(true, std::sync::atomic::Ordering::Relaxed);
        let cause = "nothing was deleted, because some files failed; mend those and run again";
        return Err(job.target.error(ErrorKind::Other, cause));
    }
    if job.progress.deferred.get() > 0 {
        tracing::warn!("the deletes wait for a run that leaves no file to copy");
        return Ok(());
    }
    if !is_settled && !job.options.delete_while_changing {
        let cause = "nothing was deleted, because each listing found new files; run again at rest, or from a snapshot";
        return Err(job.source.top.error(ErrorKind::Changed, cause));
    }
    guard::check(job, plan.extra.get(), whole)?;
    OptionFuture::from(job.options.before_deletes.as_ref().map(|check| check())).await.transpose()?;
    // A renamed file's new name must be on disk before its old one goes. Other directories are synced when left.
    job.target.sync_directory().await?;
    executor.apply(&plan.deletes).await;
    Ok(())
}

async fn first_pass(job: &Arc<Job>, tops: &Tops, executor: &Arc<Executor>, walk: &Arc<Walk>) -> Result<()> {
    let (plan, walked) = (&walk.plan, CancellationToken::new());
    let executed = async {
        let limits = job.unless_stopped(clear_for_writing(job, tops, plan, &walked)).await?;
        executor.begin().await?;
        let watched = async {
            while timeout(HEAD_START, walked.cancelled()).await.is_err() && space::check(job, plan, &limits).is_ok() {}
            space::check(job, plan, &limits).unwrap_or_else(|error| job.abort(error));
        };
        tokio::join!(executor.apply(&plan.copies), watched);
        Ok(())
    };
    let executed = executed.map(|outcome: Result<()>| outcome.unwrap_or_else(|error| job.abort(error)));
    let walking = OptionFuture::from((!tops.overlaps).then(|| walk.run(tops)));
    tokio::join!(walking.map(|_| walked.cancel()), executed);
    job.check_running()
}

/// Refuses a run before its first write, as far as it can. Returns the limits that the plan must stay within.
async fn clear_for_writing(job: &Job, tops: &Tops, plan: &Plan, walked: &CancellationToken) -> Result<Vec<Limit>> {
    if guard::applies(job) {
        // Files copied from a wrong source would make the target's own look few to the next run.
        walked.cancelled().await;
        guard::check(job, plan.extra.get(), whole_target(job, plan))?;
    }
    while plan.new_bytes.get() == 0 && plan.copies.len() <= 1 && timeout(HEAD_START, walked.cancelled()).await.is_err()
    {
    }
    let is_walked = timeout(HEAD_START, walked.cancelled()).await.is_ok();
    if is_walked && !space::is_worth_asking(plan) {
        return Ok(Vec::new());
    }
    let limits = space::limits(job, plan, &nearest_directory(job, tops)).await?;
    space::check(job, plan, &limits).map(|()| limits)
}

fn whole_target(job: &Job, plan: &Plan) -> Amount {
    job.options.target_amount.unwrap_or(plan.shared.get().plus(plan.extra.get()))
}

/// The target, or else the nearest directory above it that exists.
fn nearest_directory(job: &Job, tops: &Tops) -> Place {
    let is_directory = tops.target.same_kind().is_some_and(|target| target.entry.is_directory());
    let lowest_other = tops.missing.first().or((!is_directory).then_some(&job.target));
    lowest_other.and_then(Place::parent).unwrap_or_else(|| job.target.clone())
}
