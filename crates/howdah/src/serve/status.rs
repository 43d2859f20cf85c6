//! `howdah status`.

use std::path::PathBuf;
use std::time::Duration;

use copy::Bandwidth;
use ingest::Status;
use jiff::Timestamp;
use serde_json::json;
use server::{Home, JobStatus, Objective, Plan, Run, Survey, Task, Verdict};
use store::Result;

use super::plan;
use crate::exit::{Exit, invalid};
use crate::jobs::JobsFile;
use crate::stdout::say;
use crate::words::{length, local};
use crate::{log, words};

const USUAL_PATIENCE: &str = "20s";
const HEADINGS: [&str; 8] = ["JOB", "POINT'S AGE", "RPO", "OBJECTIVE", "LAST BACKUP", "LAST DRILL", "NEXT BACKUP", ""];

#[derive(clap::Args)]
pub struct Arguments {
    /// Jobs and ingests in howdah.toml [default: all]
    #[arg(value_name = "JOB")]
    names: Vec<String>,

    /// How long the targets have to answer, in all
    #[arg(long, value_name = "TIME", default_value = USUAL_PATIENCE)]
    timeout: String,

    /// Show only the `howdah ingest` that has this data directory
    #[arg(long, value_name = "DIR", conflicts_with = "names")]
    data: Option<PathBuf>,

    #[command(flatten)]
    jobs: JobsFile,
}

pub async fn run(Arguments { names, timeout, data, jobs }: Arguments, as_json: bool) -> Result<Exit> {
    let patience = backup::when::length(&timeout).map_err(|cause| invalid(cause).at("--timeout"))?;
    if let Some(data) = data {
        data.metadata()
            .map_err(|error| invalid(format!("{error}; name an ingest's data directory")).at(data.display()))?;
        return tell(&[], &[Status::read(&data.display().to_string(), &data, Timestamp::now())], None, as_json);
    }
    let mut configuration = jobs.all()?;
    let (home, mut jobs) =
        (configuration.serve.home(&configuration.file), plan::jobs(&configuration, &Bandwidth::default())?);
    configuration.narrow(&names)?;
    jobs.retain(|job| names.is_empty() || names.contains(&job.name));
    let Survey { is_served, mut jobs } = server::survey(&jobs, &home, patience).await;
    let is_idle = !matches!(is_served, Ok(true));
    jobs.iter_mut().filter(|_| is_idle).for_each(|job| (job.next, job.waiting) = Default::default());
    let ingests = configuration.ingests.iter().map(|(name, table)| Status::read(name, &table.data, Timestamp::now()));
    let exit = tell(&jobs, &Vec::from_iter(ingests), is_served.as_ref().ok().copied(), as_json)?;
    match is_served {
        Ok(true) => {}
        Ok(false) => log::note("`howdah serve` is not running, so no run starts by itself"),
        Err(error) => log::note(format_args!("only the targets could be asked: {error}")),
    }
    Ok(exit)
}

fn tell(jobs: &[JobStatus], ingests: &[Status], is_served: Option<bool>, as_json: bool) -> Result<Exit> {
    let is_out =
        |job: &JobStatus| matches!(job.objective, Objective::Missed | Objective::Unconfirmed) || job.peril.is_some();
    let exit =
        if jobs.iter().any(is_out) || ingests.iter().any(Status::has_trouble) { Exit::Failed } else { Exit::Done };
    if as_json {
        let report = json!({ "exit_code": exit as u8, "is_served": is_served, "jobs": jobs, "ingests": ingests });
        return say(report).map(|()| exit);
    }
    if !jobs.is_empty() {
        print_table([HEADINGS.map(String::from)].into_iter().chain(jobs.iter().map(row)))?;
    }
    if !ingests.is_empty() {
        jobs.first().map_or(Ok(()), |_| say(""))?;
        print_table(crate::ingest::status::rows(ingests))?;
    }
    Ok(exit)
}

pub(super) async fn print_next_runs(plan: &Plan, home: &Home, as_json: bool) -> Result<()> {
    let patience = backup::when::length(USUAL_PATIENCE).map_err(invalid)?;
    let (jobs, now) = (server::survey(&plan.jobs, home, patience).await.jobs, Timestamp::now());
    let rows =
        jobs.iter().map(|job| (&job.name, job.trigger.clone(), job.next.get(&Task::Backup).map(|it| now.max(*it))));
    if as_json {
        let jobs = rows.map(|(name, trigger, next)| json!({ "name": name, "trigger": trigger, "next": next }));
        return say(json!({ "exit_code": 0, "dry_run": true, "jobs": Vec::from_iter(jobs) }));
    }
    print_table(rows.map(|(name, trigger, next)| [name.clone(), next.map_or("-".into(), local), trigger]))
}

fn print_table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    words::table(rows).iter().try_for_each(say)
}

fn row(job: &JobStatus) -> [String; 8] {
    let objective = match job.objective {
        Objective::None => "-",
        Objective::Met => "met",
        Objective::Missed => "MISSED",
        Objective::Unconfirmed => "UNCONFIRMED",
    };
    let is_running = job.running.iter().any(|run| run.task == Task::Backup);
    let next = match job.next.get(&Task::Backup) {
        _ if job.is_paused => "paused".into(),
        _ if is_running => "running".into(),
        _ if job.waiting.is_some() => "when ready".into(),
        Some(time) => local(*time.max(&Timestamp::now())),
        None if job.trigger.starts_with("after ") => job.trigger.clone(),
        None => "-".into(),
    };
    [
        job.name.clone(),
        job.age_seconds.map_or("no point".into(), length),
        job.rpo_seconds.map_or("-".into(), length),
        objective.into(),
        last(job.last.get(&Task::Backup)),
        last(job.last.get(&Task::Drill)),
        next,
        server::one_line(&remarks(job).join("; ")),
    ]
}

fn last(run: Option<&Run>) -> String {
    let Some(run) = run else { return "-".into() };
    let word = match run.verdict {
        Verdict::Done if run.task == Task::Drill => "passed".into(),
        Verdict::Done => "done".into(),
        other => other.word().to_uppercase(),
    };
    format!("{word} {} ago", since(run.began))
}

fn remarks(job: &JobStatus) -> Vec<String> {
    let failures = job.last.values().filter_map(|run| Some(format!("{}: {}", run.task.word(), run.error.as_ref()?)));
    let is_ahead = job.objective == Objective::Unconfirmed && job.target_error.is_none();
    let following = job.following.as_ref().map(|following| {
        let lag = following.caught_up_to.map(|time| format!("the target is at most {} behind", since(time)));
        let fallback = following.fallback.as_ref().map(|why| format!("by snapshot diffs, because {why}"));
        let failed = (following.failed > 0).then(|| format!("but for {} paths", following.failed));
        let error = following.error.as_ref().map(|error| format!("replication has stopped: {error}"));
        Vec::from_iter([lag, failed, fallback, error].into_iter().flatten()).join(", ")
    });
    let waiting = job.waiting.as_ref().map(|waiting| match waiting.deadline <= Timestamp::now() {
        true => format!("{} is LATE", waiting.path),
        false => format!("waits for {}", waiting.path),
    });
    let others = [
        job.target_error.as_ref().map(|error| format!("target: {error}")),
        is_ahead.then(|| "its point is from the future; check the clocks".into()),
        job.is_overrunning.then(|| "its backups keep outlasting their interval".into()),
        job.alarm.as_ref().or(job.peril.as_ref()).map(|alarm| format!("ALERT: {alarm}")),
        (job.undelivered > 0).then(|| format!("{} alerts are not delivered", job.undelivered)),
        waiting,
        following.filter(|text| !text.is_empty()),
    ];
    others.into_iter().flatten().chain(failures).collect()
}

fn since(time: Timestamp) -> String {
    length(Duration::try_from(Timestamp::now().duration_since(time)).unwrap_or_default().as_secs())
}
