//! `howdah hbase migrate`.

use backup::tables::migrate::{self, Goal, Migrated, Pass, Request, State};
use bytesize::ByteSize;
use serde_json::{Value, json};
use store::Result;

use crate::exit::{Exit, invalid};
use crate::jobs::{Job, JobsFile};
use crate::on_yarn::{Placement, Trip};
use crate::rate::Rate;
use crate::side::Sides;
use crate::stdout::say;
use crate::watch::watch;
use crate::{log, words};

#[derive(clap::Args)]
pub struct Arguments {
    /// hbase://ZOOKEEPER/TABLE, or hbase://ZOOKEEPER/NAMESPACE:*
    #[arg(value_name = "OLD")]
    source: String,

    /// The same on the new cluster, where it must not exist yet
    #[arg(value_name = "NEW")]
    target: String,

    /// Stop writes to the old table, bring the rest, prove the two equal, and let the new one take writes
    #[arg(long, conflicts_with = "abort")]
    finish: bool,

    /// Let the old table take writes again, and give up what has been copied
    #[arg(long)]
    abort: bool,

    /// Let files from an encryption zone be stored where they are not encrypted
    #[arg(long)]
    allow_decrypt: bool,

    #[command(flatten)]
    rate: Rate,

    /// Show how each table's migration stands, and change no table
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    jobs: JobsFile,
    #[command(flatten)]
    sides: Sides,
    #[command(flatten)]
    placement: Placement,
}

impl Arguments {
    pub fn trip(&self) -> Result<Option<Trip>> {
        let Some(berths) = self.placement.berths()?.filter(|_| !self.dry_run) else { return Ok(None) };
        let urls = [&self.source, &self.target].map(std::slice::from_ref);
        self.jobs.with(Job::default())?.trip("hbase migrate", berths, urls, &self.sides.each()).map(Some)
    }
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let (named, [from, to]) = (arguments.jobs.with(Job::default())?, arguments.sides.each());
    let (old, new) = (named.site(&arguments.source, &from)?, named.site(&arguments.target, &to)?);
    if old.is_a_namespace() && !new.is_a_namespace() {
        return Err(invalid("a namespace goes to a namespace; write NAMESPACE:*").at(&new.location));
    }
    let Arguments { finish, abort, allow_decrypt, dry_run, .. } = arguments;
    let goal =
        [(finish, Goal::Finish), (abort, Goal::Abort)].into_iter().find(|it| it.0).map_or(Goal::CatchUp, |it| it.1);
    let bandwidth = arguments.rate.limit();
    let migrated = watch(|watch| async move {
        let (mut reports, mut exit) = (Vec::new(), Exit::Done);
        for source in old.tables().await? {
            let (target, name) = (new.for_table(source.name()), source.name().to_string());
            let request = Request { source, target, goal, allow_decrypt, bandwidth: bandwidth.clone(), dry_run };
            let tell = |pass: &Pass| log::line(format_args!("{name}: {}", of_a_pass(pass)));
            match migrate::run(&request, &watch, &tell).await {
                Ok(done) => {
                    done.notes.iter().for_each(log::note);
                    (!as_json).then(|| say(format_args!("{name}: {}", sentence(&done, &request)))).transpose()?;
                    reports.push(report(&done, &request));
                }
                Err(error) if !old.is_a_namespace() => return Err(error),
                Err(error) => {
                    reports.push(json!({ "source": name, "error": error.to_string() }));
                    exit = Exit::of_error(&error);
                    log::failure(error);
                    // Every table that can be reopened should be.
                    if goal != Goal::Abort || exit == Exit::Interrupted {
                        break;
                    }
                }
            }
        }
        Ok((reports, exit))
    });
    let (reports, exit) = migrated.await??;
    as_json.then(|| say(json!({ "exit_code": exit as u8, "dry_run": dry_run, "tables": reports }))).transpose()?;
    Ok(exit)
}

fn of_a_pass(Pass { copied, behind }: &Pass) -> String {
    let files = words::count(copied.files, "file", "files");
    format!("copied {files}, {}; {:.1} s behind", ByteSize(copied.bytes), behind.as_secs_f64())
}

fn sentence(done: &Migrated, Request { target, .. }: &Request) -> String {
    match (done.state, done.stopped) {
        (State::Moved, Some(stopped)) => {
            format!(
                "moved to {}, and proved equal; writes were stopped for {:.1} s",
                target.location,
                stopped.as_secs_f64()
            )
        }
        (State::Moved, None) => format!("it has been moved to {}, and nothing is left to do", target.location),
        (State::Stopped, _) => "it takes no writes, since a --finish was cut off; run with --finish or --abort".into(),
        (State::Copying, _) => "it takes writes; run again to catch up, and with --finish to cut over".into(),
        (State::Aborted, _) => "the migration is given up, and it takes writes".into(),
    }
}

fn report(done: &Migrated, Request { source, target, .. }: &Request) -> Value {
    let pass = |it: &Pass| json!({ "files": it.copied.files, "bytes": it.copied.bytes, "behind_seconds": it.behind.as_secs_f64() });
    json!({
        "source": source.name().to_string(),
        "target": target.name().to_string(),
        "state": format!("{:?}", done.state).to_lowercase(),
        "passes": Vec::from_iter(done.passes.iter().map(pass)),
        "stopped_seconds": done.stopped.map(|it| it.as_secs_f64()),
        "notes": done.notes,
    })
}
