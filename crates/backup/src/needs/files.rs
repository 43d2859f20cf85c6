//! What a job needs that backs up files, in the order in which a backup would meet them.

use std::collections::BTreeSet;

use copy::Filter;
use store::{ErrorKind, Path, Place, Result};

use super::examined::{Examined, Territory, cluster};
use super::gaps;
use super::patience::in_time;
use super::repository::write_repository;
use super::side::Side;
use super::site::Sites;
use super::snapshots::{self, Snapshots};
use super::survey::Survey;
use super::turns::Turns;
use super::writing::{self, Demands, Written};
use super::{Finding, Job, Need, each, programs, reading, zones};
use crate::group::check_none_is_excluded;
use crate::mirror::{self, Request};
use crate::stored;

const SOURCES_AT_ONCE: usize = 8;

/// What was found in one directory of the source.
struct Read<'a> {
    side: &'a Side<'a>,
    survey: Survey,
    snapshots: Option<Snapshots>,
}

struct Exam<'a> {
    job: &'a Job,
    sources: &'a [Side<'a>],
    target: &'a Side<'a>,
    is_mirror: bool,
    filter: Filter,
}

impl Job {
    fn sources(&self) -> Vec<(Path, Place)> {
        let source = &self.request.source;
        source.directories().into_iter().map(|it| (it.path.below(&source.path).unwrap_or_default(), it)).collect()
    }

    /// Those behind a mount table too.
    pub(super) fn places(&self) -> impl Iterator<Item = Place> + use<> {
        let Request { source, target, .. } = &self.request;
        let mounts = source.store.mounts(&source.path).unwrap_or_default();
        self.sources().into_iter().chain(mounts).map(|(_, place)| place).chain([target.clone()])
    }
}

pub(super) async fn examine(job: &Job, sites: &Sites, turns: &Turns) -> Examined {
    let side = |(below, place): (Path, Place)| Side { site: sites.of(&place), place, below };
    let sources = Vec::from_iter(job.sources().into_iter().map(side));
    let target = Side::top(&job.request.target, sites);
    let mut examined = Examined::default();
    let used = Vec::from_iter(job.places().filter_map(|place| sites.of(&place)));
    examined.findings.extend(used.iter().filter_map(|site| site.failure()));
    examined.findings.dedup_by(|a, b| a.text == b.text);
    examined.findings.extend(programs::check(&job.request.commands));
    examined.note_key_file(&job.key_file);
    if used.iter().all(|site| site.is_up) {
        match in_time(&target.place, Exam::begin(job, &sources, &target)).await {
            Ok(exam) => exam.run(turns, &mut examined).await,
            Err(error) => examined.findings.push(Need::Sides.error(error)),
        }
    }
    examined
}

impl<'a> Exam<'a> {
    /// Fails where a backup would before it begins.
    async fn begin(job: &'a Job, sources: &'a [Side<'a>], target: &'a Side<'a>) -> Result<Exam<'a>> {
        let Job { request, settings, .. } = job;
        let is_mirror = !settings.is_for_a_repository(&request.target).await?;
        let filter = if is_mirror {
            mirror::check_sides(&request.source, &request.target).await?;
            mirror::filter(&request.exclude)?
        } else {
            stored::check_sides(&request.source, &request.target, settings).await?;
            Filter::new(&request.exclude, &[])?
        };
        check_none_is_excluded(&request.source, &filter)?;
        Ok(Exam { job, sources, target, is_mirror, filter })
    }

    async fn run(&self, turns: &Turns, examined: &mut Examined) {
        let (sources, (written, in_target)) =
            tokio::join!(each(self.sources.iter().map(|side| self.read(side)), SOURCES_AT_ONCE), self.write(turns));
        let Examined { findings, gaps, wishes, mirror, .. } = examined;
        *mirror = self.is_mirror.then(|| Territory { top: self.target.place.clone(), filter: self.filter.clone() });
        let (of_sources, read): (Vec<_>, Vec<_>) = sources.into_iter().unzip();
        findings.extend(of_sources.concat());
        findings.extend(written.findings.iter().cloned());
        if self.is_mirror && written.findings.iter().any(|it| it.need == Need::Write && !it.is_failure()) {
            let owners = BTreeSet::from_iter(read.iter().flat_map(|it| &it.survey.owners));
            findings.push(writing::judge_owners(written.only_owner.as_deref(), owners.into_iter()));
        }
        for snapshots in read.iter().filter_map(|it| it.snapshots.as_ref()).chain(&in_target) {
            findings.push(snapshots.finding.clone());
            wishes.extend(snapshots.wish.clone());
        }
        findings.extend(self.judge_nearness(&read, &written, in_target.as_ref()));
        findings.extend(self.judge_retention(&read));
        findings.extend(self.try_following().await);
        let in_source = read.iter().flat_map(|it| zones::find(it.side, &it.survey.zones, &self.filter)).collect();
        let zones = [in_source, zones::find(self.target, &[], &self.filter)];
        findings.extend(zones::check(self.job, zones, self.is_mirror, gaps).await);
        gaps.extend(
            each(read.iter().map(|it| gaps::find(self.job, it.side, &it.survey)), SOURCES_AT_ONCE).await.concat(),
        );
    }

    async fn read(&self, side: &'a Side<'a>) -> (Vec<Finding>, Read<'a>) {
        let filter = self.filter.under(&side.below);
        let ((findings, survey), snapshots) =
            tokio::join!(reading::check(side, &filter), snapshots::check(side, self.is_mirror));
        (findings, Read { side, survey, snapshots })
    }

    async fn write(&self, turns: &Turns) -> (Written, Option<Snapshots>) {
        let demands = Demands { settings: &self.job.settings, retention: Some(&self.job.request.retention) };
        if !self.is_mirror {
            return (write_repository(demands, self.target, self.sources, turns).await, None);
        }
        let snapshots = snapshots::check(self.target, true).await;
        let _turn = turns.at(&self.target.place).await;
        match self.target.moves_bytes() {
            true => (writing::check(demands, self.target, self.sources, true).await, snapshots),
            false => (Written::default(), snapshots),
        }
    }

    fn judge_nearness(&self, read: &[Read], written: &Written, in_target: Option<&Snapshots>) -> Option<Finding> {
        let target = &self.target.place;
        let is_named_alike = read.iter().any(|it| cluster(&it.side.place) == cluster(target));
        if target.store.snapshots().is_none() || !is_named_alike && !written.is_near_the_source {
            return None;
        }
        let mut roots = read.iter().filter_map(|it| it.snapshots.as_ref()?.root.as_ref());
        let own = in_target.and_then(|it| it.root.as_ref());
        Some(match own.is_some_and(|own| roots.any(|root| root.below(own).or(own.below(root)).is_some())) {
            true => Need::Sides.failed(
                format!("{target} would share its snapshots with the source: one is in the other, or both are in one"),
                "name another target",
            ),
            false => Need::Sides.note(
                format!("{target} is on the source's own cluster, and would be lost with it"),
                "add a job with a target elsewhere",
            ),
        })
    }

    fn judge_retention(&self, read: &[Read]) -> Option<Finding> {
        let retention = &self.job.request.retention;
        let takes_snapshots = read.iter().any(|it| it.snapshots.as_ref().is_some_and(|it| it.root.is_some()));
        let (whose, key) =
            match (self.is_mirror && retention.points.keeps_all(), retention.source_snapshots.keeps_all()) {
                (true, _) => ("the mirror's", "keep = { daily = 14, weekly = 8 }"),
                (false, true) if takes_snapshots => ("the source's", "source_keep = { last = 2 }"),
                _ => return None,
            };
        let text = format!("no rule lets {whose} snapshots go, so deleted files keep their space, until backups fail");
        Some(Need::Retention.note(text, format!("add a rule such as {key}")))
    }

    async fn try_following(&self) -> Option<Finding> {
        let source = self.job.is_continuous.then_some(&self.job.request.source)?;
        let fallback =
            |why: String, fix| Need::Continuous.note(format!("{why}, so the job falls back on snapshot diffs"), fix);
        let Some(log) = source.store.edit_log().filter(|_| self.is_mirror) else {
            let text = format!("{} is a repository, and only a mirror can follow its source", self.target.place);
            return Some(Need::Continuous.failed(text, "name another target, or take `continuous` out"));
        };
        Some(match in_time(source, log.end()).await {
            Ok(_) => Need::Continuous.fine("the source's events can be followed"),
            Err(error) if error.kind == ErrorKind::Denied => {
                fallback("only a superuser may read the source's events".into(), "log in to the source as a superuser")
            }
            Err(error) if copy::ends_the_run(&error) => Need::Continuous.error(error),
            Err(error) => fallback(error.to_string(), "name a NameNode and not a router, or see its log"),
        })
    }
}
