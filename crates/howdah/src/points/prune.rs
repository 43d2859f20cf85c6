//! `howdah prune`.

use backup::{Choice, Point, Pruned, Pruning};
use bytesize::ByteSize;
use serde_json::{Value, json};
use store::{Place, Result};

use super::{Subject, lock_length};
use crate::exit::Exit;
use crate::jobs::{KeepOptions, Named, Source};
use crate::side::{Side, Sides};
use crate::stdout::say;
use crate::watch::watch;
use crate::{log, words};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,

    /// Remove this point of a repository, whatever the rules say
    #[arg(long, value_name = "NAME")]
    forget: Vec<String>,

    /// Lock the points that stay, and all that they need, for this long from now (S3 Object Lock)
    #[arg(long, value_name = "TIME")]
    lock_for: Option<String>,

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
    if let Some(archived) = arguments.subject.archived(&to).await? {
        let options = [("--forget", !arguments.forget.is_empty()), ("--lock-for", arguments.lock_for.is_some())];
        return crate::hbase::prune::run(archived, &arguments.keep, &options, dry_run, as_json).await;
    }
    let opened = arguments.subject.open_even_if_empty(&to).await?;
    let (named, retention) = (&opened.named, arguments.keep.retention(&opened.named.job)?);
    named.check_is_alone()?;
    let source = source_of(named, arguments.subject.source.as_ref(), &from)?;
    let has_snapshots = |point: &Point| point.source.as_ref().is_some_and(|url| url.contains("hdfs:"));
    if source.is_none() && !retention.keeps_all() && opened.points.iter().any(has_snapshots) {
        log::note("the source's snapshots are left alone; add --source to prune those too");
    }
    let forget = arguments.forget.iter().map(|name| Ok(Choice::Named(name.clone()).among(&opened.points)?.name));
    let lock_for = arguments.lock_for.as_ref().map_or(Ok(None), |typed| lock_length(Some(typed), named))?;
    let pruning = Pruning { retention, source, forget: forget.collect::<Result<_>>()?, lock_for, dry_run };
    let pruned = watch(|watch| async move { opened.archive.prune(&pruning, &watch).await });
    let pruned = pruned.await??;
    if as_json {
        return say(json!({ "exit_code": 0, "dry_run": dry_run, "pruned": pruned_json(&pruned) })).map(|()| Exit::Done);
    }
    pruned.points.iter().try_for_each(|name| say(format_args!("point   {name}")))?;
    pruned.source_snapshots.iter().try_for_each(|name| say(format_args!("source  {name}")))?;
    let verb = if dry_run { "dry run: would prune" } else { "pruned" };
    say(format_args!("{verb} {}", tally(&pruned).unwrap_or("nothing".into()))).map(|()| Exit::Done)
}

/// Where the source's snapshots may be.
pub fn source_of(named: &Named, typed: Option<&String>, side: &Side) -> Result<Option<Place>> {
    let is_only_a_name = |it: &Source| matches!(it, Source::One(url) if !url.contains('/') || url.starts_with("file:"));
    let source = typed
        .cloned()
        .map(Source::One)
        .or(named.job.source.clone())
        .filter(|it| !is_only_a_name(it) && it.namenode().or(it.tables()).is_none());
    source.map(|it| it.resolve(named, side)).transpose()
}

pub fn tally(pruned: &Pruned) -> Option<String> {
    let (points, snapshots) = (pruned.points.len() as u64, pruned.source_snapshots.len() as u64);
    let (mut parts, freed) = (Vec::new(), pruned.freed.as_ref());
    parts.extend(
        (points + snapshots > 0)
            .then(|| format!("{} and {snapshots} of the source's snapshots", words::count(points, "point", "points"))),
    );
    parts.extend(freed.filter(|it| it.bytes_deleted > 0).map(|it| {
        format!("{} of packs, of which {} was stored again", ByteSize(it.bytes_deleted), ByteSize(it.bytes_repacked))
    }));
    let waiting = freed
        .filter(|it| it.bytes_waiting > 0)
        .map(|it| format!("{} waits for running backups to end", ByteSize(it.bytes_waiting)));
    let locked = freed.map(|it| it.locked_points.len() as u64).filter(|count| *count > 0);
    let locked = locked.map(|count| format!("{} still locked", words::count(count, "point is", "points are")));
    if parts.is_empty() && (waiting.is_some() || locked.is_some()) {
        parts.push("nothing".into());
    }
    parts.extend(waiting.into_iter().chain(locked));
    (!parts.is_empty()).then(|| parts.join("; "))
}

/// Of the pruning that follows a backup.
pub fn pruning_note(pruned: &Result<Pruned>) -> Option<String> {
    match pruned {
        Ok(pruned) => tally(pruned).map(|tally| format!("pruned {tally}")),
        Err(error) => Some(format!("the point is made, but pruning failed: {error}")),
    }
}

pub fn pruning_json(pruned: &Result<Pruned>) -> Value {
    pruned.as_ref().map_or_else(|error| json!({ "error": error.to_string() }), pruned_json)
}

fn pruned_json(pruned: &Pruned) -> Value {
    let mut json = json!({ "points": pruned.points, "source_snapshots": pruned.source_snapshots });
    if let Some(freed) = &pruned.freed {
        json["space"] = json!({
            "deleted": freed.bytes_deleted,
            "repacked": freed.bytes_repacked,
            "waiting": freed.bytes_waiting,
            "locked_points": freed.locked_points.len(),
        });
    }
    json
}
