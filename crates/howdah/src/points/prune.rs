//! `howdah prune`.

use backup::Pruned;
use serde_json::json;
use store::Result;

use super::{Subject, invalid, pruned_json, say, watch};
use crate::exit::Exit;
use crate::keep::KeepOptions;
use crate::side::Sides;
use crate::{log, summary};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,

    /// The backup's source, to prune its snapshots too [default: the job's]
    #[arg(long, value_name = "URL")]
    source: Option<String>,

    /// Show what would be deleted, and delete nothing
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    keep: KeepOptions,
    #[command(flatten)]
    sides: Sides,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let ([from, to], dry_run) = (arguments.sides.each(), arguments.dry_run);
    let opened = arguments.subject.open(&to).await?;
    let (named, retention) = (&opened.named, arguments.keep.retention(&opened.named.job)?);
    if retention.keeps_all() {
        return Err(invalid("no rule says what to keep, so all is kept; add one such as --keep-daily 14"));
    }
    let source =
        arguments.source.as_ref().or(named.job.source.as_ref()).map(|url| named.resolve(url, &from)).transpose()?;
    if source.is_none() {
        log::line("howdah: the source's snapshots are left alone; add --source to prune those too");
    }
    let pruned = watch(|watch| async move { opened.archive.prune(&retention, source.as_ref(), dry_run, &watch).await });
    let pruned = pruned.await??;
    if as_json {
        return say(json!({ "exit_code": 0, "dry_run": dry_run, "pruned": pruned_json(&pruned) })).map(|()| Exit::Done);
    }
    pruned.points.iter().try_for_each(|name| say(format_args!("point   {name}")))?;
    pruned.source_snapshots.iter().try_for_each(|name| say(format_args!("source  {name}")))?;
    let verb = if dry_run { "dry run: would prune" } else { "pruned" };
    say(format_args!("{verb} {}", tally(&pruned).unwrap_or("nothing".into()))).map(|()| Exit::Done)
}

pub fn tally(pruned: &Pruned) -> Option<String> {
    let (points, snapshots) = (pruned.points.len() as u64, pruned.source_snapshots.len() as u64);
    (points + snapshots > 0)
        .then(|| format!("{} and {snapshots} of the source's snapshots", summary::count(points, "point", "points")))
}
