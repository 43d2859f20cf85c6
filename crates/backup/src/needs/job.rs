//! One job's needs, in the order in which a backup would meet them.

use std::collections::{BTreeSet, HashMap};

use copy::{Filter, Whose};
use futures_util::future::try_join_all;
use repository::{Access, Repository, Secret};
use store::{ErrorKind, Path, Place, Result, Time};
use tokio::sync::{Mutex, Semaphore};

use super::datanodes::Roll;
use super::gaps::{self, Gap, Gaps};
use super::patience::in_time;
use super::site::{Site, Sites};
use super::snapshots::{self, Snapshots, Wish};
use super::survey::Survey;
use super::writing::{self, Demands, Written};
use super::{Finding, Job, Need, each, programs, reading, zones};
use crate::group::check_none_is_excluded;
use crate::mirror::{self, Request};
use crate::stored;

const SOURCES_AT_ONCE: usize = 8;
/// Each takes 128 MiB.
const PASSPHRASES_AT_ONCE: usize = 2;

/// What jobs must not do all at once.
pub(super) struct Turns {
    passphrases: Semaphore,
    /// By their addresses. One job's probe would be in the directory that another made for its own, and removes.
    targets: HashMap<String, Mutex<()>>,
}

impl Turns {
    pub fn new<'a>(targets: impl Iterator<Item = &'a Place>) -> Turns {
        let targets = targets.map(|target| (address(target), Mutex::default())).collect();
        Turns { passphrases: Semaphore::new(PASSPHRASES_AT_ONCE), targets }
    }
}

fn address(place: &Place) -> String {
    place.store.address(&place.path)
}

#[derive(Default)]
pub(super) struct Examined {
    pub findings: Vec<Finding>,
    pub gaps: Gaps,
    pub wishes: Vec<Wish>,
    pub mirror: Option<Territory>,
    /// Those of other jobs that it closes.
    pub saved: Gaps,
}

/// A mirror, in which only its own job may write, except where that job excludes.
pub(super) struct Territory {
    top: Place,
    filter: Filter,
}

impl Territory {
    /// `name` is that of its own job.
    pub fn clash_with(&self, name: &str, target: &Place) -> Option<Finding> {
        let top = &self.top;
        let below = target.path.below(&top.path).filter(|_| cluster(target) == cluster(top))?;
        if below.is_top() {
            return Some(
                Need::Sides.failed(format!("{target} is also the mirror of job {name}"), "name another target"),
            );
        }
        let fix = format!("name another target, or exclude {below} in job {name}");
        let is_excluded = self.filter.leaves_out_entry(&below, Whose::Target, true);
        (!is_excluded).then(|| Need::Sides.failed(format!("{target} is inside the mirror of job {name}"), fix))
    }
}

fn cluster(place: &Place) -> String {
    place.store.address(&Path::default())
}

/// The target, or one of the directories that the source is made of.
pub(super) struct Side<'a> {
    pub place: Place,
    /// Where it is in the job's tree.
    pub below: Path,
    /// Nothing for this host's own disks.
    pub site: Option<&'a Site>,
}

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

impl Side<'_> {
    /// The job has failed already if not, and a read or write might wait for a DataNode that is hung.
    pub fn moves_bytes(&self) -> bool {
        self.site.is_none_or(|site| !site.has_silent_datanodes)
    }

    pub fn is_superuser(&self) -> bool {
        self.site.is_some_and(|site| site.is_superuser)
    }

    pub fn user(&self) -> &str {
        self.place.store.cluster().map_or("this user", |cluster| cluster.user())
    }

    /// For a user who is not told of all DataNodes.
    pub async fn call_datanodes_of(&self, files: &[Place]) -> Vec<Finding> {
        let Some((cluster, site)) = self.place.store.cluster().zip(self.site).filter(|_| !self.is_superuser()) else {
            return Vec::new();
        };
        let before = Time::now();
        let located = in_time(&self.place, try_join_all(files.iter().map(|it| cluster.datanodes_of(&it.path)))).await;
        let roll = match located {
            Ok(nodes) => Roll { nodes: nodes.concat(), asked: [before, Time::now()] },
            Err(error) => return vec![Need::DataNodes.error(error)],
        };
        let which = format!("DataNodes that hold the files tried on {} (only a superuser is told of all)", site.name);
        if roll.nodes.is_empty() { Vec::new() } else { roll.call(cluster, &site.name, &which).await }
    }
}

pub(super) async fn examine(job: &Job, sites: &Sites, turns: &Turns) -> Examined {
    let side = |(below, place): (Path, Place)| Side { site: sites.of(&place), place, below };
    let sources = Vec::from_iter(job.sources().into_iter().map(side));
    let target = side((Path::default(), job.request.target.clone()));
    let mut examined = Examined::default();
    let used = Vec::from_iter(job.places().filter_map(|place| sites.of(&place)));
    examined.findings.extend(used.iter().filter_map(|site| site.failure()));
    examined.findings.dedup_by(|a, b| a.text == b.text);
    examined.findings.extend(programs::check(&job.request.commands));
    examined.gaps.extend(job.key_file.as_ref().map(|file| (Gap::KeyFiles, file.display().to_string())));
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
        let _turn = turns.targets[&address(&self.target.place)].lock().await;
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

pub(super) async fn write_repository(
    demands: Demands<'_>,
    target: &Side<'_>,
    sources: &[Side<'_>],
    turns: &Turns,
) -> Written {
    if !target.moves_bytes() {
        return Written::default();
    }
    let opened = open_repository(&target.place, &demands.settings.access, turns).await;
    let _turn = turns.targets[&address(&target.place)].lock().await;
    // What is not a repository, or not this job's, is someone else's directory.
    let mut written =
        if opened.is_failure() { Written::default() } else { writing::check(demands, target, sources, false).await };
    written.findings.insert(0, opened);
    written
}

async fn open_repository(top: &Place, access: &Access, turns: &Turns) -> Finding {
    let _turn = match access.secret {
        Some(Secret::Passphrase(_)) => turns.passphrases.acquire().await.ok(),
        _ => None,
    };
    let opened = async {
        let kind = if access.secret.is_some() { "an encrypted repository" } else { "a repository" };
        Ok(Need::Repository.fine(match Repository::open(top, access).await? {
            Some(_) => format!("{top} is {kind}, and opens"),
            None => Repository::check_room(top).await.map(|_| format!("the first backup will make {top} {kind}"))?,
        }))
    };
    in_time(top, opened).await.unwrap_or_else(|error| {
        Need::Repository
            .error_unless_denied(error, "allow listing and reading it, in S3 as s3:ListBucket and s3:GetObject")
    })
}
